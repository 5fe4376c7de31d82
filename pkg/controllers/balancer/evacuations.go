package balancer

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/store"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
)

// evacuationsChanged queues the Balancers whose targets may have closed or opened. A node matters
// only to those with a fault: the others hear of the taints under their pods.
func (c *controller) evacuationsChanged(before, after evacuation.Set) {
	c.outlooks.Store(&sync.Map{})
	if before.Digest() != after.Digest() {
		c.enqueueAll()
	} else if after.Digest() != "" {
		c.enqueue(c.balancers.Select(func(b *store.Balancer) bool { return hasFault(&b.Status) }))
	}
}

// closed reports whether Evacuations cover every node that a target's pods can use.
//
// A closed target stays so after an autoscaler has removed its empty nodes. Its probe would only
// bring one back.
func (p *pass) closed(ctx context.Context, index int) bool {
	if p.evacuations.Current().Digest() == "" {
		return false
	}
	outlook := p.outlookOf(ctx, p.targets[index].key, sets.New[types.UID]())
	fault := plan.TargetStatus(p.memory.Status.Targets, index, p.balancer.Spec.Targets[index].Name).History.Fault
	return outlook == evacuation.Closed ||
		outlook == evacuation.Unknown && fault != nil && fault.Cause == v1alpha1.TargetEvacuated && !fault.Recovering
}

// outlookOf returns a workload's outlook or, for a Balancer, the best of its targets'.
func (p *pass) outlookOf(ctx context.Context, key workloads.Key, visited sets.Set[types.UID]) evacuation.Outlook {
	if inner := p.innerBalancer(key); inner != nil {
		outlook := evacuation.Closed
		if !visited.Has(inner.UID) {
			visited.Insert(inner.UID)
			for _, key := range inner.Workloads() {
				outlook = min(outlook, p.outlookOf(ctx, key, visited))
			}
		}
		return outlook
	}
	// A workload that cannot be read is reported by the Balancer that has it.
	scale, _ := p.workloads.Get(ctx, key)
	if scale == nil {
		return evacuation.Unknown
	}
	outlooks := p.outlooks.Load()
	outlook, known := outlooks.Load(scale.Placement)
	if !known {
		outlook = p.evacuations.Current().OutlookOf(scale.Placement.Decode(), p.evacuations.Nodes())
		outlooks.Store(scale.Placement, outlook)
	}
	return outlook.(evacuation.Outlook)
}
