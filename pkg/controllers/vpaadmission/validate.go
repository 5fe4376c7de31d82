package vpaadmission

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/features"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/balancermanager/balancer-manager/internal/webhook"
)

func (o *options) Validate() error {
	var errs []error
	check := func(flag string, value any, problems ...string) {
		if len(problems) > 0 {
			errs = append(errs, fmt.Errorf("--%s=%q: %s", flag, fmt.Sprint(value), problems[0]))
		}
	}
	check("vpa-port", o.port, validation.IsValidPortNum(o.port)...)
	check("vpa-webhook-timeout-seconds", o.webhookTimeoutSeconds, validation.IsInRange(int(o.webhookTimeoutSeconds), 1, webhook.MaxTimeoutSeconds)...)
	check("vpa-webhook-service", o.serviceName, validation.IsDNS1123Label(o.serviceName)...)
	check("vpa-webhook-namespace", o.serviceNamespace, validation.IsDNS1123Label(o.serviceNamespace)...)
	check("vpa-status-lease-name", o.leaseName, validation.IsDNS1123Subdomain(o.leaseName)...)
	check("vpa-status-lease-namespace", o.leaseNamespace, validation.IsDNS1123Label(o.leaseNamespace)...)
	for _, namespace := range o.ignoredNamespaces {
		check("vpa-ignored-object-namespaces", namespace, validation.IsDNS1123Label(namespace)...)
	}
	if o.objectNamespace != "" {
		check("vpa-object-namespace", o.objectNamespace, validation.IsDNS1123Label(o.objectNamespace)...)
		if len(o.ignoredNamespaces) > 0 {
			check("vpa-object-namespace", o.objectNamespace, "cannot be combined with --vpa-ignored-object-namespaces")
		}
		if o.exemptsOwnNamespace() && o.objectNamespace == o.serviceNamespace {
			check("vpa-object-namespace", o.objectNamespace, "is the webhook's own, which --vpa-webhook-failure-policy-fail leaves out")
		}
	}
	// It is also the Lease's duration, in whole seconds, and the API server refuses one of 0.
	if o.leaseInterval < time.Second {
		check("vpa-status-lease-update-interval", o.leaseInterval, "must be at least 1s")
	}
	if o.shutdownDelay < 0 || o.shutdownDelay > 10*time.Second {
		check("vpa-shutdown-delay", o.shutdownDelay, "must be between 0s and 10s")
	}
	if o.maxCPUBoost.Sign() < 0 {
		check("vpa-max-allowed-cpu-boost", o.maxCPUBoost.String(), "must not be negative")
	}
	if err := features.MutableFeatureGate.DeepCopy().SetFromMap(o.featureGates); err != nil {
		errs = append(errs, fmt.Errorf("--vpa-feature-gates: %w", err))
	}
	_, tlsErr := o.tlsConfig()
	_, urlErr := o.url()
	_, labelsErr := o.labels()
	return errors.Join(append(errs, tlsErr, urlErr, labelsErr)...)
}

// exemptsOwnNamespace says whether the webhook must stay out of the way of its own pods.
func (o *options) exemptsOwnNamespace() bool {
	return o.registerWebhook && o.failClosed && !o.registerByURL
}

func (o *options) tlsConfig() (*tls.Config, error) {
	version, known := map[string]uint16{"tls1_2": tls.VersionTLS12, "tls1_3": tls.VersionTLS13}[o.minTLSVersion]
	if !known {
		return nil, fmt.Errorf("--vpa-min-tls-version=%q: must be tls1_2 or tls1_3", o.minTLSVersion)
	}
	config := &tls.Config{MinVersion: version}
	secure := tls.CipherSuites()
	for cipher := range strings.FieldsFuncSeq(o.ciphers, func(r rune) bool { return strings.ContainsRune(",: ", r) }) {
		i := slices.IndexFunc(secure, func(suite *tls.CipherSuite) bool { return suite.Name == cipher })
		if i < 0 {
			return nil, fmt.Errorf("--vpa-tls-ciphers: %q is not among %s", cipher, strings.Join(cliflag.PreferredTLSCipherNames(), ", "))
		}
		config.CipherSuites = append(config.CipherSuites, secure[i].ID)
	}
	return config, nil
}

// url returns the URL to register, or "" where the Service is registered.
func (o *options) url() (string, error) {
	if !o.registerByURL {
		return "", nil
	}
	address, err := url.Parse(o.webhookAddress)
	if err != nil || address.Scheme != "https" || address.Hostname() == "" || address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return "", errors.New("--vpa-register-by-url needs a --vpa-webhook-address such as https://vpa.example.com, with no user, query or fragment")
	}
	if o.webhookPort != "" {
		if port, err := strconv.ParseUint(o.webhookPort, 10, 16); err != nil || port == 0 {
			return "", fmt.Errorf("--vpa-webhook-port=%q: must be a number from 1 to 65535", o.webhookPort)
		}
		address.Host = net.JoinHostPort(address.Hostname(), o.webhookPort)
	}
	return address.String(), nil
}

func (o *options) labels() (map[string]string, error) {
	labels := map[string]string{}
	// Manifests written for upstream often quote the whole value, and it accepts that.
	for pair := range strings.FieldsFuncSeq(strings.Trim(o.webhookLabels, `"`), func(r rune) bool { return r == ',' }) {
		key, value, found := strings.Cut(pair, ":")
		if !found {
			return nil, fmt.Errorf("--vpa-webhook-labels: %q is not key:value", pair)
		}
		labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return labels, metav1validation.ValidateLabels(labels, field.NewPath("--vpa-webhook-labels")).ToAggregate()
}
