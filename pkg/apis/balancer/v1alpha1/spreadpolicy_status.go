package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MaxListedWorkloads is how many workloads a SpreadPolicy's status lists for one reason.
const MaxListedWorkloads = 50

// SpreadPolicyStatus counts the workloads that match, and says which are left out.
type SpreadPolicyStatus struct {
	// observedGeneration is the generation of the spec that this status describes. It is -1 until
	// the controller has seen the policy, so that no tool takes a new one for healthy.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// matchedWorkloads is the number of workloads that the selectors match, those left out included.
	// +optional
	MatchedWorkloads int32 `json:"matchedWorkloads"`

	// balancedWorkloads is the number of workloads whose pods are all available, and split as the
	// template says.
	// +optional
	BalancedWorkloads int32 `json:"balancedWorkloads"`

	// degradedWorkloads is the number of workloads whose Spread is Degraded.
	// +optional
	DegradedWorkloads int32 `json:"degradedWorkloads"`

	// leftOutWorkloads is the number of workloads that match, and get no Spread from this policy.
	// +optional
	LeftOutWorkloads int32 `json:"leftOutWorkloads"`

	// leftOut groups those workloads by reason.
	// +listType=map
	// +listMapKey=reason
	// +optional
	LeftOut []LeftOutGroup `json:"leftOut,omitempty"`

	// conditions are Ready, Stalled, Degraded and Overlapping.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// LeftOutGroup has the workloads that a policy leaves out for one reason.
type LeftOutGroup struct {
	// reason is SystemNamespace, Manager, OptedOut, OwnSpread, BalancerTarget, PlacementConflict,
	// OtherPolicy, NameTaken or SpreadRefused.
	// +required
	Reason LeftOutReason `json:"reason"`

	// count is how many there are.
	// +required
	Count int32 `json:"count"`

	// workloads lists the first 50, by namespace and name.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	// +optional
	Workloads []LeftOutWorkload `json:"workloads,omitempty"`
}

// LeftOutWorkload names a workload that a policy leaves out.
type LeftOutWorkload struct {
	// namespace is the workload's namespace.
	// +required
	Namespace string `json:"namespace"`

	// kind is Deployment or Rollout.
	// +required
	Kind string `json:"kind"`

	// name is the workload's name.
	// +required
	Name string `json:"name"`

	// message says why it is left out.
	// +required
	Message string `json:"message"`
}

// LeftOutReason says why a workload that matches a policy gets no Spread from it.
type LeftOutReason string

// The reasons to leave a workload out. The first that applies is given.
const (
	// LeftOutSystemNamespace means that it is in kube-system, which the policy does not name.
	LeftOutSystemNamespace LeftOutReason = "SystemNamespace"
	// LeftOutManager means that it runs the manager.
	LeftOutManager LeftOutReason = "Manager"
	// LeftOutOptedOut means that it has [OptOutAnnotation].
	LeftOutOptedOut LeftOutReason = "OptedOut"
	// LeftOutOwnSpread means that it has a Spread that no policy keeps.
	LeftOutOwnSpread LeftOutReason = "OwnSpread"
	// LeftOutBalancerTarget means that a Balancer scales it.
	LeftOutBalancerTarget LeftOutReason = "BalancerTarget"
	// LeftOutPlacementConflict means that its pod template rules out a pool, or one of its values.
	LeftOutPlacementConflict LeftOutReason = "PlacementConflict"
	// LeftOutOtherPolicy means that another policy has it.
	LeftOutOtherPolicy LeftOutReason = "OtherPolicy"
	// LeftOutNameTaken means that another workload's Spread has the name that its own would get.
	LeftOutNameTaken LeftOutReason = "NameTaken"
	// LeftOutSpreadRefused means that the API server refuses to create its Spread, as under a quota.
	LeftOutSpreadRefused LeftOutReason = "SpreadRefused"
)

// ConditionOverlapping is true on every SpreadPolicy that could take a workload that another could
// take too. A policy also has [ConditionReady], [ConditionStalled] and [ConditionDegraded].
const ConditionOverlapping = "Overlapping"

// The reasons that a SpreadPolicy's conditions have besides those of a Spread's.
const (
	// ReasonNoWorkloads means that the policy keeps no Spread.
	ReasonNoWorkloads = "NoWorkloads"
	// ReasonNotBalanced means that every Spread is Ready, but some do not have the template's split.
	ReasonNotBalanced = "NotBalanced"
	// ReasonWorkloadsDegraded means that some of the policy's Spreads are Degraded.
	ReasonWorkloadsDegraded = "WorkloadsDegraded"
	// ReasonWorkloadsUnreadable means that one of workloadKinds cannot be listed.
	ReasonWorkloadsUnreadable = "WorkloadsUnreadable"
	// ReasonSpreadRefused means that the API server refuses to write some of the policy's Spreads.
	ReasonSpreadRefused = string(LeftOutSpreadRefused)
	// ReasonOldestPolicyWins means that of several policies that match a workload, the oldest has it.
	ReasonOldestPolicyWins = "OldestPolicyWins"
)
