package evacuate

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/internal/evacuation/cover"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// coverer is what the progress of a Spread or a Balancer is read from.
type coverer struct {
	cover.Dependent
	object   metav1.Object
	selector *metav1.LabelSelector
	// orphaned is set if its workloads have all been deleted.
	orphaned bool
}

type covererName struct{ kind, namespace, name string }

func coverersIn(snapshot live.Snapshot) map[covererName]*coverer {
	coverers := map[covererName]*coverer{}
	for _, spread := range snapshot.Spreads {
		ready := meta.FindStatusCondition(spread.Status.Conditions, v1alpha1.ConditionReady)
		coverers[covererName{v1alpha1.SpreadKind, spread.Namespace, spread.Name}] = &coverer{
			Dependent: cover.Dependent{Spread: spread}, object: spread,
			selector: metav1.SetAsLabelSelector(labels.Set{v1alpha1.SpreadLabel: split.LabelValue(spread.Name)}),
			orphaned: ready != nil && ready.Reason == v1alpha1.ReasonWorkloadNotFound,
		}
	}
	for _, balancer := range snapshot.Balancers {
		coverers[covererName{v1alpha1.BalancerKind, balancer.Namespace, balancer.Name}] = &coverer{
			Dependent: cover.Dependent{Balancer: balancer}, object: balancer, selector: &balancer.Spec.Selector,
			orphaned: len(balancer.Status.Targets) > 0 && !slices.ContainsFunc(balancer.Status.Targets, func(t v1alpha1.TargetStatus) bool {
				return t.Reason != v1alpha1.TargetNotFound && t.Reason != v1alpha1.TargetDeleting
			}),
		}
	}
	return coverers
}

// update recounts the pods of each Spread and Balancer that has changed, and gives up on those that
// are gone. It trusts no count in a status, which shows all as well until the controller has seen
// the taint.
func (c *clients) update(ctx context.Context, r *report, snapshot live.Snapshot, leaving sets.Set[string]) error {
	coverers := coverersIn(snapshot)
	r.Balancers = slices.DeleteFunc(r.Balancers, func(c coverage) bool {
		switch by := coverers[covererName{c.Kind, c.Namespace, c.Name}]; {
		case by == nil || by.object.GetDeletionTimestamp() != nil:
			r.Uncovered = append(r.Uncovered, gap{subject: c.subject, Reason: "It has been deleted."})
		case by.orphaned:
			r.Uncovered = append(r.Uncovered, gap{subject: c.subject, Reason: "What it scales has been deleted."})
		default:
			return false
		}
		return true
	})
	var group errgroup.Group
	group.SetLimit(requestsInFlight)
	for i := range r.Balancers {
		row := &r.Balancers[i]
		group.Go(func() error {
			if err := c.recount(ctx, row, coverers[covererName{row.Kind, row.Namespace, row.Name}], leaving); err != nil {
				return fmt.Errorf("counting the pods of %s %s/%s: %w", row.Kind, row.Namespace, row.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *clients) recount(ctx context.Context, row *coverage, by *coverer, leaving sets.Set[string]) error {
	if by.object.GetResourceVersion() == row.countedAt {
		return nil
	}
	pods, err := c.core.Pods(row.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(by.selector)})
	if err != nil {
		return err
	}
	for i := range pods.Items {
		by.Count(&pods.Items[i], leaving)
	}
	// An autoscaler may have changed the total meanwhile.
	row.countedAt, row.Wanted, row.ReadyElsewhere, row.Waiting = by.object.GetResourceVersion(), by.Wanted(), by.ReadyElsewhere, ""
	if row.NeedNodes = min(row.NeedNodes, max(0, row.Wanted-row.ReadyElsewhere)); !row.complete() {
		row.Waiting = by.Waiting()
	}
	return nil
}
