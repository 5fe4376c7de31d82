package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// MaxTiers is the most tiers that a policy can have.
const MaxTiers = 16

// The defaults of a [Fallback]. None depends on another field.
const (
	DefaultStartupTimeoutSeconds       = 600
	DefaultUnschedulableTimeoutSeconds = 120
	DefaultUnreadyTimeoutSeconds       = 30
	DefaultStabilizationSeconds        = 30
)

// PolicyName selects a policy.
//
// +kubebuilder:validation:Enum=priority;proportional;tiered
type PolicyName string

const (
	// PriorityPolicy fills one target after the other.
	PriorityPolicy PolicyName = "priority"
	// ProportionalPolicy divides the replicas by weight.
	ProportionalPolicy PolicyName = "proportional"
	// TieredPolicy fills one tier after the other, and divides each by weight.
	TieredPolicy PolicyName = "tiered"
)

// BalancerPolicy divides replicas among targets. Only the block that policyName selects is used.
//
// +kubebuilder:validation:XValidation:rule="self.policyName != 'priority' || has(self.priorities)",message="is required when policyName is priority",fieldPath=".priorities",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="self.policyName != 'proportional' || has(self.proportions)",message="is required when policyName is proportional",fieldPath=".proportions",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="self.policyName != 'tiered' || has(self.tiers)",message="is required when policyName is tiered",fieldPath=".tiers",reason=FieldValueRequired
type BalancerPolicy struct {
	// policyName is priority, proportional or tiered.
	// +required
	PolicyName PolicyName `json:"policyName"`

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

	// fallback runs a stand-in in another target for each replica that does not work. Without it,
	// there are no stand-ins.
	// +optional
	Fallback *Fallback `json:"fallback,omitempty"`
}

// Priorities configures the priority policy.
type Priorities struct {
	// targetOrder lists target names. Each target fills to its maxReplicas before the next gets
	// any. A target that is not listed gets only its minReplicas.
	// +kubebuilder:validation:MinItems=2
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.all(i, name, self.indexOf(name) == i)",message="must not repeat an entry"
	// +listType=atomic
	// +required
	TargetOrder []string `json:"targetOrder"`
}

// Weight is a target's share of replicas, relative to the other weights beside it.
//
// +kubebuilder:validation:Minimum=0
// +kubebuilder:validation:Maximum=2147483647
type Weight int32

// Proportions configures the proportional policy.
type Proportions struct {
	// targetProportions maps target names to weights. A target without a weight gets only its
	// minReplicas. A Balancer rounds in favour of the larger weights (D'Hondt), and then of the
	// first name. A Spread rounds to the nearest.
	// +kubebuilder:validation:MinProperties=2
	// +kubebuilder:validation:MaxProperties=128
	// +kubebuilder:validation:XValidation:rule="self.exists(n, self[n] > 0)",message="at least one weight must be above 0"
	// +required
	TargetProportions map[string]Weight `json:"targetProportions"`
}

// Tier is one step of the tiered policy.
type Tier struct {
	// targetProportions maps target names to weights, which divide only this tier's replicas.
	// Rounding is to the nearest (Webster), and ties differ from one object to the next.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=128
	// +kubebuilder:validation:XValidation:rule="self.exists(n, self[n] > 0)",message="at least one weight must be above 0"
	// +required
	TargetProportions map[string]Weight `json:"targetProportions"`

	// maxReplicas caps the tier. A target's minReplicas counts in the first tier that names it.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// Fallback says when a replica is blocked, so that another target stands in for it, and how its
// own target gets it back.
type Fallback struct {
	// startupTimeoutSeconds is how long a replica may take to get a pod that is Ready, the time to
	// schedule it included. The default is 600. The Go client always sends it, so set it there.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +kubebuilder:default=600
	// +optional
	StartupTimeoutSeconds int32 `json:"startupTimeoutSeconds"`

	// unschedulableTimeoutSeconds is how long a pod may be unschedulable. The default is 120.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	UnschedulableTimeoutSeconds *int32 `json:"unschedulableTimeoutSeconds,omitempty"`

	// unreadyTimeoutSeconds is how long a pod that was Ready may be not Ready. If it flaps,
	// that time adds up until it has stayed Ready for 30 seconds. The default is 30.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	UnreadyTimeoutSeconds *int32 `json:"unreadyTimeoutSeconds,omitempty"`

	// stabilizationSeconds is how long a recovered pod must be Ready before its stand-in goes.
	// The default is 30.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	StabilizationSeconds *int32 `json:"stabilizationSeconds,omitempty"`

	// maxProbes is how many probe pods a failed target keeps once its stand-ins are Ready. These are
	// ordinary pods, unrelated to readiness probes. They ask the node autoscaler for capacity, and show
	// when the target has recovered. A percentage is of the blocked replicas, and rounds up. The default is 1.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=11
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 2147483647 : self.matches('^(100|[1-9][0-9]?)%$')",message="must be a number from 1 to 2147483647, or a percentage from 1% to 100%: without a probe pod, a target could never show that it has recovered"
	// +optional
	MaxProbes *intstr.IntOrString `json:"maxProbes,omitempty"`

	// onDrain starts stand-ins for pods on nodes that are cordoned or being drained. Without it, they
	// start only when a pod of the same target is unschedulable.
	// +optional
	OnDrain bool `json:"onDrain,omitempty"`
}
