package mirror

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"k8s.io/klog/v2"
)

// definers are the resources that add kinds to a cluster. Both are named SOMETHING.GROUP.
var definers = []schema.GroupVersionResource{
	{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
	{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"},
}

// Definitions tells when the kinds of an API group may have changed, so that waiting for a kind
// costs no requests.
type Definitions struct {
	client     metadata.Interface
	pollPeriod time.Duration

	mu      sync.Mutex
	waiters map[string]chan struct{}
	// unwatched holds the definers whose changes would be missed.
	unwatched sets.Set[string]
}

// NewDefinitions returns Definitions whose waiters poll while it is not allowed to watch.
func NewDefinitions(client metadata.Interface, pollPeriod time.Duration) *Definitions {
	return &Definitions{client: client, pollPeriod: pollPeriod, waiters: map[string]chan struct{}{}, unwatched: sets.New[string]()}
}

// Run watches until ctx ends.
func (d *Definitions) Run(ctx context.Context) {
	var group sync.WaitGroup
	for _, resource := range definers {
		group.Go(func() { d.follow(ctx, resource) })
	}
	group.Wait()
}

func (d *Definitions) follow(ctx context.Context, resource schema.GroupVersionResource) {
	sink := Sink[*metav1.ObjectMeta]{
		Store:   NewStore(nil),
		Changed: func(before, after *metav1.ObjectMeta) { d.wake(cmp.Or(after, before).Name) },
		Listed:  func() { d.setWatched(resource.Resource, true) },
	}
	nameOnly := func(object *metav1.PartialObjectMetadata) *metav1.ObjectMeta {
		return &metav1.ObjectMeta{Name: object.Name}
	}
	for ctx.Err() == nil {
		delay := RetryDelay
		err := Run(ctx, d.client.Resource(resource), &metav1.PartialObjectMetadata{}, nameOnly, sink)
		if apierrors.IsForbidden(err) {
			delay = d.pollPeriod
			if d.setWatched(resource.Resource, false) {
				klog.FromContext(ctx).Error(err, "Cannot watch for new kinds, so missing ones are polled for", "period", delay)
			}
		}
		Pause(ctx, delay, nil)
	}
}

// setWatched wakes all waiters, and reports whether the state is new.
func (d *Definitions) setWatched(resource string, watched bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !watched && d.unwatched.Has(resource) {
		return false
	}
	if d.unwatched.Delete(resource); !watched {
		d.unwatched.Insert(resource)
	}
	for _, waiter := range d.waiters {
		close(waiter)
	}
	clear(d.waiters)
	return true
}

// wake wakes those that wait for a definer's group.
func (d *Definitions) wake(definer string) {
	_, group, _ := strings.Cut(definer, ".")
	d.mu.Lock()
	defer d.mu.Unlock()
	if waiter := d.waiters[group]; waiter != nil {
		close(waiter)
		delete(d.waiters, group)
	}
}

// Changed returns a channel that closes at the next change in a group.
func (d *Definitions) Changed(group string) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.waiters[group] == nil {
		d.waiters[group] = make(chan struct{})
	}
	return d.waiters[group]
}

// Awaiting paces the attempts to find a kind that is missing.
type Awaiting struct {
	// retries is how many quick attempts are left.
	retries int
}

// Wait returns when a missing kind is worth looking for again. Changed is the result of
// [Definitions.Changed] from before the last attempt. The API server serves a kind a moment after
// it announces it, so each change is followed by a few quick attempts.
func (a *Awaiting) Wait(ctx context.Context, definitions *Definitions, changed <-chan struct{}) {
	const quickRetries, lastQuickDelay = 6, 3200 * time.Millisecond
	var delay time.Duration
	definitions.mu.Lock()
	if len(definitions.unwatched) > 0 {
		delay = definitions.pollPeriod
	}
	definitions.mu.Unlock()
	if a.retries > 0 {
		a.retries--
		delay = lastQuickDelay >> a.retries
	}
	if Pause(ctx, delay, changed) {
		a.retries = quickRetries
	}
}
