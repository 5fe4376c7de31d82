package balancer

import (
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// budgeted reports whether a disruption budget would count a probe against the Balancer's pods.
func (p *pass) budgeted() bool {
	if !hasFault(&p.memory.Status) {
		return false
	}
	var podLabels []labels.Set
	for _, t := range p.targets {
		if t.pods != nil {
			for match := range t.pods.Matches {
				podLabels = append(podLabels, match.Labels)
			}
		}
	}
	// A lister reads from memory, and cannot fail.
	budgets, _ := p.budgets.PodDisruptionBudgets(p.name.Namespace).List(labels.Everything())
	return slices.ContainsFunc(budgets, func(budget *policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err == nil && countsProbes(budget) && slices.ContainsFunc(podLabels, func(set labels.Set) bool { return selector.Matches(set) })
	})
}

// countsProbes reports whether a budget is relative to the workloads' replicas. Only a plain
// minAvailable is not.
func countsProbes(budget *policyv1.PodDisruptionBudget) bool {
	return budget.Spec.MaxUnavailable != nil || budget.Spec.MinAvailable != nil && budget.Spec.MinAvailable.Type == intstr.String
}

func hasFault(status *v1alpha1.BalancerStatus) bool {
	return slices.ContainsFunc(status.Targets, func(t v1alpha1.TargetStatus) bool { return t.History.Fault != nil })
}
