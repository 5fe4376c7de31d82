package balancer

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/autoscaler"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
)

func scaledBy(h hpa) workloads.Key {
	ref := h.Spec.ScaleTargetRef
	return workloads.Key{Namespace: h.Namespace, WorkloadID: v1alpha1.WorkloadReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}.ID()}
}

// autoscalerChanged queues the Balancers whose target an HPA scales, and those whose probes it may count.
func (c *controller) autoscalerChanged(h hpa) {
	c.WorkloadChanged(scaledBy(h))
	c.enqueueBelow(scaledBy(h), sets.New[workloads.Key]())
}

// enqueueBelow queues a workload that is a Balancer, and the Balancers below it.
func (c *controller) enqueueBelow(key workloads.Key, visited sets.Set[workloads.Key]) {
	if workloads.KindOf(key.WorkloadID) != workloads.Balancer || visited.Has(key) {
		return
	}
	visited.Insert(key)
	name := cache.NewObjectName(key.Namespace, key.Name)
	c.enqueue([]cache.ObjectName{name})
	for _, inner := range c.balancers.Get(name).Workloads() {
		c.enqueueBelow(inner, visited)
	}
}

// overloaded reports whether the HPA of this Balancer, or of one above it, has cause to add replicas.
func (p *pass) overloaded() bool {
	if !hasFault(&p.memory.Status) {
		return false
	}
	for name := range p.balancers.Ancestors(p.name).Insert(p.name) {
		id := v1alpha1.WorkloadID{Group: workloads.Balancer.Group, Kind: workloads.Balancer.Name, Name: name.Name}
		hpas, _ := p.autoscalers.ByTypedIndex(byWorkload, workloads.Key{Namespace: name.Namespace, WorkloadID: id}.String())
		if slices.ContainsFunc(hpas, autoscaler.Overloaded) {
			return true
		}
	}
	return false
}
