// Command cloud-controller-manager runs all controllers that are on by default inside an unpatched
// k8s.io/cloud-provider/app.
package main

import (
	"maps"
	"os"

	"k8s.io/apimachinery/pkg/util/wait"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	"k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/fake"
	"k8s.io/cloud-provider/names"
	"k8s.io/cloud-provider/options"
	"k8s.io/component-base/cli"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer"
	"github.com/balancermanager/balancer-manager/pkg/controllers/evacuation"
	"github.com/balancermanager/balancer-manager/pkg/controllers/loglevel"
	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
	"github.com/balancermanager/balancer-manager/pkg/controllers/spread"
	"github.com/balancermanager/balancer-manager/pkg/controllers/spreadpolicy"
)

func main() {
	opts, err := options.NewCloudControllerManagerOptions()
	if err != nil {
		klog.ErrorS(err, "Building the options")
		os.Exit(1)
	}

	var flags cliflag.NamedFlagSets
	controllers := maps.Clone(app.DefaultInitFuncConstructors)
	for _, descriptor := range []registry.Descriptor{balancer.Descriptor(), spread.Descriptor(), spreadpolicy.Descriptor(), evacuation.Descriptor(), loglevel.Descriptor()} {
		if descriptor.Options != nil {
			descriptor.Options.AddFlags(flags.FlagSet(descriptor.Name))
		}
		controllers[descriptor.Name] = app.ControllerInitFuncConstructor{
			Constructor: func(app.ControllerInitContext, *config.CompletedConfig, cloudprovider.Interface) app.InitFunc {
				return descriptor.RunController
			},
		}
	}

	os.Exit(cli.Run(app.NewCloudControllerManagerCommand(opts, newCloud, controllers, names.CCMControllerAliases(), flags, wait.NeverStop)))
}

// newCloud is where your cloud goes. This one offers nothing, so the stock controllers stay idle.
func newCloud(*config.CompletedConfig) cloudprovider.Interface {
	return &fake.Cloud{DisableInstances: true, DisableLoadBalancers: true, DisableRoutes: true, DisableZones: true, DisableClusters: true}
}
