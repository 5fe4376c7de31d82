package spreadpolicy

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/spreadpolicy"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	informers "github.com/balancermanager/balancer-manager/pkg/client/informers/externalversions/balancer/v1alpha1"
)

const (
	// changeDelay gathers the changes of many objects into one sync.
	changeDelay = 100 * time.Millisecond
	// statusDelay does so for changes of status, which only go into our own.
	statusDelay = time.Second
)

// caches hold all that the controller reads. A cluster without a policy pays only for watching
// policies, and Rollouts are watched only once a policy asks for them.
type caches struct {
	policies, namespaces, deployments, rollouts, spreads, balancers cache.SharedIndexInformer

	enqueue func(delay time.Duration)
	// inUse is opened by the first policy, and rolloutsInUse by the first that matches Rollouts.
	inUse, rolloutsInUse gate
}

// gate is closed until it is opened, once and for all.
type gate struct {
	opened chan struct{}
	open   func()
}

func newGate() gate {
	opened := make(chan struct{})
	return gate{opened, sync.OnceFunc(func() { close(opened) })}
}

func (g gate) wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-g.opened:
		return true
	}
}

func newCaches(clients *clients, enqueue func(delay time.Duration)) (*caches, error) {
	untyped := func(resource schema.GroupVersionResource) cache.SharedIndexInformer {
		return dynamicinformer.NewFilteredDynamicInformer(clients.dynamic, resource, corev1.NamespaceAll, 0, nil, nil).Informer()
	}
	deployments := cache.NewListWatchFromClient(clients.deployments, "deployments", corev1.NamespaceAll, fields.Everything())
	c := &caches{
		policies:    informers.NewSpreadPolicyInformer(clients.custom, 0, nil),
		namespaces:  coreinformers.NewNamespaceInformer(clients.kube, 0, nil),
		deployments: cache.NewSharedIndexInformer(deployments, &appsv1.Deployment{}, 0, nil),
		rollouts:    untyped(spreadpolicy.Rollouts),
		spreads:     informers.NewSpreadInformer(clients.custom, corev1.NamespaceAll, 0, nil),
		// An older CRD may have stored a Balancer that does not decode, which would stall a typed informer.
		balancers: untyped(v1alpha1.SchemeGroupVersion.WithResource("balancers")),
		enqueue:   enqueue, inUse: newGate(), rolloutsInUse: newGate(),
	}
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc:    func(added any) { c.changed(nil, added) },
		UpdateFunc: c.changed,
		DeleteFunc: func(any) { enqueue(changeDelay) },
	}
	var errs []error
	for _, informer := range append(c.required(), c.policies, c.rollouts) {
		_, err := informer.AddEventHandler(handler)
		errs = append(errs, err, informer.SetTransform(slim), informer.SetWatchErrorHandlerWithContext(explainMissingCRD))
	}
	return c, errors.Join(errs...)
}

// required returns what every decision needs, besides the policies.
func (c *caches) required() []cache.SharedIndexInformer {
	return []cache.SharedIndexInformer{c.namespaces, c.deployments, c.spreads, c.balancers}
}

func (c *caches) changed(before, after any) {
	if policy, ok := after.(*v1alpha1.SpreadPolicy); ok {
		if c.inUse.open(); slices.Contains(policy.Spec.Kinds(), v1alpha1.RolloutKind) {
			c.rolloutsInUse.open()
		}
	}
	switch after.(type) {
	case *v1alpha1.SpreadPolicy, *v1alpha1.Spread:
		c.enqueue(statusDelay)
	}
	if before == nil || !equality.Semantic.DeepEqual(decisive(before), decisive(after)) {
		c.enqueue(changeDelay)
	}
}

// RunCaches implements registry.CacheOwner.
func (c *caches) RunCaches(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { c.policies.RunWithContext(ctx) })
	if !c.inUse.wait(ctx) {
		return
	}
	for _, informer := range c.required() {
		group.Go(func() { informer.RunWithContext(ctx) })
	}
	if c.rolloutsInUse.wait(ctx) {
		group.Go(func() { c.rollouts.RunWithContext(ctx) })
		// An empty list calls no handler.
		cache.WaitFor(ctx, "", c.rollouts.HasSyncedChecker())
		c.enqueue(changeDelay)
	}
}

func (c *caches) waitUntilFull(ctx context.Context) bool {
	synced := []cache.DoneChecker{c.policies.HasSyncedChecker()}
	for _, informer := range c.required() {
		synced = append(synced, informer.HasSyncedChecker())
	}
	return cache.WaitFor(ctx, "", synced...)
}

// snapshot returns the input of a decision. While Rollouts are not listed, it hides their Spreads,
// which would seem to have lost their workloads.
func (c *caches) snapshot() (in spreadpolicy.Input, unlisted string) {
	in = spreadpolicy.Input{
		Policies: all[*v1alpha1.SpreadPolicy](c.policies), Namespaces: all[*corev1.Namespace](c.namespaces), Workloads: all[*spreadpolicy.Workload](c.deployments),
		Spreads: all[*v1alpha1.Spread](c.spreads), Balancers: all[*v1alpha1.Balancer](c.balancers),
	}
	switch {
	case c.rollouts.HasSynced():
		in.Workloads = append(in.Workloads, all[*spreadpolicy.Workload](c.rollouts)...)
	case slices.ContainsFunc(in.Policies, func(p *v1alpha1.SpreadPolicy) bool { return slices.Contains(p.Spec.Kinds(), v1alpha1.RolloutKind) }):
		unlisted = v1alpha1.RolloutKind
		in.Spreads = slices.DeleteFunc(in.Spreads, func(spread *v1alpha1.Spread) bool { return spread.Spec.WorkloadRef.Kind == unlisted })
	}
	return in, unlisted
}

func all[T any](informer cache.SharedIndexInformer) (objects []T) {
	for _, object := range informer.GetStore().List() {
		objects = append(objects, object.(T))
	}
	return objects
}

func explainMissingCRD(ctx context.Context, reflector *cache.Reflector, err error) {
	if !apierrors.IsNotFound(err) {
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
		return
	}
	klog.FromContext(ctx).Info("Waiting for a CustomResourceDefinition to be installed", "type", reflector.TypeDescription())
}
