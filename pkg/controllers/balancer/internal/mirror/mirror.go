// Package mirror keeps compact copies of resources that may come and go, or be forbidden.
//
// It is client-go's reflector and indexer, without the informer around them. An informer retries
// by itself, with a backoff that cannot be set or cut short. Side by side, informers saw a CRD that
// had been absent for a minute 8 to 47 s after its arrival, and this package after 0.06 s.
package mirror

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/paged"
)

// RetryDelay is the pause before a watch that has ended is started again.
const RetryDelay = time.Second

// Run lists and watches until ctx ends or the watch breaks, and returns why. Example is an empty
// object of the watched type, and convert makes the copy that is kept of each.
func Run[List, In runtime.Object, T metav1.Object](ctx context.Context, source paged.Source[List], example In, convert func(In) T, into Sink[T]) error {
	listWatch := paged.ListWatch(source, func(whole any) (any, error) { return listed[T]{copy: convert(whole.(In))}, nil })
	return cache.NewReflectorWithOptions(listWatch, example, adapter[In, T]{convert, into}, cache.ReflectorOptions{
		Logger:  new(klog.FromContext(ctx)),
		Backoff: &wait.Backoff{Duration: RetryDelay / 4, Cap: RetryDelay, Factor: 2, Jitter: 1, Steps: 3},
	}).ListAndWatchWithContext(ctx)
}

// listed carries a copy through the reflector, whose lists hold only runtime.Objects.
type listed[T any] struct {
	runtime.Object
	copy T
}

// adapter makes a Sink a cache.TransformingStore.
type adapter[In runtime.Object, T metav1.Object] struct {
	convert func(In) T
	sink    Sink[T]
}

func (a adapter[In, T]) copyOf(object any) T {
	if item, ok := object.(listed[T]); ok {
		return item.copy
	}
	if whole, ok := object.(In); ok {
		return a.convert(whole)
	}
	return object.(T)
}

// Transformer converts objects while the initial list streams in, so the full ones never pile up.
func (a adapter[In, T]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return a.copyOf(object), nil }
}

func (a adapter[In, T]) Add(object any) error    { return a.sink.put(a.copyOf(object)) }
func (a adapter[In, T]) Update(object any) error { return a.sink.put(a.copyOf(object)) }
func (a adapter[In, T]) Delete(object any) error { return a.sink.remove(a.copyOf(object)) }
func (adapter[In, T]) Resync() error             { return nil }

func (a adapter[In, T]) Replace(objects []any, version string) error {
	for i, object := range objects {
		objects[i] = a.copyOf(object)
	}
	return a.sink.Replace(objects, version)
}

// Pause waits for the delay, for wake to close or for ctx to end, and reports whether it was wake.
// A delay of 0 never passes.
func Pause(ctx context.Context, delay time.Duration, wake <-chan struct{}) bool {
	var passed <-chan time.Time
	if delay > 0 {
		passed = time.After(delay)
	}
	select {
	case <-wake:
		return true
	case <-passed:
	case <-ctx.Done():
	}
	return false
}
