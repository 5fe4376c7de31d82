package evacuation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// maxTerms bounds a pod's node affinity, which each selector multiplies by its requirements. A
// selector that does not fit is left to the taint.
const maxTerms = 64

// Placement is what a pod asks of its node's labels.
type Placement struct {
	NodeSelector map[string]string    `json:"nodeSelector,omitempty"`
	Affinity     *corev1.NodeSelector `json:"affinity,omitempty"`
}

// PlacementOf returns a pod's node selector and required node affinity.
func PlacementOf(pod *corev1.PodSpec) Placement {
	p := Placement{NodeSelector: pod.NodeSelector}
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		p.Affinity = pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return p
}

// terms returns the alternatives that a pod's affinity leaves it.
func (p Placement) terms() []corev1.NodeSelectorTerm {
	if p.Affinity == nil {
		return []corev1.NodeSelectorTerm{{}}
	}
	// In an affinity, an empty term matches no node.
	return slices.DeleteFunc(slices.Clone(p.Affinity.NodeSelectorTerms), func(term corev1.NodeSelectorTerm) bool {
		return len(term.MatchExpressions)+len(term.MatchFields) == 0 || !p.allows(term)
	})
}

// allows reports whether a node can meet the node selector, a term and more requirements at once.
func (p Placement) allows(term corev1.NodeSelectorTerm, more ...corev1.NodeSelectorRequirement) bool {
	requirements := slices.Concat(term.MatchExpressions, more)
	for key, value := range p.NodeSelector {
		requirements = append(requirements, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	return possible(requirements)
}

// Around returns the part of the set in which an autoscaler might add a node for a pod. Other
// Evacuations come and go without changing anything for that pod.
func (s Set) Around(p Placement) Set {
	return Set{}.With(slices.DeleteFunc(slices.Clone(s.groups), func(selector labels.Selector) bool {
		inside, _ := requirementsOf(selector)
		return !slices.ContainsFunc(p.terms(), func(term corev1.NodeSelectorTerm) bool { return p.allows(term, inside...) })
	})...)
}

// Confines reports whether every node that a pod could ever use is in the set.
func (s Set) Confines(p Placement) bool {
	_, confined := s.termsOutside(p)
	return confined
}

// Avoid gives a new pod a node affinity that no node of the set meets. The taint keeps it off the
// nodes that exist, but only this keeps it from making a node autoscaler add one.
//
// Nodes that are selected by name are left to the taint. No autoscaler adds another, and Karpenter
// ignores a pod that mentions a hostname.
func (s Set) Avoid(pod *corev1.Pod) {
	if s.digest == "" {
		return
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.EvacuationsAnnotation, s.digest)
	terms, _ := s.termsOutside(PlacementOf(&pod.Spec))
	if terms == nil {
		return
	}
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
}

// termsOutside narrows a pod's affinity to the nodes outside the set, or returns nil if it needs
// no change. If that leaves no node, the pod is confined, and gets one term that contradicts itself.
//
// A node is outside "zone=a,pool=spot" if it meets "zone notin (a)" or "pool notin (spot)", so each
// term becomes two. For a pod that selects pool=spot, the second is impossible and is dropped.
func (s Set) termsOutside(p Placement) (_ []corev1.NodeSelectorTerm, confined bool) {
	if len(s.groups) == 0 {
		return nil, false
	}
	terms, changed := p.terms(), false
	for _, selector := range s.groups {
		inside, outside := requirementsOf(selector)
		var kept, impossible []corev1.NodeSelectorTerm
		for _, term := range terms {
			if !p.allows(term, inside...) {
				kept = append(kept, term)
				continue
			}
			changed = true
			for _, way := range outside {
				narrowed := corev1.NodeSelectorTerm{MatchExpressions: append(slices.Clone(term.MatchExpressions), way), MatchFields: term.MatchFields}
				if p.allows(narrowed) {
					kept = append(kept, narrowed)
				} else {
					impossible = append(impossible, narrowed)
				}
			}
		}
		if len(kept) == 0 && len(impossible) > 0 {
			return impossible[:1], true
		}
		if len(kept) <= max(maxTerms, len(terms)) {
			terms = kept
		}
	}
	if !changed || len(terms[0].MatchExpressions)+len(terms[0].MatchFields) == 0 {
		return nil, false
	}
	return terms, false
}

// requirementsOf returns what a selector asks of a node, and the opposite of each.
func requirementsOf(selector labels.Selector) (inside, outside []corev1.NodeSelectorRequirement) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		is, opposite := corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn
		switch r.Operator() {
		case selection.NotIn, selection.NotEquals:
			is, opposite = opposite, is
		case selection.Exists:
			is, opposite = corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist
		case selection.DoesNotExist:
			is, opposite = corev1.NodeSelectorOpDoesNotExist, corev1.NodeSelectorOpExists
		}
		inside = append(inside, corev1.NodeSelectorRequirement{Key: r.Key(), Operator: is, Values: r.ValuesUnsorted()})
		outside = append(outside, corev1.NodeSelectorRequirement{Key: r.Key(), Operator: opposite, Values: r.ValuesUnsorted()})
	}
	return inside, outside
}

// possible reports whether some labels meet all the requirements. It takes any number for meeting Gt and Lt.
func possible(requirements []corev1.NodeSelectorRequirement) bool {
	present, absent := sets.New[string](), sets.New[string]()
	allowed := map[string]sets.Set[string]{}
	for _, r := range requirements {
		switch r.Operator {
		case corev1.NodeSelectorOpNotIn:
		case corev1.NodeSelectorOpDoesNotExist:
			absent.Insert(r.Key)
		case corev1.NodeSelectorOpIn:
			values := sets.New(r.Values...)
			if before, found := allowed[r.Key]; found {
				values = values.Intersection(before)
			}
			allowed[r.Key] = values
			fallthrough
		default:
			present.Insert(r.Key)
		}
	}
	for _, r := range requirements {
		if r.Operator == corev1.NodeSelectorOpNotIn {
			allowed[r.Key].Delete(r.Values...)
		}
	}
	for _, values := range allowed {
		if values.Len() == 0 {
			return false
		}
	}
	return present.Intersection(absent).Len() == 0
}
