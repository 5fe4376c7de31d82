package status

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// view is what is printed of a forest.
type view struct {
	*forest
	shown []*node
	// totals is nil unless all namespaces are selected. It includes the trees that are not shown.
	totals *totals
}

func newView(f *forest, onlyProblems bool) *view {
	v := &view{forest: f, shown: f.roots}
	if onlyProblems {
		v.shown = slices.DeleteFunc(slices.Clone(f.roots), func(root *node) bool { return !slices.ContainsFunc(root.tree(), (*node).hasProblem) })
	}
	if f.selection.namespace == metav1.NamespaceAll {
		v.totals = totalsOf(f.nodes)
	}
	return v
}

// tree returns the node, and all below it.
func (n *node) tree() []*node {
	nodes := []*node{n}
	for _, b := range n.branches {
		if b.child != nil {
			nodes = append(nodes, b.child.tree()...)
		}
	}
	return nodes
}

// hasProblem is false for an object that is whole and healthy, also while it moves pods or rolls out.
func (n *node) hasProblem() bool {
	ready := meta.FindStatusCondition(n.conditions, v1alpha1.ConditionReady)
	return n.stale() || len(n.crashing) > 0 || n.wanted != nil && n.ready < *n.wanted ||
		ready == nil || !slices.Contains([]string{v1alpha1.ReasonBalanced, v1alpha1.ReasonProgressing, v1alpha1.ReasonRollingOut}, ready.Reason) ||
		slices.ContainsFunc(n.conditions, func(c metav1.Condition) bool {
			switch c.Type {
			case v1alpha1.ConditionDegraded, v1alpha1.ConditionStalled, v1alpha1.ConditionContested:
				return c.Status == metav1.ConditionTrue
			case v1alpha1.ConditionSteering, v1alpha1.ConditionBalancing:
				return c.Status == metav1.ConditionFalse
			}
			return false
		})
}

// MarshalJSON gives the objects as a List, as "kubectl get" does.
func (v *view) MarshalJSON() ([]byte, error) {
	items := []metav1.Object{}
	for _, root := range v.shown {
		for _, n := range root.tree() {
			items = append(items, n.object)
		}
	}
	list := map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
	if v.totals != nil {
		list["totals"] = v.totals
	}
	return json.Marshal(list)
}
