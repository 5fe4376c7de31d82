package vpaadmission

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	vpautil "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/vpa"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/paged"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// caches are the controller's own, not the host's: they follow its namespace scope and identity,
// and leave out pod templates, which other controllers may need.
type caches struct {
	factory informers.SharedInformerFactory
	// workloads are the kinds that upstream reads from the factory.
	workloads       map[schema.GroupKind]cache.SharedIndexInformer
	limitRanges     cache.SharedIndexInformer
	vpas, balancers *customInformer
}

func newCaches(config *rest.Config, client kubernetes.Interface, namespace string) (*caches, error) {
	custom, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	vpas, err := newCustomInformer(custom, vpav1.SchemeGroupVersion.WithResource("verticalpodautoscalers"), namespace, decodeVPA,
		cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc, vpautil.TargetRefIndex: vpautil.TargetRefIndexFunc})
	if err != nil {
		return nil, err
	}
	balancers, err := newCustomInformer(custom, v1alpha1.SchemeGroupVersion.WithResource("balancers"), namespace, decodeBalancer,
		cache.Indexers{targetIndex: indexByTarget})
	if err != nil {
		return nil, err
	}

	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(namespace), informers.WithTransform(dropTemplate))
	apps, batch, core := client.AppsV1(), client.BatchV1(), client.CoreV1()
	return &caches{
		factory: factory,
		workloads: map[schema.GroupKind]cache.SharedIndexInformer{
			{Group: appsv1.GroupName, Kind: "DaemonSet"}:             addWorkloads(factory, apps.DaemonSets(namespace), &appsv1.DaemonSet{}),
			{Group: appsv1.GroupName, Kind: "Deployment"}:            addWorkloads(factory, apps.Deployments(namespace), &appsv1.Deployment{}),
			{Group: appsv1.GroupName, Kind: "ReplicaSet"}:            addWorkloads(factory, apps.ReplicaSets(namespace), &appsv1.ReplicaSet{}),
			{Group: appsv1.GroupName, Kind: "StatefulSet"}:           addWorkloads(factory, apps.StatefulSets(namespace), &appsv1.StatefulSet{}),
			{Group: batchv1.GroupName, Kind: "CronJob"}:              addWorkloads(factory, batch.CronJobs(namespace), &batchv1.CronJob{}),
			{Group: batchv1.GroupName, Kind: "Job"}:                  addWorkloads(factory, batch.Jobs(namespace), &batchv1.Job{}),
			{Group: corev1.GroupName, Kind: "ReplicationController"}: addWorkloads(factory, core.ReplicationControllers(namespace), &corev1.ReplicationController{}),
		},
		limitRanges: factory.Core().V1().LimitRanges().Informer(),
		vpas:        vpas,
		balancers:   balancers,
	}, nil
}

// addWorkloads gives the factory an informer that lists by pages, in place of its own.
func addWorkloads[List runtime.Object](factory informers.SharedInformerFactory, source paged.Source[List], example runtime.Object) cache.SharedIndexInformer {
	return factory.InformerFor(example, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		return cache.NewSharedIndexInformer(paged.ListWatch(source, dropTemplate), example, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	})
}

func (c *caches) run(ctx context.Context) {
	c.factory.StartWithContext(ctx)
	go c.vpas.RunWithContext(ctx)
	c.balancers.RunWithContext(ctx)
}

// ready names a cache that is not filled yet.
func (c *caches) ready() error {
	waitingFor := func(kind string) error { return fmt.Errorf("the %s objects have not been listed yet", kind) }
	for kind, informer := range c.workloads {
		if !informer.HasSynced() {
			return waitingFor(kind.Kind)
		}
	}
	switch {
	case !c.limitRanges.HasSynced():
		return waitingFor("LimitRange")
	case !c.vpas.settled():
		return waitingFor("VerticalPodAutoscaler")
	case !c.balancers.settled():
		return waitingFor(v1alpha1.BalancerKind)
	}
	return nil
}

// await reports false if ctx ends before the caches are ready.
func (c *caches) await(ctx context.Context) bool {
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		return c.ready() == nil, nil
	}) == nil
}

// dropTemplate removes most of a workload. Only its owners and its selector are read.
func dropTemplate(object any) (any, error) {
	switch workload := object.(type) {
	case *appsv1.DaemonSet:
		workload.Spec.Template = corev1.PodTemplateSpec{}
	case *appsv1.Deployment:
		workload.Spec.Template = corev1.PodTemplateSpec{}
	case *appsv1.ReplicaSet:
		workload.Spec.Template = corev1.PodTemplateSpec{}
	case *appsv1.StatefulSet:
		workload.Spec.Template = corev1.PodTemplateSpec{}
	case *batchv1.Job:
		workload.Spec.Template = corev1.PodTemplateSpec{}
	case *batchv1.CronJob:
		workload.Spec.JobTemplate.Spec.Template.Spec = corev1.PodSpec{} // Its labels are its selector.
	case *corev1.ReplicationController:
		workload.Spec.Template = nil
	}
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil)
		meta.SetAnnotations(nil)
	}
	return object, nil
}
