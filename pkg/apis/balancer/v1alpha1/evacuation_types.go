package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// EvacuationKind is the kind of an Evacuation.
	EvacuationKind = "Evacuation"
	// EvacuationTaintValue is the value of an [EvacuateTaint] that comes and goes with Evacuations.
	// One with any other value is left alone.
	EvacuationTaintValue = "evacuation"
	// EvacuationsAnnotation is on the pods that a Spread steered during an Evacuation. Its value is
	// a digest of the nodes that they keep away from.
	EvacuationsAnnotation = GroupName + "/evacuations"
	// MaxUncovered is the most workloads that an Evacuation's status names.
	MaxUncovered = 50
)

// The reasons of an Evacuation's Ready condition, besides [ReasonCovered] and [ReasonInvalidSpec].
const (
	// ReasonUncovered means that a Spread or a Balancer still depends on its pods on the nodes.
	ReasonUncovered = "Uncovered"
	// ReasonTaintFailed means that a node could not be tainted.
	ReasonTaintFailed = "TaintFailed"
	// ReasonExpired means that expireAfter has passed, and the Evacuation has no effect.
	ReasonExpired = "Expired"
)

// Evacuation moves the replicas of Spreads and Balancers off some nodes, and keeps them off, until it
// expires or is deleted. It taints those nodes, and any that join later. It evicts no other pod.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Selector",type=string,JSONPath=`.status.selector`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Pods",type=integer,JSONPath=`.status.pods`
// +kubebuilder:printcolumn:name="Uncovered",type=integer,JSONPath=`.status.uncoveredWorkloads`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expirationTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type Evacuation struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which nodes to evacuate, and for how long.
	// +required
	Spec EvacuationSpec `json:"spec"`
	// status says what is still on the nodes.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status EvacuationStatus `json:"status,omitzero"`
}

// EvacuationList is a list of Evacuations.
//
// +kubebuilder:object:root=true
type EvacuationList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Evacuation `json:"items"`
}

// EvacuationSpec says which nodes to evacuate, and for how long.
type EvacuationSpec struct {
	// nodeSelector matches the labels of the nodes to evacuate. It must not be empty.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="must not be empty, which would select every node"
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, has(e.values) && size(e.values) > 0 ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist'])",message="an operator must be In or NotIn with values, or Exists or DoesNotExist without"
	// +required
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`
	// expireAfter is how long after its creation the Evacuation ends, as in 90m or 2h. Without it,
	// the Evacuation lasts until it is deleted.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(h|m|s|ms))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, in hours, minutes and seconds, as in 90m or 2h"
	// +optional
	ExpireAfter *metav1.Duration `json:"expireAfter,omitempty"`
}

// EvacuationStatus says what is still on the nodes.
type EvacuationStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// selector is spec.nodeSelector as kubectl takes it.
	// +optional
	Selector string `json:"selector,omitempty"`
	// expirationTime is when the Evacuation ends, or ended.
	// +optional
	ExpirationTime *metav1.Time `json:"expirationTime,omitempty"`
	// nodes counts the nodes that are being evacuated.
	// +optional
	Nodes int32 `json:"nodes"`
	// pods counts the pods that are still on them, apart from DaemonSet and static pods.
	// +optional
	Pods int32 `json:"pods"`
	// uncoveredWorkloads counts the workloads that still depend on those pods.
	// +optional
	UncoveredWorkloads int32 `json:"uncoveredWorkloads"`
	// uncovered names up to 50 of those workloads, with Spreads and Balancers first.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	// +optional
	Uncovered []UncoveredWorkload `json:"uncovered,omitempty"`
	// conditions has Ready, which is true once no Spread or Balancer depends on the nodes.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// UncoveredWorkload would be short of pods if an Evacuation's nodes failed now.
type UncoveredWorkload struct {
	// kind is Spread, Balancer, or the kind of a workload that has neither.
	// +required
	Kind string `json:"kind"`
	// namespace is the object's namespace.
	// +required
	Namespace string `json:"namespace"`
	// name is the object's name.
	// +required
	Name string `json:"name"`
	// pods counts its pods on the nodes.
	// +required
	Pods int32 `json:"pods"`
	// message says why those pods have no stand-ins.
	// +kubebuilder:validation:MaxLength=512
	// +required
	Message string `json:"message"`
}
