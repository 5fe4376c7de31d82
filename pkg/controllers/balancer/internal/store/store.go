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

	"github.com/balancermanager/balancer-manager/internal/guard"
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

const byWorkload = "workload"

// Store is safe for concurrent use.
type Store struct {
	client      rest.Interface
	crds        apiextensions.CustomResourceDefinitionInterface
	definitions *mirror.Definitions
	listener    Listener

	crd        atomic.Int32
	synced     chan struct{}
	markSynced func()

	// watched is what the watch has reported, and latest adds our own writes to it.
	watched  *mirror.Store
	latest   *guard.Cache[*Balancer]
	arrivals atomic.Uint64
}

// New returns an empty store. The config must speak JSON.
func New(config *rest.Config, crds apiextensions.CustomResourceDefinitionInterface, definitions *mirror.Definitions, listener Listener) (*Store, error) {
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	watched := mirror.NewStore(cache.TypedIndexersToIndexers(cache.TypedIndexers[*Balancer]{byWorkload: workloadKeys}))
	synced := make(chan struct{})
	return &Store{
		client: client, crds: crds, definitions: definitions, listener: listener,
		synced: synced, markSynced: sync.OnceFunc(func() { close(synced) }),
		watched: watched, latest: guard.New[*Balancer](watched),
	}, nil
}

func workloadKeys(b *Balancer) ([]string, error) {
	var keys []string
	for _, workload := range b.Workloads() {
		keys = append(keys, workload.String())
	}
	return keys, nil
}

// numbered gives a Balancer that the watch reports its place in the order of arrival.
func (s *Store) numbered(b *Balancer) *Balancer {
	if known := s.Get(cache.MetaObjectToName(b)); known != nil && known.UID == b.UID {
		b.arrival = known.arrival
	} else {
		b.arrival = s.arrivals.Add(1)
	}
	return b
}

// Get returns a Balancer, or nil.
func (s *Store) Get(name cache.ObjectName) *Balancer {
	b, _ := s.latest.Get(name)
	return b
}

// Targeting returns the Balancers that have a workload as a target.
func (s *Store) Targeting(workload workloads.Key) []cache.ObjectName {
	var names []cache.ObjectName
	for _, b := range s.claimants(workload) {
		names = append(names, cache.MetaObjectToName(b.(*Balancer)))
	}
	return names
}

func (s *Store) claimants(workload workloads.Key) []any {
	claimants, _ := s.watched.ByIndex(byWorkload, workload.String()) // It fails only for an unknown index.
	return claimants
}

// Select returns the Balancers that match, as the watch has last reported them.
func (s *Store) Select(match func(*Balancer) bool) []cache.ObjectName {
	var names []cache.ObjectName
	for _, item := range s.watched.List() {
		if b := item.(*Balancer); match(b) {
			names = append(names, cache.MetaObjectToName(b))
		}
	}
	return names
}

// Owner returns the name of the one Balancer that may scale a workload: the oldest.
func (s *Store) Owner(workload workloads.Key) string {
	claimants := s.claimants(workload)
	if len(claimants) == 0 {
		return ""
	}
	return slices.MinFunc(claimants, func(x, y any) int {
		a, b := x.(*Balancer), y.(*Balancer)
		return cmp.Or(
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			// Arrival is lost in a restart, but by then status shows who came second.
			cmp.Compare(a.yielded(workload.WorkloadID), b.yielded(workload.WorkloadID)),
			cmp.Compare(a.arrival, b.arrival))
	}).(*Balancer).Name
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
	found := sets.New[cache.ObjectName]()
	for queue := []cache.ObjectName{name}; len(queue) > 0; queue = queue[1:] {
		id := v1alpha1.WorkloadID{Group: workloads.Balancer.Group, Kind: workloads.Balancer.Name, Name: queue[0].Name}
		for _, parent := range s.Targeting(workloads.Key{Namespace: name.Namespace, WorkloadID: id}) {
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
