package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SpreadStatus says where the workload's pods are, and why.
type SpreadStatus struct {
	// observedGeneration is the generation of the spec that this status describes. It is -1 until
	// the controller has seen the Spread, so that no tool takes a new one for healthy.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// observedWorkloadGeneration is the generation of the Deployment that this status describes.
	// +optional
	ObservedWorkloadGeneration int64 `json:"observedWorkloadGeneration,omitempty"`

	// desiredReplicas is the workload's replica count.
	// +optional
	DesiredReplicas int32 `json:"desiredReplicas"`

	// replicas is the number of the workload's own pods.
	// +optional
	Replicas int32 `json:"replicas"`

	// readyReplicas is the number of Ready pods, extra ones included.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// updatedReplicas is the number of the workload's own pods that have its newest template.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`

	// extraReplicas is the number of pods that the Spread has started beside the workload's own:
	// replacements that the ReplicaSet has yet to adopt, and probe pods.
	// +optional
	ExtraReplicas int32 `json:"extraReplicas,omitempty"`

	// misplacedReplicas is the number of the workload's pods that should be somewhere else.
	// +optional
	MisplacedReplicas int32 `json:"misplacedReplicas"`

	// unplacedReplicas is the number of replicas for which no working target has room. They run
	// wherever the scheduler puts them.
	// +optional
	UnplacedReplicas int32 `json:"unplacedReplicas,omitempty"`

	// targets has an entry for each pool and value, in the order of the pools.
	// +listType=atomic
	// +optional
	Targets []SpreadTargetStatus `json:"targets,omitempty"`

	// conditions are Ready, RolledOut, Stalled, Degraded, Contested, Steering and Movable.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SpreadTargetStatus says what a pool has in one value of its spreadBy label, and why. Its name is
// that of the pool, then a dot and the value, and its replicas are the pods that it has.
type SpreadTargetStatus struct {
	TargetStatus `json:",inline"`

	// pool is the name of its pool.
	// +required
	Pool string `json:"pool"`

	// value is its value of the pool's spreadBy label.
	// +optional
	Value string `json:"value,omitempty"`
}

// The conditions that a Spread has besides [ConditionReady], [ConditionDegraded] and
// [ConditionContested].
const (
	// ConditionRolledOut is true when all pods have the workload's newest template.
	ConditionRolledOut = "RolledOut"
	// ConditionStalled is true while the Spread cannot continue until someone acts.
	ConditionStalled = "Stalled"
	// ConditionSteering is true while new pods are steered to their pools.
	ConditionSteering = "Steering"
	// ConditionMovable is true if running pods that are in the wrong place are replaced.
	ConditionMovable = "Movable"
)

// The reasons that a Spread's conditions have besides those of a Balancer's.
const (
	// ReasonWorkloadNotFound means that the workload does not exist, or is being deleted.
	ReasonWorkloadNotFound = "WorkloadNotFound"
	// ReasonWorkloadTaken means that an older Spread has the same workload.
	ReasonWorkloadTaken = "WorkloadTaken"
	// ReasonMisplaced means that all replicas are Ready, but some cannot be moved to their pools.
	ReasonMisplaced = "Misplaced"
	// ReasonPodsCrashing means that pods have a node and are not Ready, in every pool alike.
	ReasonPodsCrashing = "PodsCrashing"
	// ReasonMigrating means that the replicas are moving back from copies of the Deployment.
	ReasonMigrating = "Migrating"
	// ReasonAutoscalerOnSpread means that an autoscaler points at the Spread, which it cannot scale.
	ReasonAutoscalerOnSpread = "AutoscalerOnSpread"

	// ReasonRollingOut means that the workload has pods of more than one template.
	ReasonRollingOut = "RollingOut"
	// ReasonRolloutPaused means that the Deployment is paused in the middle of a rollout.
	ReasonRolloutPaused = "RolloutPaused"
	// ReasonRolloutFailed means that the Deployment has passed its progress deadline.
	ReasonRolloutFailed = "RolloutFailed"

	// ReasonNoTopologyValues means that none of a pool's nodes has its spreadBy label.
	ReasonNoTopologyValues = "NoTopologyValues"
	// ReasonTooManyTargets means that the nodes have more values than a Spread can have targets.
	ReasonTooManyTargets = "TooManyTargets"

	// ReasonConstraintTakenOver means that the Spread does the work of a topology spread
	// constraint of the pod template.
	ReasonConstraintTakenOver = "ConstraintTakenOver"
	// ReasonAdmissionNotReached means that new pods are created without the webhook being asked.
	ReasonAdmissionNotReached = "AdmissionNotReached"
	// ReasonPodRefused means that the API server refuses pods, as under a quota or a policy.
	ReasonPodRefused = "PodRefused"

	// ReasonRecreateStrategy means that the Deployment must not run an extra pod.
	ReasonRecreateStrategy = "RecreateStrategy"
	// ReasonReadWriteOnceClaim means that the pods have a volume that only one node can mount.
	ReasonReadWriteOnceClaim = "ReadWriteOnceClaim"
	// ReasonClaimNotFound means that it is not known where the pods' volumes can be mounted.
	ReasonClaimNotFound = "ClaimNotFound"
	// ReasonArgoRollout means that the workload's running pods move at its next release.
	ReasonArgoRollout = "ArgoRollout"
	// ReasonPodsProtected means that misplaced pods are marked not to be disrupted, or have a
	// deletion cost of their own.
	ReasonPodsProtected = "PodsProtected"
)
