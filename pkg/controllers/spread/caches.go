package spread

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	kubeinformers "k8s.io/client-go/informers"
	appsinformers "k8s.io/client-go/informers/apps/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/guard"
	"github.com/balancermanager/balancer-manager/internal/paged"
	"github.com/balancermanager/balancer-manager/internal/spreadpolicy"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
	informers "github.com/balancermanager/balancer-manager/pkg/client/informers/externalversions/balancer/v1alpha1"
)

// The names of indexes are ours, as some informers are shared.
const (
	// byWorkload indexes objects by the [workloadKey] of the workload that they name or belong to.
	byWorkload = v1alpha1.GroupName + "/spread-workload"
	// byActingOn indexes Spreads by [mayAct].
	byActingOn = "acting-on"
	// byOverQuota indexes ReplicaSets by [namespaceIfOverQuota].
	byOverQuota = "over-quota"
	// byOwner indexes pods by [ownerOf].
	byOwner = v1alpha1.GroupName + "/spread-owner"
)

// caches hold all that the controller reads. A cluster without a Spread pays only for watching Spreads.
type caches struct {
	spreads     informers.SpreadIndexInformer
	deployments appsinformers.DeploymentIndexInformer
	replicaSets appsinformers.ReplicaSetIndexInformer
	pods        coreinformers.PodIndexInformer
	autoscalers cache.TypedIndexer[*autoscalingv2.HorizontalPodAutoscaler]
	budgets     policylisters.PodDisruptionBudgetLister
	volumes     *volumes

	// writtenPods and writtenSpreads have our own writes until the watches do.
	writtenPods    *guard.Cache[*corev1.Pod]
	writtenSpreads *guard.Cache[*v1alpha1.Spread]

	// synced are what a sync needs, besides the nodes.
	synced []cache.DoneChecker
	// inUse is closed by the first Spread, or the first pod that one has left behind.
	inUse     chan struct{}
	markInUse func()
}

func newCaches(clients *clients, shared kubeinformers.SharedInformerFactory) (*caches, error) {
	autoscalers := shared.Autoscaling().V2().HorizontalPodAutoscalers().TypedInformer()
	c := &caches{
		spreads: paged.NewInformer(clients.custom.BalancerV1alpha1().Spreads(corev1.NamespaceAll), &v1alpha1.Spread{}, slim, informers.SpreadIndexers{
			byWorkload: func(spread *v1alpha1.Spread) ([]string, error) { return []string{workloadOf(spread).String()}, nil },
			byActingOn: mayAct,
		}),
		deployments: paged.NewInformer(clients.deployments, &appsv1.Deployment{}, slim, nil),
		replicaSets: paged.NewInformer(clients.replicaSets, &appsv1.ReplicaSet{}, slim, appsinformers.ReplicaSetIndexers{
			byWorkload: func(set *appsv1.ReplicaSet) ([]string, error) {
				if key, controlled := controlledBy(set); controlled {
					return []string{key.String()}, nil
				}
				return nil, nil
			},
			byOverQuota: namespaceIfOverQuota,
		}),
		pods:        shared.Core().V1().Pods().TypedInformer(),
		autoscalers: autoscalers.GetTypedIndexer(),
		budgets:     shared.Policy().V1().PodDisruptionBudgets().Lister(),
		volumes:     newVolumes(clients.kube),
		inUse:       make(chan struct{}),
	}
	c.markInUse = sync.OnceFunc(func() { close(c.inUse) })
	c.writtenPods, c.writtenSpreads = guard.New[*corev1.Pod](c.pods.GetStore()), guard.New[*v1alpha1.Spread](c.spreads.GetStore())
	c.synced = []cache.DoneChecker{
		c.spreads.HasSyncedChecker(), c.deployments.HasSyncedChecker(), c.replicaSets.HasSyncedChecker(), c.pods.HasSyncedChecker(),
		autoscalers.HasSyncedChecker(),
	}
	return c, errors.Join(
		c.deployments.AddIndexers(cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}),
		c.spreads.SetWatchErrorHandlerWithContext(explainMissingCRD),
		autoscalers.AddTypedIndexers(cache.TypedIndexers[*autoscalingv2.HorizontalPodAutoscaler]{
			byWorkload: func(hpa *autoscalingv2.HorizontalPodAutoscaler) ([]string, error) {
				return []string{scaledBy(hpa).String()}, nil
			},
		}))
}

// run blocks until ctx ends.
func (c *caches) run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { c.spreads.RunWithContext(ctx) })
	if !c.waitUntilInUse(ctx) {
		return
	}
	// This fails only once the informer has stopped. The index is whole before the informers below are.
	if c.pods.AddTypedIndexers(coreinformers.PodIndexers{byOwner: ownerOf}) == nil {
		group.Go(func() { c.deployments.RunWithContext(ctx) })
		group.Go(func() { c.replicaSets.RunWithContext(ctx) })
		group.Go(func() { c.volumes.run(ctx) })
	}
}

