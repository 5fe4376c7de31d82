package nodes

import (
	"context"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/facts"
)

const (
	checkPeriod = 250 * time.Millisecond
	// slowAnswer is how long the API server may take before it counts as stalled.
	slowAnswer = time.Second
)

// leases follows the nodes' Leases, to suspect a dead zone some 40 seconds before Kubernetes marks
// its nodes. It is an informer so that the host runs one for all controllers, on every replica.
type leases struct {
	cache.SharedIndexInformer
	client coordinationclient.LeaseInterface
	nodes  corelisters.NodeLister
	clock  clock.Clock

	mu        sync.RWMutex
	beats     map[string]heartbeat
	disturbed time.Time
	// silent has the nodes of zones that fell silent, each until it renews its Lease.
	silent sets.Set[string]
	// overdue has the nodes whose Leases were late when we first saw them, each until it renews.
	// That compares two clocks, so it is never enough to suspect a node.
	overdue   sets.Set[string]
	listed    cache.DoneChecker
	listeners []func(node string)
}

// nodeLease is the key of that informer. A host's own informer of Leases has those of all namespaces.
type nodeLease struct{ coordinationv1.Lease }

func sharedLeases(factory informers.SharedInformerFactory, changed func(node string)) (_ *leases, err error) {
	nodes := factory.Core().V1().Nodes().Lister()
	l := factory.InformerFor(&nodeLease{}, func(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
		l := &leases{
			client: client.CoordinationV1().Leases(corev1.NamespaceNodeLease), nodes: nodes, clock: clock.RealClock{},
			beats: map[string]heartbeat{}, silent: sets.New[string](), overdue: sets.New[string](),
		}
		l.SharedIndexInformer = cache.NewSharedIndexInformer(&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return l.client.List(ctx, options)
			},
			WatchFuncWithContext: l.watch,
		}, &coordinationv1.Lease{}, 0, nil)
		var handler cache.ResourceEventHandlerRegistration
		if handler, err = l.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: l.renewed, UpdateFunc: l.updated, DeleteFunc: l.deleted}); err == nil {
			l.listed = handler.HasSyncedChecker()
		}
		return l
	}).(*leases)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listeners = append(l.listeners, changed)
	return l, err
}

// watch notes when the API server has been away. Kubelets then back off, and return one by one.
func (l *leases) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	start := l.clock.Now()
	watcher, err := l.client.Watch(ctx, options)
	if err != nil || l.clock.Since(start) > slowAnswer {
		l.disturb()
	}
	return watcher, err
}

func (l *leases) disturb() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.disturbed = l.clock.Now()
}

func (l *leases) updated(before, after any) {
	if !before.(*coordinationv1.Lease).Spec.RenewTime.Equal(after.(*coordinationv1.Lease).Spec.RenewTime) {
		l.renewed(after)
	}
}

func (l *leases) renewed(object any) {
	lease := object.(*coordinationv1.Lease)
	// A kubelet renews four times in a Lease's duration.
	interval := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second / 4
	beat := heartbeat{node: lease.Name, at: l.clock.Now(), interval: max(minRenewal, interval)}
	l.mu.Lock()
	previous, known := l.beats[lease.Name]
	beat.onTime = beat.at.Sub(previous.at) < previous.patience()
	l.beats[lease.Name] = beat
	if renewal := lease.Spec.RenewTime; !known && renewal != nil && beat.at.Sub(renewal.Time) >= beat.patience() {
		l.overdue.Insert(lease.Name)
	}
	l.mu.Unlock()
	if known {
		l.acquit(lease.Name)
	}
}

func (l *leases) deleted(object any) {
	if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
		l.mu.Lock()
		delete(l.beats, name.Name)
		l.mu.Unlock()
		l.acquit(name.Name)
	}
}

func (l *leases) isSilent(node string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.silent.Has(node)
}

func (l *leases) isOverdue(node string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.overdue.Has(node)
}

func (l *leases) suspect(node string) {
	l.change(node, func() bool {
		beat, known := l.beats[node]
		// It may have renewed since it was found to be late.
		if !known || l.clock.Since(beat.at) < beat.patience() || l.silent.Has(node) {
			return false
		}
		l.silent.Insert(node)
		return true
	})
}

func (l *leases) acquit(node string) {
	l.change(node, func() bool {
		doubted := l.silent.Has(node) || l.overdue.Has(node)
		l.silent.Delete(node)
		l.overdue.Delete(node)
		return doubted
	})
}

// change runs an edit under the lock, and tells the listeners if it reports a change.
func (l *leases) change(node string, edit func() (changed bool)) {
	l.mu.Lock()
	changed, listeners := edit(), l.listeners
	l.mu.Unlock()
	if changed {
		for _, listener := range listeners {
			listener(node)
		}
	}
}

// RunWithContext implements cache.SharedInformer.
func (l *leases) RunWithContext(ctx context.Context) {
	var group sync.WaitGroup
	group.Go(func() { wait.UntilWithContext(ctx, l.check, checkPeriod) })
	l.SharedIndexInformer.RunWithContext(ctx)
	group.Wait()
}

func (l *leases) check(ctx context.Context) {
	beats, disturbed, now := l.heartbeats()
	for _, zone := range silentZones(beats, disturbed, now) {
		if !slices.ContainsFunc(zone, func(beat heartbeat) bool { return !l.isSilent(beat.node) }) {
			continue
		}
		if !l.confirm(ctx, slices.MaxFunc(zone, func(a, b heartbeat) int { return a.at.Compare(b.at) }).node) {
			l.disturb()
			return
		}
		klog.FromContext(ctx).Info("All nodes of a zone have stopped renewing their Leases", "zone", zone[0].zone, "nodes", len(zone))
		for _, beat := range zone {
			l.suspect(beat.node)
		}
	}
}

// heartbeats returns those of the nodes that are not down, or none unless two are newly late.
func (l *leases) heartbeats() (beats []heartbeat, disturbed, now time.Time) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	now = l.clock.Now()
	signals := DefaultSignals()
	locate := func(beat *heartbeat) bool {
		node, err := l.nodes.Get(beat.node)
		if err == nil {
			beat.zone = node.Labels[corev1.LabelTopologyZone]
		}
		return err == nil && StateOf(node, signals) != facts.NodeDown
	}
	var late int
	for _, beat := range l.beats {
		if now.Sub(beat.at) >= beat.patience() && !l.silent.Has(beat.node) && locate(&beat) {
			late++
		}
	}
	if late < 2 {
		return nil, l.disturbed, now
	}
	for _, beat := range l.beats {
		if locate(&beat) {
			beats = append(beats, beat)
		}
	}
	return beats, l.disturbed, now
}

// confirm reports whether the API server answers promptly, and has no later renewal than our watch.
func (l *leases) confirm(ctx context.Context, node string) bool {
	ctx, cancel := context.WithTimeout(ctx, slowAnswer)
	defer cancel()
	stored, err := l.client.Get(ctx, node, metav1.GetOptions{})
	cached, found, _ := l.GetStore().GetByKey(corev1.NamespaceNodeLease + "/" + node)
	return err == nil && found && stored.Spec.RenewTime.Equal(cached.(*coordinationv1.Lease).Spec.RenewTime)
}
