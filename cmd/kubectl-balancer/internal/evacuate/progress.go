package evacuate

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// coverer is what the progress of a Spread or a Balancer is read from.
type coverer struct {
	resourceVersion string
	selector        *metav1.LabelSelector
	conditions      []metav1.Condition
	// wanted is asked anew, since an autoscaler may change the total meanwhile.
	wanted func() (int64, error)
}

type covererName struct{ kind, namespace, name string }

func coverersIn(snapshot live.Snapshot) map[covererName]coverer {
	coverers := map[covererName]coverer{}
	for _, spread := range snapshot.Spreads {
		coverers[covererName{v1alpha1.SpreadKind, spread.Namespace, spread.Name}] = coverer{
			resourceVersion: spread.ResourceVersion, conditions: spread.Status.Conditions,
			selector: metav1.SetAsLabelSelector(labels.Set{v1alpha1.SpreadLabel: split.LabelValue(spread.Name)}),
			wanted:   func() (int64, error) { return int64(spread.Status.DesiredReplicas), nil },
		}
	}
	for _, balancer := range snapshot.Balancers {
		coverers[covererName{v1alpha1.BalancerKind, balancer.Namespace, balancer.Name}] = coverer{
			resourceVersion: balancer.ResourceVersion, conditions: balancer.Status.Conditions, selector: &balancer.Spec.Selector,
			wanted: func() (total int64, err error) {
				preview, err := plan.Preview(balancer, ptr.Deref(balancer.Spec.Replicas, balancer.Status.Replicas), nil)
				for _, target := range preview.Targets {
					total += target.Share
				}
				return total, err
			},
		}
	}
	return coverers
}

// update recounts the pods of each Spread and Balancer that has changed, and gives up on those that
// are gone. It trusts no count in a status, which shows all as well until the controller has seen
// the taint.
func (c *clients) update(ctx context.Context, r *report, snapshot live.Snapshot, leaving sets.Set[string]) error {
	coverers := coverersIn(snapshot)
	r.Balancers = slices.DeleteFunc(r.Balancers, func(c cover) bool {
		_, exists := coverers[covererName{c.Kind, c.Namespace, c.Name}]
		if !exists {
			r.Uncovered = append(r.Uncovered, gap{Kind: c.Kind, Namespace: c.Namespace, Name: c.Name, Pods: c.Pods, Reason: "It has been deleted."})
		}
		return !exists
	})
	var group errgroup.Group
	group.SetLimit(requestsInFlight)
	for i := range r.Balancers {
		cover := &r.Balancers[i]
		group.Go(func() error {
			if err := c.recount(ctx, cover, coverers[covererName{cover.Kind, cover.Namespace, cover.Name}], leaving); err != nil {
				return fmt.Errorf("counting the pods of %s %s/%s: %w", cover.Kind, cover.Namespace, cover.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *clients) recount(ctx context.Context, cover *cover, by coverer, leaving sets.Set[string]) error {
	if by.resourceVersion == cover.countedAt {
		return nil
	}
	wanted, err := by.wanted()
	if err != nil {
		return err
	}
	pods, err := c.core.Pods(cover.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(by.selector)})
	if err != nil {
		return err
	}
	cover.countedAt, cover.Wanted, cover.ReadyElsewhere, cover.Waiting = by.resourceVersion, wanted, 0, ""
	for i := range pods.Items {
		if pod := &pods.Items[i]; isReady(pod) && !leaving.Has(pod.Spec.NodeName) {
			cover.ReadyElsewhere++
		}
	}
	ready := meta.FindStatusCondition(by.conditions, v1alpha1.ConditionReady)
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
