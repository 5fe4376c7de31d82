package evacuation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned"
	informers "github.com/balancermanager/balancer-manager/pkg/client/informers/externalversions/balancer/v1alpha1"
	listers "github.com/balancermanager/balancer-manager/pkg/client/listers/balancer/v1alpha1"
)

// nodeDelay gathers the changes of many nodes into one look at them.
const nodeDelay = 50 * time.Millisecond

// Watcher follows the Evacuations for a controller. Without their CRD, or permission to read them,
// it takes there to be none, and keeps trying. It is safe for concurrent use.
type Watcher struct {
	informer informers.EvacuationIndexInformer
	nodes    corelisters.NodeLister
	clock    clock.Clock
	changed  func(before, after Set)

	current atomic.Pointer[Set]
	// evacuationsChanged and nodesChanged each hold a call for another look.
	evacuationsChanged, nodesChanged chan struct{}
	// unreadable is closed by the first failure to read, and started once Current can be believed.
	unreadable, started chan struct{}
}

// NewWatcher returns a watcher that calls changed from its [Watcher.Run], after a change to an
// Evacuation, and after one to a node while the set is not empty.
func NewWatcher(config *rest.Config, nodes coreinformers.TypedNodeInformer, clock clock.Clock, changed func(before, after Set)) (*Watcher, error) {
	// A host may hand out protobuf, which custom resources do not speak.
	config = rest.CopyConfig(config)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	client, err := versioned.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	w := &Watcher{
		informer: informers.NewTypedEvacuationInformer(client, 0, nil), nodes: nodes.Lister(), clock: clock, changed: changed,
		evacuationsChanged: make(chan struct{}, 1), nodesChanged: make(chan struct{}, 1),
		unreadable: make(chan struct{}), started: make(chan struct{}),
	}
	w.current.Store(&Set{})
	_, evacuationErr := w.informer.AddTypedEventHandler(signalling(w.evacuationsChanged, func(before, after *v1alpha1.Evacuation) bool {
		return before.UID != after.UID || before.Generation != after.Generation
	}))
	_, nodeErr := nodes.TypedInformer().AddTypedEventHandler(signalling(w.nodesChanged, func(before, after *corev1.Node) bool {
		return !maps.Equal(before.Labels, after.Labels) || hasOwnTaint(before) != hasOwnTaint(after)
	}))
	return w, errors.Join(evacuationErr, nodeErr, w.informer.SetWatchErrorHandlerWithContext(w.explainOnce()))
}

func signalling[T cache.Object](changes chan<- struct{}, matters func(before, after T) bool) cache.TypedResourceEventHandlerFuncs[T] {
	signal := func() {
		select {
		case changes <- struct{}{}:
		default:
		}
	}
	return cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc:    func(T) { signal() },
		DeleteFunc: func(cache.DeletedObject[T]) { signal() },
		UpdateFunc: func(before, after T) {
			if matters(before, after) {
				signal()
			}
		},
	}
}

func (w *Watcher) explainOnce() cache.WatchErrorHandlerWithContext {
	var explained sync.Once
	giveUp := sync.OnceFunc(func() { close(w.unreadable) })
	return func(ctx context.Context, reflector *cache.Reflector, err error) {
		giveUp()
		if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
			return
		}
		explained.Do(func() {
			klog.FromContext(ctx).Info("Evacuations have no effect until their CRD is installed and may be read", "reason", err)
		})
	}
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	// Not joined: an informer that is backing off ignores its context, and this one writes nothing.
	go w.informer.RunWithContext(ctx)
	select {
	case <-w.informer.HasSyncedChecker().Done():
	case <-w.unreadable:
	case <-ctx.Done():
		return
	}
	expiry := w.refresh()
	close(w.started)
	for {
		before := w.Current()
		select {
		case <-ctx.Done():
			return
		case <-w.evacuationsChanged:
		case <-expiry:
		case <-w.nodesChanged:
			if before.Empty() {
				continue
			}
			w.clock.Sleep(nodeDelay)
		}
		expiry = w.refresh()
		w.changed(before, w.Current())
	}
}

// refresh works out the current set, and returns a channel that fires at the next expiry.
//
// An Evacuation that has ended stays in the set while its taints do. Replicas that returned sooner
// would find no node, and the pods that never left would seem to need stand-ins.
func (w *Watcher) refresh() <-chan time.Time {
	now, evacuations, before := w.clock.Now(), w.List(), w.Current()
	set := InForce(evacuations, now)
	leftOver := slices.DeleteFunc(w.Nodes(), func(node *corev1.Node) bool { return !hasOwnTaint(node) || set.Covers(node) })
	for _, selector := range before.groups {
		if slices.ContainsFunc(leftOver, func(node *corev1.Node) bool { return selector.Matches(labels.Set(node.Labels)) }) {
			set = set.With(selector)
		}
	}
	w.current.Store(&set)

	var next time.Time
	for _, evacuation := range evacuations {
		if expiry := Expiry(evacuation); expiry.After(now) && (next.IsZero() || expiry.Before(next)) {
			next = expiry
		}
	}
	if next.IsZero() {
		return nil
	}
	return w.clock.After(next.Sub(now))
}

func hasOwnTaint(node *corev1.Node) bool { return slices.ContainsFunc(node.Spec.Taints, IsOwnTaint) }

// Current returns the nodes that replicas must keep away from.
func (w *Watcher) Current() Set { return *w.current.Load() }

// List returns all Evacuations, ended ones too. They must not be changed.
func (w *Watcher) List() []*v1alpha1.Evacuation {
	evacuations, _ := listers.NewEvacuationLister(w.informer.GetIndexer()).List(labels.Everything()) // A lister reads from memory.
	return evacuations
}

// Nodes returns all nodes. They must not be changed.
func (w *Watcher) Nodes() []*corev1.Node {
	nodes, _ := w.nodes.List(labels.Everything()) // A lister reads from memory.
	return nodes
}

// Listed is done once the Evacuations have been read, which may be never.
func (w *Watcher) Listed() cache.DoneChecker { return w.informer.HasSyncedChecker() }

// Name implements cache.DoneChecker.
func (*Watcher) Name() string { return "Evacuations" }

// Done implements cache.DoneChecker. It is closed once they have been read, or have failed to be.
func (w *Watcher) Done() <-chan struct{} { return w.started }
