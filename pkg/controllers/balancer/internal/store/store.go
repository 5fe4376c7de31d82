// Package store keeps the cluster's Balancers, and knows which of them target which workload.
package store

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/mirror"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
)

// Listener hears of changes, one at a time, and after the store has taken them in.
type Listener interface {
	// BalancerChanged is given nil for a Balancer that is new, or gone.
	BalancerChanged(ctx context.Context, before, after *Balancer)
	// CRDChanged means that the result of [Store.CRD] has changed.
	CRDChanged()
}

// Store is safe for concurrent use.
type Store struct {
	client      rest.Interface
	crds        apiextensions.CustomResourceDefinitionInterface
	definitions *mirror.Definitions
	listener    Listener

	crd        atomic.Int32
	synced     chan struct{}
	markSynced func()

	mu        sync.RWMutex
	balancers map[cache.ObjectName]*Balancer
	targeting map[workloads.Key][]cache.ObjectName
	arrivals  uint64
}

// New returns an empty store. The config must speak JSON.
func New(config *rest.Config, crds apiextensions.CustomResourceDefinitionInterface, definitions *mirror.Definitions, listener Listener) (*Store, error) {
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	synced := make(chan struct{})
	return &Store{
		client: client, crds: crds, definitions: definitions, listener: listener,
		synced: synced, markSynced: sync.OnceFunc(func() { close(synced) }),
		balancers: map[cache.ObjectName]*Balancer{},
		targeting: map[workloads.Key][]cache.ObjectName{},
	}, nil
}

// Get returns a Balancer, or nil.
func (s *Store) Get(name cache.ObjectName) *Balancer {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.balancers[name]
}

// Targeting returns the Balancers that have a workload as a target.
func (s *Store) Targeting(workload workloads.Key) []cache.ObjectName {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.targeting[workload])
}

// Select returns the Balancers that match.
func (s *Store) Select(match func(*Balancer) bool) []cache.ObjectName {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var names []cache.ObjectName
	for name, balancer := range s.balancers {
		if match(balancer) {
			names = append(names, name)
		}
	}
	return names
}

// Owner returns the name of the one Balancer that may scale a workload: the oldest.
func (s *Store) Owner(workload workloads.Key) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	claimants := s.targeting[workload]
	if len(claimants) == 0 {
		return ""
	}
	return slices.MinFunc(claimants, func(x, y cache.ObjectName) int {
		a, b := s.balancers[x], s.balancers[y]
		return cmp.Or(
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			// Arrival is lost in a restart, but by then status shows who came second.
			cmp.Compare(a.yielded(workload.WorkloadID), b.yielded(workload.WorkloadID)),
			cmp.Compare(a.arrival, b.arrival))
	}).Name
}

// yielded is 1 if the status shows that the Balancer leaves a workload to another, and otherwise 0.
func (b *Balancer) yielded(workload v1alpha1.WorkloadID) int {
	for i, status := range b.Status.Targets {
		if status.Reason == v1alpha1.TargetOwnedElsewhere && i < len(b.Spec.Targets) && b.Spec.Targets[i].ScaleTargetRef.ID() == workload {
			return 1
		}
	}
	return 0
}

// Ancestors returns the Balancers that scale this one, directly or through others. It is among
// them if it is part of a cycle.
func (s *Store) Ancestors(name cache.ObjectName) sets.Set[cache.ObjectName] {
	s.mu.RLock()
	defer s.mu.RUnlock()
	found := sets.New[cache.ObjectName]()
	for queue := []cache.ObjectName{name}; len(queue) > 0; queue = queue[1:] {
		id := v1alpha1.WorkloadID{Group: workloads.Balancer.Group, Kind: workloads.Balancer.Name, Name: queue[0].Name}
		for _, parent := range s.targeting[workloads.Key{Namespace: name.Namespace, WorkloadID: id}] {
			if !found.Has(parent) {
				found.Insert(parent)
				queue = append(queue, parent)
			}
		}
	}
	return found
}

// Workloads returns the workloads that a Balancer lays claim to. It is nil-safe.
func (b *Balancer) Workloads() []workloads.Key {
	if b == nil || b.DeletionTimestamp != nil || len(b.Spec.Targets) > v1alpha1.MaxTargets {
		return nil
	}
	keys := make([]workloads.Key, len(b.Spec.Targets))
	for i, target := range b.Spec.Targets {
		keys[i] = workloads.Key{Namespace: b.Namespace, WorkloadID: target.ScaleTargetRef.ID()}
	}
	return keys
}

// set stores a Balancer that the watch reports, or removes it if after is nil.
func (s *Store) set(ctx context.Context, name cache.ObjectName, after *Balancer) {
	s.mu.Lock()
	before := s.balancers[name]
	switch {
	case after == nil:
		delete(s.balancers, name)
	case before == nil || before.UID != after.UID:
		s.arrivals++
		s.balancers[name], after.arrival = after, s.arrivals
	case before.ahead && mirror.Newer(before, after):
		s.mu.Unlock()
		return
	default:
		s.balancers[name], after.arrival = after, before.arrival
	}
	if was, is := before.Workloads(), after.Workloads(); !slices.Equal(was, is) {
		for _, key := range was {
			if s.targeting[key] = slices.DeleteFunc(s.targeting[key], func(n cache.ObjectName) bool { return n == name }); len(s.targeting[key]) == 0 {
				delete(s.targeting, key)
			}
		}
		for _, key := range is {
			s.targeting[key] = append(s.targeting[key], name)
		}
	}
	s.mu.Unlock()
	if before != nil || after != nil {
		s.listener.BalancerChanged(ctx, before, after)
	}
}
