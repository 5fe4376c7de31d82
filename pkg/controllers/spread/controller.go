package spread

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	appsinformers "k8s.io/client-go/informers/apps/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/balancermanager/balancer-manager/internal/workers"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned"
	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned/scheme"
	informers "github.com/balancermanager/balancer-manager/pkg/client/informers/externalversions/balancer/v1alpha1"
)

// bySource indexes Spreads, and the Deployments that they made, by their source.
const bySource = "source"

// controller queues source Deployments rather than Spreads. So two Spreads that name one source
// are never synced at once, and cannot both take it.
type controller struct {
	kube        kubernetes.Interface
	custom      versioned.Interface
	clock       clock.PassiveClock
	events      record.EventRecorder
	queue       *workers.Pool[cache.ObjectName]
	concurrency int

	spreads     informers.SpreadIndexInformer
	balancers   informers.BalancerIndexInformer
	deployments appsinformers.DeploymentIndexInformer
	topology    *topology
	writes      *writeLog
	synced      []cache.DoneChecker

	// inUse is closed by the first Spread. Until then, only Spreads are watched.
	inUse     chan struct{}
	markInUse func()
	// working is set before the first sync. Until then, every Spread is queued.
	working atomic.Bool
}

func newController(kube kubernetes.Interface, custom versioned.Interface, nodes coreinformers.NodeInformer, concurrency int) (*controller, error) {
	c := &controller{
		kube:        kube,
		custom:      custom,
		clock:       clock.RealClock{},
		concurrency: concurrency,
		spreads: informers.NewTypedSpreadInformer(custom, corev1.NamespaceAll, 0, informers.SpreadIndexers{
			bySource: func(spread *v1alpha1.Spread) ([]string, error) { return []string{sourceOf(spread).String()}, nil },
		}),
		balancers: informers.NewTypedBalancerInformer(custom, corev1.NamespaceAll, 0, nil),
		deployments: appsinformers.NewTypedDeploymentInformer(kube, corev1.NamespaceAll, 0, appsinformers.DeploymentIndexers{
			bySource: func(deployment *appsv1.Deployment) ([]string, error) {
				if source, made := madeFor(deployment); made {
					return []string{source.String()}, nil
				}
				return nil, nil
			},
		}),
		topology: &topology{nodes: nodes.Lister()},
		inUse:    make(chan struct{}),
	}
	c.markInUse = sync.OnceFunc(func() { close(c.inUse) })
	c.queue = workers.New("spread", clock.RealClock{}, c.sync)
	c.writes = newWriteLog(c.clock)

	return c, errors.Join(
		c.spreads.SetTransform(dropBookkeeping),
		c.balancers.SetTransform(dropBookkeeping),
		c.deployments.SetTransform(dropBookkeeping),
		c.spreads.SetWatchErrorHandlerWithContext(explainMissingCRD("spreads")),
		c.balancers.SetWatchErrorHandlerWithContext(explainMissingCRD("balancers")),
		c.addHandlers(coreinformers.ToTypedNodeInformer(nodes).TypedInformer()),
	)
}

// RunCaches implements registry.CacheOwner.
func (c *controller) RunCaches(ctx context.Context) {
	var group sync.WaitGroup
	group.Go(func() { c.spreads.RunWithContext(ctx) })
	select {
	case <-ctx.Done():
	case <-c.inUse:
		group.Go(func() { c.balancers.RunWithContext(ctx) })
		group.Go(func() { c.deployments.RunWithContext(ctx) })
	}
	group.Wait()
}

// Run implements registry.Controller.
func (c *controller) Run(ctx context.Context) error {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	defer broadcaster.Shutdown()
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: c.kube.CoreV1().Events(corev1.NamespaceAll)})
	c.events = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: controllerName})

	// The wait ends early only with ctx, and the pool then only shuts its queue down.
	cache.WaitFor(ctx, "", c.synced...)
	c.working.Store(true)
	c.queue.Run(ctx, c.concurrency)
	return nil
}

// HealthChecker fails while a worker is wedged.
func (c *controller) HealthChecker() healthz.UnnamedHealthChecker { return c.queue }

func explainMissingCRD(resource string) cache.WatchErrorHandlerWithContext {
	return func(ctx context.Context, reflector *cache.Reflector, err error) {
		if !apierrors.IsNotFound(err) {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
			return
		}
		klog.FromContext(ctx).Info("Waiting for a CustomResourceDefinition to be installed", "name", v1alpha1.Resource(resource).String())
	}
}
