package vpaadmission

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource"
	podresource "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/pod"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/pod/patch"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/pod/recommendation"
	vparesource "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/vpa"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/features"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/limitrange"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/status"
	vpautil "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/vpa"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/webhook"
)

type controller struct {
	options      *options
	caches       *caches
	certificates *certificates
	tlsConfig    *tls.Config
	reviewer     *reviewer
	statusLease  *status.Client
	// announced is true from the webhook's registration until it begins to stop.
	announced atomic.Bool
}

func newController(ctx context.Context, config *rest.Config, opts *options) (*controller, error) {
	if err := features.MutableFeatureGate.SetFromMap(opts.featureGates); err != nil {
		return nil, err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	certificates, err := newCertificates(opts, client)
	if err != nil {
		return nil, err
	}
	tlsConfig, err := opts.tlsConfig()
	if err != nil {
		return nil, err
	}
	tlsConfig.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificates.serving.Load(), nil }

	caches, err := newCaches(config, client, opts.objectNamespace)
	if err != nil {
		return nil, err
	}
	handlers, err := upstreamHandlers(caches, newMatcher(ctx, config, client, caches), opts)
	if err != nil {
		return nil, err
	}
	registerMetrics()

	return &controller{
		options:      opts,
		caches:       caches,
		certificates: certificates,
		statusLease:  status.NewClient(client, opts.leaseName, opts.leaseNamespace, opts.leaseInterval, hostname),
		tlsConfig:    tlsConfig,
		reviewer:     &reviewer{handlers: handlers, ready: caches.ready},
	}, nil
}

// upstreamHandlers puts upstream's parts together as its own main does.
func upstreamHandlers(caches *caches, matcher vparesource.Matcher, opts *options) ([]resource.Handler, error) {
	limits, err := limitrange.NewLimitsRangeCalculator(caches.factory)
	if err != nil {
		return nil, err
	}
	recommendations := recommendation.NewProvider(limits, vpautil.NewCappingRecommendationProcessor(limits))
	return []resource.Handler{
		sizingOnly{podresource.NewResourceHandler(podresource.NewDefaultPreProcessor(), matcher, []patch.Calculator{
			patch.NewResourceUpdatesCalculator(recommendations, opts.maxCPUBoost),
			patch.NewObservedContainersCalculator(),
		})},
		vparesource.NewResourceHandler(vparesource.NewDefaultPreProcessor()),
	}, nil
}

func (c *controller) RunCaches(ctx context.Context) { c.caches.run(ctx) }

func (c *controller) Ready() error {
	if err := c.caches.ready(); err != nil {
		return err
	}
	if !c.announced.Load() {
		return errors.New("the webhook is not registered yet, or is stopping")
	}
	return nil
}

func (c *controller) Run(ctx context.Context) error {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", net.JoinHostPort(c.options.bindAddress.String(), strconv.Itoa(c.options.port)))
	if err != nil {
		return fmt.Errorf("opening --vpa-port: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	serving, stopServing := webhook.Linger(ctx, c.options.shutdownDelay)
	defer stopServing()
	group.Go(func() error { return webhook.Serve(serving, listener, c.tlsConfig, c.reviewer) })
	if !c.caches.await(ctx) || !c.certificates.publish(ctx) {
		stopServing()
		return group.Wait()
	}

	c.announced.Store(true)
	klog.FromContext(ctx).Info("Serving the webhook", "address", listener.Addr())
	group.Go(func() error { c.certificates.follow(ctx); return nil })
	wait.UntilWithContext(ctx, c.renewStatusLease, c.options.leaseInterval)
	c.announced.Store(false)
	return group.Wait()
}

// renewStatusLease tells the stock updater that the pods which it evicts will come back resized.
func (c *controller) renewStatusLease(ctx context.Context) {
	attempt, cancel := context.WithTimeout(ctx, c.options.leaseInterval)
	defer cancel()
	if err := c.statusLease.UpdateStatus(attempt); err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot renew the status Lease, so the VPA updater will stop",
			"lease", klog.KRef(c.options.leaseNamespace, c.options.leaseName))
	}
}
