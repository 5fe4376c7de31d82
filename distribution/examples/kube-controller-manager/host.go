package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/server/mux"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/controller-manager/app"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app/config"

	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

// leaseTolerance is how long past its Lease a leader may live before /healthz fails.
const leaseTolerance = 20 * time.Second

// host is the process: its secure port and its election.
type host struct {
	config *config.CompletedConfig
	// added are those of our controllers that --controllers selects.
	added  []registry.Descriptor
	health *healthz.MutableHealthzHandler
	routes *mux.PathRecorderMux
}

func newHost(config *config.CompletedConfig, added []registry.Descriptor, disabledByDefault []string) *host {
	generic, health := &config.ComponentConfig.Generic, healthz.NewMutableHealthzHandler()
	off := func(descriptor registry.Descriptor) bool {
		return !app.IsControllerEnabled(descriptor.Name, sets.NewString(disabledByDefault...), generic.Controllers)
	}
	return &host{config: config, added: slices.DeleteFunc(slices.Clone(added), off), health: health, routes: app.NewBaseHandler(&generic.Debugging, health)}
}

func (h *host) run(ctx context.Context) error {
	generic := h.config.ComponentConfig.Generic
	if generic.LeaderMigrationEnabled {
		return errors.New("--enable-leader-migration is not supported")
	}
	h.config.EventBroadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: h.config.Client.CoreV1().Events("")})
	defer h.config.EventBroadcaster.Shutdown()

	if h.config.SecureServing != nil {
		handler := app.BuildHandlerChain(h.routes, &h.config.Authorization, &h.config.Authentication)
		if _, _, err := h.config.SecureServing.Serve(handler, 0, ctx.Done()); err != nil {
			return fmt.Errorf("opening the secure port: %w", err)
		}
	}
	if !generic.LeaderElection.LeaderElect {
		return h.runControllers(ctx)
	}
	return h.lead(ctx)
}

// lead runs the controllers once the Lease is won. It returns when they fail, or the Lease is lost.
func (h *host) lead(ctx context.Context) error {
	machine, err := os.Hostname()
	if err != nil {
		return err
	}
	election := h.config.ComponentConfig.Generic.LeaderElection
	lock, err := resourcelock.NewFromKubeconfig(election.ResourceLock, election.ResourceNamespace, election.ResourceName,
		resourcelock.ResourceLockConfig{Identity: machine + "_" + string(uuid.NewUUID()), EventRecorder: h.config.EventRecorder},
		h.config.Kubeconfig, election.RenewDeadline.Duration)
	if err != nil {
		return err
	}

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	watchdog := leaderelection.NewLeaderHealthzAdaptor(leaseTolerance)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name: election.ResourceName, Lock: lock,
		LeaseDuration: election.LeaseDuration.Duration, RenewDeadline: election.RenewDeadline.Duration, RetryPeriod: election.RetryPeriod.Duration,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { end(h.runControllers(ctx)) },
			OnStoppedLeading: func() { end(errors.New("lost the lease")) },
		},
	})
	if err != nil {
		return err
	}
	watchdog.SetLeaderElection(elector)
	h.health.AddHealthChecker(watchdog)
	elector.Run(ctx)
	return context.Cause(ctx)
}
