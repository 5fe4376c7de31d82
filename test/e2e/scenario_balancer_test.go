package e2e

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func (s *scenario) balancer(name string) *v1alpha1.Balancer {
	s.t.Helper()
	balancer, err := s.Balancers.BalancerV1alpha1().Balancers(s.namespace).Get(s.ctx, name, metav1.GetOptions{})
	must(s.t, err)
	return balancer
}

func (s *scenario) editBalancer(name string, change func(fixture.BalancerBuilder)) {
	s.t.Helper()
	must(s.t, harness.Update(s.ctx, s.Balancers.BalancerV1alpha1().Balancers(s.namespace), name, func(balancer *v1alpha1.Balancer) {
		change(fixture.BalancerBuilder{Balancer: balancer})
	}))
}

func (s *scenario) scaleBalancer(name string, replicas int32) {
	s.t.Helper()
	s.editBalancer(name, func(b fixture.BalancerBuilder) { b.Replicas(replicas) })
}

// balancerCheck says what is wrong with a Balancer, or returns nil.
type balancerCheck func(*v1alpha1.Balancer) error

// waitBalancer waits until one status answers the latest spec and passes all checks.
func (s *scenario) waitBalancer(name string, checks ...balancerCheck) *v1alpha1.Balancer {
	s.t.Helper()
	var balancer *v1alpha1.Balancer
	eventually(s.t, func() error {
		balancer = s.balancer(name)
		if balancer.Status.ObservedGeneration != balancer.Generation {
			return fmt.Errorf("%s: observedGeneration is %d, want %d", name, balancer.Status.ObservedGeneration, balancer.Generation)
		}
		for _, check := range checks {
			if err := check(balancer); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	})
	return balancer
}

// hasCondition checks a condition's status, its reason unless that is empty, and parts of its message.
func hasCondition[R ~string](conditionType string, status metav1.ConditionStatus, reason R, messageParts ...string) balancerCheck {
	return func(balancer *v1alpha1.Balancer) error {
		got := meta.FindStatusCondition(balancer.Status.Conditions, conditionType)
		if got == nil || got.Status != status || (reason != "" && got.Reason != string(reason)) || !containsAll(got.Message, messageParts...) {
			return fmt.Errorf("condition %s is %+v, want %s with reason %q and %q", conditionType, got, status, reason, messageParts)
		}
		return nil
	}
}

var (
	isBalanced = hasCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonBalanced)
	isCovered  = hasCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonCovered)
	// isSettled is either of the two.
	isSettled  = hasCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, "")
	isDegraded = hasCondition(v1alpha1.ConditionDegraded, metav1.ConditionTrue, "")
)

// hasReplicas checks status.replicas.
func hasReplicas(want int32) balancerCheck {
	return func(balancer *v1alpha1.Balancer) error {
		if balancer.Status.Replicas != want {
			return fmt.Errorf("status.replicas is %d, want %d", balancer.Status.Replicas, want)
		}
		return nil
	}
}

// hasTarget checks one entry of status.targets.
func hasTarget(name, want string, matches func(v1alpha1.TargetStatus) bool) balancerCheck {
	return func(balancer *v1alpha1.Balancer) error {
		if slices.ContainsFunc(balancer.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Name == name && matches(t) }) {
			return nil
		}
		return fmt.Errorf("want target %s with %s, got %+v", name, want, balancer.Status.Targets)
	}
}

// hasTargetReason checks a target's reason, and parts of its message.
func hasTargetReason(name string, reason v1alpha1.TargetReason, messageParts ...string) balancerCheck {
	return hasTarget(name, fmt.Sprintf("reason %s and %q", reason, messageParts), func(t v1alpha1.TargetStatus) bool {
		return t.Reason == reason && t.Message != "" && containsAll(t.Message, messageParts...)
	})
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}
