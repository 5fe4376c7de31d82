// Package report writes the status and Events of Balancers and Spreads, and serves their metrics.
package report

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/balancermanager/balancer-manager/internal/workers"
)

const (
	concurrency = 4
	// Reports wait for a lull in the controller's other writes, but no longer than maxYield.
	lull     = 100 * time.Millisecond
	maxYield = 15 * time.Second
	// flushTimeout keeps a shutdown, and so the standby, from waiting on reports.
	flushTimeout = 400 * time.Millisecond
)

// Config ties a [Writer] to one kind of object, O, whose status is S.
type Config[O metav1.Object, S any] struct {
	// Kind is in the group balancer.x-k8s.io.
	Kind string
	// Controller is the source of the Events. It needs permission to create them.
	Controller string
	Clock      clock.WithTicker
	Events     typedcorev1.EventsGetter

	// Get returns the newest known version of an object, without a request.
	Get func(name cache.ObjectName) (object O, found bool)
	// StoredStatus returns the status that an object has.
	StoredStatus func(object O) S
	// WriteStatus stores a status, unless the object has it already: see [SameWhenStored].
	WriteStatus func(ctx context.Context, object O, status S) error
	// Summarize picks out what Events and metrics follow from.
	Summarize func(object O, status S) Summary
}

// Writer writes statuses and Events from a queue of its own, so that neither holds up a sync. Only
// an object's latest status is written. It is safe for concurrent use.
type Writer[O metav1.Object, S any] struct {
	config Config[O, S]
	pool   *workers.Pool[cache.ObjectName]
	// heldAt is the time of the last HoldBack.
	heldAt atomic.Pointer[time.Time]

	mu      sync.Mutex
	entries map[cache.ObjectName]*entry[S]
}

// NewWriter returns a Writer that collects reports until it is run.
func NewWriter[O metav1.Object, S any](config Config[O, S]) *Writer[O, S] {
	registerMetrics()
	w := &Writer[O, S]{config: config, entries: map[cache.ObjectName]*entry[S]{}}
	w.heldAt.Store(&time.Time{})
	w.pool = workers.New(strings.ToLower(config.Kind)+"-report", config.Clock, func(ctx context.Context, name cache.ObjectName) error {
		w.yield(ctx, name)
		return w.write(ctx, name)
	})
	return w
}

// RunWith writes reports and serves metrics while syncs runs, which must return when ctx ends. It
// then writes what is still pending, so that the next leader has the timers.
func (w *Writer[O, S]) RunWith(ctx context.Context, syncs func()) {
	statuses.sources.Store(w.config.Kind, w)
	defer statuses.sources.CompareAndDelete(w.config.Kind, w)

	var group sync.WaitGroup
	group.Go(func() { w.pool.Run(ctx, concurrency) })
	syncs()
	group.Wait()
	w.flush(ctx)
}

// Check fails while a worker is wedged.
func (w *Writer[O, S]) Check(request *http.Request) error { return w.pool.Check(request) }

// Submit has an object's status written, and the given Events, and the Events that follow from the
// change of status. The status must not be changed afterwards.
func (w *Writer[O, S]) Submit(object O, status S, events []Event) {
	name, summary := cache.MetaObjectToName(object), w.config.Summarize(object, status)
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.entries[name]
	if e == nil || e.uid != object.GetUID() {
		// Starting from what is stored, a new leader repeats none of the old one's Events.
		e = &entry[S]{uid: object.GetUID(), summary: w.config.Summarize(object, w.config.StoredStatus(object)), awaited: true}
		w.entries[name] = e
	}
	w.pool.AddAfter(name, e.update(status, summary, events, w.config.Clock.Now()))
}

// Forget drops what is pending for an object that has gone, and its metrics.
func (w *Writer[O, S]) Forget(name cache.ObjectName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.entries, name)
}

// HoldBack keeps all reports waiting for a moment. Call it before and after more urgent writes.
func (w *Writer[O, S]) HoldBack() { w.heldAt.Store(new(w.config.Clock.Now())) }

func (w *Writer[O, S]) yield(ctx context.Context, name cache.ObjectName) {
	w.mu.Lock()
	var since time.Time
	if e := w.entries[name]; e != nil {
		since = e.pendingSince
	}
	w.mu.Unlock()
	for clock := w.config.Clock; clock.Since(since) < maxYield && clock.Since(*w.heldAt.Load()) < lull; {
		select {
		case <-clock.After(lull / 4):
		case <-ctx.Done():
			return
		}
	}
}

func (w *Writer[O, S]) write(ctx context.Context, name cache.ObjectName) error {
	object, found := w.config.Get(name)
	w.mu.Lock()
	e := w.entries[name]
	if e == nil || !found || object.GetUID() != e.uid {
		w.mu.Unlock()
		return nil
	}
	taken := *e
	e.events, e.pendingSince = nil, time.Time{}
	w.mu.Unlock()

	err := w.config.WriteStatus(ctx, object, taken.status)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// The change that caused this is on its way to the cache.
		w.pool.AddAfter(name, countDelay)
		err = nil
	}
	unsent, eventErr := w.writeEvents(ctx, object, taken.events)
	if err = errors.Join(err, eventErr); err != nil {
		w.mu.Lock()
		newer := e.events
		e.events, e.pendingSince = unsent, taken.pendingSince
		e.queue(newer...)
		w.mu.Unlock()
	}
	return err
}

// flush writes what is pending after ctx has ended.
func (w *Writer[O, S]) flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	var pending []cache.ObjectName
	w.mu.Lock()
	for name, e := range w.entries {
		if !e.pendingSince.IsZero() {
			pending = append(pending, name)
		}
	}
	w.mu.Unlock()

	var group errgroup.Group
	group.SetLimit(4 * concurrency)
	for _, name := range pending {
		group.Go(func() error { return w.pool.Contain(func() error { return w.write(ctx, name) }) })
	}
	if err := group.Wait(); err != nil {
		klog.FromContext(ctx).Info("Some statuses are left to the next leader", "reason", err.Error())
	}
}

func (w *Writer[O, S]) summaries() map[cache.ObjectName]Summary {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := make(map[cache.ObjectName]Summary, len(w.entries))
	for name, e := range w.entries {
		all[name] = e.summary
	}
	return all
}

// SameWhenStored compares statuses in JSON, where times have lost their fractions of a second.
func SameWhenStored[S any](a, b S) (bool, error) {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return bytes.Equal(x, y), errors.Join(errX, errY)
}
