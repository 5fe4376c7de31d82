package spread

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/controller-manager/pkg/clientbuilder"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/webhook"
)

// podWebhook brings new pods to the controller. Every replica serves it, but only the leader knows
// which seats are free, so the others forward to it. Whatever goes wrong, the pod passes unchanged.
type podWebhook struct {
	// endpoint is nil where there is no webhook.
	endpoint     *webhookEndpoint
	registration *webhookRegistration
	replicas     *webhookReplicas
	// admit returns the pod as it is to be created, or nil to leave it alone.
	admit func(ctx context.Context, pod *corev1.Pod, dryRun bool) *corev1.Pod

	// lifetime ends when this replica is told to stop, and not when it loses the lease.
	lifetime atomic.Pointer[context.Context]
}

var errNoWebhook = errors.New("the manager runs no webhook: outside a pod with $POD_IP, it needs --spread-webhook-url")

// newPodWebhook calls reachChanged for each namespace for which the answer of reaches has changed.
func newPodWebhook(opts webhookOptions, spreads cache.SharedInformer, admit func(context.Context, *corev1.Pod, bool) *corev1.Pod, reachChanged func(namespace string)) (*podWebhook, error) {
	endpoint, err := opts.endpoint()
	if endpoint == nil {
		return &podWebhook{}, err
	}
	machine, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	identity, err := webhook.NewIdentity(time.Now(), opts.certificateLifetime, machine, endpoint.address, endpoint.dnsNames...)
	if err != nil {
		return nil, fmt.Errorf("making the webhook's certificate: %w", err)
	}
	registration, err := newWebhookRegistration(endpoint, identity, spreads, reachChanged)
	if err != nil {
		return nil, err
	}
	registerWebhookMetrics()
	return &podWebhook{endpoint: endpoint, registration: registration, replicas: &webhookReplicas{registration: registration}, admit: admit}, nil
}

// serve answers reviews and keeps this replica registered, until ctx ends.
func (w *podWebhook) serve(ctx context.Context, clients clientbuilder.ControllerClientBuilder) error {
	w.lifetime.Store(&ctx)
	logger := klog.FromContext(ctx)
	if w.endpoint == nil {
		logger.Info("New pods will not be steered", "reason", errNoWebhook.Error())
		return nil
	}
	client, err := clients.Client(controllerName)
	if err != nil {
		return err
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", w.endpoint.address.Host)
	if err != nil {
		return fmt.Errorf("opening the webhook's port: %w", err)
	}
	logger.Info("Serving the webhook", "address", listener.Addr())

	serving, stopServing := webhook.Linger(ctx, w.endpoint.shutdownDelay)
	var registering sync.WaitGroup
	var registerErr error
	registering.Go(func() {
		defer stopServing()
		registerErr = w.registration.run(serving, client)
	})
	err = webhook.Serve(serving, listener, &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return w.registration.identity.Certificate(), nil
		},
		// An API server need not have a certificate. A replica that forwards must.
		ClientAuth: tls.RequestClientCert,
	}, w.routes())
	stopServing()
	registering.Wait()
	return errors.Join(err, registerErr)
}

func (w *podWebhook) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("/", func(writer http.ResponseWriter, request *http.Request) { webhook.Answer(writer, request, w.review) })
	routes.Handle(forwardedPath, w.replicas.only(func(writer http.ResponseWriter, request *http.Request) {
		webhook.Answer(writer, request, w.steer)
	}))
	// This tells no more than /readyz, and its caller may have withdrawn its certificate already.
	routes.HandleFunc(stayingPath, func(writer http.ResponseWriter, _ *http.Request) {
		if w.stopping() {
			http.Error(writer, "this replica is stopping", http.StatusServiceUnavailable)
		}
	})
	return routes
}

// ready keeps the Service from choosing a replica that the API server would not trust.
func (w *podWebhook) ready() error {
	switch {
	case w.endpoint == nil:
		return nil
	case w.stopping():
		return errors.New("the webhook is stopping")
	}
	return w.registration.ready()
}

// lead makes this replica the one that steers, until ctx ends.
func (w *podWebhook) lead(ctx context.Context) {
	if w.endpoint != nil {
		w.registration.lead(ctx)
	}
}

// reaches says why the API server is not set to send us the new pods of a namespace.
func (w *podWebhook) reaches(namespace string) error {
	if w.endpoint == nil {
		return errNoWebhook
	}
	if !w.registration.latest.Load().reached.Has(namespace) {
		return errNotRegistered
	}
	return nil
}

func (w *podWebhook) stopping() bool {
	lifetime := w.lifetime.Load()
	return lifetime != nil && (*lifetime).Err() != nil
}

// isLastToStop says whether this replica is stopping, and knows of no other that will go on.
func (w *podWebhook) isLastToStop(ctx context.Context) bool {
	return w.stopping() && (w.endpoint == nil || !w.replicas.anyStaying(ctx))
}
