// Package spread divides the pods of a workload among pools of nodes, and never writes the workload.
// Admission gives each new pod a seat, and the controller replaces the pods that are in the wrong place.
package spread

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/controller-manager/app"

	"github.com/balancermanager/balancer-manager/internal/nodes"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

const controllerName = "spread-controller"

// Descriptor describes spread-controller.
func Descriptor() registry.Descriptor {
	opts := &options{concurrency: 16, maxMoving: "10%", webhook: defaultWebhookOptions()}
	return registry.Descriptor{
		Name:           controllerName,
		Aliases:        []string{"spread"},
		Summary:        "Spreads a workload's pods over pools of nodes, and replaces them elsewhere when a pool fails.",
		Slim:           []registry.Kind{registry.Pods, registry.Nodes},
		PodAnnotations: podAnnotations,
		Options:        opts,
		New: func(_ context.Context, controllerContext app.ControllerContext) (registry.Controller, error) {
			c, err := newController(controllerContext, opts)
			if err != nil {
				return nil, err
			}
			return addWebhook(c, opts.webhook)
		},
	}
}

type options struct {
	concurrency int
	maxMoving   string
	nodeSignals nodes.Options
	webhook     webhookOptions
}

func (o *options) AddFlags(flags *pflag.FlagSet) {
	flags.IntVar(&o.concurrency, "spread-concurrency", o.concurrency, "Number of Spreads that are synced at once.")
	flags.StringVar(&o.maxMoving, "spread-max-moving", o.maxMoving,
		"Maximum number of extra pods that all Spreads together run to move pods or to test failed targets: a number, or a percentage of their replicas, "+
			"rounded down but at least 1. Replacements for failed pods do not count.")
	o.nodeSignals.AddFlags(flags)
	o.webhook.addFlags(flags)
}

func (o *options) Validate() error {
	if o.concurrency < 1 {
		return fmt.Errorf("--spread-concurrency is %d, and must be at least 1", o.concurrency)
	}
	// Of 100, a percentage is its own number.
	if v1alpha1.Amount(new(intstr.Parse(o.maxMoving)), 0, 100, false) < 1 {
		return fmt.Errorf("--spread-max-moving is %q, and must be a number or a percentage above 0, as in 20 or 10%%", o.maxMoving)
	}
	if _, err := o.nodeSignals.Signals(); err != nil {
		return err
	}
	return o.webhook.validate()
}
