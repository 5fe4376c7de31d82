// Package spreadpolicy keeps a Spread for each workload that a SpreadPolicy matches. It does no
// balancing, and writes nothing but Spreads and the policies' status.
package spreadpolicy

import "github.com/balancermanager/balancer-manager/pkg/controllers/registry"

const controllerName = "spread-policy-controller"

// Descriptor describes spread-policy-controller.
func Descriptor() registry.Descriptor {
	return registry.Descriptor{
		Name:    controllerName,
		Aliases: []string{"spread-policy", "spreadpolicy"},
		Summary: "Keeps a Spread for each workload that a SpreadPolicy matches.",
		Slim:    []registry.Kind{registry.Pods, registry.Nodes},
		New:     newController,
	}
}
