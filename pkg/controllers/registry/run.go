package registry

import (
	"context"
	"net/http"
	"sync/atomic"

	"k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/klog/v2"
)

// RunController builds the controller and runs it in the background until ctx ends. It has the
// shape of cloud-provider's InitFunc, so a foreign host needs nothing else. It reports false if
// the controller does not apply. The host still starts the shared informers.
//
// An error from [Controller.Run] or [Server.Serve] is logged, and fails the returned controller's
// health check.
func (d Descriptor) RunController(ctx context.Context, controllerContext app.ControllerContext) (controller.Interface, bool, error) {
	if err := d.Validate(); err != nil {
		return nil, false, err
	}
	logger := klog.LoggerWithName(klog.FromContext(ctx), d.Name)
	ctx = klog.NewContext(ctx, logger)

	built, err := d.Build(ctx, controllerContext)
	if built == nil {
		return nil, false, err
	}
	if owner, ok := built.(CacheOwner); ok {
		go owner.RunCaches(ctx)
	}
	running := &background{name: d.Name, checker: HealthChecker(built)}
	report := func(err error) {
		if err != nil {
			logger.Error(err, "Controller failed")
			running.failure.Store(&err)
		}
	}
	if server, ok := built.(Server); ok {
		go func() { report(server.Serve(ctx, controllerContext.ClientBuilder)) }()
	}
	go func() { report(built.Run(ctx)) }()
	return running, true, nil
}

// background is a foreign host's view of a running controller.
type background struct {
	name    string
	checker healthz.UnnamedHealthChecker
	failure atomic.Pointer[error]
}

func (b *background) Name() string { return b.name }

func (b *background) HealthChecker() healthz.UnnamedHealthChecker { return b }

func (b *background) Check(request *http.Request) error {
	if failure := b.failure.Load(); failure != nil {
		return *failure
	}
	if b.checker == nil {
		return nil
	}
	return b.checker.Check(request)
}
