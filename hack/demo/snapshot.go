package main

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// snapshot is the service at one moment. Pods and nodes are counted from the API itself, so only
// the explanations are the manager's word.
type snapshot struct {
	zones          []zoneRow
	ready, desired int
	// condition is the Spread's Ready condition.
	condition metav1.Condition
}

type zoneRow struct {
	name            string
	nodes, nodesUp  int
	ready, notReady int
	status          v1alpha1.TargetStatus
}

func takeSnapshot(ctx context.Context, cluster *harness.Cluster) (snapshot, error) {
	spread, spreadErr := cluster.Balancers.BalancerV1alpha1().Spreads(namespace).Get(ctx, service, metav1.GetOptions{})
	nodes, nodesErr := cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	pods, podsErr := cluster.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err := errors.Join(spreadErr, nodesErr, podsErr); err != nil {
		return snapshot{}, err
	}

	s := snapshot{desired: int(spread.Status.DesiredReplicas)}
	if condition := meta.FindStatusCondition(spread.Status.Conditions, v1alpha1.ConditionReady); condition != nil {
		s.condition = *condition
	}
	for _, pod := range pods.Items {
		if harness.PodReady(&pod) {
			s.ready++
		}
	}
	for _, target := range spread.Status.Targets {
		row := zoneRow{name: target.Value, status: target.TargetStatus}
		row.count(nodes.Items, pods.Items)
		s.zones = append(s.zones, row)
	}
	return s, nil
}

func (z *zoneRow) count(nodes []corev1.Node, pods []corev1.Pod) {
	own := sets.New[string]()
	for _, node := range nodes {
		if node.Labels[corev1.LabelTopologyZone] != z.name {
			continue
		}
		own.Insert(node.Name)
		z.nodes++
		if harness.NodeReady(&node) {
			z.nodesUp++
		}
	}
	for _, pod := range pods {
		switch {
		case !own.Has(pod.Spec.NodeName) && pod.Spec.NodeSelector[corev1.LabelTopologyZone] != z.name, pod.DeletionTimestamp != nil:
		case harness.PodReady(&pod):
			z.ready++
		default:
			z.notReady++
		}
	}
}

// runs says whether the zones have these Ready pods, and the Spread's status has caught up.
func (s snapshot) runs(ready ...int) bool {
	return s.condition.Status == metav1.ConditionTrue && s.ready == s.desired &&
		slices.EqualFunc(s.zones, ready, func(zone zoneRow, want int) bool {
			return zone.ready == want && int(zone.status.ReadyReplicas) == want && zone.ready+zone.notReady == int(zone.status.DesiredReplicas)
		})
}
