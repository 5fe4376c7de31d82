package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// spreadService returns a new Spread, and a live Deployment whose pods are in the right zones.
func (f *fleet) spreadService(b int) []record {
	spread := &v1alpha1.Spread{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.SpreadKind},
		ObjectMeta: f.meta(spreads, f.namespace(b), appName(b), metav1.ObjectMeta{}),
		Spec: v1alpha1.SpreadSpec{
			WorkloadRef: v1alpha1.SpreadWorkloadReference{Name: appName(b)},
			Pools:       []v1alpha1.Pool{{Name: "zones", SpreadBy: corev1.LabelTopologyZone}},
		},
	}
	deployment, set := f.spreadWorkload(b)
	records := []record{{spreads, spread}, {deployments, deployment}, {replicaSets, set}}
	for n := range int(*set.Spec.Replicas) {
		pod := f.pod(target{b, n % f.targets}, 1, n/f.targets)
		pod.Labels, pod.OwnerReferences = set.Spec.Template.Labels, controlledBy(set, "ReplicaSet")
		records = append(records, record{pods, pod})
	}
	return records
}

func (f *fleet) spreadWorkload(b int) (*appsv1.Deployment, *appsv1.ReplicaSet) {
	deployment := f.deployment(appName(b), b, labels.Set{appLabel: appName(b)}, f.targets*f.podsPerTarget)
	replicas, podLabels := *deployment.Spec.Replicas, labels.Set{appLabel: appName(b), appsv1.DefaultDeploymentUniqueLabelKey: "first"}
	set := &appsv1.ReplicaSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"},
		ObjectMeta: f.meta(replicaSets, f.namespace(b), appName(b)+"-first", metav1.ObjectMeta{}),
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: f.selector(podLabels), Template: deployment.Spec.Template},
		Status:     appsv1.ReplicaSetStatus{ObservedGeneration: 1, Replicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas},
	}
	set.Labels, set.Spec.Template.Labels, set.OwnerReferences = podLabels, podLabels, controlledBy(deployment, "Deployment")
	set.Annotations = map[string]string{"deployment.kubernetes.io/revision": "1"}
	return deployment, set
}

func controlledBy(owner metav1.Object, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
}

var adoptionTime = seconds("Process start until every Spread is Ready")

// adoptAtStart times the start until every Spread is Ready, and steers new pods.
func (t *trial) adoptAtStart(ctx context.Context) error {
	if t.isFloor {
		err := t.markEveryPod(ctx)
		t.record(adoptionTime, time.Since(t.began).Seconds())
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*stallLimit)
	defer cancel()
	source := cache.NewListWatchFromClient(t.cluster.Balancers.BalancerV1alpha1().RESTClient(), spreads.Resource, metav1.NamespaceAll, fields.Everything())
	done := sets.New[types.UID]()
	_, err := watchtools.UntilWithSync(ctx, source, &v1alpha1.Spread{}, nil, func(event watch.Event) (bool, error) {
		if spread, ok := event.Object.(*v1alpha1.Spread); ok && meta.IsStatusConditionTrue(spread.Status.Conditions, v1alpha1.ConditionReady) &&
			meta.IsStatusConditionTrue(spread.Status.Conditions, v1alpha1.ConditionSteering) {
			done.Insert(spread.UID)
		}
		return done.Len() == t.fleet.balancers, nil
	})
	if err != nil {
		return fmt.Errorf("%d of %d Spreads are Ready: %w", done.Len(), t.fleet.balancers, err)
	}
	t.record(adoptionTime, time.Since(t.began).Seconds())
	used, err := usageOf(t.pid)
	t.record(seconds("CPU until then"), used.cpuSeconds)
	t.record(mebibytes("Peak resident memory until then"), used.peakBytes)
	return err
}

// admitSingly times dry runs of what a ReplicaSet does, beside those of pods that the webhook is not asked about.
func (t *trial) admitSingly(ctx context.Context) error {
	if t.isFloor {
		return nil
	}
	var steered, plain []float64
	for n := range singleChanges {
		_, set := t.fleet.spreadWorkload(n % t.fleet.balancers)
		pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
		pod.GenerateName = set.Name + "-"
		_, plainTook, plainErr := t.admit(ctx, set.Namespace, pod)
		pod.OwnerReferences = controlledBy(set, "ReplicaSet")
		admitted, took, err := t.admit(ctx, set.Namespace, pod)
		if err := errors.Join(plainErr, err); err != nil {
			return err
		}
		if admitted.Spec.NodeSelector[corev1.LabelTopologyZone] == "" {
			return fmt.Errorf("a pod of %s was not steered", set.Name)
		}
		steered, plain = append(steered, took), append(plain, plainTook)
	}
	t.record(milliseconds("Admitting a steered pod, median"), median(steered))
	t.record(milliseconds("Admitting a pod of no ReplicaSet, median"), median(plain))
	return nil
}

func (t *trial) admit(ctx context.Context, namespace string, pod *corev1.Pod) (admitted *corev1.Pod, took float64, err error) {
	start := time.Now()
	admitted, err = t.cluster.admin.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return admitted, time.Since(start).Seconds(), err
}

// killZoneUnderSpreads times the creation of a stand-in for each pod of the last zone.
func (t *trial) killZoneUnderSpreads(ctx context.Context) error {
	client, err := metadata.NewForConfig(t.cluster.Config)
	if err != nil {
		return err
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = v1alpha1.ExtraLabel
			return client.Resource(pods.GroupVersionResource).List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = v1alpha1.ExtraLabel
			return client.Resource(pods.GroupVersionResource).Watch(ctx, options)
		},
	}
	if err := t.cluster.collectGarbage(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*stallLimit)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	start, created, wanted := time.Now(), sets.New[types.UID](), t.fleet.balancers*t.fleet.podsPerTarget
	group.Go(func() error {
		if err := t.markLastZoneDead(ctx); err != nil || !t.isFloor {
			return err
		}
		return t.createEveryStandIn(ctx)
	})
	group.Go(func() error {
		_, err := watchtools.UntilWithSync(ctx, source, &metav1.PartialObjectMetadata{}, nil, func(event watch.Event) (bool, error) {
			return created.Insert(event.Object.(metav1.Object).GetUID()).Len() >= wanted, nil
		})
		return err
	})
	if err := group.Wait(); err != nil {
		return fmt.Errorf("%d of %d stand-ins exist: %w", created.Len(), wanted, err)
	}
	t.record(seconds(fmt.Sprintf("A zone's death until %d stand-ins are created", wanted)), time.Since(start).Seconds())
	return nil
}
