package v1alpha1

// The conditions of a Balancer.
const (
	// ConditionBalancing is true while the spec is valid and every target can be read and scaled.
	ConditionBalancing = "Balancing"
	// ConditionReady is true when the replicas are all placed and Ready, stand-ins included, and
	// no target is on its way to another size.
	ConditionReady = "Ready"
	// ConditionDegraded is true while a target has a fault. It then has that target's reason.
	ConditionDegraded = "Degraded"
	// ConditionContested is true while something else also scales a target.
	ConditionContested = "Contested"
)

// The reasons of a Balancer's conditions. A condition that one target causes has that target's
// [TargetReason] instead.
const (
	// ReasonCompleted means that the last sync met no error.
	ReasonCompleted = "Completed"
	// ReasonInvalidSpec means that nothing is written until the spec is corrected.
	ReasonInvalidSpec = "InvalidSpec"
	// ReasonCycle means that the Balancer is, through other Balancers, its own target.
	ReasonCycle = "Cycle"
	// ReasonSuspended means that spec.suspend is set.
	ReasonSuspended = "Suspended"
	// ReasonAdopting means that spec.replicas is not set, and not all targets can be read yet.
	ReasonAdopting = "Adopting"
	// ReasonOutdatedCRD means that the installed CRD cannot store the whole status.
	ReasonOutdatedCRD = "OutdatedCRD"
	// ReasonPodsUnreadable means that a target's pods cannot be listed. Targets still grow, but
	// stand-ins stay.
	ReasonPodsUnreadable = "PodsUnreadable"
	// ReasonSelectorMismatch means that spec.selector does not match some pods of a target.
	ReasonSelectorMismatch = "SelectorMismatch"

	// ReasonBalanced means that every target has its share, all Ready.
	ReasonBalanced = "Balanced"
	// ReasonCovered means that stand-ins make up for every replica that does not work.
	ReasonCovered = "Covered"
	// ReasonProgressing means that pods are starting, or replicas are moving.
	ReasonProgressing = "Progressing"
	// ReasonUnplaced means that no working target has room for some replicas.
	ReasonUnplaced = "Unplaced"

	// ReasonAutoscalerOnTarget means that an HPA scales a target instead of the Balancer.
	ReasonAutoscalerOnTarget = "AutoscalerOnTarget"
)

// TargetReason says why a target has the replicas that it has.
type TargetReason string

// The reasons of a target that works.
const (
	// TargetShare means that it has what the policy gives it.
	TargetShare TargetReason = "Share"
	// TargetAtMinimum means that its share is its minReplicas.
	TargetAtMinimum TargetReason = "AtMinimum"
	// TargetAtMaximum means that its share is its maxReplicas.
	TargetAtMaximum TargetReason = "AtMaximum"
	// TargetStandingIn means that it runs extra replicas for a target that has failed.
	TargetStandingIn TargetReason = "StandingIn"
	// TargetWaitingForReady means that it keeps replicas until their replacements are Ready.
	TargetWaitingForReady TargetReason = "WaitingForReady"
	// TargetWaitingForSurge means that it cannot grow yet without passing maxSurge.
	TargetWaitingForSurge TargetReason = "WaitingForSurge"
	// TargetRecovering means that it has its share again, and its stand-ins have yet to go.
	TargetRecovering TargetReason = "Recovering"
)

// The reasons of a target whose replicas do not work.
const (
	// TargetUnschedulable means that the scheduler finds no node for its pods.
	TargetUnschedulable TargetReason = "Unschedulable"
	// TargetStartupTimeout means that its pods do not become Ready.
	TargetStartupTimeout TargetReason = "StartupTimeout"
	// TargetPodsUnready means that its pods were Ready, and no longer are.
	TargetPodsUnready TargetReason = "PodsUnready"
	// TargetPodsMissing means that its pods are not created, as under a quota.
	TargetPodsMissing TargetReason = "PodsMissing"
	// TargetNodeDown means that its pods are on nodes that are marked down.
	TargetNodeDown TargetReason = "NodeDown"
	// TargetNodeLeaving means that its pods are on nodes that are going away.
	TargetNodeLeaving TargetReason = "NodeLeaving"
	// TargetEvacuated means that an Evacuation covers every node that its pods can use.
	TargetEvacuated TargetReason = "Evacuated"
	// TargetExhausted means that it is a Balancer with no room left for its own stand-ins.
	TargetExhausted TargetReason = "Exhausted"
)

// The reasons of a target that cannot be scaled.
const (
	// TargetNotFound means that the workload does not exist.
	TargetNotFound TargetReason = "TargetNotFound"
	// TargetDeleting means that the workload is being deleted.
	TargetDeleting TargetReason = "TargetDeleting"
	// TargetNotScalable means that the kind is unknown, is cluster-scoped or has no scale.
	TargetNotScalable TargetReason = "TargetNotScalable"
	// TargetUnreadable means that the workload's scale cannot be read.
	TargetUnreadable TargetReason = "TargetUnreadable"
	// TargetWriteRefused means that the API server refuses to scale the workload.
	TargetWriteRefused TargetReason = "WriteRefused"
	// TargetOwnedElsewhere means that an older Balancer has the same workload as a target.
	TargetOwnedElsewhere TargetReason = "OwnedByAnotherBalancer"
	// TargetCompetingWriter means that another writer keeps resetting the workload's replicas.
	TargetCompetingWriter TargetReason = "CompetingWriter"
)

// FaultCauses lists the reasons that can be a [Fault]'s cause.
func FaultCauses() []TargetReason {
	return []TargetReason{
		TargetUnschedulable, TargetStartupTimeout, TargetPodsUnready, TargetPodsMissing, TargetNodeDown,
		TargetNodeLeaving, TargetEvacuated, TargetExhausted, TargetNotFound, TargetDeleting, TargetNotScalable,
		TargetUnreadable, TargetWriteRefused, TargetOwnedElsewhere, TargetCompetingWriter,
	}
}
