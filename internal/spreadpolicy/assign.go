// Package spreadpolicy decides which Spread each workload gets from the SpreadPolicies, or why it is
// left out. It does no I/O and reads no clock, so the controller and `plan` run the same code.
package spreadpolicy

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Input is all that the answer depends on, in any order. None of it is changed.
type Input struct {
	// Policies without a creation time count as the newest.
	Policies []*v1alpha1.SpreadPolicy
	// Namespaces need their name, labels and deletion time. No workload outside them matches.
	Namespaces []*corev1.Namespace
	Workloads  []*Workload
	// Spreads are all that exist, whoever keeps them.
	Spreads []*v1alpha1.Spread
	// Balancers need their name, namespace and each target's scaleTargetRef.
	Balancers []*v1alpha1.Balancer
}

// Result is what the policies ask for.
type Result struct {
	// Assignments has each workload that a policy matches, by namespace and name.
	Assignments []Assignment
	// Obsolete are the Spreads that a policy has made, and that are to be deleted.
	Obsolete []*v1alpha1.Spread
}

// Assignment is what the policies that match one workload say about it.
type Assignment struct {
	Workload *Workload
	// Want is the Spread that it is to have, or nil if all leave it out. Its spec shares memory with
	// the policy's template, and [v1alpha1.Spread.PolicyRef] names the policy.
	Want *v1alpha1.Spread
	// Have is the Spread that is to become Want, or nil if that is to be created.
	Have *v1alpha1.Spread
	// LeftOut has an entry for each other policy that matches.
	LeftOut []Exclusion
}

// Exclusion says why a policy leaves a workload out.
type Exclusion struct {
	Policy  string
	Reason  v1alpha1.LeftOutReason
	Message string
	// Winner is the policy that has the workload, if that is the reason.
	Winner string
}

// Current reports whether the workload has the Spread that it is to have.
func (a *Assignment) Current() bool {
	return a.Have != nil && equality.Semantic.DeepEqual(a.Have.PolicyRef(), a.Want.PolicyRef()) &&
		a.Have.Labels[v1alpha1.SpreadPolicyLabel] == a.Want.Labels[v1alpha1.SpreadPolicyLabel] && equality.Semantic.DeepEqual(a.Have.Spec, a.Want.Spec)
}

// Assign gives each workload to the oldest policy that matches it and has no reason to leave it out.
func Assign(in Input) Result {
	policies, frozen := sortPolicies(in.Policies)
	c := newCluster(in, policies, frozen)
	var result Result
	wanted := sets.New[*v1alpha1.Spread]()
	for _, w := range slices.SortedFunc(slices.Values(in.Workloads), func(a, b *Workload) int { return a.Key().compare(b.Key()) }) {
		if a := c.assign(w, policies); a.Want != nil || len(a.LeftOut) > 0 {
			result.Assignments = append(result.Assignments, a)
			wanted.Insert(a.Have)
		}
	}
	for _, spread := range in.Spreads {
		if owner := spread.PolicyRef(); owner != nil && !wanted.Has(spread) && !c.frozen.Has(owner.UID) && spread.DeletionTimestamp == nil {
			result.Obsolete = append(result.Obsolete, spread)
		}
	}
	return result
}

// cluster indexes the input.
type cluster struct {
	namespaces map[string]labels.Set
	workloads  map[Key]*Workload
	spreads    map[types.NamespacedName]*v1alpha1.Spread
	frozen     sets.Set[types.UID]
	// These have the name of a workload's own Spread, of its Balancer, and of a frozen policy that has it.
	ownSpreads, balancers, frozenIn map[Key]string
}

