package evacuate

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// update recounts the pods of each Balancer that has changed. It trusts no count in a status, which
// shows all as well until the controller has seen the taint.
func (c *clients) update(ctx context.Context, covers []cover, balancers []*v1alpha1.Balancer, leaving sets.Set[string]) error {
	byName := map[types.NamespacedName]*v1alpha1.Balancer{}
	for _, balancer := range balancers {
		byName[types.NamespacedName{Namespace: balancer.Namespace, Name: balancer.Name}] = balancer
	}
	var group errgroup.Group
	group.SetLimit(requestsInFlight)
	for i := range covers {
		cover := &covers[i]
		name := types.NamespacedName{Namespace: cover.Namespace, Name: cover.Name}
		group.Go(func() error {
			if err := c.recount(ctx, cover, byName[name], leaving); err != nil {
				return fmt.Errorf("counting the pods of Balancer %v: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *clients) recount(ctx context.Context, cover *cover, balancer *v1alpha1.Balancer, leaving sets.Set[string]) error {
	if balancer == nil {
		cover.Waiting = "The Balancer has been deleted."
		return nil
	}
	if balancer.ResourceVersion == cover.countedAt {
		return nil
	}
	// An autoscaler may change the total meanwhile.
	split, err := plan.Preview(balancer, ptr.Deref(balancer.Spec.Replicas, balancer.Status.Replicas), nil)
	if err != nil {
		return err
	}
	pods, err := c.core.Pods(balancer.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&balancer.Spec.Selector)})
	if err != nil {
		return err
	}
	cover.countedAt, cover.Wanted, cover.ReadyElsewhere, cover.Waiting = balancer.ResourceVersion, 0, 0, ""
	for _, target := range split.Targets {
		cover.Wanted += target.Share
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; isReady(pod) && !leaving.Has(pod.Spec.NodeName) {
			cover.ReadyElsewhere++
		}
	}
	ready := meta.FindStatusCondition(balancer.Status.Conditions, v1alpha1.ConditionReady)
	if !cover.complete() && ready != nil && ready.Status != metav1.ConditionTrue {
		cover.Waiting = ready.Message
	}
	return nil
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
