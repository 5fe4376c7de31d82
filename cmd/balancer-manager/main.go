// Command balancer-manager runs the Balancer and its companion controllers.
package main

import (
	"os"

	"k8s.io/component-base/cli"

	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer"
	"github.com/balancermanager/balancer-manager/pkg/controllers/evacuation"
	"github.com/balancermanager/balancer-manager/pkg/controllers/loglevel"
	"github.com/balancermanager/balancer-manager/pkg/controllers/spread"
	"github.com/balancermanager/balancer-manager/pkg/controllers/spreadpolicy"
	"github.com/balancermanager/balancer-manager/pkg/controllers/vpaadmission"
	"github.com/balancermanager/balancer-manager/pkg/manager"
)

func main() {
	paceCollector()
	os.Exit(cli.Run(manager.NewCommand("balancer-manager",
		balancer.Descriptor(),
		spread.Descriptor(),
		spreadpolicy.Descriptor(),
		evacuation.Descriptor(),
		loglevel.Descriptor(),
		vpaadmission.Descriptor(),
	)))
}
