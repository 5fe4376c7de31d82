package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/harness"
)

const (
	policies = 2
	// policyLabel on a Deployment names the SpreadPolicy that selects it.
	policyLabel = "soak.test/policy"
)

func policyName(index int) string { return fmt.Sprintf("policy-%d", index) }

func drawPolicyLabel(random *rand.Rand) map[string]string {
	return map[string]string{policyLabel: policyName(random.IntN(policies))}
}

func (f *fleet) createPolicies(ctx context.Context, random *rand.Rand) error {
	for index := range policies {
		name := policyName(index)
		policy := &v1alpha1.SpreadPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.SpreadPolicySpec{
			NamespaceSelector: &metav1.LabelSelector{},
			Selector:          &metav1.LabelSelector{MatchLabels: map[string]string{policyLabel: name}},
			Template:          f.drawTemplate(random),
		}}
		if _, err := f.cluster.Balancers.BalancerV1alpha1().SpreadPolicies().Create(ctx, policy, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// editUnderPolicy changes a policy for all its services, hands one service to a policy, or deletes a
// Spread that its policy must put back.
func (f *fleet) editUnderPolicy(ctx context.Context, namespace string, random *rand.Rand) error {
	client := f.cluster.Balancers.BalancerV1alpha1()
	switch random.IntN(3) {
	case 0:
		return harness.Update(ctx, client.SpreadPolicies(), policyName(random.IntN(policies)), func(policy *v1alpha1.SpreadPolicy) {
			f.editLayout(policy.Spec.Template.Pools, &policy.Spec.Template.Strategy, random)
		})
	case 1:
		return harness.Update(ctx, f.cluster.Client.AppsV1().Deployments(namespace), serviceName, func(d *appsv1.Deployment) {
			d.Labels = drawPolicyLabel(random)
		})
	}
	return client.Spreads(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
}
