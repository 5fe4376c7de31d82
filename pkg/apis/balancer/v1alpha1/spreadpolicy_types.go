package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// SpreadPolicyKind is the kind of a SpreadPolicy.
	SpreadPolicyKind = "SpreadPolicy"

	// SpreadPolicyLabel is on the Spreads that a SpreadPolicy keeps. Its value is the policy's name,
	// shortened if that has more than 63 characters.
	SpreadPolicyLabel = GroupName + "/spread-policy"
	// OptOutAnnotation on a workload keeps every SpreadPolicy away from it, unless it is "false".
	OptOutAnnotation = GroupName + "/opt-out"
)

// SpreadPolicy keeps a Spread for each workload that it matches.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Matched",type=integer,JSONPath=`.status.matchedWorkloads`
// +kubebuilder:printcolumn:name="Balanced",type=integer,JSONPath=`.status.balancedWorkloads`
// +kubebuilder:printcolumn:name="Degraded",type=integer,JSONPath=`.status.degradedWorkloads`
// +kubebuilder:printcolumn:name="Left out",type=integer,JSONPath=`.status.leftOutWorkloads`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type SpreadPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which workloads to spread, and over which nodes.
	// +required
	Spec SpreadPolicySpec `json:"spec"`
	// status counts the workloads, and says which are left out.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status SpreadPolicyStatus `json:"status,omitzero"`
}

// SpreadPolicyList is a list of SpreadPolicies.
//
// +kubebuilder:object:root=true
type SpreadPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SpreadPolicy `json:"items"`
}

// SpreadPolicySpec says which workloads to spread, and over which nodes.
type SpreadPolicySpec struct {
	// namespaceSelector selects namespaces by their labels. The empty selector, {}, selects all.
	// kube-system matches only if the selector names it, as a value of kubernetes.io/metadata.name.
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in (has(e.values) && size(e.values) > 0 ? ['In', 'NotIn'] : ['Exists', 'DoesNotExist']))",message="every operator must be In or NotIn with values, or Exists or DoesNotExist without",fieldPath=".matchExpressions"
	// +required
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`

	// selector selects workloads by their own labels, not those of their pods. Without it, all match.
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in (has(e.values) && size(e.values) > 0 ? ['In', 'NotIn'] : ['Exists', 'DoesNotExist']))",message="every operator must be In or NotIn with values, or Exists or DoesNotExist without",fieldPath=".matchExpressions"
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// workloadKinds lists the kinds that match: Deployment, which is the default, and Argo's Rollout.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:Enum=Deployment;Rollout
	// +kubebuilder:default={Deployment}
	// +listType=set
	// +optional
	WorkloadKinds []string `json:"workloadKinds,omitempty"`

	// template is the spec of each Spread, without its workloadRef.
	// +required
	Template SpreadTemplate `json:"template"`
}

// SpreadTemplate is a Spread's spec without its workload. A test keeps their schemas the same.
//
// +kubebuilder:validation:XValidation:rule="!has(self.policy) || !has(self.policy.priorities) || self.policy.?policyName.orValue('none') != 'priority' || self.policy.priorities.targetOrder.all(n, self.pools.exists(p, p.name == n))",message="every entry must be the name of a pool",fieldPath=".policy.priorities.targetOrder"
// +kubebuilder:validation:XValidation:rule="!has(self.policy) || !has(self.policy.proportions) || self.policy.?policyName.orValue('none') != 'proportional' || self.policy.proportions.targetProportions.all(n, self.pools.exists(p, p.name == n))",message="every key must be the name of a pool",fieldPath=".policy.proportions.targetProportions"
// +kubebuilder:validation:XValidation:rule="!has(self.policy) || !has(self.policy.tiers) || self.policy.?policyName.orValue('none') != 'tiered' || self.policy.tiers.all(tier, tier.targetProportions.all(n, self.pools.exists(p, p.name == n)))",message="every key of targetProportions must be the name of a pool",fieldPath=".policy.tiers"
type SpreadTemplate struct {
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
}

// SpecFor returns the spec of a workload's Spread. It shares memory with the template.
func (t *SpreadTemplate) SpecFor(workload SpreadWorkloadReference) SpreadSpec {
	return SpreadSpec{WorkloadRef: workload, Pools: t.Pools, Policy: t.Policy, Strategy: t.Strategy}
}

// Kinds returns workloadKinds, or its default.
func (s *SpreadPolicySpec) Kinds() []string {
	if len(s.WorkloadKinds) == 0 {
		return []string{DeploymentKind}
	}
	return s.WorkloadKinds
}

// PolicyRef returns the reference to the SpreadPolicy that keeps the Spread, or nil if it is the
// workload's own.
func (s *Spread) PolicyRef() *metav1.OwnerReference {
	owner := metav1.GetControllerOfNoCopy(s)
	if owner == nil || owner.Kind != SpreadPolicyKind || owner.APIVersion != SchemeGroupVersion.String() {
		return nil
	}
	return owner
}
