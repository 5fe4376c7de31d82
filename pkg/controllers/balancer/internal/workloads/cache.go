// Package workloads reads and writes the scale of any kind of workload. It watches each kind
// that is in use, and polls only those that it may not watch.
package workloads

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/mirror"
)

// Key identifies a workload.
type Key struct {
	Namespace string
	v1alpha1.WorkloadID
}

// Kind identifies a kind of workload, by its group and its name in lower case.
type Kind struct{ Group, Name string }

// KindOf returns a workload's kind.
func KindOf(id v1alpha1.WorkloadID) Kind { return Kind{id.Group, id.Kind} }

// Scale is what is kept of a workload. It is never changed once stored.
type Scale struct {
	// ObjectMeta has the namespace, name, UID, resourceVersion and deletionTimestamp.
	metav1.ObjectMeta
	Replicas, StatusReplicas int32
	// Selector is empty if the workload has none.
	Selector string
	Traits
	// Written is set when Replicas comes of our own write.
	Written bool
}

// Traits are what a workload's object says, and its scale does not. A polled kind has none.
type Traits struct {
	// FirstOrdinal is the ordinal of a StatefulSet's first pod.
	FirstOrdinal int32
	// MinReadySeconds is how long a pod must be Ready to count as available.
	MinReadySeconds int32
	// Outdated marks a Deployment that has pods of an earlier template.
	Outdated bool
	// ReplacesAtOnce marks a workload that does not wait for a deleted pod to go.
	ReplacesAtOnce bool
	// PodsRefused marks a workload that reports a failure to create its pods.
	PodsRefused bool
	// Placement is what its pod template asks of a node.
	Placement Placement
}

// Problem is why a workload cannot be read or scaled.
type Problem struct {
	Reason v1alpha1.TargetReason
	Detail string
	// Passing marks a failure of the server, rather than its decision.
	Passing bool
}

func (p *Problem) Error() string { return p.Detail }

func problem(reason v1alpha1.TargetReason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

// Listener hears of changes that may matter to a decision.
type Listener interface {
	WorkloadChanged(key Key)
	// KindChanged stands for a change of every workload of the kind.
	KindChanged(kind Kind)
}

// Cache holds the scales of the kinds in use. It is safe for concurrent use.
type Cache struct {
	clients     Clients
	definitions *mirror.Definitions
	pollPeriod  time.Duration
	listener    Listener

	mu      sync.RWMutex
	kinds   map[Kind]*kindCache
	running sync.WaitGroup
}

// NewCache returns a cache that follows no kind yet.
func NewCache(clients Clients, definitions *mirror.Definitions, pollPeriod time.Duration, listener Listener) *Cache {
	return &Cache{clients: clients, definitions: definitions, pollPeriod: pollPeriod, listener: listener, kinds: map[Kind]*kindCache{}}
}

// Retain follows a kind until ctx ends, or it is released as often as it was retained.
func (c *Cache) Retain(ctx context.Context, kind Kind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.kinds[kind]
	if k == nil {
		k = newKindCache(c, kind)
		ctx, k.stop = context.WithCancel(ctx)
		c.kinds[kind] = k
		c.running.Go(func() { k.run(ctx) })
	}
	k.users++
}

// Release undoes one Retain.
func (c *Cache) Release(kind Kind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.kinds[kind]
	if k.users--; k.users == 0 {
		k.stop()
		delete(c.kinds, kind)
	}
}

// Wait returns once every kind has stopped being followed.
func (c *Cache) Wait() { c.running.Wait() }

func (c *Cache) kindOf(key Key) *kindCache {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.kinds[KindOf(key.WorkloadID)]
}

// Exists reports whether a workload is in the cache. It makes no request.
func (c *Cache) Exists(key Key) bool {
	k := c.kindOf(key)
	if k == nil {
		return false
	}
	_, scale, _ := k.lookup(key)
	return scale != nil
}

func (key Key) String() string {
	return key.Namespace + "/" + key.Group + "/" + key.Kind + "/" + key.Name
}
