package vpaadmission

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/paged"
)

// customInformer follows a custom resource whose CRD may be absent. It decodes objects one by one,
// so that one which cannot be decoded hides no other.
type customInformer struct {
	cache.SharedIndexInformer
	absent atomic.Bool
}

func newCustomInformer(client dynamic.Interface, resource schema.GroupVersionResource, namespace string, decode cache.TransformFunc, indexers cache.Indexers) (*customInformer, error) {
	informer := &customInformer{SharedIndexInformer: cache.NewSharedIndexInformerWithOptions(
		paged.ListWatch(client.Resource(resource).Namespace(namespace), decode), &unstructured.Unstructured{},
		cache.SharedIndexInformerOptions{Indexers: indexers, ObjectDescription: resource.String()},
	)}
	if err := informer.SetTransform(decode); err != nil {
		return nil, err
	}
	return informer, informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if !apierrors.IsNotFound(err) {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		} else if !informer.absent.Swap(true) {
			klog.FromContext(ctx).Info("The CRD is not installed; continuing without it until it is", "resource", resource.GroupResource().String())
		}
	})
}

func (i *customInformer) settled() bool { return i.HasSynced() || i.absent.Load() }
