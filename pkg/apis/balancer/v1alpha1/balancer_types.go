package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// BalancerKind is the kind of a Balancer.
	BalancerKind = "Balancer"
	// MaxTargets is the most targets that a Balancer can have.
	MaxTargets = 128
	// EvacuateTaint on a node makes every Balancer with a fallback cover the pods on it.
	EvacuateTaint = GroupName + "/evacuate"
)

// Balancer spreads one replica count over several workloads, and keeps that many pods Ready when
// some of the workloads fail.
//
// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Policy",type=string,JSONPath=`.spec.policy.policyName`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Unplaced",type=integer,JSONPath=`.status.unplacedReplicas`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="!self.spec.targets.exists(t, t.scaleTargetRef.name == self.metadata.name && t.scaleTargetRef.kind.lowerAscii() == 'balancer' && has(t.scaleTargetRef.apiVersion) && t.scaleTargetRef.apiVersion.startsWith('balancer.x-k8s.io/')) || (oldSelf.hasValue() && oldSelf.value().spec.targets == self.spec.targets)",message="a Balancer cannot target itself",fieldPath=".spec.targets",optionalOldSelf=true
type Balancer struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says how many replicas to run, and how to divide them.
	// +required
	Spec BalancerSpec `json:"spec"`
	// status says what each target has, and why.
	// +optional
	Status BalancerStatus `json:"status,omitzero"`
}

// BalancerList is a list of Balancers.
//
// +kubebuilder:object:root=true
type BalancerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Balancer `json:"items"`
}

// BalancerSpec says how many replicas to run, and how to divide them.
//
// +kubebuilder:validation:XValidation:rule="!has(self.policy.priorities) || self.policy.policyName != 'priority' || sets.contains(self.targets.map(t, t.name), self.policy.priorities.targetOrder)",message="every entry must be the name of a target",fieldPath=".policy.priorities.targetOrder"
// +kubebuilder:validation:XValidation:rule="!has(self.policy.proportions) || self.policy.policyName != 'proportional' || sets.contains(self.targets.map(t, t.name), self.policy.proportions.targetProportions.map(n, n))",message="every key must be the name of a target",fieldPath=".policy.proportions.targetProportions"
// +kubebuilder:validation:XValidation:rule="!has(self.policy.tiers) || self.policy.policyName != 'tiered' || [self.targets.transformMapEntry(i, t, {t.name: true})].all(names, self.policy.tiers.all(tier, tier.targetProportions.all(n, n in names)))",message="every key of targetProportions must be the name of a target",fieldPath=".policy.tiers"
type BalancerSpec struct {
	// replicas is the number of pods to run over all targets. Without it, the Balancer adopts the
	// targets' current total and writes it here.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// selector matches the pods of all targets, and no others. An HPA reads their metrics by it.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="must not be empty"
	// +required
	Selector metav1.LabelSelector `json:"selector"`

	// targets are the workloads that share the replicas.
	// +kubebuilder:validation:MinItems=2
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:XValidation:rule="[self.map(t, t.scaleTargetRef.name + '/' + t.scaleTargetRef.kind.lowerAscii() + '/' + (has(t.scaleTargetRef.apiVersion) ? t.scaleTargetRef.apiVersion.find('.*/') : ''))].all(ids, ids.all(i, id, ids.indexOf(id) == i))",message="two targets must not have one workload as their scaleTargetRef"
	// +listType=map
	// +listMapKey=name
	// +required
	Targets []BalancerTarget `json:"targets"`

	// policy divides the replicas among the targets.
	// +required
	Policy BalancerPolicy `json:"policy"`

	// strategy limits the surplus and the unavailable pods while replicas move between targets.
	// +optional
	Strategy *Strategy `json:"strategy,omitempty"`

	// suspend stops all writes to the targets. Status still shows what would be done.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// BalancerTarget is one workload of a Balancer.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",message="must not be above maxReplicas",fieldPath=".minReplicas"
type BalancerTarget struct {
	// name identifies the target in the policy and in status.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`

	// scaleTargetRef is a workload with a scale subresource, in the Balancer's namespace.
	// +required
	ScaleTargetRef WorkloadReference `json:"scaleTargetRef"`

	// minReplicas is what the target gets at least, whatever the policy and the total.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`

	// maxReplicas is what the target gets at most. Lowering it applies at once, even at the cost
	// of Ready pods.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// WorkloadReference names an object in the same namespace.
type WorkloadReference struct {
	// apiVersion gives the workload's API group, as in "apps/v1". The version is not used.
	// +kubebuilder:validation:MaxLength=317
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`

	// kind is the workload's kind, in any case.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +required
	Kind string `json:"kind"`

	// name is the workload's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self != '.' && !self.contains('..') && !self.contains('/') && !self.contains('%')",message="must be the name of a workload, without '/', '%' or '..'"
	// +required
	Name string `json:"name"`
}

// Strategy limits the surplus and the unavailable pods while replicas move between targets.
// Percentages are of the replicas.
//
// +kubebuilder:validation:XValidation:rule="!has(self.maxSurge) || !(string(self.maxSurge) in ['0', '0%']) || (has(self.maxUnavailable) && !(string(self.maxUnavailable) in ['0', '0%']))",message="must be above 0 when maxSurge is 0",fieldPath=".maxUnavailable"
type Strategy struct {
	// maxSurge is how many pods above the replicas may be on working nodes, as stand-ins or during a
	// move. A percentage rounds up. The default is 100%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=11
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^(0|[1-9][0-9]{0,3})%$')",message="must be a number from 0 to 2147483647, or a percentage below 10000%"
	// +optional
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`

	// maxUnavailable is how far below the replicas a move may take the available pods. A percentage
	// rounds down. The default is 0.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=11
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number from 0 to 2147483647, or a percentage up to 100%"
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}
