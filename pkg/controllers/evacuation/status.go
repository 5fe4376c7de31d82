package evacuation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/internal/conditions"
	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/evacuation/cover"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// report brings the status of every Evacuation up to date.
func (c *controller) report(ctx context.Context, _ struct{}) error {
	nodes, set := c.evacuations.Nodes(), c.inForce()
	cluster, known := c.gather(nodes, set)
	if !known {
		c.enqueueReport()
		return nil
	}
	var errs []error
	for _, stored := range c.evacuations.List() {
		status := c.statusOf(stored, nodes, cluster)
		if equality.Semantic.DeepEqual(status, stored.Status) {
			continue
		}
		updated := stored.DeepCopy()
		updated.Status = status
		_, err := c.custom.BalancerV1alpha1().Evacuations().UpdateStatus(ctx, updated, metav1.UpdateOptions{FieldManager: controllerName})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			errs = append(errs, fmt.Errorf("writing the status of Evacuation %s: %w", stored.Name, err))
		} else {
			// The next look finds either this status in the cache, or what has got in its way.
			c.enqueueReport()
		}
	}
	return errors.Join(errs...)
}

func (c *controller) gather(nodes []*corev1.Node, set evacuation.Set) (cluster cover.Cluster, known bool) {
	if set.Empty() {
		return cluster, true
	}
	var spreadsKnown, balancersKnown bool
	cluster.Spreads, spreadsKnown = c.spreads.list()
	cluster.Balancers, balancersKnown = c.balancers.list()
	cluster.Pods, _ = c.pods.List(labels.Everything()) // A lister reads from memory.
	cluster.Leaving = sets.New[string]()
	for _, node := range nodes {
		if set.Covers(node) || slices.ContainsFunc(node.Spec.Taints, evacuation.IsTaint) {
			cluster.Leaving.Insert(node.Name)
		}
	}
	return cluster, spreadsKnown && balancersKnown
}

func (c *controller) statusOf(e *v1alpha1.Evacuation, nodes []*corev1.Node, cluster cover.Cluster) v1alpha1.EvacuationStatus {
	status := v1alpha1.EvacuationStatus{ObservedGeneration: e.Generation}
	if expiry := evacuation.Expiry(e); !expiry.IsZero() {
		status.ExpirationTime = new(metav1.NewTime(expiry).Rfc3339Copy())
	}
	selector, err := evacuation.SelectorOf(e)
	if err == nil {
		status.Selector = selector.String()
	}

	var ready metav1.Condition
	switch now := c.clock.Now(); {
	case err != nil:
		ready = notReady(v1alpha1.ReasonInvalidSpec, "spec.nodeSelector: "+err.Error())
	case e.DeletionTimestamp != nil:
		ready = notReady(v1alpha1.ReasonExpired, "the Evacuation is being deleted, and has no effect")
	case evacuation.Ended(e, now):
		ready = notReady(v1alpha1.ReasonExpired, "the Evacuation has expired, and has no effect; you can delete it")
	default:
		var failure error
		cluster.Selected, failure = c.nodesOf(selector, nodes)
		status.Nodes = core.Clamp(int64(cluster.Selected.Len()))
		if ready = addDependents(&status, cluster); failure != nil {
			ready = notReady(v1alpha1.ReasonTaintFailed, failure.Error())
		}
	}
	status.Conditions = conditions.Update(e.Status.Conditions, e.Generation, c.clock.Now(), ready)
	return status
}

func notReady(reason, message string) metav1.Condition {
	return conditions.New(v1alpha1.ConditionReady, false, reason, message)
}

// nodesOf returns the selected nodes, and the error of the first that could not be tainted.
func (c *controller) nodesOf(selector labels.Selector, nodes []*corev1.Node) (sets.Set[string], error) {
	selected := sets.New[string]()
	for _, node := range nodes {
		if selector.Matches(labels.Set(node.Labels)) {
			selected.Insert(node.Name)
		}
	}
	for _, name := range sets.List(selected) {
		if err, failed := c.failures.Load(name); failed {
			return selected, err.(error)
		}
	}
	return selected, nil
}

// addDependents counts and names what is on the nodes, and returns the Ready condition. A workload
// with no Spread or Balancer does not keep that false: nothing but a drain will move it.
func addDependents(status *v1alpha1.EvacuationStatus, cluster cover.Cluster) metav1.Condition {
	var waiting []string
	var unmanaged int64
	for _, d := range cover.Assess(cluster, func(*cover.Dependent) string { return "" }) {
		pods, message := core.Clamp(d.PodsThere()), d.Obstacle
		status.Pods += pods
		if !d.Managed() {
			unmanaged++
		} else if wanted := d.Wanted(); d.ReadyElsewhere >= wanted {
			continue
		} else if waiting = append(waiting, d.Namespace+"/"+d.Name); message == "" {
			message = strings.TrimSuffix(fmt.Sprintf("%d of %d replicas are Ready on other nodes: %s", d.ReadyElsewhere, wanted, d.Waiting()), ": ")
		}
		if status.UncoveredWorkloads++; len(status.Uncovered) < v1alpha1.MaxUncovered {
			status.Uncovered = append(status.Uncovered, v1alpha1.UncoveredWorkload{
				Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, Pods: pods, Message: fmt.Sprintf("%.512s", message),
			})
		}
	}
	message := "no Spread or Balancer depends on the nodes"
	switch {
	case len(waiting) > 0:
		return notReady(v1alpha1.ReasonUncovered, "not covered: "+core.List(waiting)+"; see status.uncovered")
	case status.Nodes == 0:
		message = "no node matches the selector"
	case unmanaged > 0:
		message += "; status.uncovered lists " + core.Count(unmanaged, "other workload") + " with pods there"
	}
	return conditions.New(v1alpha1.ConditionReady, true, v1alpha1.ReasonCovered, message)
}
