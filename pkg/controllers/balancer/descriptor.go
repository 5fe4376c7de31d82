// Package balancer is the controller that spreads a Balancer's replicas over its targets.
//
// A sync gathers what the caches hold, has package plan decide, applies the writes, and leaves
// the status and the Events to a second queue, which yields to scale writes.
package balancer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/controller-manager/app"

	"github.com/balancermanager/balancer-manager/internal/nodes"
	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

// Name is the controller's name.
const Name = "balancer-controller"

// Descriptor describes the controller to a host.
func Descriptor() registry.Descriptor {
	opts := &options{concurrency: 16, reprocessPeriodSeconds: 15}
	return registry.Descriptor{
		Name:    Name,
		Aliases: []string{"balancer"},
		Summary: "Spreads each Balancer's replicas over its targets, and moves them elsewhere when a target fails.",
		Slim:    []registry.Kind{registry.Pods, registry.Nodes},
		Options: opts,
		New: func(_ context.Context, controllerContext app.ControllerContext) (registry.Controller, error) {
			return newController(controllerContext, opts)
		},
	}
}

type options struct {
	concurrency            int
	reprocessPeriodSeconds int32
	nodeSignals            nodes.Options
}

func (o *options) AddFlags(flags *pflag.FlagSet) {
	flags.IntVar(&o.concurrency, "concurrency", o.concurrency, "How many Balancers are synced at once.")
	flags.Int32Var(&o.reprocessPeriodSeconds, "reprocess-period-sec", o.reprocessPeriodSeconds,
		"How often, in seconds, to poll the targets of a kind that the controller has no permission to watch. Nothing else is polled.")
	o.nodeSignals.AddFlags(flags)
}

func (o *options) Validate() error {
	_, err := o.nodeSignals.Signals()
	if o.concurrency < 1 {
		err = errors.Join(err, fmt.Errorf("--concurrency is %d, and must be at least 1", o.concurrency))
	}
	if o.reprocessPeriodSeconds < 1 {
		err = errors.Join(err, fmt.Errorf("--reprocess-period-sec is %d, and must be at least 1", o.reprocessPeriodSeconds))
	}
	return err
}

func (o *options) pollPeriod() time.Duration {
	return time.Duration(o.reprocessPeriodSeconds) * time.Second
}
