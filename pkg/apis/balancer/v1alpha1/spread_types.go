package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	// SpreadKind is the kind of a Spread.
	SpreadKind = "Spread"
	// MaxPools is the most pools that a Spread can have.
	MaxPools = MaxTiers
	// MaxSpreadTargets is the most targets that a Spread can have, one for each pool and value.
	MaxSpreadTargets = 63

	// SpreadLabel is on a Spread's pods. Its value is the Spread's name, shortened if that has
	// more than 63 characters.
	SpreadLabel = GroupName + "/spread"
	// PoolLabel is on the pods in a Spread's pools. Its value is the pool's name.
	PoolLabel = GroupName + "/pool"
	// TargetLabel is on the pods in a Spread's pools. Its value is the target's name.
	TargetLabel = GroupName + "/target"
	// ExtraLabel is "true" on a pod that a Spread has started beside the workload's own, until the
	// pod is handed over to its ReplicaSet.
	ExtraLabel = GroupName + "/extra"
	// SteeringAnnotation is on the pods that a Spread saw as they were created. Its value is a
	// digest of what the pod's target added to it.
	SteeringAnnotation = GroupName + "/steering"
	// DeletionCostAnnotation repeats the deletion cost that a Spread gave a pod. Any other cost is
	// the application's own.
	DeletionCostAnnotation = GroupName + "/deletion-cost"
	// HandBackFinalizer is on Spreads that ran copies of their Deployment, until they are migrated.
	HandBackFinalizer = GroupName + "/hand-back"
)

// The kinds of workload that a Spread takes.
const (
	DeploymentKind       = "Deployment"
	DeploymentAPIVersion = "apps/v1"
	RolloutKind          = "Rollout"
	RolloutAPIVersion    = "argoproj.io/v1alpha1"
)

// Spread divides the pods of an existing workload among pools of nodes. It steers new pods, and
// replaces those that are in the wrong place. It never changes the workload.
//
// +genclient
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Workload",type=string,JSONPath=`.spec.workloadRef.name`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredReplicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Misplaced",type=integer,JSONPath=`.status.misplacedReplicas`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type Spread struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which workload to spread, and over which nodes.
	// +required
	Spec SpreadSpec `json:"spec"`
	// status says where the pods are, and why.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status SpreadStatus `json:"status,omitzero"`
}

// SpreadList is a list of Spreads.
//
// +kubebuilder:object:root=true
type SpreadList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Spread `json:"items"`
}

