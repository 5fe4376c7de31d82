// Package paged keeps a cache's first list small where the API server cannot stream it, as with
// etcd 3.4 or without the feature WatchList. client-go then asks for all objects in one answer, and
// decodes them all before it transforms any.
package paged

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const pageSize = 500

// Source is the client of one resource.
type Source[List runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (List, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Read answers a reflector's request for a list with one page, after which it asks for the next.
func Read[List runtime.Object](ctx context.Context, source Source[List], options metav1.ListOptions) (List, error) {
	// The API server ignores the limit for a list of any age, which could also take a cache back in time.
	options.Limit, options.ResourceVersion = pageSize, ""
	page, err := source.List(ctx, options)
	if apierrors.IsResourceExpired(err) {
		// On this error the reflector would ask once more, and take that page for the whole list.
		err = errors.New("the list expired before its last page was read")
	}
	return page, err
}

// ListWatch lists by pages, and keeps of each object only what slim returns, which must be a
// runtime.Object.
func ListWatch[List runtime.Object](source Source[List], slim cache.TransformFunc) *cache.ListWatch {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := Read(ctx, source, options)
		if err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		kept := &metainternalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}}
		return kept, meta.EachListItemWithAlloc(page, func(whole runtime.Object) error {
			object, err := slim(whole)
			if err == nil {
				kept.Items = append(kept.Items, object.(runtime.Object))
			}
			return err
		})
	}
	return &cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: source.Watch}
}

// NewInformer returns an informer of slim objects. Slim must accept its own results.
func NewInformer[T interface {
	cache.Object
	runtime.Object
}, List runtime.Object](source Source[List], example T, slim cache.TransformFunc, indexers cache.TypedIndexers[T],
) cache.TypedSharedIndexInformer[T] {
	informer := cache.NewSharedIndexInformer(ListWatch(source, slim), example, 0, cache.TypedIndexersToIndexers(indexers))
	_ = informer.SetTransform(slim) // This fails only once the informer has started.
	return cache.NewTypedSharedIndexInformer[T](informer)
}
