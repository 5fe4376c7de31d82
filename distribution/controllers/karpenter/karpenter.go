// Package karpenter hosts Karpenter's core controllers for a cloud provider.
//
// Karpenter's own operator package owns the process: its flags, logger, ports and election. This
// package builds the same controller-runtime manager without those.
package karpenter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/serrors"
	"k8s.io/client-go/discovery"
	"k8s.io/controller-manager/app"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	runtimeconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	cloudmetrics "sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	karpenteroptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/prediction"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

const controllerName = "karpenter"

// cacheSyncTimeout is never reached. By default a missing permission or CRD fails the manager after
// two minutes, which here would end the scheduler and the Balancer too, on each leader in turn.
const cacheSyncTimeout = 100 * 365 * 24 * time.Hour

// Provider is the cloud in which Karpenter makes nodes.
type Provider struct {
	// Options are the provider's settings, or nil. Each becomes a flag that starts with
	// --karpenter-, and they are in the context of New and of every reconcile.
	Options karpenteroptions.Injectable
	// New builds the cloud on every replica, and writes nothing. Controllers that it adds to the
	// manager run under the lease, with Karpenter's.
	New func(ctx context.Context, mgr manager.Manager) (cloudprovider.CloudProvider, error)
}

// Descriptor describes Karpenter with the given provider.
func Descriptor(provider Provider) registry.Descriptor {
	opts := newOptions(provider.Options)
	return registry.Descriptor{
		Name:              controllerName,
		Summary:           "Adds nodes for Pending pods, and removes nodes that are not needed.",
		DisabledByDefault: true,
		// It reads none of the host's informers.
		Slim:    []registry.Kind{registry.Pods, registry.Nodes},
		Options: opts,
		New: func(ctx context.Context, controllerContext app.ControllerContext) (registry.Controller, error) {
			return newController(ctx, controllerContext, provider, opts)
		},
	}
}

type controller struct {
	opts    *options
	manager manager.Manager
	cloud   cloudprovider.CloudProvider
	cache   *standbyCache
}

func newController(ctx context.Context, controllerContext app.ControllerContext, provider Provider, opts *options) (registry.Controller, error) {
	// Karpenter's options are complete only once they have been parsed.
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	config, err := controllerContext.ClientBuilder.Config(controllerName)
	if err != nil {
		return nil, err
	}
	// Left open, controller-runtime picks protobuf for built-in kinds and JSON for custom ones.
	config.ContentType, config.AcceptContentTypes = "", ""

	logger := serrors.NewLogger(klog.FromContext(ctx))
	log.SetLogger(logger)
	ctx = opts.into(klog.NewContext(ctx, logger))

	c := &controller{opts: opts, cache: newStandbyCache()}
	c.manager, err = manager.New(config, manager.Options{
		Logger:      logger,
		BaseContext: func() context.Context { return context.WithoutCancel(ctx) },
		Metrics:     metricsserver.Options{BindAddress: "0"},
		Cache:       cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		NewCache:    c.cache.build,
		Controller:  runtimeconfig.Controller{CacheSyncTimeout: cacheSyncTimeout},
	})
	if err != nil {
		return nil, fmt.Errorf("building Karpenter's manager: %w", err)
	}
	if c.cloud, err = provider.New(ctx, c.manager); err != nil {
		return nil, fmt.Errorf("building Karpenter's cloud provider: %w", err)
	}
	if err := exportMetrics(); err != nil {
		return nil, fmt.Errorf("exporting Karpenter's metrics: %w", err)
	}
	return c, nil
}

func (c *controller) RunCaches(ctx context.Context) {
	c.cache.run(ctx, c.manager.GetClient(), c.cloud.GetSupportedNodeClasses())
}

func (c *controller) Ready() error {
	select {
	case <-c.cache.synced:
		return nil
	default:
		return errors.New("the caches are not filled yet; they need Karpenter's CRDs")
	}
}

func (c *controller) Run(ctx context.Context) error {
	select {
	case <-c.cache.synced:
	case err := <-c.cache.failed:
		return err
	case <-ctx.Done():
		return nil
	}

	ctx = c.opts.into(ctx)
	client, realClock := c.manager.GetClient(), clock.RealClock{}
	recorder := events.NewRecorder(c.manager.GetEventRecorderFor(controllerName)) // Karpenter takes only the older recorder.
	instanceTypes := nodeoverlay.NewInstanceTypeStore()
	measured := cloudmetrics.Decorate(c.cloud)
	overlaid := overlay.Decorate(measured, client, instanceTypes)
	repairs, err := health.NewRepairPolicyMatcher(ctx, overlaid)
	if err := errors.Join(err, c.matchPodOverhead(ctx)); err != nil {
		return err
	}
	cluster := state.NewCluster(realClock, client, overlaid, state.WithRepairPolicyMatcher(repairs))
	all := controllers.NewControllers(ctx, c.manager, realClock, client, recorder, overlaid, measured, cluster, instanceTypes,
		prediction.NewStore(client), controllers.WithVPAPrediction())
	for _, core := range all {
		if err := core.Register(ctx, c.manager); err != nil {
			return fmt.Errorf("registering %T: %w", core, err)
		}
	}
	return c.manager.Start(ctx)
}

// matchPodOverhead has Karpenter count a pod's overhead as the cluster's version does, if its feature gate is on.
func (c *controller) matchPodOverhead(ctx context.Context) error {
	if !karpenteroptions.FromContext(ctx).FeatureGates.PodOverheadDoubleCounting {
		return nil
	}
	client, err := discovery.NewDiscoveryClientForConfig(c.manager.GetConfig())
	if err != nil {
		return err
	}
	version, err := client.ServerVersion()
	if err != nil {
		return fmt.Errorf("reading the API server's version: %w", err)
	}
	accounting, err := resources.PodOverheadAccountingFor(true, version)
	resources.SetPodOverheadAccounting(accounting)
	return err
}