// SpreadSpec says which workload to spread, and over which nodes.
//
// +kubebuilder:validation:XValidation:rule="!has(self.policy) || !has(self.policy.priorities) || self.policy.?policyName.orValue('none') != 'priority' || self.policy.priorities.targetOrder.all(n, self.pools.exists(p, p.name == n))",message="every entry must be the name of a pool",fieldPath=".policy.priorities.targetOrder"
// +kubebuilder:validation:XValidation:rule="!has(self.policy) || !has(self.policy.proportions) || self.policy.?policyName.orValue('none') != 'proportional' || self.policy.proportions.targetProportions.all(n, self.pools.exists(p, p.name == n))",message="every key must be the name of a pool",fieldPath=".policy.proportions.targetProportions"
// +kubebuilder:validation:XValidation:rule="!has(self.policy) || !has(self.policy.tiers) || self.policy.?policyName.orValue('none') != 'tiered' || self.policy.tiers.all(tier, tier.targetProportions.all(n, self.pools.exists(p, p.name == n)))",message="every key of targetProportions must be the name of a pool",fieldPath=".policy.tiers"
type SpreadSpec struct {
	// workloadRef is the Deployment or Argo Rollout whose pods are spread.
	// +kubebuilder:validation:XValidation:rule="self.name == oldSelf.name && self.kind == oldSelf.kind",message="cannot be changed: delete the Spread, and create another",fieldPath=".name"
	// +required
	WorkloadRef SpreadWorkloadReference `json:"workloadRef"`

	// pools are the sets of nodes that share the replicas.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.map(p, has(p.values) ? size(p.values) : 1).sum() <= 63",message="must not make more than 63 targets, one for each pool and value"
	// +listType=map
	// +listMapKey=name
	// +required
	Pools []Pool `json:"pools"`

	// policy divides the replicas among the pools, and says when a pool has failed.
	// +optional
	Policy *PoolPolicy `json:"policy,omitempty"`

	// strategy limits the extra and the unavailable pods while replicas move between targets.
	// Percentages are of the workload's replicas.
	// +optional
	Strategy *Strategy `json:"strategy,omitempty"`

	// replicas can no longer be set: scale the workload instead. A stored value is read once, to
	// give the replicas back to the Deployment.
	// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() && self == oldSelf.value()",message="is no longer supported: remove it, and scale the workload instead",optionalOldSelf=true
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// rollout can no longer be set: the workload's own strategy applies.
	// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() && self == oldSelf.value()",message="is no longer supported: remove it, and set the workload's own strategy instead",optionalOldSelf=true
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`
}

// SpreadWorkloadReference names a Deployment or an Argo Rollout in the same namespace.
//
// +kubebuilder:validation:XValidation:rule="(self.kind == 'Rollout') == (self.apiVersion == 'argoproj.io/v1alpha1')",message="must be apps/v1 for a Deployment, and argoproj.io/v1alpha1 for a Rollout",fieldPath=".apiVersion"
type SpreadWorkloadReference struct {
	// apiVersion is apps/v1 for a Deployment, and argoproj.io/v1alpha1 for a Rollout.
	// +kubebuilder:validation:Enum="apps/v1";"argoproj.io/v1alpha1"
	// +kubebuilder:default="apps/v1"
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`

	// kind is Deployment or Rollout.
	// +kubebuilder:validation:Enum=Deployment;Rollout
	// +kubebuilder:default=Deployment
	// +optional
	Kind string `json:"kind,omitempty"`

	// name is the workload's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="!format.dns1123Subdomain().validate(self).hasValue()",message="must be the name of a workload: lower-case letters, digits, '-' and '.'"
	// +required
	Name string `json:"name"`
}

// PoolPolicy divides replicas among pools, by their names. It has the fields of a Balancer's policy,
// but each is optional, and every policy rounds to the nearest.
//
// +kubebuilder:validation:XValidation:rule="has(self.policyName) || !(has(self.priorities) || has(self.proportions) || has(self.tiers))",message="is required with priorities, proportions or tiers",fieldPath=".policyName",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="self.?policyName.orValue('none') != 'priority' || has(self.priorities)",message="is required when policyName is priority",fieldPath=".priorities",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="self.?policyName.orValue('none') != 'proportional' || has(self.proportions)",message="is required when policyName is proportional",fieldPath=".proportions",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="self.?policyName.orValue('none') != 'tiered' || has(self.tiers)",message="is required when policyName is tiered",fieldPath=".tiers",reason=FieldValueRequired
type PoolPolicy struct {
	// policyName is priority, proportional or tiered. Without it, the pools get equal shares.
	// +optional
	PolicyName PolicyName `json:"policyName,omitempty"`

	// priorities configures the priority policy.
	// +optional
	Priorities *Priorities `json:"priorities,omitempty"`

	// proportions configures the proportional policy.
	// +optional
	Proportions *Proportions `json:"proportions,omitempty"`

	// tiers configures the tiered policy. A tier fills to its cap before the next gets any.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Tiers []Tier `json:"tiers,omitempty"`

	// fallback says when a target has failed. Without it, other targets stand in for a replica
	// that is not scheduled within 120 seconds, or not Ready within 600.
	// +optional
	Fallback *Fallback `json:"fallback,omitempty"`
}

