package evacuate

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"

	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/nodes"
)

const (
	requestsInFlight  = 8
	controlPlaneTaint = "node-role.kubernetes.io/control-plane"
)

// nodeSelection is the outcome of a selector.
type nodeSelection struct {
	all      []*corev1.Node
	selected []string
	// leaving also holds the nodes that were being evacuated already.
	leaving sets.Set[string]
	// refuges are the other nodes that are up.
	refuges []*corev1.Node
}

func selectNodes(all []*corev1.Node, selector labels.Selector, evacuated evacuation.Set) nodeSelection {
	s, signals := nodeSelection{all: all, leaving: sets.New[string]()}, nodes.DefaultSignals()
	for _, node := range all {
		switch {
		case selector.Matches(labels.Set(node.Labels)):
			s.selected = append(s.selected, node.Name)
			s.leaving.Insert(node.Name)
		case evacuated.Covers(node) || slices.ContainsFunc(node.Spec.Taints, evacuation.IsTaint):
			s.leaving.Insert(node.Name)
		case nodes.StateOf(node, signals) == facts.NodeUp:
			s.refuges = append(s.refuges, node)
		}
	}
	return s
}

// leavesWorkers reports whether a node is left that is not the control plane's.
func (s nodeSelection) leavesWorkers() bool {
	return slices.ContainsFunc(s.refuges, func(node *corev1.Node) bool {
		return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == controlPlaneTaint })
	})
}

// changeTaints gives each node that still exists the taints that change returns. It goes on after a failure.
func (c *clients) changeTaints(ctx context.Context, names []string, change func(*corev1.Node) []corev1.Taint) error {
	var group errgroup.Group
	group.SetLimit(requestsInFlight)
	for _, name := range names {
		group.Go(func() error {
			err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
				node, err := c.core.Nodes().Get(ctx, name, metav1.GetOptions{})
				if err != nil {
					return err
				}
				return evacuation.SetTaints(ctx, c.core.Nodes(), node, change(node))
			})
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("node %s: %w\nOther nodes may have been changed. Running the command again is safe", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
