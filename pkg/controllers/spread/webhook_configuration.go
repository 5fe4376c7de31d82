package spread

import (
	"crypto/x509"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/balancermanager/balancer-manager/internal/webhook"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// webhookConfigurationName sorts before vpa-webhook-config, so a VPA's resources win over a pool's.
	webhookConfigurationName = "balancer-manager"
	webhookName              = "spread." + v1alpha1.GroupName
	webhookTimeoutSeconds    = 3
	// leaderAnnotation is on the configuration, and holds the URL to which other replicas forward.
	leaderAnnotation = v1alpha1.GroupName + "/leader"
)

// replicaClaim is what one replica wants the configuration to say.
type replicaClaim struct {
	endpoint *webhookEndpoint
	// trust returns the bundle with this replica's part brought up to date.
	trust   func(bundle []*x509.Certificate) []*x509.Certificate
	leading bool
	// namespaces are those that have a Spread, in order. They count only while leading.
	namespaces []string
}

// applyTo edits the configuration. Every replica keeps its own certificates there. The rest is the
// leader's to write, so replicas with other flags or of another version do not fight over it.
func (c replicaClaim) applyTo(configuration *webhook.Configuration) (err error) {
	if address := c.endpoint.address.String(); c.leading {
		metav1.SetMetaDataAnnotation(&configuration.ObjectMeta, leaderAnnotation, address)
	} else if configuration.Annotations[leaderAnnotation] == address {
		delete(configuration.Annotations, leaderAnnotation)
	}

	bundle := c.trust(webhook.Trusted(configuration))
	switch {
	case len(bundle) == 0: // The last replica is leaving, so the API server need call nobody.
		configuration.Webhooks = nil
		return nil
	case c.leading || len(configuration.Webhooks) == 0:
		configuration.Webhooks = []admissionregistrationv1.MutatingWebhook{c.entry(namespaceRequirements(configuration))}
	}
	configuration.Webhooks[0].ClientConfig.CABundle, err = cert.EncodeCertificates(bundle...)
	return err
}

// entry spells out the API server's defaults, so that it equals what is stored.
func (c replicaClaim) entry(stored []metav1.LabelSelectorRequirement) admissionregistrationv1.MutatingWebhook {
	// Every namespace has this label, so without values it selects none.
	named := metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpDoesNotExist}
	if c.leading && len(c.namespaces) > 0 {
		named.Operator, named.Values = metav1.LabelSelectorOpIn, c.namespaces
	}
	// Some clusters add requirements of their own to every webhook, and put back what is removed.
	foreign := slices.DeleteFunc(slices.Clone(stored), isOurRequirement)

	return admissionregistrationv1.MutatingWebhook{
		Name:              webhookName,
		ClientConfig:      c.endpoint.registered,
		Rules:             []admissionregistrationv1.RuleWithOperations{webhook.Rule(corev1.GroupName, "v1", "pods", admissionregistrationv1.Create)},
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: append([]metav1.LabelSelectorRequirement{named}, foreign...)},
		ObjectSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "app.kubernetes.io/name", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"balancer-manager"}},
		}},
		MatchConditions: []admissionregistrationv1.MatchCondition{
			{Name: "of-a-replica-set", Expression: "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'ReplicaSet')"},
		},
		FailurePolicy:           new(admissionregistrationv1.Ignore),
		TimeoutSeconds:          new(int32(webhookTimeoutSeconds)),
		SideEffects:             new(admissionregistrationv1.SideEffectClassNoneOnDryRun),
		MatchPolicy:             new(admissionregistrationv1.Equivalent),
		ReinvocationPolicy:      new(admissionregistrationv1.NeverReinvocationPolicy),
		AdmissionReviewVersions: []string{"v1"},
	}
}

func isOurRequirement(requirement metav1.LabelSelectorRequirement) bool {
	return requirement.Key == corev1.LabelMetadataName && requirement.Operator != metav1.LabelSelectorOpNotIn
}

func namespaceRequirements(configuration *webhook.Configuration) []metav1.LabelSelectorRequirement {
	if len(configuration.Webhooks) == 0 || configuration.Webhooks[0].NamespaceSelector == nil {
		return nil
	}
	return configuration.Webhooks[0].NamespaceSelector.MatchExpressions
}

// registeredNamespaces returns those whose pods the configuration sends to the webhook.
func registeredNamespaces(configuration *webhook.Configuration) []string {
	requirements := namespaceRequirements(configuration)
	if i := slices.IndexFunc(requirements, isOurRequirement); i >= 0 {
		return requirements[i].Values
	}
	return nil
}
