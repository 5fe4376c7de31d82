package balancer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/autoscaler"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/store"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
)

const (
	// podChangeDelay gathers the changes of many pods into one sync.
	podChangeDelay = 50 * time.Millisecond
	// byWorkload indexes HPAs. The name is ours, as the informer is shared.
	byWorkload = v1alpha1.GroupName + "/workload"
)

type (
	hpa    = *autoscalingv2.HorizontalPodAutoscaler
	budget = *policyv1.PodDisruptionBudget
)

// watchShared registers with the host's informers.
func (c *controller) watchShared(factory informers.SharedInformerFactory) error {
	pods := factory.Core().V1().Pods().TypedInformer()
	c.indexPods = sync.OnceValues(func() (cache.ResourceEventHandlerRegistration, error) {
		return pods.AddTypedEventHandler(c.podHandler())
	})

	autoscalers := factory.Autoscaling().V2().HorizontalPodAutoscalers().TypedInformer()
	indexErr := autoscalers.AddTypedIndexers(cache.TypedIndexers[hpa]{
		byWorkload: func(h hpa) ([]string, error) { return []string{scaledBy(h).String()}, nil },
	})
	_, autoscalerErr := autoscalers.AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[hpa]{
		AddFunc: c.autoscalerChanged,
		UpdateFunc: func(before, after hpa) {
			if scaledBy(before) != scaledBy(after) || autoscaler.Overloaded(before) != autoscaler.Overloaded(after) {
				c.autoscalerChanged(before)
				c.autoscalerChanged(after)
			}
		},
		DeleteFunc: func(deleted cache.DeletedObject[hpa]) {
			if deleted.OptionalObj != nil {
				c.autoscalerChanged(deleted.OptionalObj)
			}
		},
	})

	budgets := factory.Policy().V1().PodDisruptionBudgets()
	budgetHandler, budgetErr := budgets.TypedInformer().AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[budget]{
		AddFunc: func(added budget) { c.enqueueWithFaults(added.Namespace) },
		UpdateFunc: func(before, after budget) {
			if before.Generation != after.Generation {
				c.enqueueWithFaults(after.Namespace)
			}
		},
		DeleteFunc: func(deleted cache.DeletedObject[budget]) { c.enqueueWithFaults(deleted.GetNamespace()) },
	})
	if err := errors.Join(indexErr, autoscalerErr, budgetErr); err != nil {
		return err
	}
	c.podsSynced = pods.HasSyncedChecker()
	c.autoscalers = autoscalers.GetTypedIndexer()
	c.budgets, c.budgetsSynced = budgets.Lister(), budgetHandler.HasSyncedChecker()
	return nil
}

func (c *controller) podHandler() cache.TypedResourceEventHandlerFuncs[*corev1.Pod] {
	return cache.TypedResourceEventHandlerFuncs[*corev1.Pod]{
		AddFunc: c.pods.Put,
		UpdateFunc: func(before, after *corev1.Pod) {
			if before.UID != after.UID {
				c.pods.Remove(before.UID)
			}
			c.pods.Put(after)
		},
		DeleteFunc: func(deleted cache.DeletedObject[*corev1.Pod]) {
			if deleted.OptionalObj != nil {
				c.pods.Remove(deleted.OptionalObj.UID)
			}
		},
	}
}

func (c *controller) enqueue(names []cache.ObjectName) {
	if !c.running.Load() {
		return
	}
	for _, name := range names {
		c.syncs.Add(name)
	}
}

func (c *controller) enqueueForPodChange(name cache.ObjectName) {
	c.syncs.AddAfter(name, podChangeDelay)
}

func (c *controller) enqueueWithFaults(namespace string) {
	if c.running.Load() {
		c.enqueue(c.balancers.Select(func(b *store.Balancer) bool { return b.Namespace == namespace && hasFault(&b.Status) }))
	}
}

func (c *controller) enqueueWithPodsOn(node string) { c.enqueue(c.pods.OwnersOn(node)) }

// WorkloadChanged implements workloads.Listener.
func (c *controller) WorkloadChanged(key workloads.Key) { c.enqueue(c.balancers.Targeting(key)) }

// KindChanged implements workloads.Listener.
func (c *controller) KindChanged(kind workloads.Kind) {
	c.enqueue(c.balancers.Select(func(b *store.Balancer) bool {
		return slices.ContainsFunc(b.Workloads(), func(key workloads.Key) bool { return workloads.KindOf(key.WorkloadID) == kind })
	}))
}

// CRDChanged implements store.Listener.
func (c *controller) CRDChanged() { c.enqueueAll() }

func (c *controller) enqueueAll() {
	c.enqueue(c.balancers.Select(func(*store.Balancer) bool { return true }))
}

// BalancerChanged implements store.Listener.
func (c *controller) BalancerChanged(ctx context.Context, before, after *store.Balancer) {
	either := after
	if after == nil {
		either = before
	}
	name := cache.MetaObjectToName(either)
	_, _ = c.indexPods() // A standby needs the index too. A sync reports the error.

	if was, is := before.Workloads(), after.Workloads(); !slices.Equal(was, is) {
		// A standby does this too, and so has the targets' scales when it takes over.
		for _, key := range is {
			c.workloads.Retain(ctx, workloads.KindOf(key.WorkloadID))
		}
		for _, key := range was {
			c.workloads.Release(workloads.KindOf(key.WorkloadID))
		}
		// Ownership may have passed to or from another Balancer.
		for _, key := range slices.Concat(was, is) {
			c.WorkloadChanged(key)
		}
	}
	// Those above it read its status, and may be in a cycle with it.
	c.enqueue(c.balancers.Ancestors(name).Insert(name).UnsortedList())
}
