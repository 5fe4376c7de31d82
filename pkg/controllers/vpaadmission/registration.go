package vpaadmission

import (
	"context"
	"crypto/x509"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/client-go/util/cert"

	"github.com/balancermanager/balancer-manager/internal/webhook"
)

// These are upstream's names, so that we take its registration over and do not run beside it.
const (
	configurationName = "vpa-webhook-config"
	webhookName       = "vpa.k8s.io"
)

// registration writes the MutatingWebhookConfiguration.
type registration struct {
	client webhook.Configurations
	labels map[string]string
	entry  admissionregistrationv1.MutatingWebhook
	// superseded are the authorities besides ours that the last write found and kept.
	superseded []*x509.Certificate
}

func newRegistration(opts *options, client webhook.Configurations) (*registration, error) {
	labels, err := opts.labels()
	if err != nil {
		return nil, err
	}
	url, err := opts.url()
	if err != nil {
		return nil, err
	}
	create, update := admissionregistrationv1.Create, admissionregistrationv1.Update
	entry := admissionregistrationv1.MutatingWebhook{
		Name:                    webhookName,
		AdmissionReviewVersions: []string{"v1"},
		Rules: []admissionregistrationv1.RuleWithOperations{
			webhook.Rule(corev1.GroupName, "v1", "pods", create),
			webhook.Rule(vpav1.SchemeGroupVersion.Group, "*", "verticalpodautoscalers", create, update),
		},
		NamespaceSelector: namespaceSelector(opts),
		FailurePolicy:     new(admissionregistrationv1.Ignore),
		SideEffects:       new(admissionregistrationv1.SideEffectClassNone),
		TimeoutSeconds:    new(opts.webhookTimeoutSeconds),
	}
	if opts.failClosed {
		entry.FailurePolicy = new(admissionregistrationv1.Fail)
	}
	if opts.registerByURL {
		entry.ClientConfig.URL = &url
	} else {
		entry.ClientConfig.Service = &admissionregistrationv1.ServiceReference{Namespace: opts.serviceNamespace, Name: opts.serviceName}
	}
	return &registration{client: client, labels: labels, entry: entry}, nil
}

func namespaceSelector(opts *options) *metav1.LabelSelector {
	named := func(operator metav1.LabelSelectorOperator, names ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: corev1.LabelMetadataName, Operator: operator, Values: names}}}
	}
	ignored := slices.Clone(opts.ignoredNamespaces)
	if opts.exemptsOwnNamespace() {
		ignored = append(ignored, opts.serviceNamespace)
	}
	switch {
	case opts.objectNamespace != "":
		return named(metav1.LabelSelectorOpIn, opts.objectNamespace)
	case len(ignored) > 0:
		return named(metav1.LabelSelectorOpNotIn, ignored...)
	}
	return nil
}

// write registers the webhook with these authorities, beside those that other replicas may still
// depend on. With withdraw it drops the superseded ones, but none that was added since. It fails
// if another replica wrote first.
func (r *registration) write(ctx context.Context, authorities []*x509.Certificate, withdraw bool) error {
	except := authorities
	if withdraw {
		except = slices.Concat(authorities, r.superseded)
	}
	var others []*x509.Certificate
	err := webhook.Register(ctx, r.client, configurationName, func(configuration *webhook.Configuration) (err error) {
		others = registeredExcept(configuration, except)
		entry := r.entry
		entry.ClientConfig.CABundle, err = cert.EncodeCertificates(slices.Concat(authorities, others)...)
		configuration.Webhooks = []admissionregistrationv1.MutatingWebhook{entry}
		configuration.Labels = labels.Merge(configuration.Labels, r.labels)
		return err
	})
	if err == nil {
		r.superseded = others
	}
	return err
}

func registeredExcept(configuration *webhook.Configuration, except []*x509.Certificate) []*x509.Certificate {
	return slices.DeleteFunc(webhook.Trusted(configuration), func(authority *x509.Certificate) bool { return slices.ContainsFunc(except, authority.Equal) })
}
