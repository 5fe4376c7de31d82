// Package guard keeps a controller from deciding on a cache that lacks its own writes.
package guard

import (
	"slices"
	"sort"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

// Watched is a store that a watch fills, such as an informer's. That one needs client-go's feature
// gate AtomicFIFO, which is on by default: without it, no answer is kept.
type Watched interface {
	GetByKey(key string) (item any, exists bool, err error)
	LastStoreSyncResourceVersion() string
}

// Cache lays the API server's answers over a watched store of T, each until the watch has passed
// it. It is safe for concurrent use.
//
// client-go's MutationCache keeps an answer for a fixed time instead. So it forgets a write while
// the watch is stalled, or else keeps one that a restore of etcd has undone.
type Cache[T metav1.Object] struct {
	watched Watched

	mu sync.Mutex
	// version is how far the watch had come at the last look. All answers are later than that.
	version string
	answers map[cache.ObjectName]T
	// inOrder has the answers, and those that they replaced, earliest first. Each event of the watch
	// passes one, so searching the map for it would cost the square of a burst of writes.
	inOrder []T
}

// New returns a Cache with no answers.
func New[T metav1.Object](watched Watched) *Cache[T] {
	return &Cache[T]{watched: watched, answers: map[cache.ObjectName]T{}}
}

// Keep takes the answer to a create, update, patch or get, which must not be changed afterwards.
func (c *Cache[T]) Keep(answer T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropPassed()
	name, known := cache.MetaObjectToName(answer), c.version
	if kept, found := c.answers[name]; found {
		known = kept.GetResourceVersion()
	}
	if Later(answer.GetResourceVersion(), known) {
		c.answers[name] = answer
		c.inOrder = slices.Insert(c.inOrder, c.countUpTo(answer.GetResourceVersion()), answer)
	}
}

// Get returns the latest known version of an object.
func (c *Cache[T]) Get(name cache.ObjectName) (object T, found bool) {
	c.mu.Lock()
	c.dropPassed()
	object, found = c.answers[name]
	c.mu.Unlock()
	if !found {
		item, _, _ := c.watched.GetByKey(name.String()) // A store reads from memory, and cannot fail.
		object, found = item.(T)
	}
	return object, found
}

// Ahead returns a namespace's answers that the store lacks. To list, call it before reading the
// store, and let its objects replace those of the same name.
func (c *Cache[T]) Ahead(namespace string) []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropPassed()
	var ahead []T
	for name, answer := range c.answers {
		if name.Namespace == namespace {
			ahead = append(ahead, answer)
		}
	}
	return ahead
}

func (c *Cache[T]) dropPassed() {
	version := c.watched.LastStoreSyncResourceVersion()
	if version == c.version {
		return
	}
	// A watch goes back only when etcd has been restored, which has undone our writes.
	passed := len(c.inOrder)
	if restored := Later(c.version, version); !restored {
		passed = c.countUpTo(version)
	}
	for _, answer := range c.inOrder[:passed] {
		name := cache.MetaObjectToName(answer)
		if c.answers[name].GetResourceVersion() == answer.GetResourceVersion() {
			delete(c.answers, name)
		}
	}
	clear(c.inOrder[:passed])
	c.inOrder, c.version = c.inOrder[passed:], version
}

// countUpTo returns how many of inOrder are no later than a version.
func (c *Cache[T]) countUpTo(version string) int {
	return sort.Search(len(c.inOrder), func(i int) bool { return Later(c.inOrder[i].GetResourceVersion(), version) })
}

// Later reports whether a is a later resourceVersion than b. It is false if either is no number.
func Later(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}
