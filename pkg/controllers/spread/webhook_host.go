package spread

import (
	"context"
	"time"

	"k8s.io/controller-manager/pkg/clientbuilder"
	"k8s.io/klog/v2"
)

// releaseTimeout is within the time that the host gives a controller to stop.
const releaseTimeout = 15 * time.Second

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
	go c.admission.lead(ctx)
	if err := c.controller.Run(ctx); err != nil || len(c.spreads.GetStore().ListKeys()) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	if c.admission.hasSuccessor(ctx) {
		return nil
	}
	logger := klog.FromContext(ctx)
	logger.Info("No other replica stays, so removing extra pods and steered pods that have no node")
	if err := c.release(ctx); err != nil {
		logger.Error(err, "Some of those pods are left")
	}
	return nil
}
