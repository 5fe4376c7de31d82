// Package registry is the contract between a controller and the process that hosts it.
package registry

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/controller-manager/app"
	"k8s.io/controller-manager/pkg/clientbuilder"
)

// Descriptor tells a host what a controller is called, where it runs and how to build it.
type Descriptor struct {
	// Name selects the controller in --controllers. It also names its ServiceAccount.
	Name string
	// Aliases are other names that --controllers accepts.
	Aliases []string
	// Summary is the controller's line in --help.
	Summary string
	// DisabledByDefault leaves the controller out of "*".
	DisabledByDefault bool
	// EveryReplica runs the controller without the lease.
	EveryReplica bool
	// Slim lists the kinds that the controller can read slimmed, or does not read at all. Leave
	// out a kind whose cached objects it writes back.
	Slim []Kind
	// PodAnnotations lists the annotations that slimmed pods must keep for the controller.
	PodAnnotations []string
	// Options are the controller's flags, or nil if it has none.
	Options Options
	// New builds the controller.
	New Constructor
}

// Options are a controller's own settings. They start out holding their defaults.
type Options interface {
	// AddFlags defines the flags. A name that the host or another controller has is an error at start,
	// unless both values are a [SharedValue].
	AddFlags(flags *pflag.FlagSet)
	// Validate is called only if the controller is enabled, before it is built.
	Validate() error
}

// SharedValue is the value of a flag that several controllers define. [Registry.AddFlags] makes one
// flag set them all.
type SharedValue interface {
	pflag.Value
	Shared()
}

// Constructor builds a controller on every replica, before the election. It asks for shared
// informers without waiting for them, and writes nothing. Where the controller does not apply to
// the cluster, it returns the result of [NotApplicable].
//
// A shared informer that is asked for later is started with
// controllerContext.InformerFactory.Start(controllerContext.Stop). The host waits for no informer:
// each controller waits for those that it needs.
type Constructor func(ctx context.Context, controllerContext app.ControllerContext) (Controller, error)

// Controller is what a [Constructor] builds. One that also implements controller.HealthCheckable
// of k8s.io/controller-manager is part of the host's liveness.
type Controller interface {
	// Run blocks until ctx ends and its workers have returned. An error ends the host.
	Run(ctx context.Context) error
}

// ControllerFunc is a [Controller] that has only a Run.
type ControllerFunc func(ctx context.Context) error

// Run calls f.
func (f ControllerFunc) Run(ctx context.Context) error { return f(ctx) }

// CacheOwner is a [Controller] with caches besides the shared informers. The host runs them on
// every replica, so that a standby takes over warm.
type CacheOwner interface {
	// RunCaches blocks until ctx ends. It only reads, and is called once, alongside or before Run.
	RunCaches(ctx context.Context)
}

// Server is a [Controller] that runs under the lease, but has a part that answers requests on every
// replica, such as a webhook.
type Server interface {
	// Serve blocks until ctx ends, and is called once, alongside or before Run. Unlike the
	// constructor's clients, these may write without the lease. An error ends the host.
	Serve(ctx context.Context, clients clientbuilder.ControllerClientBuilder) error
}

// ReadinessChecker is a [Controller] that has a say in the host's readiness.
type ReadinessChecker interface {
	// Ready says why this replica cannot do its part yet. It must not depend on leading.
	Ready() error
}

var errNotApplicable = errors.New("controller does not apply")

// NotApplicable makes the host skip a controller and log the reason.
func NotApplicable(reason string) error {
	return fmt.Errorf("%w: %s", errNotApplicable, reason)
}
