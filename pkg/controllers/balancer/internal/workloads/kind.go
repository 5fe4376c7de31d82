package workloads

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/guard"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/mirror"
)

// patience is how long a kind's first list may hold up the Balancers that use it. After that,
// their workloads are read one by one until it is in.
const patience = 10 * time.Second

// kindCache follows one kind.
type kindCache struct {
	cache *Cache
	kind  Kind
	// users and stop are guarded by the Cache's lock.
	users int
	stop  context.CancelFunc

	// store is what the watch has reported, and latest adds the API server's direct answers to it.
	store  *mirror.Store
	latest *guard.Cache[*Scale]

	mu sync.Mutex
	access
	// polled takes the place of latest while the kind is not watched.
	polled map[cache.ObjectName]polledScale
	writes map[cache.ObjectName]write
}

// access is how a kind can be read at present.
type access struct {
	// known is false until the first attempt to follow the kind has had a result.
	known bool
	// resource is the last that the kind was resolved to, and problem why it now cannot be.
	resource *resource
	problem  *Problem
	// watched is set while the store has every workload of the kind.
	watched bool
	// outage is why no workload is read until the next poll.
	outage *Problem
}

func newKindCache(c *Cache, kind Kind) *kindCache {
	store := mirror.NewStore(nil)
	return &kindCache{
		cache: c, kind: kind, store: store, latest: guard.New[*Scale](store),
		polled: map[cache.ObjectName]polledScale{}, writes: map[cache.ObjectName]write{},
	}
}

func (k *kindCache) run(ctx context.Context) {
	logger := klog.FromContext(ctx).WithValues("group", k.kind.Group, "kind", k.kind.Name)
	var awaiting mirror.Awaiting
	var lastComplaint string
	complain := func(err error, message string) {
		if message != lastComplaint && ctx.Err() == nil {
			logger.Error(err, message)
		}
		lastComplaint = message
	}

	for ctx.Err() == nil {
		changed := k.cache.definitions.Changed(k.kind.Group)
		resolved, err := k.cache.resolve(ctx, k.kind)
		if notScalable, ok := errors.AsType[*Problem](err); ok {
			complain(err, "A target's kind cannot be scaled")
			k.setAccess(func(a *access) { *a = access{known: true, problem: notScalable} })
			awaiting.Wait(ctx, k.cache.definitions, changed)
			continue
		}
		if err != nil {
			complain(err, "Cannot look up a target's kind")
			k.setAccess(func(a *access) {
				if a.known, a.watched = true, false; a.resource == nil {
					a.problem = problem(v1alpha1.TargetUnreadable, "cannot look up its kind: %v", err)
				}
			})
			mirror.Pause(ctx, min(k.cache.pollPeriod, 3*mirror.RetryDelay), changed)
			continue
		}

		err = k.watch(ctx, resolved, changed)
		if err == nil {
			mirror.Pause(ctx, mirror.RetryDelay, changed)
			continue
		}
		delay := 3 * mirror.RetryDelay
		refused := errors.Is(err, errNoPaths) || apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
		if refused {
			complain(err, "Cannot watch a target's kind, so it is polled")
			delay = k.cache.pollPeriod
		} else {
			complain(err, "The watch of a target's kind failed")
		}
		if refused || !k.currentAccess().watched {
			k.poll(resolved)
		}
		mirror.Pause(ctx, delay, changed)
	}
}

// watch follows a resource until its watch breaks or its definition changes.
func (k *kindCache) watch(ctx context.Context, resolved *resource, changed <-chan struct{}) error {
	ctx, cancel := context.WithCancel(ctx)
	var helper sync.WaitGroup
	defer helper.Wait()
	defer cancel()
	helper.Go(func() {
		if !mirror.Pause(ctx, patience, changed) && ctx.Err() == nil && !k.currentAccess().known {
			k.setAccess(func(a *access) {
				if !a.known {
					*a = access{known: true, resource: resolved}
				}
			})
		}
		for mirror.Pause(ctx, 0, changed) {
			changed = k.cache.definitions.Changed(k.kind.Group)
			if again, err := k.cache.resolve(ctx, k.kind); err != nil || again.definition != resolved.definition {
				cancel()
			}
		}
	})
	sink := mirror.Sink[*Scale]{Store: k.store, Changed: k.changed, Listed: func() { k.listed(resolved) }}
	if err := resolved.follow(ctx, sink); ctx.Err() == nil {
		return err
	}
	return nil
}

// poll makes each workload be read again when it is next used.
func (k *kindCache) poll(resolved *resource) {
	k.setAccess(func(a *access) { *a = access{known: true, resource: resolved} })
}

func (k *kindCache) currentAccess() access {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.access
}

func (k *kindCache) setAccess(change func(*access)) {
	k.mu.Lock()
	wasWatched := k.watched
	change(&k.access)
	k.outage = nil
	k.handOver(wasWatched)
	k.mu.Unlock()
	k.cache.listener.KindChanged(k.kind)
}

// noteOutage keeps a polled kind whose API server hangs from tying up every worker.
func (k *kindCache) noteOutage(cause *Problem) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.watched {
		k.outage = cause
	}
}

func (k *kindCache) listed(resolved *resource) {
	k.setAccess(func(a *access) { *a = access{known: true, resource: resolved, watched: true} })
}

func (k *kindCache) changed(before, after *Scale) {
	if before != nil && after != nil && !differ(before, after) {
		return
	}
	name := cache.MetaObjectToName(cmp.Or(after, before))
	if after == nil {
		k.mu.Lock()
		delete(k.writes, name)
		k.mu.Unlock()
	}
	k.cache.listener.WorkloadChanged(Key{name.Namespace, v1alpha1.WorkloadID{Group: k.kind.Group, Kind: k.kind.Name, Name: name.Name}})
}

// differ reports whether a decision could tell two scales apart.
func differ(a, b *Scale) bool {
	return a.UID != b.UID || a.Replicas != b.Replicas || a.Selector != b.Selector || a.Traits != b.Traits ||
		(a.DeletionTimestamp == nil) != (b.DeletionTimestamp == nil) ||
		a.Selector == "" && a.StatusReplicas != b.StatusReplicas
}
