// Command kube-controller-manager runs Kubernetes' own controllers and ours in one process, with
// kube-controller-manager's flags, one --controllers, one Lease and one set of informers.
//
// The stock command has no place to add a controller, so this one is put together from its exported
// parts. Like the stock one, it ends at once on a signal, or when it loses the Lease.
package main

import (
	"errors"
	"os"
	_ "time/tzdata" // The time zones of CronJobs.

	"github.com/spf13/cobra"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/cli"
	cliflag "k8s.io/component-base/cli/flag"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // Client, election and workqueue metrics.
	"k8s.io/klog/v2"
	kube "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app/options"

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
	opts, optionsErr := options.NewKubeControllerManagerOptions()
	controllers, registryErr := registry.New(added...)
	if err := errors.Join(optionsErr, registryErr); err != nil {
		return nil, err
	}

	known, disabled, aliases := kube.KnownControllers(), kube.ControllersDisabledByDefault(), kube.ControllerAliases()
	for _, descriptor := range added {
		known = append(known, descriptor.Name)
		if descriptor.DisabledByDefault {
			disabled = append(disabled, descriptor.Name)
		}
		for _, alias := range descriptor.Aliases {
			aliases[alias] = descriptor.Name
		}
	}
	sections := opts.Flags(known, disabled, aliases)
	if err := controllers.AddFlags(&sections); err != nil {
		return nil, err
	}

	command := &cobra.Command{
		Use:  "kube-controller-manager",
		Long: "Runs the controllers of Kubernetes and of balancer-manager. Choose them with --controllers.",
		Args: cobra.NoArgs,
		// Feature gates must be set before the logs are.
		PersistentPreRunE: func(*cobra.Command, []string) error { return opts.ComponentGlobalsRegistry.Set() },
		RunE: func(command *cobra.Command, _ []string) error {
			if err := logsapi.ValidateAndApply(opts.Logs, utilfeature.DefaultFeatureGate); err != nil {
				return err
			}
			config, err := opts.Config(command.Context(), known, disabled, aliases)
			if err != nil {
				return err
			}
			return newHost(config.Complete(), added, disabled).run(command.Context())
		},
	}
	for _, flags := range sections.FlagSets {
		command.Flags().AddFlagSet(flags)
	}
	cliflag.SetUsageAndHelpFunc(command, sections, 0)
	return command, nil
}
