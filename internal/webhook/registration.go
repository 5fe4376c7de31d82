package webhook

import (
	"context"
	"crypto/x509"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admissionregistrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/client-go/util/cert"
)

// Configuration is the object that registers a webhook with the API server.
type Configuration = admissionregistrationv1.MutatingWebhookConfiguration

// Configurations is a client for them.
type Configurations = admissionregistrationclient.MutatingWebhookConfigurationInterface

// Register reads the named configuration, or begins an empty one, and stores what edit changes.
// It updates in place, so there is no moment without a webhook. It fails with a conflict if another
// replica wrote first.
func Register(ctx context.Context, client Configurations, name string, edit func(*Configuration) error) error {
	stored, err := client.Get(ctx, name, metav1.GetOptions{})
	absent := apierrors.IsNotFound(err)
	if absent {
		stored = &Configuration{ObjectMeta: metav1.ObjectMeta{Name: name}}
	} else if err != nil {
		return err
	}

	edited := stored.DeepCopy()
	if err := edit(edited); err != nil || equality.Semantic.DeepEqual(edited, stored) {
		return err
	}
	if absent {
		_, err = client.Create(ctx, edited, metav1.CreateOptions{})
	} else {
		_, err = client.Update(ctx, edited, metav1.UpdateOptions{})
	}
	return err
}

// Trusted returns the certificates that a configuration tells the API server to trust.
func Trusted(configuration *Configuration) []*x509.Certificate {
	var trusted []*x509.Certificate
	for _, webhook := range configuration.Webhooks {
		bundle, _ := cert.ParseCertsPEM(webhook.ClientConfig.CABundle) // What is not PEM vouches for no replica.
		trusted = append(trusted, bundle...)
	}
	return trusted
}

// Rule matches operations on one resource.
func Rule(group, version, resource string, operations ...admissionregistrationv1.OperationType) admissionregistrationv1.RuleWithOperations {
	return admissionregistrationv1.RuleWithOperations{
		Operations: operations,
		Rule: admissionregistrationv1.Rule{
			APIGroups: []string{group}, APIVersions: []string{version}, Resources: []string{resource},
			Scope: new(admissionregistrationv1.AllScopes),
		},
	}
}
