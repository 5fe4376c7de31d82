package manager

import (
	"context"

	"k8s.io/controller-manager/app"

	"github.com/balancermanager/balancer-manager/options"
	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

// run hosts the controllers until ctx ends, one of them fails or the lease is lost.
func run(ctx context.Context, name string, opts *options.Options, descriptors []registry.Descriptor) error {
	// Caches and the secure port outlive ctx, because controllers use them while they stop.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	defer stopBackground()

	api, err := connect(opts.Client)
	if err != nil {
		return err
	}
	leadership, err := newLeadership(opts.Election, api.config)
	if err != nil {
		return err
	}
	probes := newProbes()
	if err := serve(background, opts, api.client, probes); err != nil {
		return err
	}
	if !api.availability.await(ctx) {
		return nil
	}

	shared, err := newControllerContext(background, name, api, descriptors)
	if err != nil {
		return err
	}
	built, err := build(ctx, background, descriptors, func(d registry.Descriptor) app.ControllerContext {
		own := shared
		if d.EveryReplica {
			own.ClientBuilder = api.clientBuilder(d.Name, nil)
		} else {
			own.ClientBuilder = api.clientBuilder(d.Name, leadership.fence)
		}
		return own
	})
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}

	shared.ObjectOrMetadataInformerFactory.Start(shared.Stop) // It includes the typed informers.
	close(shared.InformersStarted)
	for _, c := range built {
		if owner, ok := c.Controller.(registry.CacheOwner); ok {
			go owner.RunCaches(withLoggerName(background, c.name))
		}
	}
	probes.include(built)
	return runControllers(ctx, built, servers(built, api), leadership, shared.ControllerManagerMetrics)
}
