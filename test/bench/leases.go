package main

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// renewalPeriod is a kubelet's default.
const renewalPeriod = 10 * time.Second

var nodeLeases = kind{coordinationv1.SchemeGroupVersion.WithResource("leases"), "/registry/leases/", false}

// renewLeases renews each node's Lease in turn, evenly spaced, so that the manager wakes for every
// one. It measures the manager's CPU for the idle time, once every Lease exists.
func (t *trial) renewLeases(ctx context.Context) error {
	all := t.fleet.nodes()
	model := leaseOf(all[0].object, nil)
	model.Name = fmt.Sprint("model-", t.run)
	if err := admit(ctx, t.cluster.Dynamic, record{nodeLeases, model}); err != nil {
		return err
	}
	var first []record
	for _, node := range all {
		first = append(first, record{nodeLeases, leaseOf(node.object, model.ManagedFields)})
	}
	if err := t.cluster.store.put(ctx, first); err != nil {
		return err
	}
	before, err := usageOf(t.pid)
	if err != nil {
		return err
	}

	start, spacing := time.Now(), renewalPeriod/time.Duration(len(all))
	err = each(ctx, storeWriters, func(yield func(record) bool) {
		for n := range int(t.idle/spacing) + 1 {
			if sleepUntil(ctx, start.Add(time.Duration(n)*spacing)) != nil || !yield(record{nodeLeases, leaseOf(all[n%len(all)].object, model.ManagedFields)}) {
				return
			}
		}
	}, func(ctx context.Context, r record) error {
		_, err := t.cluster.store.write(ctx, r)
		return err
	})
	if err != nil {
		return err
	}
	after, err := usageOf(t.pid)
	t.record(percent("Share of a core while Leases are renewed"), (after.cpuSeconds-before.cpuSeconds)/time.Since(start).Seconds())
	return err
}

// leaseOf returns a node's Lease as its kubelet would write it now.
func leaseOf(node metav1.Object, managedFields []metav1.ManagedFieldsEntry) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		TypeMeta: metav1.TypeMeta{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "Lease"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: corev1.NamespaceNodeLease, Name: node.GetName(), UID: uid(nodeLeases.Resource, node.GetName()), ManagedFields: managedFields,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.GetName(), UID: node.GetUID()}},
		},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new(node.GetName()), LeaseDurationSeconds: new(int32(4 * renewalPeriod.Seconds())), RenewTime: new(metav1.NowMicro()),
		},
	}
}
