package manager

import (
	"context"
	"time"

	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/restmapper"
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // Client, election and workqueue metrics.
	"k8s.io/component-base/metrics/prometheus/controllers"
	"k8s.io/controller-manager/app"
	"k8s.io/controller-manager/pkg/informerfactory"

	"github.com/balancermanager/balancer-manager/internal/nodes"
	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
	"github.com/balancermanager/balancer-manager/pkg/manager/internal/slim"
)

// noResync: a resync only replays the cache, so controllers that set their own timers gain nothing.
const noResync = 0

// newControllerContext returns what the controllers share, which is all but the ClientBuilder.
func newControllerContext(ctx context.Context, name string, api *connection, descriptors []registry.Descriptor) (app.ControllerContext, error) {
	metadataClient, err := metadata.NewForConfig(api.sharedConfig)
	if err != nil {
		return app.ControllerContext{}, err
	}
	transform := slim.Transform(descriptors)
	typedClient, err := slim.Client(api.sharedConfig, descriptors, transform)
	if err != nil {
		return app.ControllerContext{}, err
	}
	if typedClient, err = nodes.GatherLeases(typedClient, api.sharedConfig); err != nil {
		return app.ControllerContext{}, err
	}
	typed := informers.NewSharedInformerFactoryWithOptions(typedClient, noResync, informers.WithTransform(transform))
	partial := metadatainformer.NewSharedInformerFactoryWithOptions(metadataClient, noResync, metadatainformer.WithTransform(transform))

	controllers.Register()
	return app.ControllerContext{
		InformerFactory:                 typed,
		ObjectOrMetadataInformerFactory: informerfactory.NewInformerFactory(typed, partial),
		RESTMapper:                      restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(api.client.Discovery())),
		Stop:                            ctx.Done(),
		InformersStarted:                make(chan struct{}),
		ResyncPeriod:                    func() time.Duration { return noResync },
		ControllerManagerMetrics:        controllers.NewControllerManagerMetrics(name),
	}, nil
}
