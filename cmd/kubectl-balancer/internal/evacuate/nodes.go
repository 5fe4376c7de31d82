package evacuate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	requestsInFlight  = 8
	controlPlaneTaint = "node-role.kubernetes.io/control-plane"
)

// nodeSelection is the outcome of a selector.
type nodeSelection struct {
	selected []string
	// tainted are those of the selected that are being evacuated already.
	tainted []string
	// leaving also holds the nodes that were being evacuated already.
	leaving sets.Set[string]
	// leavingLabels has the labels of those, and refuges the labels of the other nodes that take new pods.
	leavingLabels, refuges []labels.Set
}

func selectNodes(nodes []corev1.Node, selector labels.Selector) nodeSelection {
	s := nodeSelection{tainted: []string{}, leaving: sets.New[string]()}
	for i := range nodes {
		switch node := &nodes[i]; {
		case selector.Matches(labels.Set(node.Labels)):
			s.selected = append(s.selected, node.Name)
			s.leaving.Insert(node.Name)
			if hasTaint(node, v1alpha1.EvacuateTaint) {
				s.tainted = append(s.tainted, node.Name)
			}
		case hasTaint(node, v1alpha1.EvacuateTaint):
			s.leaving.Insert(node.Name)
		case !node.Spec.Unschedulable && !hasTaint(node, controlPlaneTaint, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable):
			s.refuges = append(s.refuges, node.Labels)
		}
		if s.leaving.Has(nodes[i].Name) {
			s.leavingLabels = append(s.leavingLabels, nodes[i].Labels)
		}
	}
	return s
}

func hasTaint(node *corev1.Node, keys ...string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(keys, taint.Key) })
}

// eachNode goes on after a failure, and returns the first.
func eachNode(names []string, do func(i int, name string) error) error {
	var group errgroup.Group
	group.SetLimit(requestsInFlight)
	for i, name := range names {
		group.Go(func() error {
			if err := do(i, name); err != nil {
				return fmt.Errorf("node %s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// setTaint adds or removes the taint, and leaves the others as they are.
func setTaint(ctx context.Context, nodes corev1client.NodeInterface, name string, wanted bool) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil || hasTaint(node, v1alpha1.EvacuateTaint) == wanted {
			return err
		}
		taints := slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1alpha1.EvacuateTaint })
		if wanted {
			taints = append(taints, corev1.Taint{Key: v1alpha1.EvacuateTaint, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.Now())})
		}
		// A patch replaces the whole list, so it must fail if the list has changed meanwhile.
		patch, err := json.Marshal(map[string]any{
			"metadata": map[string]any{"resourceVersion": node.ResourceVersion},
			"spec":     map[string]any{"taints": taints},
		})
		if err != nil {
			return err
		}
		_, err = nodes.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}
