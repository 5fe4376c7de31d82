package spreadpolicy

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/controller-manager/app"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/utils/clock"

	"github.com/balancermanager/balancer-manager/internal/spreadpolicy"
	"github.com/balancermanager/balancer-manager/internal/workers"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	typed "github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned/typed/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

// wholeCluster is the only key. Policies compete for workloads, so one sync decides for all.
const wholeCluster = "cluster"

type controller struct {
	*caches
	client typed.BalancerV1alpha1Interface
	clock  clock.WithTicker
	queue  *workers.Pool[string]
	// working is set once the caches are full and this replica leads.
	working atomic.Bool
	// refusals are by the Spread's namespace and name. Only the one worker uses them.
	refusals map[string]refusal
}

func newController(_ context.Context, controllerContext app.ControllerContext) (registry.Controller, error) {
	clients, err := newClients(controllerContext.ClientBuilder)
	if err != nil {
		return nil, err
	}
	c := &controller{client: clients.custom.BalancerV1alpha1(), clock: clock.RealClock{}}
	c.queue = workers.New("spread-policy", c.clock, c.sync)
	c.caches, err = newCaches(clients, c.enqueue)
	return c, err
}

func (c *controller) enqueue(delay time.Duration) {
	if c.working.Load() {
		c.queue.AddAfter(wholeCluster, delay)
	}
}

// Run implements registry.Controller.
func (c *controller) Run(ctx context.Context) error {
	if c.waitUntilFull(ctx) {
		c.working.Store(true)
		c.queue.Add(wholeCluster)
	}
	// Once ctx has ended, this only shuts the queue down.
	c.queue.Run(ctx, 1)
	return nil
}

// HealthChecker implements controller.HealthCheckable. It fails while the worker is wedged.
func (c *controller) HealthChecker() healthz.UnnamedHealthChecker { return c.queue }

// sync decides, writes the Spreads and reports.
func (c *controller) sync(ctx context.Context, _ string) error {
	in, unlisted := c.snapshot()
	result := spreadpolicy.Assign(in)
	refused, err := c.apply(ctx, &result)
	errs := []error{err}
	for _, policy := range in.Policies {
		errs = append(errs, c.report(ctx, policy, &result, spreadpolicy.Obstacles{Refused: refused, Unlisted: unlisted}))
	}
	return errors.Join(errs...)
}

func (c *controller) report(ctx context.Context, policy *v1alpha1.SpreadPolicy, result *spreadpolicy.Result, obstacles spreadpolicy.Obstacles) error {
	updated := *policy
	updated.Status = spreadpolicy.Status(policy, result, obstacles, c.clock.Now())
	if policy.DeletionTimestamp != nil || equality.Semantic.DeepEqual(policy.Status, updated.Status) {
		return nil
	}
	_, err := c.client.SpreadPolicies().UpdateStatus(ctx, &updated, metav1.UpdateOptions{FieldManager: controllerName})
	return ignoreStale(err)
}

// ignoreStale drops an error that only says that a cache is behind. The change is on its way there,
// and will start another sync.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
