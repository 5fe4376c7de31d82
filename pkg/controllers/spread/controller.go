package spread

import (
	"context"
	"errors"
	"sync"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	appsinformers "k8s.io/client-go/informers/apps/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/utils/clock"

	"github.com/balancermanager/balancer-manager/internal/workers"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned"
	informers "github.com/balancermanager/balancer-manager/pkg/client/informers/externalversions/balancer/v1alpha1"
)

// byWorkload indexes objects by the [workloadKey] of the workload that they name or belong to.
const byWorkload = "workload"

// workloadKey names a workload. The controller queues workloads rather than Spreads, so that pods
// are put right also after their Spread has gone.
type workloadKey struct {
	namespace, kind, name string
}

func (k workloadKey) String() string { return k.namespace + "/" + k.kind + "/" + k.name }

func workloadOf(spread *v1alpha1.Spread) workloadKey {
	return workloadKey{spread.Namespace, spread.Spec.WorkloadRef.Kind, spread.Spec.WorkloadRef.Name}
}

type controller struct {
	kube        kubernetes.Interface
	custom      versioned.Interface
	clock       clock.WithTicker
	queue       *workers.Pool[workloadKey]
	concurrency int
	admission   *podWebhook

	spreads     informers.SpreadIndexInformer
	deployments appsinformers.DeploymentIndexInformer
	// autoscalers are indexed [byWorkload], by the kind and name of their scaleTargetRef.
	autoscalers cache.TypedIndexer[*autoscalingv2.HorizontalPodAutoscaler]
}

func newController(kube kubernetes.Interface, custom versioned.Interface, concurrency int) (*controller, error) {
	c := &controller{kube: kube, custom: custom, clock: clock.RealClock{}, concurrency: concurrency}
	c.queue = workers.New("spread", c.clock, c.sync)
	c.spreads = informers.NewTypedSpreadInformer(custom, corev1.NamespaceAll, 0, informers.SpreadIndexers{
		byWorkload: func(spread *v1alpha1.Spread) ([]string, error) { return []string{workloadOf(spread).String()}, nil },
	})
	c.deployments = appsinformers.NewTypedDeploymentInformer(kube, corev1.NamespaceAll, 0, nil)
	return c, nil
}

// RunCaches implements registry.CacheOwner.
func (c *controller) RunCaches(ctx context.Context) {
	var group sync.WaitGroup
	group.Go(func() { c.spreads.RunWithContext(ctx) })
	group.Go(func() { c.deployments.RunWithContext(ctx) })
	group.Wait()
}

// Run implements registry.Controller.
func (c *controller) Run(ctx context.Context) error {
	c.queue.Run(ctx, c.concurrency)
	return nil
}

// HealthChecker fails while a worker is wedged.
func (c *controller) HealthChecker() healthz.UnnamedHealthChecker { return c.queue }

var errUnfinished = errors.New("spreading in place is not built yet")

func (c *controller) sync(context.Context, workloadKey) error { return errUnfinished }

// admit returns a new pod as its Spread wants it, or nil to leave it as it is.
func (c *controller) admit(context.Context, *corev1.Pod, bool) *corev1.Pod { return nil }

// release does what deleting every Spread would do.
func (c *controller) release(context.Context) error { return errUnfinished }

// enqueueNamespace queues the workload of each Spread in a namespace.
func (c *controller) enqueueNamespace(string) {}