func newCluster(in Input, policies []policy, frozen []*v1alpha1.SpreadPolicy) *cluster {
	c := &cluster{
		namespaces: map[string]labels.Set{}, workloads: map[Key]*Workload{}, spreads: map[types.NamespacedName]*v1alpha1.Spread{}, frozen: sets.New[types.UID](),
		ownSpreads: map[Key]string{}, balancers: map[Key]string{}, frozenIn: map[Key]string{},
	}
	// Of several names the least is kept, so that the order of the input does not matter.
	note := func(names map[Key]string, key Key, name string) { names[key] = min(cmp.Or(names[key], name), name) }
	for _, p := range frozen {
		c.frozen.Insert(p.UID)
	}
	for _, namespace := range in.Namespaces {
		if namespace.DeletionTimestamp == nil {
			c.namespaces[namespace.Name] = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name})
		}
	}
	for _, w := range in.Workloads {
		c.workloads[w.Key()] = w
	}
	for _, spread := range in.Spreads {
		c.spreads[types.NamespacedName{Namespace: spread.Namespace, Name: spread.Name}] = spread
		switch owner := spread.PolicyRef(); {
		case slices.ContainsFunc(policies, func(p policy) bool { return p.mayAdopt(spread) }):
		case owner == nil:
			note(c.ownSpreads, KeyOf(spread), spread.Name)
		case c.frozen.Has(owner.UID):
			note(c.frozenIn, KeyOf(spread), owner.Name)
		}
	}
	for _, balancer := range in.Balancers {
		for _, target := range balancer.Spec.Targets {
			for _, kind := range []string{v1alpha1.DeploymentKind, v1alpha1.RolloutKind} {
				key := Key{balancer.Namespace, kind, target.ScaleTargetRef.Name}
				if v1alpha1.WorkloadReference(key.reference()).ID() == target.ScaleTargetRef.ID() {
					note(c.balancers, key, balancer.Name)
				}
			}
		}
	}
	return c
}

func (c *cluster) assign(w *Workload, policies []policy) Assignment {
	a, key := Assignment{Workload: w}, w.Key()
	namespace, exists := c.namespaces[w.Namespace]
	if !exists || w.DeletionTimestamp != nil {
		return a
	}
	namesake, winner := c.spreads[types.NamespacedName{Namespace: w.Namespace, Name: key.SpreadName()}], c.frozenIn[key]
	for _, p := range policies {
		if !p.matches(namespace, w) {
			continue
		}
		out := Exclusion{Policy: p.Name}
		switch out.Reason, out.Message = c.reasonAgainst(p, w); {
		case out.Reason != "":
		case winner != "":
			out.Reason, out.Message, out.Winner = v1alpha1.LeftOutOtherPolicy, "SpreadPolicy "+winner+" has it", winner
		case namesake != nil && KeyOf(namesake) != key:
			out.Reason, out.Message = v1alpha1.LeftOutNameTaken, "the Spread "+namesake.Name+" is another workload's"
		default:
			a.Want, a.Have, winner = p.spreadFor(key), namesake, p.Name
			continue
		}
		a.LeftOut = append(a.LeftOut, out)
	}
	return a
}

// reasonAgainst says why a policy would leave a workload out even if it were the only one.
func (c *cluster) reasonAgainst(p policy, w *Workload) (v1alpha1.LeftOutReason, string) {
	key, template := w.Key(), cmp.Or(c.workloads[Key{w.Namespace, v1alpha1.DeploymentKind, w.TemplateOf}], w)
	switch {
	case w.Namespace == metav1.NamespaceSystem && !p.names(w.Namespace):
		return v1alpha1.LeftOutSystemNamespace, "namespaceSelector does not name " + w.Namespace
	case template.Manager:
		return v1alpha1.LeftOutManager, "it runs the manager"
	case w.OptedOut:
		return v1alpha1.LeftOutOptedOut, "it has the annotation " + v1alpha1.OptOutAnnotation
	case c.ownSpreads[key] != "":
		return v1alpha1.LeftOutOwnSpread, "it has its own Spread, " + c.ownSpreads[key]
	case c.balancers[key] != "":
		return v1alpha1.LeftOutBalancerTarget, "it is a target of Balancer " + c.balancers[key]
	}
	if conflict := template.Placement.conflict(p.Spec.Template.Pools); conflict != "" {
		return v1alpha1.LeftOutPlacementConflict, conflict
	}
	return "", ""
}
