package spreadpolicy

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
)

// policy is a valid SpreadPolicy, with its selectors parsed.
type policy struct {
	*v1alpha1.SpreadPolicy
	namespaces, workloads labels.Selector
}

// sortPolicies returns the policies that act, the oldest first, and those that are frozen. A frozen
// one keeps the Spreads that it has, as they are: a mistake in it must not take them all down, and
// a deletion that orphans them must find them still there.
func sortPolicies(all []*v1alpha1.SpreadPolicy) (acting []policy, frozen []*v1alpha1.SpreadPolicy) {
	for _, p := range all {
		switch {
		case p.DeletionTimestamp != nil && !slices.Contains(p.Finalizers, metav1.FinalizerOrphanDependents):
		case p.DeletionTimestamp != nil, len(validation.ValidateSpreadPolicy(p)) > 0:
			frozen = append(frozen, p)
		default:
			// Valid selectors parse.
			namespaces, _ := metav1.LabelSelectorAsSelector(p.Spec.NamespaceSelector)
			workloads, _ := metav1.LabelSelectorAsSelector(cmp.Or(p.Spec.Selector, &metav1.LabelSelector{}))
			acting = append(acting, policy{p, namespaces, workloads})
		}
	}
	slices.SortFunc(acting, func(a, b policy) int {
		order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		if a.CreationTimestamp.IsZero() || b.CreationTimestamp.IsZero() {
			order = -order // One that is yet to be created is the newest.
		}
		return cmp.Or(order, cmp.Compare(a.Name, b.Name))
	})
	return acting, frozen
}

func (p policy) matches(namespace labels.Set, w *Workload) bool {
	return slices.Contains(p.Spec.Kinds(), w.Kind) && p.namespaces.Matches(namespace) && p.workloads.Matches(labels.Set(w.Labels))
}

// names reports whether the namespace selector asks for a namespace by its name.
func (p policy) names(namespace string) bool {
	selector := p.Spec.NamespaceSelector
	return selector.MatchLabels[corev1.LabelMetadataName] == namespace ||
		slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
			return r.Key == corev1.LabelMetadataName && r.Operator == metav1.LabelSelectorOpIn && slices.Contains(r.Values, namespace)
		})
}

// mayAdopt reports whether a Spread is as the policy makes them, but has no owner. That is how one
// comes back from a backup.
func (p policy) mayAdopt(spread *v1alpha1.Spread) bool {
	return metav1.GetControllerOfNoCopy(spread) == nil && spread.Name == KeyOf(spread).SpreadName() &&
		spread.Labels[v1alpha1.SpreadPolicyLabel] == split.LabelValue(p.Name)
}

// spreadFor returns a workload's Spread. Its owner reference does not block the policy's deletion,
// which would take permission to update the policy's finalizers.
func (p policy) spreadFor(key Key) *v1alpha1.Spread {
	return &v1alpha1.Spread{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.SpreadName(),
			Labels: map[string]string{v1alpha1.SpreadPolicyLabel: split.LabelValue(p.Name)},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.SpreadPolicyKind, Name: p.Name, UID: p.UID, Controller: new(true),
			}},
		},
		Spec: p.Spec.Template.SpecFor(key.reference()),
	}
}
