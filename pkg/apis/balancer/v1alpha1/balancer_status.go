package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BalancerStatus says what each target has, and why.
type BalancerStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// replicas is the number of pods, counting a pod and its stand-in or replacement as one.
	// +optional
	Replicas int32 `json:"replicas"`

	// readyReplicas is the number of Ready pods in all targets.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// desiredReplicas is spec.replicas as it was last acted on.
	// +optional
	DesiredReplicas int32 `json:"desiredReplicas,omitempty"`

	// unplacedReplicas is the number of replicas, stand-ins included, for which no working target
	// has room.
	// +optional
	UnplacedReplicas int32 `json:"unplacedReplicas"`

	// selector is spec.selector as a string, for the scale subresource.
	// +optional
	Selector string `json:"selector"`

	// targets has an entry for each target, in the order of the spec.
	// +listType=atomic
	// +optional
	Targets []TargetStatus `json:"targets,omitempty"`

	// halted is set while no target is scaled because the spec cannot be acted on. The counts are
	// then out of date. The condition Balancing says why.
	// +optional
	Halted bool `json:"halted,omitempty"`

	// drainingSince is when probe pods were paused to free a disruption budget for a drain.
	// +optional
	DrainingSince *metav1.Time `json:"drainingSince,omitempty"`

	// conditions are Balancing, Ready, Degraded and Contested.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// TargetStatus says what one target has, and why.
type TargetStatus struct {
	// name is the target's name in the spec.
	// +required
	Name string `json:"name"`

	// replicas is what a Balancer's target is scaled to, or how many pods a Spread's target has.
	// +optional
	Replicas int32 `json:"replicas"`

	// desiredReplicas is the size that the target is moving to, stand-ins and probe pods included.
	// +optional
	DesiredReplicas int32 `json:"desiredReplicas"`

	// shareReplicas is what the policy gives the target while all targets work.
	// +optional
	ShareReplicas int32 `json:"shareReplicas"`

	// readyReplicas is the number of Ready pods, leaving ones included.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// startingReplicas is the number of replicas that are not Ready, and within their timeout.
	// +optional
	StartingReplicas int32 `json:"startingReplicas,omitempty"`

	// blockedReplicas is the number of replicas that are past their timeout, or on a dead node.
	// +optional
	BlockedReplicas int32 `json:"blockedReplicas"`

	// leavingReplicas is the number of Ready pods on nodes that are going away.
	// +optional
	LeavingReplicas int32 `json:"leavingReplicas,omitempty"`

	// standInReplicas is how many of desiredReplicas run in place of replicas of other targets.
	// +optional
	StandInReplicas int32 `json:"standInReplicas,omitempty"`

	// reason says in one word why the target has what it has.
	// +optional
	Reason TargetReason `json:"reason,omitempty"`

	// message says the same in a sentence.
	// +optional
	Message string `json:"message,omitempty"`

	// history holds the controller's timers, so that a new leader continues them.
	// +optional
	History TargetHistory `json:"history,omitzero"`
}

// TargetHistory is what the controller remembers of a target.
type TargetHistory struct {
	// starting is the timer for replicas with no Ready pod. Recreating a pod does not reset it.
	// +optional
	Starting *Wait `json:"starting,omitempty"`

	// scheduling is the timer for replicas with no scheduled pod. Recreating a pod does not reset it.
	// +optional
	Scheduling *Wait `json:"scheduling,omitempty"`

	// unavailableSince is when the workload went missing, or began to refuse reads or writes.
	// +optional
	UnavailableSince *metav1.Time `json:"unavailableSince,omitempty"`

	// fault is set while some of the target's replicas need stand-ins.
	// +optional
	Fault *Fault `json:"fault,omitempty"`

	// growing is set from a scale-up until the target's new pods have started.
	// +optional
	Growing bool `json:"growing,omitempty"`

	// carrying is set while the target keeps replicas because their replacements are not available.
	// +optional
	Carrying bool `json:"carrying,omitempty"`

	// failures counts the target's recent failures. They delay the return of its share.
	// +optional
	Failures *Streak `json:"failures,omitempty"`

	// edits counts recent changes that others made to the workload's replicas. They set the
	// backoff before the next one is reverted.
	// +optional
	Edits *Streak `json:"edits,omitempty"`
}

// Wait is a number of replicas that have been waiting, with no progress, since a time.
type Wait struct {
	// since is when the wait began.
	// +required
	Since metav1.Time `json:"since"`
	// replicas is how many have waited all that time.
	// +required
	Replicas int32 `json:"replicas"`
}

// Streak counts events that followed each other closely.
type Streak struct {
	// count is the number of events.
	// +required
	Count int32 `json:"count"`
	// last is the time of the latest.
	// +required
	Last metav1.Time `json:"last"`
}

// Fault describes a target that other targets stand in for.
type Fault struct {
	// cause is why the target failed.
	// +required
	Cause TargetReason `json:"cause"`
	// since is when it failed.
	// +required
	Since metav1.Time `json:"since"`
	// workingReplicas is how many of the target's replicas work, and need no stand-in.
	// +required
	WorkingReplicas int32 `json:"workingReplicas"`
	// recovering is set while the target has its share: when only a few of its pods do not work,
	// or on its way back from a failure.
	// +optional
	Recovering bool `json:"recovering,omitempty"`
	// silent is set while some of its pods are in a zone whose nodes have stopped sending heartbeats.
	// +optional
	Silent bool `json:"silent,omitempty"`
}
