package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/harness"
	"github.com/balancermanager/balancer-manager/test/soak/watcher"
)

const reclaimTaint = "aws-node-termination-handler/spot-itn"

// zoneFault returns once the API shows the fault. Heal is called until it succeeds.
type zoneFault func(ctx context.Context, s *soak, zone *harness.Zone) (heal func(context.Context) error, err error)

var zoneFaults = map[string]zoneFault{
	"outage":     outage,
	"shutdown":   taint(watcher.DownTaint),
	"notice":     taint(v1alpha1.EvacuateTaint),
	"evacuation": evacuate,
	"reclaim":    reclaim,
	// The pods that run are left alone, and new ones find no room.
	"shortage": taint("soak.test/full"),
	"none": func(context.Context, *soak, *harness.Zone) (func(context.Context) error, error) {
		return func(context.Context) error { return nil }, nil
	},
}

func zoneName(index int) string { return fmt.Sprintf("zone-%d", index) }

// outage silences the zone's kubelet, and waits for the node lifecycle controller to notice.
func outage(ctx context.Context, s *soak, zone *harness.Zone) (func(context.Context) error, error) {
	zone.Kwok.Kill()
	return zone.Kwok.Start, s.retry(ctx, func(ctx context.Context) error {
		node, err := s.cluster.Client.CoreV1().Nodes().Get(ctx, zone.NodeNames[0], metav1.GetOptions{})
		if err == nil && harness.NodeReady(node) {
			return errors.New("the silent node is still Ready")
		}
		return err
	})
}

func taint(key string) zoneFault {
	return func(ctx context.Context, _ *soak, zone *harness.Zone) (func(context.Context) error, error) {
		heal := func(ctx context.Context) error {
			return zone.UpdateNodes(ctx, func(node *corev1.Node) {
				node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
			})
		}
		return heal, zone.UpdateNodes(ctx, func(node *corev1.Node) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		})
	}
}

// evacuate ends its Evacuation only once the pods of all Spreads have left the zone.
func evacuate(ctx context.Context, s *soak, zone *harness.Zone) (func(context.Context) error, error) {
	client := s.cluster.Balancers.BalancerV1alpha1().Evacuations()
	evacuation, err := client.Create(ctx, &v1alpha1.Evacuation{
		ObjectMeta: metav1.ObjectMeta{Name: zone.Name},
		Spec:       v1alpha1.EvacuationSpec{NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelTopologyZone: zone.Name}}},
	}, metav1.CreateOptions{})
	return func(ctx context.Context) error {
		pods, err := podsIn(ctx, s, zone, v1alpha1.SpreadLabel)
		if err != nil {
			return err
		}
		if len(pods) > 0 {
			return fmt.Errorf("%d pods of Spreads are still in the evacuated zone, such as %s/%s", len(pods), pods[0].Namespace, pods[0].Name)
		}
		return client.Delete(ctx, evacuation.Name, metav1.DeleteOptions{})
	}, err
}

// reclaim takes the zone's node as a cloud takes a spot machine: after a notice, with its pods. A
// new node heals the zone.
func reclaim(ctx context.Context, s *soak, zone *harness.Zone) (func(context.Context) error, error) {
	nodes := s.cluster.Client.CoreV1().Nodes()
	node, err := nodes.Get(ctx, zone.NodeNames[0], metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if _, err := taint(reclaimTaint)(ctx, s, zone); err != nil {
		return nil, err
	}
	// Some notices are too short to cover the pods.
	notice := time.Duration(s.random.Int64N(int64(s.faultDuration/2) + 1))
	if err := errors.Join(pause(ctx, notice), nodes.Delete(ctx, node.Name, metav1.DeleteOptions{})); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		// Kubernetes would take a minute to delete the pods of a node that is gone.
		pods, err := podsIn(ctx, s, zone, "")
		for _, pod := range pods {
			err = errors.Join(err, s.cluster.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)))
		}
		if err == nil {
			_, err = nodes.Create(ctx, &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels},
				Status:     corev1.NodeStatus{Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable},
			}, metav1.CreateOptions{})
		}
		return err
	}, nil
}

func podsIn(ctx context.Context, s *soak, zone *harness.Zone, labelSelector string) ([]corev1.Pod, error) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", zone.NodeNames[0]).String()
	pods, err := s.cluster.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: labelSelector, FieldSelector: onNode})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}
