package mirror

import (
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// Store is an indexer that knows how far its watch has come. client-go's own knows that only while
// the feature gate AtomicFIFO is on.
type Store struct {
	cache.Indexer
	version atomic.Value
}

// NewStore returns an empty Store.
func NewStore(indexers cache.Indexers) *Store {
	return &Store{Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexers)}
}

// LastStoreSyncResourceVersion returns the resourceVersion of the last list or change.
func (s *Store) LastStoreSyncResourceVersion() string {
	version, _ := s.version.Load().(string)
	return version
}

// Sink is where the copies go, and who hears of them. The calls come one at a time, and after the
// store has changed.
type Sink[T metav1.Object] struct {
	Store *Store
	// Changed is given nil for an object that is new, or gone.
	Changed func(before, after T)
	// Listed means that the store has all that exists.
	Listed func()
}

func (s Sink[T]) put(object T) error {
	item, _, _ := s.Store.Get(object) // Every T has a key.
	before, _ := item.(T)
	if err := s.Store.Update(object); err != nil {
		return err
	}
	s.Store.version.Store(object.GetResourceVersion())
	s.Changed(before, object)
	return nil
}

func (s Sink[T]) remove(object T) error {
	before, existed, _ := s.Store.Get(object)
	if err := s.Store.Delete(object); err != nil || !existed {
		return err
	}
	s.Store.version.Store(object.GetResourceVersion())
	var gone T
	s.Changed(before.(T), gone)
	return nil
}

// Replace takes in a list of T, as of a resourceVersion.
func (s Sink[T]) Replace(objects []any, version string) error {
	previous := map[cache.ObjectName]T{}
	for _, item := range s.Store.List() {
		previous[cache.MetaObjectToName(item.(T))] = item.(T)
	}
	if err := s.Store.Replace(objects, version); err != nil {
		return err
	}
	s.Store.version.Store(version)
	for _, item := range objects {
		name := cache.MetaObjectToName(item.(T))
		s.Changed(previous[name], item.(T))
		delete(previous, name)
	}
	var gone T
	for _, before := range previous {
		s.Changed(before, gone)
	}
	s.Listed()
	return nil
}
