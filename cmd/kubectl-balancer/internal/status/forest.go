package status

import (
	"cmp"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// node is a Spread or a Balancer in a tree.
type node struct {
	kind   string
	object metav1.Object

	wanted             *int32
	ready              int32
	observedGeneration int64
	conditions         []metav1.Condition

	// selector matches its pods, and crashing names those that crash.
	selector *metav1.LabelSelector
	crashing []string

	branches []branch
	// placed is set once the node has its one place in the forest, which keeps cycles out.
	placed bool
}

// branch is a target, and the Balancer or Spread that divides its replicas further, if any.
type branch struct {
	target *target
	ref    live.Ref
	child  *node
}

type target struct {
	// label is the target's name, or for a Spread its pool and value.
	label string
	// about names the workload, if the label does not.
	about string
	// status is nil until the controller has reported on the target.
	status *v1alpha1.TargetStatus
}

// forest is the selected objects, each with all that is below it.
type forest struct {
	selection selection
	roots     []*node
	// nodes holds every node, in the order in which they are drawn.
	nodes []*node
}

func newForest(snapshot live.Snapshot, s selection) *forest {
	all, byRef := newNodes(snapshot)
	candidates := slices.DeleteFunc(all, func(n *node) bool { return !s.matches(n) })
	below := map[*node]bool{}
	for _, n := range candidates {
		for _, b := range n.branches {
			below[byRef[b.ref]] = true
		}
	}
	f := &forest{selection: s}
	// What the first pass leaves is part of a cycle.
	for _, topsOnly := range []bool{true, false} {
		for _, n := range candidates {
			if !n.placed && (!topsOnly || !below[n]) {
				f.roots = append(f.roots, n)
				f.place(n, byRef)
			}
		}
	}
	return f
}

func (f *forest) place(n *node, byRef map[live.Ref]*node) {
	n.placed = true
	f.nodes = append(f.nodes, n)
	for i, b := range n.branches {
		if child := byRef[b.ref]; child != nil && !child.placed {
			n.branches[i].child = child
			f.place(child, byRef)
		}
	}
}

// newNodes returns a node for each object, by namespace and name, and with Spreads first. A Spread's
// ref is that of its workload, which is what a Balancer above it scales.
func newNodes(snapshot live.Snapshot) (all []*node, byRef map[live.Ref]*node) {
	byRef = map[live.Ref]*node{}
	add := func(ref live.Ref, n *node) {
		all = append(all, n)
		byRef[ref] = n
	}
	for _, s := range snapshot.Spreads {
		add(live.WorkloadOf(s), &node{
			kind: v1alpha1.SpreadKind, object: s, branches: spreadBranches(s),
			selector: metav1.SetAsLabelSelector(labels.Set{v1alpha1.SpreadLabel: split.LabelValue(s.Name)}),
			wanted:   &s.Status.DesiredReplicas, ready: s.Status.ReadyReplicas, observedGeneration: s.Status.ObservedGeneration, conditions: s.Status.Conditions,
		})
	}
	for _, b := range snapshot.Balancers {
		add(live.RefTo(v1alpha1.BalancerKind, b), &node{
			kind: v1alpha1.BalancerKind, object: b, branches: balancerBranches(b), selector: &b.Spec.Selector,
			wanted: b.Spec.Replicas, ready: b.Status.ReadyReplicas, observedGeneration: b.Status.ObservedGeneration, conditions: b.Status.Conditions,
		})
	}
	slices.SortStableFunc(all, func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.object.GetNamespace(), b.object.GetNamespace()), cmp.Compare(a.object.GetName(), b.object.GetName()))
	})
	return all, byRef
}

func spreadBranches(spread *v1alpha1.Spread) []branch {
	var branches []branch
	for _, status := range spread.Status.Targets {
		branches = append(branches, branch{target: &target{label: path.Join(status.Pool, status.Value), status: &status.TargetStatus}})
	}
	return branches
}

func balancerBranches(balancer *v1alpha1.Balancer) []branch {
	var branches []branch
	for _, spec := range balancer.Spec.Targets {
		t := &target{label: spec.Name}
		if ref := spec.ScaleTargetRef; ref.Name != spec.Name {
			t.about = ref.Kind + " " + ref.Name
		}
		if i := slices.IndexFunc(balancer.Status.Targets, func(s v1alpha1.TargetStatus) bool { return s.Name == spec.Name }); i >= 0 {
			t.status = &balancer.Status.Targets[i]
		}
		branches = append(branches, branch{target: t, ref: live.Ref{Namespace: balancer.Namespace, WorkloadID: spec.ScaleTargetRef.ID()}})
	}
	return branches
}