// Pool is a set of nodes.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",message="must not be above maxReplicas",fieldPath=".minReplicas"
// +kubebuilder:validation:XValidation:rule="!has(self.values) || has(self.spreadBy)",message="is required when values are listed",fieldPath=".spreadBy",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="!has(self.spreadBy) || !has(self.nodeSelector) || !(self.spreadBy in self.nodeSelector)",message="must not also be a key of nodeSelector",fieldPath=".spreadBy"
type Pool struct {
	// name identifies the pool in the policy, in status and in its pods' labels.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="!format.dns1123Label().validate(self).hasValue()",message="must be lower-case letters, digits and '-', and start and end with a letter or digit"
	// +required
	Name string `json:"name"`

	// nodeSelector is added to that of the pod template. Where both have a key, the pool's wins.
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(key, !format.qualifiedName().validate(key).hasValue())",message="every key must be a label key"
	// +optional
	NodeSelector map[string]LabelValue `json:"nodeSelector,omitempty"`

	// tolerations are added to those of the pod template.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Tolerations []Toleration `json:"tolerations,omitempty"`

	// spreadBy is a node label, such as topology.kubernetes.io/zone. The pool gets a target for
	// each of its values, and they share the pool's replicas evenly.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="!format.qualifiedName().validate(self).hasValue()",message="must be a label key"
	// +optional
	SpreadBy string `json:"spreadBy,omitempty"`

	// values lists the values of spreadBy, for a pool that scales from zero. Without it they come
	// from the nodes that the pool's pods can run on.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=63
	// +kubebuilder:validation:items:MinLength=1
	// +listType=set
	// +optional
	Values []LabelValue `json:"values,omitempty"`

	// minReplicas is what the whole pool gets at least, before the policy divides the rest.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`

	// maxReplicas is what the whole pool gets at most. When it is lowered, the pool shrinks as
	// pods become Ready elsewhere.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`

	// patch is a strategic merge patch for the pool's new pods. It may set metadata.labels,
	// metadata.annotations and spec.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Patch *runtime.RawExtension `json:"patch,omitempty"`
}

// LabelValue is the value of a label or of a taint.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type LabelValue string

// Toleration is a pod's toleration, with the rules that the API server has for one.
//
// +kubebuilder:validation:XValidation:rule="(has(self.key) && size(self.key) > 0) || (has(self.operator) && self.operator == 'Exists')",message="must be Exists when there is no key",fieldPath=".operator"
// +kubebuilder:validation:XValidation:rule="!has(self.operator) || self.operator != 'Exists' || !has(self.value) || size(self.value) == 0",message="must be empty when operator is Exists",fieldPath=".value"
// +kubebuilder:validation:XValidation:rule="!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')",message="must be NoExecute when tolerationSeconds is set",fieldPath=".effect"
type Toleration struct {
	// key is the taint's key. Without it, all keys match.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || !format.qualifiedName().validate(self).hasValue()",message="must be a taint's key"
	// +optional
	Key string `json:"key,omitempty"`

	// operator is Equal, the default, or Exists.
	// +kubebuilder:validation:Enum="";Equal;Exists
	// +optional
	Operator corev1.TolerationOperator `json:"operator,omitempty"`

	// value is the taint's value.
	// +optional
	Value LabelValue `json:"value,omitempty"`

	// effect is the taint's effect. Without it, all effects match.
	// +kubebuilder:validation:Enum="";NoSchedule;PreferNoSchedule;NoExecute
	// +optional
	Effect corev1.TaintEffect `json:"effect,omitempty"`

	// tolerationSeconds is how long a pod stays on a node with a NoExecute taint.
	// +optional
	TolerationSeconds *int64 `json:"tolerationSeconds,omitempty"`
}

// Rollout is kept so that stored Spreads decode without loss. It has no effect.
type Rollout struct {
	// maxConcurrentTargets has no effect.
	// +optional
	MaxConcurrentTargets *int32 `json:"maxConcurrentTargets,omitempty"`
}
