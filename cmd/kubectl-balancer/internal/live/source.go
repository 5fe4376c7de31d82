package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// frameInterval is the least time between two snapshots of a watch.
	frameInterval = 200 * time.Millisecond
	// RefreshInterval is the most, so that what a command reads besides them does not grow old.
	RefreshInterval = 5 * time.Second
)

// The resources of this project.
var (
	Balancers = v1alpha1.SchemeGroupVersion.WithResource("balancers")
	Spreads   = v1alpha1.SchemeGroupVersion.WithResource("spreads")
)

// Source reads one namespace, or all of them.
type Source struct {
	client    dynamic.Interface
	namespace string
	resources []schema.GroupVersionResource
}

// Open returns a source and its first snapshot. A cluster may lack Spreads, and a user may not be
// allowed to list them, which goes to warnings.
func Open(ctx context.Context, client dynamic.Interface, namespace string, warnings io.Writer) (*Source, Snapshot, error) {
	s := &Source{client: client, namespace: namespace}
	var objects []any
	for _, resource := range []schema.GroupVersionResource{Balancers, Spreads} {
		list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		switch {
		case resource == Balancers && apierrors.IsNotFound(err):
			return nil, Snapshot{}, errors.New("this cluster has no Balancer CRD: install balancer-manager first")
		case resource == Spreads && apierrors.IsNotFound(err):
			continue
		case resource == Spreads && apierrors.IsForbidden(err):
			fmt.Fprintln(warnings, "Warning: you may not list Spreads, so only Balancers are taken into account.")
			continue
		case err != nil:
			return nil, Snapshot{}, fmt.Errorf("listing %s: %w", resource.Resource, err)
		}
		s.resources = append(s.resources, resource)
		for i := range list.Items {
			object, err := decode(&list.Items[i])
			if err != nil {
				return nil, Snapshot{}, err
			}
			objects = append(objects, object)
		}
	}
	return s, newSnapshot(objects), nil
}

// Watch calls see with the present state, and after changes, until it is done or fails, or the
// context ends. It outlasts an API server's restart.
func (s *Source) Watch(ctx context.Context, see func(Snapshot) (done bool, err error)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	changed := make(chan struct{}, 1)
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	var stores []cache.Store
	for _, resource := range s.resources {
		informer := dynamicinformer.NewFilteredDynamicInformer(s.client, resource, s.namespace, 0, nil, nil).Informer()
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, object any) { notify(object) },
		})
		err = errors.Join(err, informer.SetTransform(decode), informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
			if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
				stop(fmt.Errorf("watching %s: %w", resource.Resource, err))
			} else if ctx.Err() == nil {
				cache.DefaultWatchErrorHandler(ctx, r, err)
			}
		}))
		if err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
		if !cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
			return context.Cause(ctx)
		}
		stores = append(stores, informer.GetStore())
	}
	for ctx.Err() == nil {
		var objects []any
		for _, store := range stores {
			objects = append(objects, store.List()...)
		}
		if done, err := see(newSnapshot(objects)); done || err != nil {
			return err
		}
		time.Sleep(frameInterval)
		select {
		case <-changed:
		case <-time.After(RefreshInterval):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// WithTimeout is [context.WithTimeout] for a --timeout flag, where 0 means no limit.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}
