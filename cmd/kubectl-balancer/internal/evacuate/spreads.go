package evacuate

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
)

// spreadsByWorkload maps each workload to its Spread: the oldest that names it.
func spreadsByWorkload(spreads []*v1alpha1.Spread) map[live.Ref]*v1alpha1.Spread {
	byWorkload := map[live.Ref]*v1alpha1.Spread{}
	for _, spread := range spreads {
		if other := byWorkload[live.WorkloadOf(spread)]; other == nil || spread.CreationTimestamp.Before(&other.CreationTimestamp) {
			byWorkload[live.WorkloadOf(spread)] = spread
		}
	}
	return byWorkload
}

// forecastSpread says what keeps a Spread from covering its pods on the nodes, if anything does.
func forecastSpread(spread *v1alpha1.Spread, nodes nodeSelection) (obstacle string) {
	movable := meta.FindStatusCondition(spread.Status.Conditions, v1alpha1.ConditionMovable)
	switch errs := validation.ValidateSpread(spread); {
	case spread.DeletionTimestamp != nil:
		return "It is being deleted."
	case len(errs) > 0:
		return "Its spec is invalid: " + errs.ToAggregate().Error()
	case movable == nil:
		return "The controller has not reported on it yet."
	case movable.Status == metav1.ConditionFalse && movable.Reason != v1alpha1.ReasonPodsProtected:
		return "It does not move running pods: " + movable.Message
	}

	found, working := map[string][]string{}, map[string]int64{}
	for _, target := range spread.Status.Targets {
		found[target.Pool] = append(found[target.Pool], target.Value)
		if target.History.Fault != nil {
			working[target.Name] = int64(target.ReadyReplicas)
		}
	}
	order := split.New(spread, found)
	caps := make([]int64, len(order.Targets))
	for i, target := range order.Targets {
		holds := func(node labels.Set) bool { return holds(target, node) }
		switch pods, failed := working[target.Name]; {
		case slices.ContainsFunc(nodes.leavingLabels, holds) && !slices.ContainsFunc(nodes.refuges, holds):
		case failed:
			caps[i] = pods
		default:
			caps[i] = split.Unlimited
		}
	}
	replicas := int64(spread.Status.DesiredReplicas)
	if room, placed := sum(order.Place(caps, replicas)), sum(order.Place(nil, replicas)); room < placed {
		return fmt.Sprintf("Its pools have room for %d of %d replicas on other nodes.", room, placed)
	}
	return ""
}

// holds says whether a node is one of a target's.
func holds(target split.Target, node labels.Set) bool {
	for key, value := range target.Pool.NodeSelector {
		if actual, found := node[key]; !found || actual != string(value) {
			return false
		}
	}
	return target.Value == "" || node[target.Pool.SpreadBy] == target.Value
}

func sum(counts []int64) (total int64) {
	for _, count := range counts {
		total += count
	}
	return total
}
