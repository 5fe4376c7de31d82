package vpaadmission

import (
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/features"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/status"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/balancermanager/balancer-manager/internal/webhook"
	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

type options struct {
	bindAddress   net.IP
	port          int
	shutdownDelay time.Duration

	certFile, keyFile, caFile string
	reloadCert                bool
	minTLSVersion, ciphers    string

	registerWebhook, registerByURL bool
	serviceNamespace, serviceName  string
	webhookAddress, webhookPort    string
	webhookTimeoutSeconds          int32
	failClosed                     bool
	webhookLabels                  string

	objectNamespace   string
	ignoredNamespaces []string

	leaseNamespace, leaseName string
	leaseInterval             time.Duration

	maxCPUBoost  resource.QuantityValue
	featureGates map[string]bool
}

func defaultOptions() *options {
	return &options{
		bindAddress:           net.IPv4zero,
		port:                  8000,
		shutdownDelay:         5 * time.Second,
		certFile:              "/etc/tls-certs/serverCert.pem",
		keyFile:               "/etc/tls-certs/serverKey.pem",
		caFile:                "/etc/tls-certs/caCert.pem",
		reloadCert:            true,
		minTLSVersion:         "tls1_2",
		registerWebhook:       true,
		serviceNamespace:      registry.HostNamespace(),
		serviceName:           "vpa-webhook",
		webhookTimeoutSeconds: webhook.MaxTimeoutSeconds,
		leaseNamespace:        status.AdmissionControllerStatusNamespace,
		leaseName:             status.AdmissionControllerStatusName,
		leaseInterval:         10 * time.Second,
	}
}

func (o *options) AddFlags(flags *pflag.FlagSet) {
	flags.IPVar(&o.bindAddress, "vpa-bind-address", o.bindAddress, "Address on which the webhook listens.")
	flags.IntVar(&o.port, "vpa-port", o.port, "Port on which the webhook listens.")
	flags.DurationVar(&o.shutdownDelay, "vpa-shutdown-delay", o.shutdownDelay,
		"How long the webhook keeps answering after SIGTERM, while this replica is removed from its Service. At most 10s.")

	flags.StringVar(&o.certFile, "vpa-tls-cert-file", o.certFile, "The webhook's certificate, in PEM.")
	flags.StringVar(&o.keyFile, "vpa-tls-private-key", o.keyFile, "The key of that certificate, in PEM.")
	flags.StringVar(&o.caFile, "vpa-client-ca-file", o.caFile,
		"The CA of that certificate, in PEM. It becomes the webhook's caBundle.")
	flags.BoolVar(&o.reloadCert, "vpa-reload-cert", o.reloadCert, "Reload the certificate, the key and the CA when their files change.")
	flags.StringVar(&o.minTLSVersion, "vpa-min-tls-version", o.minTLSVersion, "The oldest TLS version to accept: tls1_2 or tls1_3.")
	flags.StringVar(&o.ciphers, "vpa-tls-ciphers", o.ciphers,
		"The TLS 1.2 cipher suites to accept, separated by commas or colons. The default is Go's.")

	flags.BoolVar(&o.registerWebhook, "vpa-register-webhook", o.registerWebhook,
		"Create or update the MutatingWebhookConfiguration "+configurationName+".")
	flags.StringVar(&o.serviceName, "vpa-webhook-service", o.serviceName, "The Service whose port 443 leads to the webhook.")
	flags.StringVar(&o.serviceNamespace, "vpa-webhook-namespace", o.serviceNamespace,
		"Namespace of that Service. In a pod, the default is the pod's.")
	flags.BoolVar(&o.registerByURL, "vpa-register-by-url", o.registerByURL,
		"Register --vpa-webhook-address and --vpa-webhook-port in place of the Service.")
	flags.StringVar(&o.webhookAddress, "vpa-webhook-address", o.webhookAddress, "The webhook's URL without its port, such as https://vpa.example.com.")
	flags.StringVar(&o.webhookPort, "vpa-webhook-port", o.webhookPort, "The port in that URL.")
	flags.Int32Var(&o.webhookTimeoutSeconds, "vpa-webhook-timeout-seconds", o.webhookTimeoutSeconds,
		"How long the API server waits for the webhook, from 1 to 30.")
	flags.BoolVar(&o.failClosed, "vpa-webhook-failure-policy-fail", o.failClosed,
		"Refuse pods and VPAs while the webhook is down. The Service's own namespace is then left out, so that it can come back.")
	flags.StringVar(&o.webhookLabels, "vpa-webhook-labels", o.webhookLabels, "Labels for the registration, as key1:value1,key2:value2.")

	flags.StringVar(&o.objectNamespace, "vpa-object-namespace", o.objectNamespace, "Serve only this namespace.")
	flags.StringSliceVar(&o.ignoredNamespaces, "vpa-ignored-object-namespaces", o.ignoredNamespaces, "Serve all namespaces but these.")

	flags.StringVar(&o.leaseName, "vpa-status-lease-name", o.leaseName, "The Lease that tells the VPA updater that the webhook is up.")
	flags.StringVar(&o.leaseNamespace, "vpa-status-lease-namespace", o.leaseNamespace,
		"Namespace of that Lease. By default the updater looks in its own.")
	flags.DurationVar(&o.leaseInterval, "vpa-status-lease-update-interval", o.leaseInterval, "How often that Lease is renewed.")

	flags.Var(&o.maxCPUBoost, "vpa-max-allowed-cpu-boost", "The most CPU that a startup boost gives a container. At 0 there is no limit.")
	flags.Var(cliflag.NewMapStringBool(&o.featureGates), "vpa-feature-gates",
		"The VPA's feature gates, as key=value pairs:\n"+strings.Join(features.MutableFeatureGate.KnownFeatures(), "\n"))
}
