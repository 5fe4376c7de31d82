// Command cloud-controller-manager runs all controllers that are on by default inside an unpatched
// k8s.io/cloud-provider/app.
package main

import (
	"errors"
	"maps"
	"os"

	"github.com/spf13/cobra"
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
	command, err := newCommand(balancer.Descriptor(), spread.Descriptor(), spreadpolicy.Descriptor(), evacuation.Descriptor(), loglevel.Descriptor())
	if err != nil {
		klog.ErrorS(err, "Building the command")
		os.Exit(1)
	}
	os.Exit(cli.Run(command))
}

func newCommand(added ...registry.Descriptor) (*cobra.Command, error) {
	opts, optionsErr := options.NewCloudControllerManagerOptions()
	known, registryErr := registry.New(added...)
	if err := errors.Join(optionsErr, registryErr); err != nil {
		return nil, err
	}
	// The registry gives a flag that several controllers define, such as --node-signal, to each of them.
	var flags cliflag.NamedFlagSets
	if err := known.AddFlags(&flags); err != nil {
		return nil, err
	}

	controllers := maps.Clone(app.DefaultInitFuncConstructors)
	for _, descriptor := range added {
		controllers[descriptor.Name] = app.ControllerInitFuncConstructor{
			Constructor: func(app.ControllerInitContext, *config.CompletedConfig, cloudprovider.Interface) app.InitFunc {
				return descriptor.RunController
			},
		}
	}
	return app.NewCloudControllerManagerCommand(opts, newCloud, controllers, names.CCMControllerAliases(), flags, wait.NeverStop), nil
}

// newCloud is where your cloud goes. This one offers nothing, so the stock controllers stay idle.
func newCloud(*config.CompletedConfig) cloudprovider.Interface {
	return &fake.Cloud{DisableInstances: true, DisableLoadBalancers: true, DisableRoutes: true, DisableZones: true, DisableClusters: true}
}
