package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/component-base/metrics/prometheus/controllers"
	"k8s.io/controller-manager/app"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

// stopTimeout bounds the wait for a wedged controller. It is within a pod's default grace period.
const stopTimeout = 20 * time.Second

// hosted is a controller that has been built.
type hosted struct {
	registry.Controller
	name         string
	everyReplica bool
}

// build calls each constructor with a context that lasts as long as the host's caches do, unless
// ctx ends first.
func build(ctx, background context.Context, descriptors []registry.Descriptor, contextFor func(registry.Descriptor) app.ControllerContext) ([]hosted, error) {
	lifetime, abort := context.WithCancel(background)
	defer context.AfterFunc(ctx, abort)()

	var built []hosted
	for _, d := range descriptors {
		controller, err := d.Build(withLoggerName(lifetime, d.Name), contextFor(d))
		if err != nil {
			return nil, err
		}
		if controller != nil {
			built = append(built, hosted{Controller: controller, name: d.Name, everyReplica: d.EveryReplica})
		}
	}
	return built, nil
}

// servers returns the parts of controllers that answer requests on every replica.
func servers(built []hosted, api *connection) []hosted {
	var parts []hosted
	for _, c := range built {
		if server, ok := c.Controller.(registry.Server); ok {
			serve := func(ctx context.Context) error { return server.Serve(ctx, api.clientBuilder(c.name, nil)) }
			parts = append(parts, hosted{Controller: registry.ControllerFunc(serve), name: c.name + "/server"})
		}
	}
	return parts
}

// runControllers runs each controller for as long as this replica may: at once, or under the lease.
func runControllers(ctx context.Context, built, servers []hosted, leadership leadership, metrics *controllers.ControllerManagerMetrics) error {
	var everyReplica, leaseBound []hosted
	for _, c := range built {
		if c.everyReplica {
			everyReplica = append(everyReplica, c)
		} else {
			leaseBound = append(leaseBound, c)
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, server := range servers {
		group.Go(func() error { return server.run(ctx) })
	}
	group.Go(func() error { return runAll(ctx, everyReplica, metrics) })
	// A replica with nothing to lead must not keep the lease from one that has.
	if len(leaseBound) > 0 {
		group.Go(func() error {
			return leadership.lead(ctx, func(ctx context.Context) error { return runAll(ctx, leaseBound, metrics) })
		})
	}
	return group.Wait()
}

// runAll runs the controllers until ctx ends or one fails, and then joins them.
func runAll(ctx context.Context, all []hosted, metrics *controllers.ControllerManagerMetrics) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range all {
		group.Go(func() error {
			metrics.ControllerStarted(c.name)
			defer metrics.ControllerStopped(c.name)
			return c.run(ctx)
		})
	}
	<-ctx.Done()
	return group.Wait()
}

func (c hosted) run(ctx context.Context) error {
	logger := klog.FromContext(ctx)
	logger.Info("Starting controller", "controller", c.name)
	result := make(chan error, 1)
	go func() { result <- c.Run(withLoggerName(ctx, c.name)) }()

	var err error
	select {
	case err = <-result:
	case <-ctx.Done():
		select {
		case err = <-result:
		case <-time.After(stopTimeout):
			err = fmt.Errorf("did not stop within %s", stopTimeout)
		}
	}
	if err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	logger.Info("Stopped controller", "controller", c.name)
	return nil
}

func withLoggerName(ctx context.Context, name string) context.Context {
	return klog.NewContext(ctx, klog.LoggerWithName(klog.FromContext(ctx), name))
}
