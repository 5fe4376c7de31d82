package main

import (
	"context"
	"encoding/json"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// podWriters is how many pods the floor writes at once.
const podWriters = zones * workers

// markEveryPod is the floor of adopting Spreads: one patch of each pod's labels and deletion cost.
func (t *trial) markEveryPod(ctx context.Context) error {
	return each(ctx, podWriters, upTo(t.fleet.pods()), func(ctx context.Context, n int) error {
		b, replica := n%t.fleet.balancers, n/t.fleet.balancers
		pod := t.fleet.pod(target{b, replica % zones}, 1, replica/zones)
		patch, err := json.Marshal(map[string]any{"metadata": marksOf(b, replica)})
		if err != nil {
			return err
		}
		return sendPod(ctx, t.cluster.contender.CoreV1().RESTClient().Patch(types.MergePatchType).Namespace(pod.Namespace).Name(pod.Name).Body(patch))
	})
}

// createEveryStandIn is the floor of a dead zone under Spreads: one create for each pod there.
func (t *trial) createEveryStandIn(ctx context.Context) error {
	return each(ctx, podWriters, upTo(t.fleet.balancers*t.fleet.podsPerTarget), func(ctx context.Context, n int) error {
		b := n % t.fleet.balancers
		deployment, set := t.fleet.spreadWorkload(b)
		pod := &corev1.Pod{ObjectMeta: marksOf(b, 0), Spec: set.Spec.Template.Spec}
		maps.Copy(pod.Labels, set.Spec.Template.Labels)
		pod.GenerateName, pod.Labels[v1alpha1.ExtraLabel] = set.Name+"-", "true"
		pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: zoneName(0)}
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: appsv1.SchemeGroupVersion.String(), Kind: v1alpha1.DeploymentKind, Name: deployment.Name, UID: deployment.UID, Controller: new(true),
		}}
		return sendPod(ctx, t.cluster.contender.CoreV1().RESTClient().Post().Namespace(set.Namespace).Body(pod))
	})
}

// marksOf returns labels and annotations like those that a Spread gives a replica.
func marksOf(b, replica int) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Labels:      map[string]string{v1alpha1.SpreadLabel: appName(b), v1alpha1.PoolLabel: "zones", v1alpha1.TargetLabel: zoneName(replica % zones)},
		Annotations: steer.CostAnnotations(int32(replica + 1)),
	}
}

// sendPod does not decode the answer.
func sendPod(ctx context.Context, request *rest.Request) error {
	_, err := request.Resource(pods.Resource).DoRaw(ctx)
	return err
}
