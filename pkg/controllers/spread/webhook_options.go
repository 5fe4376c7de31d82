package spread

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

const (
	minCertificateLifetime = 10 * time.Second
	// serviceShutdownDelay is the time that a Service gets to forget a replica that is stopping.
	serviceShutdownDelay = 5 * time.Second
)

type webhookOptions struct {
	url                           string
	podIP                         string
	port                          int32
	serviceNamespace, serviceName string
	certificateLifetime           time.Duration
}

func defaultWebhookOptions() webhookOptions {
	return webhookOptions{
		podIP:               os.Getenv("POD_IP"),
		port:                9443,
		serviceNamespace:    registry.HostNamespace(),
		serviceName:         "balancer-manager-webhook",
		certificateLifetime: 24 * time.Hour,
	}
}

func (o *webhookOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.url, "spread-webhook-url", o.url,
		"Listen at this URL, such as https://127.0.0.1:9443, and register it in place of the Service. "+
			"With several replicas, each has its own, and the leader's is registered.")
	flags.StringVar(&o.podIP, "spread-webhook-pod-ip", o.podIP,
		"The IP address on which the webhook listens behind its Service, and at which other replicas reach it. "+
			"The default is $POD_IP. With neither this nor a URL there is no webhook, and new pods are not steered.")
	flags.Int32Var(&o.port, "spread-webhook-port", o.port, "The webhook's port, both in the pod and in the Service.")
	flags.StringVar(&o.serviceName, "spread-webhook-service", o.serviceName, "The Service that leads to the webhook of every replica.")
	flags.StringVar(&o.serviceNamespace, "spread-webhook-namespace", o.serviceNamespace,
		"Namespace of that Service. In a pod, the default is the pod's.")
	flags.DurationVar(&o.certificateLifetime, "spread-webhook-certificate-lifetime", o.certificateLifetime,
		"How long each of the webhook's certificates is valid. It is replaced halfway.")
}

// webhookEndpoint says where one replica serves the webhook.
type webhookEndpoint struct {
	// address is https://HOST:PORT. The replica listens there, and the others reach it there.
	address *url.URL
	// registered is where the API server is to call while this replica leads.
	registered    admissionregistrationv1.WebhookClientConfig
	dnsNames      []string
	shutdownDelay time.Duration
}

func (o *webhookOptions) validate() error {
	_, err := o.endpoint()
	return err
}

// endpoint returns nil if there is to be no webhook.
func (o *webhookOptions) endpoint() (*webhookEndpoint, error) {
	switch {
	case o.certificateLifetime < minCertificateLifetime:
		return nil, fmt.Errorf("--spread-webhook-certificate-lifetime=%s: must be at least %s", o.certificateLifetime, minCertificateLifetime)
	case o.url != "":
		return o.urlEndpoint()
	case o.podIP != "":
		return o.serviceEndpoint()
	}
	return nil, nil
}

func (o *webhookOptions) urlEndpoint() (*webhookEndpoint, error) {
	// These errors do not repeat the URL, which may hold a password.
	given, err := url.Parse(o.url)
	if err != nil || given.Scheme != "https" || given.Hostname() == "" || given.User != nil || given.RawQuery != "" || given.Fragment != "" {
		return nil, errors.New("--spread-webhook-url: must be like https://127.0.0.1:9443, with no user, query or fragment")
	}
	if net.ParseIP(given.Hostname()).IsUnspecified() {
		return nil, errors.New("--spread-webhook-url: must name one address of this machine, since the API server calls it")
	}
	if port, err := strconv.ParseUint(given.Port(), 10, 16); err != nil || port == 0 {
		return nil, errors.New("--spread-webhook-url: must have a port from 1 to 65535")
	}
	return &webhookEndpoint{
		address:    &url.URL{Scheme: "https", Host: given.Host},
		registered: admissionregistrationv1.WebhookClientConfig{URL: new(given.String())},
	}, nil
}

func (o *webhookOptions) serviceEndpoint() (*webhookEndpoint, error) {
	var errs []error
	check := func(flag string, value any, problems ...string) {
		if len(problems) > 0 {
			errs = append(errs, fmt.Errorf("--%s=%q: %s", flag, fmt.Sprint(value), problems[0]))
		}
	}
	if ip := net.ParseIP(o.podIP); ip == nil || ip.IsUnspecified() {
		check("spread-webhook-pod-ip", o.podIP, "must be one IP address of this pod (the default is $POD_IP)")
	}
	check("spread-webhook-port", o.port, validation.IsValidPortNum(int(o.port))...)
	check("spread-webhook-service", o.serviceName, validation.IsDNS1123Label(o.serviceName)...)
	check("spread-webhook-namespace", o.serviceNamespace, validation.IsDNS1123Label(o.serviceNamespace)...)
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return &webhookEndpoint{
		address: &url.URL{Scheme: "https", Host: net.JoinHostPort(o.podIP, strconv.Itoa(int(o.port)))},
		registered: admissionregistrationv1.WebhookClientConfig{
			Service: &admissionregistrationv1.ServiceReference{Namespace: o.serviceNamespace, Name: o.serviceName, Port: new(o.port)},
		},
		dnsNames:      []string{o.serviceName + "." + o.serviceNamespace + ".svc"},
		shutdownDelay: serviceShutdownDelay,
	}, nil
}
