// Package workers runs a controller's syncs from a work queue.
package workers

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

const (
	// The longest backoff is short, so that work resumes soon after the API server's return.
	minBackoff = 20 * time.Millisecond
	maxBackoff = 3 * time.Second
	// maxDelay bounds how long the queue remembers a deleted object: a delay cannot be withdrawn.
	maxDelay = time.Minute
	// syncTimeout ends the requests of a sync that hangs.
	syncTimeout = 30 * time.Second
	// wedgedAfter is how long a sync may run before it counts as ignoring its context.
	wedgedAfter = 4 * syncTimeout
)

// SyncFunc brings one key up to date. After an error or a panic it is called again, with backoff.
type SyncFunc[K comparable] func(ctx context.Context, key K) error

// Pool is a work queue and its workers. No key is synced by two workers at once.
type Pool[K comparable] struct {
	name  string
	clock clock.PassiveClock
	sync  SyncFunc[K]
	queue workqueue.TypedRateLimitingInterface[K]

	mu      sync.Mutex
	running map[K]time.Time
}

// New returns a pool that queues keys until it is run. The name labels its metrics.
func New[K comparable](name string, clock clock.WithTicker, sync SyncFunc[K]) *Pool[K] {
	registerMetrics(name)
	return &Pool[K]{
		name:  name,
		clock: clock,
		sync:  sync,
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[K](minBackoff, maxBackoff),
			workqueue.TypedRateLimitingQueueConfig[K]{Name: name, Clock: clock}),
		running: map[K]time.Time{},
	}
}

// Add queues a key.
func (p *Pool[K]) Add(key K) { p.queue.Add(key) }

// AddAfter queues a key no later than after delay. Only a key's earliest time is kept, so each
// sync must ask again.
func (p *Pool[K]) AddAfter(key K, delay time.Duration) { p.queue.AddAfter(key, min(delay, maxDelay)) }

// Run syncs keys until ctx ends, and returns once every worker has.
func (p *Pool[K]) Run(ctx context.Context, workers int) {
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for p.next(ctx) {
			}
		})
	}
	<-ctx.Done()
	p.queue.ShutDown()
	group.Wait()
}

// Check fails while a worker is wedged. It makes a Pool a healthz.UnnamedHealthChecker.
func (p *Pool[K]) Check(*http.Request) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, since := range p.running {
		if age := p.clock.Since(since); age > wedgedAfter {
			return fmt.Errorf("%s has been syncing %q for %s", p.name, fmt.Sprint(key), age.Round(time.Second))
		}
	}
	return nil
}

func (p *Pool[K]) next(ctx context.Context) bool {
	key, shutDown := p.queue.Get()
	if shutDown {
		return false
	}
	defer p.queue.Done(key)
	if ctx.Err() != nil {
		return false
	}

	switch err := p.syncOne(ctx, key); {
	case err == nil:
		p.queue.Forget(key)
	case ctx.Err() == nil:
		syncErrors.WithLabelValues(p.name).Inc()
		// Logging at every doubling of the attempts keeps a long outage from flooding the log.
		if attempts := p.queue.NumRequeues(key) + 1; attempts&(attempts-1) == 0 {
			klog.FromContext(ctx).Error(err, "Sync failed, retrying", "queue", p.name, "key", key, "attempts", attempts)
		}
		p.queue.AddRateLimited(key)
	}
	return true
}

func (p *Pool[K]) syncOne(ctx context.Context, key K) error {
	start := p.clock.Now()
	p.mu.Lock()
	p.running[key] = start
	p.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer func() {
		cancel()
		p.mu.Lock()
		delete(p.running, key)
		p.mu.Unlock()
		syncDuration.WithLabelValues(p.name).Observe(p.clock.Since(start).Seconds())
	}()
	return p.Contain(func() error { return p.sync(ctx, key) })
}

// Contain turns a panic in work into an error, and counts it. A sync calls it in each goroutine
// that it starts, since a panic there would end every controller in the process.
func (p *Pool[K]) Contain(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			syncPanics.WithLabelValues(p.name).Inc()
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}
