package evacuation

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

func (c *controller) inForce() evacuation.Set {
	return evacuation.InForce(c.evacuations.List(), c.clock.Now())
}

// taintsFor returns the taints that a node is to have. One that someone else has set is left alone.
func taintsFor(node *corev1.Node, set evacuation.Set) []corev1.Taint {
	if set.Covers(node) {
		return evacuation.WithTaint(node.Spec.Taints, v1alpha1.EvacuationTaintValue)
	}
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), evacuation.IsOwnTaint)
}

// syncTaint adds or removes one node's taint. The taint's value says whose it is, so an Evacuation
// needs no finalizer, and one that is deleted while no manager runs is still cleaned up after.
func (c *controller) syncTaint(ctx context.Context, name string) error {
	node, err := c.nodes.Get(name)
	if err == nil {
		err = evacuation.SetTaints(ctx, c.kube.CoreV1().Nodes(), node, taintsFor(node, c.inForce()))
	}
	// The change that caused a conflict is on its way to the cache, and queues the node again.
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		if _, failed := c.failures.LoadAndDelete(name); failed {
			c.enqueueReport()
		}
		return nil
	}
	err = fmt.Errorf("changing the taints of node %s: %w", name, err)
	c.failures.Store(name, err)
	c.enqueueReport()
	return err
}
