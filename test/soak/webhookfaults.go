package main

import (
	"context"
	"errors"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/test/harness"
)

const webhookConfiguration = "balancer-manager"

// deleteWebhook deletes the webhook's configuration, and later installs it again, empty.
func deleteWebhook(ctx context.Context, s *soak) (time.Time, error) {
	client := s.cluster.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	if err := errors.Join(client.Delete(ctx, webhookConfiguration, metav1.DeleteOptions{}), pause(ctx, s.faultDuration)); err != nil {
		return time.Time{}, err
	}
	empty := &admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: webhookConfiguration}}
	_, err := client.Create(ctx, empty, metav1.CreateOptions{})
	return time.Now(), err
}

// bypassWebhook leaves the webhook registered and never called, as behind a firewall. It does so with
// a requirement that no namespace meets, since the manager keeps those that others add.
func bypassWebhook(ctx context.Context, s *soak) (time.Time, error) {
	never := metav1.LabelSelectorRequirement{Key: "soak.test/never", Operator: metav1.LabelSelectorOpExists}
	require := func(added ...metav1.LabelSelectorRequirement) error {
		client := s.cluster.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
		return harness.Update(ctx, client, webhookConfiguration, func(configuration *admissionregistrationv1.MutatingWebhookConfiguration) {
			for _, webhook := range configuration.Webhooks {
				others := slices.DeleteFunc(webhook.NamespaceSelector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == never.Key })
				webhook.NamespaceSelector.MatchExpressions = slices.Concat(others, added)
			}
		})
	}
	err := errors.Join(require(never), pause(ctx, s.faultDuration), require())
	return time.Now(), err
}
