package evacuation

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// lazyCache holds one of our kinds from the first time that it is read, so a cluster without an
// Evacuation does not pay for it.
type lazyCache[T any] struct {
	informer cache.SharedIndexInformer
	wanted   chan struct{}
	want     func()
	// absent is set while the last list has found no such kind.
	absent atomic.Bool
}

func newLazyCache[T any](client dynamic.Interface, resource string, handler cache.ResourceEventHandler) (*lazyCache[T], error) {
	c := &lazyCache[T]{
		informer: dynamicinformer.NewFilteredDynamicInformer(client, v1alpha1.SchemeGroupVersion.WithResource(resource), metav1.NamespaceAll, 0, nil, nil).Informer(),
		wanted:   make(chan struct{}),
	}
	c.want = sync.OnceFunc(func() { close(c.wanted) })
	_, err := c.informer.AddEventHandler(handler)
	return c, errors.Join(err, c.informer.SetTransform(decode[T]),
		c.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
			c.absent.Store(apierrors.IsNotFound(err))
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		}))
}

// decode gives an object its Go type. A typed informer would stall on one that was stored under a
// laxer schema; this keeps what fits of it.
func decode[T any](object any) (any, error) {
	stored, ok := object.(*unstructured.Unstructured)
	if !ok {
		return object, nil
	}
	stored.SetManagedFields(nil)
	stored.SetAnnotations(nil)
	encoded, err := stored.MarshalJSON()
	typed := new(T)
	_ = json.Unmarshal(encoded, typed) // Its own controller reports it.
	return typed, err
}

// run starts the informer once it is wanted. That is not joined: one that is backing off ignores its context.
func (c *lazyCache[T]) run(ctx context.Context) {
	select {
	case <-c.wanted:
		go c.informer.RunWithContext(ctx)
	case <-ctx.Done():
	}
}

// list reports false while the objects are on their way. A kind that is not installed has none.
func (c *lazyCache[T]) list() (objects []*T, known bool) {
	c.want()
	known = c.informer.HasSynced() || c.absent.Load()
	for _, object := range c.informer.GetStore().List() {
		objects = append(objects, object.(*T))
	}
	return objects, known
}
