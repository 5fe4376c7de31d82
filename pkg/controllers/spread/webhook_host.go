package spread

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/controller-manager/pkg/clientbuilder"
	"k8s.io/klog/v2"
)

// releaseTimeout is within the time that the host gives a controller to stop.
const releaseTimeout = 12 * time.Second

// withWebhook is the controller as its host sees it: the webhook on every replica, and the rest
// under the lease.
type withWebhook struct{ *controller }

func addWebhook(c *controller, opts webhookOptions) (_ withWebhook, err error) {
	c.admission, err = newPodWebhook(opts, c.spreads, c.admit, c.enqueueNamespace)
	return withWebhook{c}, err
}

// Serve implements registry.Server.
func (c withWebhook) Serve(ctx context.Context, clients clientbuilder.ControllerClientBuilder) error {
	return c.admission.serve(ctx, clients)
}

// Ready implements registry.ReadinessChecker.
func (c withWebhook) Ready() error { return c.admission.ready() }

// Run implements registry.Controller. The last replica to stop may be gone for good, so it leaves
// no pod behind that only a manager would put right.
func (c withWebhook) Run(ctx context.Context) error {
	// It goes on working while it finds out, since no other replica can until it has returned.
	lasting := context.WithoutCancel(ctx)
	working, stopWorking := context.WithCancel(lasting)
	defer stopWorking()
	var last atomic.Bool
	context.AfterFunc(ctx, func() {
		last.Store(len(c.spreads.GetStore().ListKeys()) > 0 && c.admission.isLastToStop(lasting))
		stopWorking()
	})

	go c.admission.lead(working)
	if err := c.controller.Run(working); err != nil || !last.Load() {
		return err
	}

	logger := klog.FromContext(ctx)
	logger.Info("No other replica stays, so removing extra pods and steered pods that have no node")
	ctx, cancel := context.WithTimeout(lasting, releaseTimeout)
	defer cancel()
	if err := c.release(ctx); err != nil {
		logger.Error(err, "Cannot remove all of those pods")
	}
	return nil
}
