package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// spreadService returns a new Spread, and the live Deployment that it is to take over.
func (f *fleet) spreadService(b int) []record {
	replicas := f.targets * f.podsPerTarget
	spread := &v1alpha1.Spread{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.SpreadKind},
		ObjectMeta: f.meta(spreads, f.namespace(b), appName(b), metav1.ObjectMeta{}),
		Spec: v1alpha1.SpreadSpec{
			WorkloadRef: v1alpha1.SpreadWorkloadReference{Name: appName(b)},
			Pools:       []v1alpha1.Pool{{Name: "zones", SpreadBy: corev1.LabelTopologyZone}},
		},
	}
	records := []record{{spreads, spread}, {deployments, f.deployment(appName(b), b, labels.Set{appLabel: appName(b)}, replicas)}}
	for n := range replicas {
		records = append(records, record{pods, f.pod(target{b, n % f.targets}, 1, n/f.targets)})
	}
	return records
}

// identifyInSpread recognizes the Deployments that a Spread makes, by their Spread and zone.
func (f *fleet) identifyInSpread(deployment *appsv1.Deployment) (target, bool) {
	for zone := range zones {
		if deployment.Spec.Template.Spec.NodeSelector[corev1.LabelTopologyZone] == zoneName(zone) {
			t, known := f.byWorkloadName[deployment.Labels[v1alpha1.SpreadLabel]+"-"+targetName(zone)]
			return t, known
		}
	}
	return target{}, false
}

func (t *trial) adoptAtStart(ctx context.Context) error {
	took, err := t.mustMeet(ctx, t.began, t.atStart...)
	if err != nil {
		return err
	}
	t.record(seconds("Process start until each zone has a Deployment of its size"), took)
	return nil
}
