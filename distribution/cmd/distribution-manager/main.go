// Command distribution-manager is balancer-manager with the upstream controllers for sizing,
// placement and capacity added. To build a distribution of your own, copy it and edit the list.
package main

import (
	"os"

	"k8s.io/component-base/cli"

	"github.com/balancermanager/balancer-manager/distribution/controllers/hpa"
	"github.com/balancermanager/balancer-manager/distribution/controllers/karpenter"
	"github.com/balancermanager/balancer-manager/distribution/controllers/karpenter/kwok"
	"github.com/balancermanager/balancer-manager/distribution/controllers/nodelifecycle"
	"github.com/balancermanager/balancer-manager/distribution/controllers/scheduler"
	"github.com/balancermanager/balancer-manager/distribution/controllers/tainteviction"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer"
	"github.com/balancermanager/balancer-manager/pkg/controllers/evacuation"
	"github.com/balancermanager/balancer-manager/pkg/controllers/loglevel"
	"github.com/balancermanager/balancer-manager/pkg/controllers/servicelb"
	"github.com/balancermanager/balancer-manager/pkg/controllers/spread"
	"github.com/balancermanager/balancer-manager/pkg/controllers/spreadpolicy"
	"github.com/balancermanager/balancer-manager/pkg/controllers/vpaadmission"
	"github.com/balancermanager/balancer-manager/pkg/manager"
)

func main() {
	command := manager.NewCommand("distribution-manager",
		balancer.Descriptor(),
		spread.Descriptor(),
		spreadpolicy.Descriptor(),
		evacuation.Descriptor(),
		loglevel.Descriptor(),
		vpaadmission.Descriptor(),
		hpa.Descriptor(),
		nodelifecycle.Descriptor(),
		tainteviction.Descriptor(),
		servicelb.Descriptor(),
		scheduler.Descriptor(),
		karpenter.Descriptor(kwok.Provider()),
	)
	// It takes balancer-manager's place. Under two leases, both would run the Balancer at once.
	if lease := command.Flag("leader-elect-resource-name"); lease != nil {
		lease.DefValue = "balancer-manager"
		_ = lease.Value.Set(lease.DefValue) // A string flag takes any value.
	}
	os.Exit(cli.Run(command))
}
