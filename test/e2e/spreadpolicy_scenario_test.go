package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	typed "github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned/typed/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func (s *scenario) spreadPolicies() typed.SpreadPolicyInterface {
	return s.Balancers.BalancerV1alpha1().SpreadPolicies()
}

// spreadPolicy returns one for the scenario's namespace, with a Spread as its template. It is named
// after the namespace and the suffix.
func (s *scenario) spreadPolicy(suffix string, like fixture.SpreadBuilder) *v1alpha1.SpreadPolicy {
	return &v1alpha1.SpreadPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: s.namespace + suffix},
		Spec: v1alpha1.SpreadPolicySpec{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.namespace}},
			Template:          v1alpha1.SpreadTemplate{Pools: like.Spec.Pools, Policy: like.Spec.Policy},
		},
	}
}

// createSpreadPolicy creates a policy until the test ends, and returns its name.
func (s *scenario) createSpreadPolicy(policy *v1alpha1.SpreadPolicy) string {
	s.t.Helper()
	_, err := s.spreadPolicies().Create(s.ctx, policy, metav1.CreateOptions{})
	must(s.t, err)
	s.t.Cleanup(func() {
		_ = s.spreadPolicies().Delete(context.WithoutCancel(s.ctx), policy.Name, metav1.DeleteOptions{}) // The test may have deleted it.
	})
	return policy.Name
}

func (s *scenario) editSpreadPolicy(name string, change func(*v1alpha1.SpreadPolicySpec)) {
	s.t.Helper()
	must(s.t, harness.Update(s.ctx, s.spreadPolicies(), name, func(policy *v1alpha1.SpreadPolicy) { change(&policy.Spec) }))
}

// waitSpreadPolicy waits until a policy's status answers its present spec, and passes a check.
func (s *scenario) waitSpreadPolicy(name string, check func(*v1alpha1.SpreadPolicyStatus) error) {
	s.t.Helper()
	must(s.t, harness.Poll(s.ctx, func(ctx context.Context) error {
		policy, err := s.spreadPolicies().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if policy.Status.ObservedGeneration != policy.Generation {
			return fmt.Errorf("the status answers generation %d of %d", policy.Status.ObservedGeneration, policy.Generation)
		}
		if err := check(&policy.Status); err != nil {
			return fmt.Errorf("%w, in %+v", err, policy.Status)
		}
		return nil
	}))
}

func hasWorkloadCounts(matched, balanced, degraded, leftOut int32) func(*v1alpha1.SpreadPolicyStatus) error {
	return func(status *v1alpha1.SpreadPolicyStatus) error {
		got := []int32{status.MatchedWorkloads, status.BalancedWorkloads, status.DegradedWorkloads, status.LeftOutWorkloads}
		if want := []int32{matched, balanced, degraded, leftOut}; !slices.Equal(got, want) {
			return fmt.Errorf("matched, balanced, degraded and left out are %v, want %v", got, want)
		}
		return nil
	}
}

func hasPolicyCondition(kind string, holds bool, reason string, messageParts ...string) func(*v1alpha1.SpreadPolicyStatus) error {
	return func(status *v1alpha1.SpreadPolicyStatus) error {
		got := meta.FindStatusCondition(status.Conditions, kind)
		if got == nil || (got.Status == metav1.ConditionTrue) != holds || got.Reason != reason || !containsAll(got.Message, messageParts...) {
			return fmt.Errorf("want %s=%t with the reason %s and %q", kind, holds, reason, messageParts)
		}
		return nil
	}
}

// leavesOut checks the reason of each workload that is listed, by its name.
func leavesOut(want map[string]v1alpha1.LeftOutReason) func(*v1alpha1.SpreadPolicyStatus) error {
	return func(status *v1alpha1.SpreadPolicyStatus) error {
		got := map[string]v1alpha1.LeftOutReason{}
		for _, group := range status.LeftOut {
			for _, workload := range group.Workloads {
				got[workload.Name] = group.Reason
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("left out are %v, want %v", got, want)
		}
		return nil
	}
}

// waitSpreadsKept waits until the namespace has exactly these Spreads, each as NAME=POLICY or, if no
// policy keeps it, as NAME.
func (s *scenario) waitSpreadsKept(want ...string) {
	s.t.Helper()
	eventually(s.t, func() error { return s.checkSpreadsKept(want...) })
}

func (s *scenario) checkSpreadsKept(want ...string) error {
	spreads, err := s.Balancers.BalancerV1alpha1().Spreads(s.namespace).List(s.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var got []string
	for _, spread := range spreads.Items {
		got = append(got, strings.TrimSuffix(spread.Name+"="+spread.Labels[v1alpha1.SpreadPolicyLabel], "="))
	}
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("the Spreads are %v, want %v", got, want)
	}
	return nil
}
