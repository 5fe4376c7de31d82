package spread

import (
	"errors"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/autoscaler"
	"github.com/balancermanager/balancer-manager/internal/nodes"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// changeDelay gathers the changes of many objects into one sync.
	changeDelay = 50 * time.Millisecond
	// delayPerPod lengthens that for the changes of a large workload's own objects. A sync reads
	// every pod, so at a fixed pace the cost of a scale-up would grow with the square of its size.
	// Changes to nodes and to extra pods, which cover for a failure waits on, get no such delay.
	delayPerPod = 200 * time.Microsecond
	maxDelay    = 500 * time.Millisecond
)

func (c *controller) addHandlers(shared informers.SharedInformerFactory) error {
	return errors.Join(
		watch(c.spreads, c.spreadChanged),
		watch(c.deployments, c.deploymentChanged),
		watch(c.replicaSets, c.replicaSetChanged),
		watch(c.pods, c.podChanged),
		watch(shared.Core().V1().Nodes().TypedInformer(), c.nodeChanged),
		watch(shared.Autoscaling().V2().HorizontalPodAutoscalers().TypedInformer(), c.autoscalerChanged),
		watch(shared.Policy().V1().PodDisruptionBudgets().TypedInformer(), func(budget, _ *policyv1.PodDisruptionBudget) {
			c.enqueueInterested(func(key workloadKey, i *interest) bool { return i.draining && key.namespace == budget.Namespace })
		}),
		watch(c.volumes.claims, func(claim, _ *corev1.PersistentVolumeClaim) {
			c.enqueueInterested(func(key workloadKey, i *interest) bool { return i.mounting && key.namespace == claim.Namespace })
		}),
		watch(c.volumes.volumes, func(_, _ *corev1.PersistentVolume) {
			c.enqueueInterested(func(_ workloadKey, i *interest) bool { return i.mounting })
		}))
}

// watch calls changed with each object that comes, changes or goes. Before is nil unless it has changed.
func watch[T cache.Object](informer cache.TypedSharedIndexInformer[T], changed func(object, before T)) error {
	var none T
	_, err := informer.AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc:    func(added T) { changed(added, none) },
		UpdateFunc: func(before, after T) { changed(after, before) },
		DeleteFunc: func(deleted cache.DeletedObject[T]) {
			if deleted.OptionalObj != none {
				changed(deleted.OptionalObj, none)
			}
		},
	})
	return err
}

func (c *controller) spreadChanged(spread, before *v1alpha1.Spread) {
	c.markInUse()
	if name := cache.MetaObjectToName(spread); cached(c.spreads, name) == nil {
		c.reporter.Forget(name)
		c.admitted.Delete(spread.Namespace)
	}
	// Our own status writes would cut short the backoff after an error.
	if before != nil && before.UID == spread.UID && before.Generation == spread.Generation && slices.Equal(before.Finalizers, spread.Finalizers) {
		return
	}
	if before != nil && workloadOf(before) != workloadOf(spread) {
		c.enqueueSeats(workloadOf(before))
	}
	c.enqueueSeats(workloadOf(spread))
}

func (c *controller) deploymentChanged(deployment, _ *appsv1.Deployment) {
	c.enqueueIfSpread(workloadKey{deployment.Namespace, v1alpha1.DeploymentKind, deployment.Name}, false)
}

func (c *controller) replicaSetChanged(set, before *appsv1.ReplicaSet) {
	if since := overQuotaSince(set); before == nil && !since.IsZero() || before != nil && !since.Equal(overQuotaSince(before)) {
		c.enqueueNamespace(set.Namespace)
	}
	if key, controlled := controlledBy(set); controlled {
		c.enqueueIfSpread(key, before == nil || before.Generation != set.Generation || len(before.Status.Conditions) != len(set.Status.Conditions))
	}
}

func (c *controller) podChanged(pod, before *corev1.Pod) {
	needed := dependsOnUs(pod)
	if needed {
		c.markInUse()
	}
	if !c.working.Load() {
		return
	}
	key, found := c.workloadOfPod(pod)
	released := before != nil && !found
	if released {
		// Its ReplicaSet has let it go, and makes another.
		key, found = c.workloadOfPod(before)
	}
	if !found {
		return
	}
	// Only a pod that goes changes the free seats: one that comes has had its seat held.
	_, stays, _ := c.pods.GetStore().Get(pod)
	c.enqueueIfSpread(key, released || !stays || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded)
	if isExtra(pod) {
		// It is to be handed over the moment that it is available.
		c.queue.Add(key)
	} else if needed {
		c.queue.AddAfter(key, c.delayFor(key))
	}
}

func (c *controller) nodeChanged(node, before *corev1.Node) {
	if before != nil && maps.Equal(before.Labels, node.Labels) && equality.Semantic.DeepEqual(before.Spec.Taints, node.Spec.Taints) &&
		nodes.StateOf(before, c.topology.signals) == nodes.StateOf(node, c.topology.signals) {
		return
	}
	c.topology.changed()
	c.enqueueInterested(func(_ workloadKey, i *interest) bool { return i.nodes.Has(node.Name) || i.layout.mayOpen(node) })
}

func (c *controller) enqueueOnNode(name string) {
	c.enqueueInterested(func(_ workloadKey, i *interest) bool { return i.nodes.Has(name) })
}

func (c *controller) autoscalerChanged(hpa, before *autoscalingv2.HorizontalPodAutoscaler) {
	if before != nil && scaledBy(before) == scaledBy(hpa) && autoscaler.Overloaded(before) == autoscaler.Overloaded(hpa) {
		return
	}
	if before != nil {
		c.autoscalerChanged(before, nil)
	}
	c.exportAutoscaler(hpa)
	key := scaledBy(hpa)
	if spread := cached(c.spreads, cache.NewObjectName(key.namespace, key.name)); key.kind == v1alpha1.SpreadKind && spread != nil {
		key = workloadOf(spread)
	}
	c.enqueueIfSpread(key, false)
}

// enqueueNamespace queues the workload of each Spread in a namespace.
func (c *controller) enqueueNamespace(namespace string) {
	c.enqueueInterested(func(key workloadKey, _ *interest) bool { return key.namespace == namespace })
}

func (c *controller) enqueueInterested(matches func(workloadKey, *interest) bool) {
	for key, s := range c.states.Range {
		if i := s.(*state).interest.Load(); i != nil && matches(key.(workloadKey), i) {
			s.(*state).epoch.Add(1)
			c.queue.AddAfter(key.(workloadKey), changeDelay)
		}
	}
}

// enqueueIfSpread queues a workload that has a Spread, after a change that may have freed seats.
func (c *controller) enqueueIfSpread(key workloadKey, freesSeats bool) {
	if s, found := c.states.Load(key); found && freesSeats {
		s.(*state).epoch.Add(1)
	}
	if c.working.Load() && len(indexed(c.spreads.GetTypedIndexer(), byWorkload, key.String())) > 0 {
		c.queue.AddAfter(key, c.delayFor(key))
	}
}

// delayFor returns how long the changes of a workload's own objects are gathered.
func (c *controller) delayFor(key workloadKey) time.Duration {
	if s, found := c.states.Load(key); found {
		if i := s.(*state).interest.Load(); i != nil {
			return min(max(changeDelay, time.Duration(i.pods)*delayPerPod), maxDelay)
		}
	}
	return changeDelay
}

// enqueueSeats queues a workload whose seats have changed.
func (c *controller) enqueueSeats(key workloadKey) {
	c.enqueueIfSpread(key, true)
	if c.working.Load() {
		c.queue.AddAfter(key, changeDelay)
	}
}
