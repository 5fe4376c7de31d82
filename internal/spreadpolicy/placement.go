package spreadpolicy

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Placement is what a pod template requires of its node.
type Placement struct {
	NodeName     string
	NodeSelector map[string]string
	// Affinity is the required node affinity, or nil.
	Affinity *corev1.NodeSelector
}

func placementOf(pod *corev1.PodSpec) Placement {
	p := Placement{NodeName: pod.NodeName, NodeSelector: pod.NodeSelector}
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		p.Affinity = pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return p
}

// conflict says how the placement contradicts a pool, or is empty. It goes by labels alone, so that
// the answer does not change as nodes come and go.
func (p *Placement) conflict(pools []v1alpha1.Pool) string {
	switch {
	case p.NodeName != "":
		return "its pod template has a nodeName"
	case len(p.NodeSelector) == 0 && p.Affinity == nil:
		return ""
	}
	for i := range pools {
		pool := &pools[i]
		if value, pinned := p.NodeSelector[pool.SpreadBy]; pinned && split.Discovers(pool) {
			return fmt.Sprintf("its nodeSelector has %s=%s, and pool %s spreads by that label", pool.SpreadBy, value, pool.Name)
		}
		values := pool.Values
		if len(values) == 0 {
			values = []v1alpha1.LabelValue{""}
		}
		for _, value := range values {
			if conflict := p.conflictWith(&split.Target{Pool: pool, Value: string(value)}); conflict != "" {
				return conflict
			}
		}
	}
	return ""
}

func (p *Placement) conflictWith(target *split.Target) string {
	labels := steer.NodeSelector(p.NodeSelector, target)
	for _, key := range slices.Sorted(maps.Keys(p.NodeSelector)) {
		if own := p.NodeSelector[key]; own != labels[key] {
			return fmt.Sprintf("its nodeSelector has %s=%s, and pool %s needs %s", key, own, target.Pool.Name, labels[key])
		}
	}
	switch {
	case p.Affinity == nil || slices.ContainsFunc(p.Affinity.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return mayMatch(term, labels, target.Pool.SpreadBy)
	}):
		return ""
	case target.Value != "":
		return fmt.Sprintf("its required node affinity rules out pool %s in %s", target.Pool.Name, target.Value)
	}
	return "its required node affinity rules out pool " + target.Pool.Name
}

// mayMatch reports whether a term may match a node that has these labels, some value of spreadBy,
// and any others. A term that names its node leaves nothing to spread.
func mayMatch(term corev1.NodeSelectorTerm, labels map[string]string, spreadBy string) bool {
	if slices.ContainsFunc(term.MatchFields, func(field corev1.NodeSelectorRequirement) bool { return field.Operator == corev1.NodeSelectorOpIn }) {
		return false
	}
	var decided []corev1.NodeSelectorRequirement
	for _, requirement := range term.MatchExpressions {
		if _, known := labels[requirement.Key]; known {
			decided = append(decided, requirement)
		} else if requirement.Key == spreadBy && requirement.Operator == corev1.NodeSelectorOpDoesNotExist {
			return false
		}
	}
	if len(decided) == 0 {
		// As for the scheduler, an empty term matches no node.
		return len(term.MatchExpressions)+len(term.MatchFields) > 0
	}
	matches, _ := scheduling.MatchNodeSelectorTerms(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}},
		&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: decided}}})
	return matches // So does one that does not parse.
}
