package spread

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/controller-manager/app"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/utils/clock"

	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/nodes"
	"github.com/balancermanager/balancer-manager/internal/report"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/internal/workers"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned"
)

type controller struct {
	kube        kubernetes.Interface
	custom      versioned.Interface
	podClient   typedcorev1.CoreV1Interface
	clock       clock.WithTicker
	concurrency int

	*caches
	nodes       *nodes.Tracker
	evacuations *evacuation.Watcher
	topology    *topology
	admission   *podWebhook
	pacer       *pace.Pacer[workloadKey]
	queue       *workers.Pool[workloadKey]
	reporter    *report.Writer[*v1alpha1.Spread, v1alpha1.SpreadStatus]

	// working is set once the caches are full and this replica leads. A standby's queue would only grow.
	working atomic.Bool
	// states holds a *state for each workload that has a Spread.
	states sync.Map
	// admitted holds, for each namespace with a Spread, the time.Time at which admission last saw a pod.
	admitted sync.Map
}

func newController(controllerContext app.ControllerContext, opts *options) (*controller, error) {
	signals, err := opts.nodeSignals.Signals()
	if err != nil {
		return nil, err
	}
	clients, err := newClients(controllerContext.ClientBuilder)
	if err != nil {
		return nil, err
	}
	c := &controller{kube: clients.kube, custom: clients.custom, podClient: clients.pods, clock: clock.RealClock{}, concurrency: opts.concurrency}
	c.queue, c.reporter = workers.New("spread", c.clock, c.sync), c.newReporter()
	c.pacer = pace.New(intstr.Parse(opts.maxMoving), c.queue.Add)
	shared := controllerContext.InformerFactory
	if c.caches, err = newCaches(clients, shared); err != nil {
		return nil, err
	}
	c.topology = &topology{nodes: shared.Core().V1().Nodes().Lister(), signals: signals}
	if c.nodes, err = nodes.Track(shared, c.kube.CoreV1().Nodes(), signals, c.enqueueOnNode); err != nil {
		return nil, err
	}
	if c.evacuations, err = evacuation.NewWatcher(clients.config, shared.Core().V1().Nodes(), c.clock, c.evacuationsChanged); err != nil {
		return nil, err
	}
	return c, c.addHandlers(shared)
}

// RunCaches implements registry.CacheOwner.
func (c *controller) RunCaches(ctx context.Context) {
	var group sync.WaitGroup
	group.Go(func() { c.evacuations.Run(ctx) })
	c.run(ctx)
	group.Wait()
}

// Run implements registry.Controller.
func (c *controller) Run(ctx context.Context) error {
	c.reporter.RunWith(ctx, func() {
		if c.waitUntilInUse(ctx) && cache.WaitFor(ctx, "", append(c.synced, c.nodes.Synced(), c.evacuations)...) {
			c.working.Store(true)
			for _, key := range c.workloadsInUse() {
				c.pacer.Expect(key)
				c.queue.Add(key)
			}
		}
		// Once ctx has ended, this only shuts the queue down.
		c.queue.Run(ctx, c.concurrency)
	})
	return nil
}

// HealthChecker implements controller.HealthCheckable.
func (c *controller) HealthChecker() healthz.UnnamedHealthChecker { return c }

// Check fails while a worker is wedged.
func (c *controller) Check(request *http.Request) error {
	return errors.Join(c.queue.Check(request), c.reporter.Check(request))
}