func (c *caches) waitUntilInUse(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-c.inUse:
		return true
	}
}

// ownerOf returns the key of an extra pod's workload, or the UID of another pod's ReplicaSet.
func ownerOf(pod *corev1.Pod) ([]string, error) {
	if key, _ := controlledBy(pod); isExtra(pod) {
		return []string{key.String()}, nil
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
		return []string{string(owner.UID)}, nil
	}
	return nil, nil
}

// replicaSetOf returns the ReplicaSet that controls a pod, or nil.
func (c *caches) replicaSetOf(pod *corev1.Pod) *appsv1.ReplicaSet {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if set := cached(c.replicaSets, cache.NewObjectName(pod.Namespace, owner.Name)); set != nil && set.UID == owner.UID {
			return set
		}
	}
	return nil
}

// workloadOfPod returns the workload that a pod belongs to, if there is one.
func (c *caches) workloadOfPod(pod *corev1.Pod) (workloadKey, bool) {
	if set := c.replicaSetOf(pod); set != nil {
		return controlledBy(set)
	}
	return controlledBy(pod)
}

// podsOf returns a workload's pods, with our own writes. Other pods that we have just written
// may be among them.
func (c *caches) podsOf(w *workload) []*corev1.Pod {
	ahead := c.writtenPods.Ahead(w.key.namespace)
	pods := indexed(c.pods.GetTypedIndexer(), byOwner, w.key.String())
	for _, set := range w.sets {
		pods = append(pods, indexed(c.pods.GetTypedIndexer(), byOwner, string(set.UID))...)
	}
	// A pod that is handed over between two of those reads is in both.
	return latest(append(pods, ahead...))
}

// latest returns the latest version of each pod.
func latest(pods []*corev1.Pod) []*corev1.Pod {
	byName := make(map[string]*corev1.Pod, len(pods))
	for _, pod := range pods {
		if known := byName[pod.Name]; known == nil || !guard.Later(known.ResourceVersion, pod.ResourceVersion) {
			byName[pod.Name] = pod
		}
	}
	return slices.AppendSeq(pods[:0], maps.Values(byName))
}

// mayAct indexes the Spreads that are valid and stay. One that is being deleted still acts while it
// is migrated, since its replicas are on their way back.
func mayAct(spread *v1alpha1.Spread) ([]string, error) {
	if spread.DeletionTimestamp != nil && !slices.Contains(spread.Finalizers, v1alpha1.HandBackFinalizer) || len(validation.ValidateSpread(spread)) > 0 {
		return nil, nil
	}
	return []string{workloadOf(spread).String()}, nil
}

// actingSpread returns the first Spread that may act on a workload, or nil.
func (c *caches) actingSpread(key workloadKey) *v1alpha1.Spread {
	spreads := indexed(c.spreads.GetTypedIndexer(), byActingOn, key.String())
	if len(spreads) == 0 {
		return nil
	}
	return slices.MinFunc(spreads, spreadpolicy.ByPrecedence)
}

// workloadsInUse returns the workloads that have a Spread, or a pod that one has left behind.
func (c *caches) workloadsInUse() []workloadKey {
	keys := sets.New[workloadKey]()
	for _, spread := range c.spreads.GetStore().List() {
		keys.Insert(workloadOf(spread.(*v1alpha1.Spread)))
	}
	for _, object := range c.pods.GetStore().List() {
		if pod := object.(*corev1.Pod); dependsOnUs(pod) {
			if key, found := c.workloadOfPod(pod); found {
				keys.Insert(key)
			}
		}
	}
	return keys.UnsortedList()
}

// dependsOnUs reports whether a pod must not be left as it is when its Spread goes.
func dependsOnUs(pod *corev1.Pod) bool {
	return isExtra(pod) || pod.Spec.NodeName == "" && pod.Annotations[v1alpha1.SteeringAnnotation] != ""
}

// cached returns the informer's object of this name, or nil.
func cached[T cache.Object](informer cache.TypedSharedIndexInformer[T], name cache.ObjectName) T {
	object, _, _ := informer.GetStore().GetByKey(name.String()) // An informer's store does not fail.
	typed, _ := object.(T)
	return typed
}

func indexed[T any](indexer cache.TypedIndexer[T], index, value string) []T {
	objects, _ := indexer.ByTypedIndex(index, value) // Only an unknown index fails.
	return objects
}

func explainMissingCRD(ctx context.Context, reflector *cache.Reflector, err error) {
	if !apierrors.IsNotFound(err) {
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
		return
	}
	klog.FromContext(ctx).Info("Waiting for a CustomResourceDefinition to be installed", "name", v1alpha1.Resource("spreads").String())
}
