package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// admitAtOnce grows every Spread's workload by a tenth, and creates the pods as ReplicaSets would.
func (t *trial) admitAtOnce(ctx context.Context) error {
	replicas := t.fleet.targets * t.fleet.podsPerTarget
	more := max(1, replicas/10)
	var grown []record
	for b := range t.fleet.balancers {
		deployment, set := t.fleet.spreadWorkload(b)
		deployment.Spec.Replicas, set.Spec.Replicas = new(int32(replicas+more)), new(int32(replicas+more))
		grown = append(grown, record{deployments, deployment}, record{replicaSets, set})
	}
	if err := t.cluster.store.put(ctx, grown); err != nil {
		return err
	}

	times, start := make([]float64, more*t.fleet.balancers), time.Now()
	err := each(ctx, workers, upTo(len(times)), func(ctx context.Context, n int) error {
		_, set := t.fleet.spreadWorkload(n % t.fleet.balancers)
		pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
		pod.GenerateName, pod.OwnerReferences = set.Name+"-", controlledBy(set, "ReplicaSet")
		sent := time.Now()
		created, err := t.cluster.admin.CoreV1().Pods(set.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		times[n] = time.Since(sent).Seconds()
		if err == nil && created.Spec.NodeSelector[corev1.LabelTopologyZone] == "" {
			return fmt.Errorf("a pod of %s was not steered", set.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	t.record(seconds(fmt.Sprintf("Creating %d steered pods, %d at a time", len(times), workers)), time.Since(start).Seconds())
	t.record(milliseconds("One of those, median"), median(times))
	t.record(milliseconds("One of those, p99"), p99(times))
	return nil
}
