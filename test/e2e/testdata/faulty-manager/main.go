// Command faulty-manager is the host with the Balancer controller, and beside it one whose syncs
// go wrong.
package main

import (
	"context"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/component-base/cli"
	"k8s.io/controller-manager/app"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/balancermanager/balancer-manager/internal/workers"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer"
	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
	"github.com/balancermanager/balancer-manager/pkg/manager"
)

func main() {
	f := &faulty{}
	descriptor := registry.Descriptor{Name: "faulty", Options: f, New: f.build}
	os.Exit(cli.Run(manager.NewCommand("balancer-manager", balancer.Descriptor(), descriptor)))
}

// faulty syncs its keys in order, with one worker. A key's name says what its sync does.
type faulty struct {
	keys []string
	pool *workers.Pool[string]
}

func (f *faulty) AddFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.keys, "faulty-keys", nil, "panics, hangs, or any other name for a sync that works.")
}

func (f *faulty) Validate() error { return nil }

func (f *faulty) build(context.Context, app.ControllerContext) (registry.Controller, error) {
	f.pool = workers.New("faulty", clock.RealClock{}, func(ctx context.Context, key string) error {
		klog.FromContext(ctx).Info("Syncing " + key)
		switch key {
		case "panics":
			panic("on purpose")
		case "hangs":
			select {}
		}
		return nil
	})
	return f, nil
}

func (f *faulty) Run(ctx context.Context) error {
	for _, key := range f.keys {
		f.pool.Add(key)
	}
	f.pool.Run(ctx, 1)
	return nil
}

func (f *faulty) HealthChecker() healthz.UnnamedHealthChecker { return f.pool }
