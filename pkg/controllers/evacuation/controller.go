package evacuation

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/controller-manager/app"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/utils/clock"

	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/workers"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned"
)

const (
	// parallelTaints is how many nodes are written at once.
	parallelTaints = 8
	// reportDelay gathers changes into one report, which reads every pod.
	reportDelay = time.Second
)

type controller struct {
	kube   kubernetes.Interface
	custom versioned.Interface
	clock  clock.WithTicker

	evacuations *evacuation.Watcher
	nodes       corelisters.NodeLister
	pods        corelisters.PodLister
	spreads     *lazyCache[v1alpha1.Spread]
	balancers   *lazyCache[v1alpha1.Balancer]
	synced      []cache.DoneChecker

	// running is false on a standby, and until the Evacuations have been listed. Without them, every
	// taint would seem left over.
	running atomic.Bool
	// taints is keyed by a node's name. Reports has one key, for all Evacuations.
	taints  *workers.Pool[string]
	reports *workers.Pool[struct{}]
	// failures holds the error of each node whose last write has failed.
	failures sync.Map
}

func newController(controllerContext app.ControllerContext) (*controller, error) {
	config, err := controllerContext.ClientBuilder.Config(controllerName)
	if err != nil {
		return nil, err
	}
	// A host may hand out protobuf, which custom resources do not speak.
	plain := rest.CopyConfig(config)
	plain.ContentType, plain.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	kube, kubeErr := kubernetes.NewForConfig(config)
	custom, customErr := versioned.NewForConfig(plain)
	untyped, untypedErr := dynamic.NewForConfig(plain)
	if err := errors.Join(kubeErr, customErr, untypedErr); err != nil {
		return nil, err
	}

	nodes, pods := controllerContext.InformerFactory.Core().V1().Nodes(), controllerContext.InformerFactory.Core().V1().Pods()
	c := &controller{kube: kube, custom: custom, clock: clock.RealClock{}, nodes: nodes.Lister(), pods: pods.Lister()}
	c.taints, c.reports = workers.New("evacuation_taint", c.clock, c.syncTaint), workers.New("evacuation_status", c.clock, c.report)
	if c.evacuations, err = evacuation.NewWatcher(config, nodes, c.clock, func(_, _ evacuation.Set) { c.enqueueAll() }); err != nil {
		return nil, err
	}
	c.synced = []cache.DoneChecker{c.evacuations.Listed(), nodes.Informer().HasSyncedChecker(), pods.Informer().HasSyncedChecker()}

	changed := func(any) {
		if !c.evacuations.Current().Empty() {
			c.enqueueReport()
		}
	}
	reporting := cache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, after any) { changed(after) }}
	var spreadErr, balancerErr error
	c.spreads, spreadErr = newLazyCache[v1alpha1.Spread](untyped, "spreads", reporting)
	c.balancers, balancerErr = newLazyCache[v1alpha1.Balancer](untyped, "balancers", reporting)
	_, podErr := pods.Informer().AddEventHandler(reporting)
	_, nodeErr := nodes.TypedInformer().AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[*corev1.Node]{
		AddFunc:    c.enqueueNode,
		UpdateFunc: func(_, after *corev1.Node) { c.enqueueNode(after) },
	})
	return c, errors.Join(spreadErr, balancerErr, podErr, nodeErr)
}

// RunCaches implements registry.CacheOwner.
func (c *controller) RunCaches(ctx context.Context) { c.evacuations.Run(ctx) }

// Run implements registry.Controller.
func (c *controller) Run(ctx context.Context) error {
	if cache.WaitFor(ctx, "", c.synced...) {
		c.running.Store(true)
		c.enqueueAll()
	}
	// Once ctx has ended, this only shuts the queues down.
	var group sync.WaitGroup
	group.Go(func() { c.taints.Run(ctx, parallelTaints) })
	group.Go(func() { c.spreads.run(ctx) })
	group.Go(func() { c.balancers.run(ctx) })
	c.reports.Run(ctx, 1)
	group.Wait()
	return nil
}

func (c *controller) enqueueNode(node *corev1.Node) {
	if c.running.Load() {
		c.taints.Add(node.Name)
	}
}

func (c *controller) enqueueReport() {
	if c.running.Load() {
		c.reports.AddAfter(struct{}{}, reportDelay)
	}
}

func (c *controller) enqueueAll() {
	set := c.inForce()
	for _, node := range c.evacuations.Nodes() {
		if len(taintsFor(node, set)) != len(node.Spec.Taints) {
			c.enqueueNode(node)
		}
	}
	c.enqueueReport()
}

// HealthChecker implements controller.HealthCheckable.
func (c *controller) HealthChecker() healthz.UnnamedHealthChecker { return c }

// Check fails while a worker is wedged.
func (c *controller) Check(request *http.Request) error {
	return errors.Join(c.taints.Check(request), c.reports.Check(request))
}
