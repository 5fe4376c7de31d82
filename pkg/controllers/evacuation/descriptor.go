// Package evacuation keeps the evacuate taint on the nodes of each Evacuation, and reports what
// still depends on them. Spreads and Balancers do the moving.
package evacuation

import (
	"context"

	"k8s.io/controller-manager/app"

	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

const controllerName = "evacuation-controller"

// Descriptor describes evacuation-controller.
func Descriptor() registry.Descriptor {
	return registry.Descriptor{
		Name:    controllerName,
		Aliases: []string{"evacuation"},
		Summary: "Taints the nodes of each Evacuation, and reports which workloads still depend on them.",
		Slim:    []registry.Kind{registry.Pods, registry.Nodes},
		New: func(_ context.Context, controllerContext app.ControllerContext) (registry.Controller, error) {
			return newController(controllerContext)
		},
	}
}
