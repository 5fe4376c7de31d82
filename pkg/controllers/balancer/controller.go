package balancer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/client-go/kubernetes"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/controller-manager/app"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/nodes"
	"github.com/balancermanager/balancer-manager/internal/podindex"
	"github.com/balancermanager/balancer-manager/internal/report"
	"github.com/balancermanager/balancer-manager/internal/workers"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/mirror"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/store"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
)

// patience is how long the start waits for the caches that balancing can do without.
const patience = 10 * time.Second

type controller struct {
	concurrency int
	clock       clock.WithTicker
	kube        kubernetes.Interface

	definitions *mirror.Definitions
	balancers   *store.Store
	workloads   *workloads.Cache
	pods        *podindex.Index
	nodes       *nodes.Tracker
	evacuations *evacuation.Watcher
	autoscalers cache.TypedIndexer[*autoscalingv2.HorizontalPodAutoscaler]
	budgets     policylisters.PodDisruptionBudgetLister

	podsSynced, budgetsSynced cache.DoneChecker
	// indexPods starts filling pods, once. A cluster without a Balancer does not pay for that.
	indexPods func() (cache.ResourceEventHandlerRegistration, error)

	// running is false on a standby, whose queue would only ever grow.
	running  atomic.Bool
	syncs    *workers.Pool[cache.ObjectName]
	reporter *report.Writer[*store.Balancer, v1alpha1.BalancerStatus]
	// states holds a *state for each Balancer that has been synced.
	states sync.Map
	// outlooks holds the evacuation.Outlook of each workloads.Placement, until a node or an Evacuation changes.
	outlooks atomic.Pointer[sync.Map]
}

func newController(controllerContext app.ControllerContext, opts *options) (*controller, error) {
	signals, err := opts.nodeSignals.Signals()
	if err != nil {
		return nil, err
	}
	config, err := controllerContext.ClientBuilder.Config(Name)
	if err != nil {
		return nil, fmt.Errorf("getting credentials: %w", err)
	}
	clients, err := workloads.NewClients(config)
	if err != nil {
		return nil, fmt.Errorf("making clients: %w", err)
	}

	c := &controller{concurrency: opts.concurrency, clock: clock.RealClock{}, kube: clients.Kube}
	c.syncs = workers.New("balancer", c.clock, c.sync)
	c.definitions = mirror.NewDefinitions(clients.Metadata, opts.pollPeriod())
	c.workloads = workloads.NewCache(clients, c.definitions, opts.pollPeriod(), c)
	c.pods = podindex.New(c.enqueueForPodChange)
	if c.balancers, err = store.New(clients.Config, clients.CRDs, c.definitions, c); err != nil {
		return nil, err
	}
	c.reporter = c.newReporter()
	c.nodes, err = nodes.Track(controllerContext.InformerFactory, c.kube.CoreV1().Nodes(), signals, c.enqueueWithPodsOn)
	if err != nil {
		return nil, err
	}
	c.outlooks.Store(&sync.Map{})
	if c.evacuations, err = evacuation.NewWatcher(config, controllerContext.InformerFactory.Core().V1().Nodes(), c.clock, c.evacuationsChanged); err != nil {
		return nil, err
	}
	return c, c.watchShared(controllerContext.InformerFactory)
}

// RunCaches implements registry.CacheOwner.
func (c *controller) RunCaches(ctx context.Context) {
	var group sync.WaitGroup
	group.Go(func() { c.definitions.Run(ctx) })
	group.Go(func() { c.evacuations.Run(ctx) })
	c.balancers.Run(ctx)
	c.workloads.Wait()
	group.Wait()
}

// Run implements registry.Controller.
func (c *controller) Run(ctx context.Context) error {
	if !cache.WaitFor(ctx, "the Balancers and their pods", c.balancers, c.podsSynced, c.evacuations) {
		return nil
	}
	patient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if !cache.WaitFor(patient, "", c.nodes.Synced(), c.budgetsSynced) && ctx.Err() == nil {
		klog.FromContext(ctx).Error(nil, "Cannot list nodes or disruption budgets; continuing without them until that works")
	}
	c.running.Store(true)
	c.enqueueAll()
	registerMetrics()

	c.reporter.RunWith(ctx, func() { c.syncs.Run(ctx, c.concurrency) })
	return nil
}

// Ready implements registry.ReadinessChecker.
func (c *controller) Ready() error {
	for _, checker := range []cache.DoneChecker{c.balancers, c.podsSynced} {
		if !cache.IsDone(checker) {
			return fmt.Errorf("still listing: %s", checker.Name())
		}
	}
	return nil
}

// HealthChecker implements controller.HealthCheckable.
func (c *controller) HealthChecker() healthz.UnnamedHealthChecker { return c }

// Check fails while a worker is wedged.
func (c *controller) Check(request *http.Request) error {
	return errors.Join(c.syncs.Check(request), c.reporter.Check(request))
}
