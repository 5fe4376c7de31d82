// Package changes says what applying some files would change in a cluster. It writes nothing.
package changes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/room"
	"github.com/balancermanager/balancer-manager/internal/spreadpolicy"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Files holds the objects to apply. Those of this project's kinds are valid.
type Files struct {
	Spreads     []*v1alpha1.Spread
	Policies    []*v1alpha1.SpreadPolicy
	Balancers   []*v1alpha1.Balancer
	Deployments []*appsv1.Deployment
}

// Compare returns what the files would change. It uses up the cluster, in which it books room.
func Compare(c *Cluster, files *Files) (*Result, error) {
	c.room = room.New(slices.DeleteFunc(slices.Clone(c.nodes), func(node *corev1.Node) bool { return !isUp(node) }), c.tenants)
	for _, deployment := range files.Deployments {
		w := fromDeployment(deployment)
		if old := c.workloads[w.Key()]; old != nil {
			w.replicas, w.rollingOut = cmp.Or(w.replicas, old.replicas), old.rollingOut
		}
		c.add(w)
	}
	r, spreads := &Result{Workloads: []Change{}}, applied(c.Spreads, files.Spreads)
	now, own := actingSpreads(c.Spreads), actingSpreads(spreads)
	for _, spread := range files.Spreads {
		key := spreadpolicy.KeyOf(spread)
		change := c.spreadChange(spread, now[key], v1alpha1.SpreadKind+" "+spread.Name)
		if other := own[key]; other.Name != spread.Name {
			change = change.stopped("The older Spread %s has this workload.", other.Name)
		}
		r.Workloads = append(r.Workloads, change)
	}
	if len(files.Policies) > 0 {
		c.addPolicies(r, files, spreads, now)
	}
	for _, balancer := range files.Balancers {
		change, err := c.balancerChange(balancer)
		if err != nil {
			return nil, fmt.Errorf("%s %s/%s: %w", v1alpha1.BalancerKind, balancer.Namespace, balancer.Name, err)
		}
		r.Workloads = append(r.Workloads, change)
	}
	slices.SortStableFunc(r.Workloads, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return r, nil
}

// addPolicies adds the workloads that the files' policies take, leave out, or give up.
func (c *Cluster) addPolicies(r *Result, files *Files, spreads []*v1alpha1.Spread, now map[spreadpolicy.Key]*v1alpha1.Spread) {
	in := spreadpolicy.Input{Policies: applied(c.policies, files.Policies), Namespaces: c.namespaces, Spreads: spreads, Balancers: applied(c.Balancers, files.Balancers)}
	for w := range maps.Values(c.workloads) {
		in.Workloads = append(in.Workloads, w.Workload)
	}
	planned, spreadAfter := sets.New[string](), sets.New[spreadpolicy.Key]()
	for _, policy := range files.Policies {
		planned.Insert(policy.Name)
	}
	for _, spread := range files.Spreads {
		spreadAfter.Insert(spreadpolicy.KeyOf(spread))
	}
	result, unmatched := spreadpolicy.Assign(in), planned.Clone()
	for _, a := range result.Assignments {
		key := a.Workload.Key()
		if a.Want != nil {
			spreadAfter.Insert(key)
			unmatched.Delete(a.Want.PolicyRef().Name)
			if policy := a.Want.PolicyRef().Name; planned.Has(policy) || !a.Current() {
				r.Workloads = append(r.Workloads, c.spreadChange(a.Want, now[key], v1alpha1.SpreadPolicyKind+" "+policy))
			}
		}
		for _, out := range a.LeftOut {
			if planned.Has(out.Policy) {
				unmatched.Delete(out.Policy)
				r.LeftOut = append(r.LeftOut, LeftOut{nameOf(key), out.Policy, string(out.Reason), out.Message})
			}
		}
	}
	r.Unmatched = sets.List(unmatched)
	for _, spread := range result.Obsolete {
		if key := spreadpolicy.KeyOf(spread); !spreadAfter.Has(key) {
			r.LeftOut = append(r.LeftOut, LeftOut{nameOf(key), spread.PolicyRef().Name, "NoLongerSpread", "it loses its Spread, and its pods stay where they are"})
		}
	}
}

// applied returns the objects that there would be. It gives those of the files the identity of the
// ones that they replace, or else a new one.
func applied[T metav1.Object](stored, files []T) []T {
	byName := map[types.NamespacedName]T{}
	for _, object := range stored {
		byName[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = object
	}
	for _, object := range files {
		name := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
		object.SetUID(types.UID("planned/" + name.String()))
		object.SetCreationTimestamp(metav1.Now())
		if old, found := byName[name]; found {
			object.SetUID(old.GetUID())
			object.SetCreationTimestamp(old.GetCreationTimestamp())
			object.SetOwnerReferences(old.GetOwnerReferences())
		}
		byName[name] = object
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
}

// actingSpreads returns each workload's Spread.
func actingSpreads(spreads []*v1alpha1.Spread) map[spreadpolicy.Key]*v1alpha1.Spread {
	acting := map[spreadpolicy.Key]*v1alpha1.Spread{}
	for _, spread := range spreads {
		if key := spreadpolicy.KeyOf(spread); acting[key] == nil || spreadpolicy.ByPrecedence(spread, acting[key]) < 0 {
			acting[key] = spread
		}
	}
	return acting
}
