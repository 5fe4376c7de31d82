package e2e

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// withAndWithoutFallback runs a test twice. Its Balancer has the targets a and b.
func withAndWithoutFallback(t *testing.T, test func(*scenario, fixture.BalancerBuilder)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { test(newScenario(t), fixture.Balancer("web", "a", "b")) })
	t.Run("fallback", func(t *testing.T) { test(newScenario(t), fixture.Balancer("web", "a", "b").Fallback(quickFallback())) })
}

// startMove runs all replicas in a, and then gives b the priority.
func (s *scenario) startMove(balancer fixture.BalancerBuilder, replicas int32) podRecording {
	s.t.Helper()
	s.create(fixture.Deployment("a"), balancer.Replicas(replicas).Priority("a", "b"))
	s.waitBalancer("web", isBalanced)
	pods := s.recordPods()
	s.editBalancer("web", func(b fixture.BalancerBuilder) { b.Priority("b", "a") })
	return pods
}

func TestMoveOfAHundredReplicasNeverDips(t *testing.T) {
	s := newScenario(t)
	s.createDeployments("b")
	pods := s.startMove(fixture.Balancer("web", "a", "b"), 100)
	s.waitBalancer("web", isBalanced)
	s.waitRunning(split{"a": 0, "b": 100})
	pods.requireNoDip(100)
}

func TestMoveShrinksOnlyAsSuccessorsTurnReady(t *testing.T) {
	withAndWithoutFallback(t, func(s *scenario, balancer fixture.BalancerBuilder) {
		s.create(manual("b"))
		pods := s.startMove(balancer, 5)
		s.waitBalancer("web", hasTargetReason("a", v1alpha1.TargetWaitingForReady, "Ready in b"),
			hasCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonProgressing))
		s.holdReplicas(split{"a": 5, "b": 5})

		for _, ready := range []int32{2, 5} {
			s.setReadyPods("b", ready)
			s.waitRunning(split{"a": 5 - ready})
		}
		pods.requireNoDip(5)
	})
}

func TestMoveToATargetThatNeverStarts(t *testing.T) {
	withAndWithoutFallback(t, func(s *scenario, balancer fixture.BalancerBuilder) {
		s.create(s.unschedulable("b"))
		scales := s.recordScales()
		s.startMove(balancer, 4)
		if balancer.Spec.Policy.Fallback == nil {
			s.waitBalancer("web", hasTargetReason("a", v1alpha1.TargetWaitingForReady, "Ready in b"))
		} else {
			s.waitBalancer("web", isDegradedBy("b", v1alpha1.TargetUnschedulable))
		}
		s.holdReplicas(split{"a": 4})
		scales.requireSizes("a", 0, 4)
	})
}

func TestMoveToATargetThatRefusesWrites(t *testing.T) {
	withAndWithoutFallback(t, func(s *scenario, balancer fixture.BalancerBuilder) {
		s.createDeployments("b")
		allow := s.refuseScaling("b")
		pods := s.startMove(balancer, 4)
		s.waitBalancer("web", hasTargetReason("b", v1alpha1.TargetWriteRefused, "change freeze"), isNotBalancing(v1alpha1.TargetWriteRefused))
		s.holdReplicas(split{"a": 4, "b": 0})

		allow()
		s.waitRunning(split{"a": 0, "b": 4})
		pods.requireNoDip(4)
	})
}

func TestScaleDownKeepsReadyPodsUntilOthersAre(t *testing.T) {
	withAndWithoutFallback(t, func(s *scenario, balancer fixture.BalancerBuilder) {
		s.create(fixture.Deployment("a"), manual("b"), balancer.Replicas(10))
		s.setReadyPods("b", 2)
		s.waitReadyPods(split{"a": 5, "b": 2})
		eventually(s.t, func() error { return s.livePods("b").is("pods", split{"Running": 5}) })
		pods := s.recordPods()

		s.scaleBalancer("web", 6)
		s.waitReplicas(split{"a": 4, "b": 3})
		s.holdReplicas(split{"a": 4, "b": 3})

		s.setReadyPods("b", 3)
		s.waitRunning(split{"a": 3, "b": 3})
		pods.requireNoDip(6)
	})
}

func TestStatefulSetKeepsItsReadyHighOrdinals(t *testing.T) {
	s := newScenario(t)
	s.create(manual("a").AsStatefulSet(), fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Kind("a", "apps/v1", "StatefulSet").Replicas(8))
	eventually(t, func() error { return s.livePods("a").is("pods", split{"Running": 4}) })
	for _, pod := range s.podsOf("a")[2:] {
		must(t, s.SetPodReady(s.ctx, &pod, true))
	}
	s.waitReadyPods(split{"a": 2, "b": 4})
	pods := s.recordPods()

	s.scaleBalancer("web", 6)
	s.waitBalancer("web", hasTargetReason("a", v1alpha1.TargetWaitingForReady))
	s.holdReplicas(split{"b": 4})

	s.setReadyPods("a", 4)
	s.waitReadyPods(split{"a": 3, "b": 3})
	pods.requireNoDip(6)
}

func TestNotReadyUntilReleasedPodsHaveGone(t *testing.T) {
	s := newScenario(t)
	a := fixture.Deployment("a").AsStatefulSet()
	a.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	s.create(a, fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Kind("a", "apps/v1", "StatefulSet").Replicas(6))
	s.waitBalancer("web", isBalanced)
	// It removes its pods in order, so one that cannot go holds up the next.
	s.kubectl("patch", "pod", "a-2", "--type=merge", `--patch={"metadata":{"finalizers":["example.com/hold"]}}`)

	s.scaleBalancer("web", 2)
	s.waitBalancer("web", hasCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonProgressing, "waiting for surplus pods to be deleted in a"))
	s.kubectl("patch", "pod", "a-2", "--type=merge", `--patch={"metadata":{"finalizers":null}}`)
	s.waitBalancer("web", isBalanced)
	must(t, s.readyPods().is("Ready pods", split{"a": 1, "b": 1}))
}

func TestPodThatNothingControlsIsNoReplica(t *testing.T) {
	s := newScenario(t)
	a := fixture.Deployment("a")
	stray := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "debug", Labels: a.Spec.Template.Labels}, Spec: a.Spec.Template.Spec}
	s.create(a, fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Replicas(8))
	s.waitBalancer("web", isBalanced)
	s.create(stray)
	s.waitReadyPods(split{"a": 5})

	s.scaleBalancer("web", 6)
	s.waitReplicas(split{"a": 3, "b": 3})
	s.waitBalancer("web", isBalanced, hasReplicas(6))
}

func TestLoweredMaximumAppliesAtOnce(t *testing.T) {
	s := newScenario(t)
	s.create(fixture.Deployment("a"), manual("b"), fixture.Balancer("web", "a", "b").Replicas(4).Priority("a", "b"))
	s.waitRunning(split{"a": 4})
	s.editBalancer("web", func(b fixture.BalancerBuilder) { b.Max("a", 1) })
	s.waitReplicas(split{"a": 1, "b": 3})
}

func TestRollingUpdateMovesNothing(t *testing.T) {
	s := newScenario(t)
	s.createDeployments("a", "b")
	s.create(fixture.Balancer("web", "a", "b").Replicas(6).Fallback(quickFallback()))
	s.waitBalancer("web", isBalanced)
	scales := s.recordScales()

	s.editDeployment("a", func(d fixture.DeploymentBuilder) { d.Image(harness.ImageSlow) })
	s.kubectl("rollout", "status", "deployment/a", "--timeout=2m")
	s.waitBalancer("web", isBalanced)

	// A rollout that is stuck leaves the old pods serving, so there is nothing to stand in for.
	s.editBalancer("web", func(b fixture.BalancerBuilder) { b.Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: 1}) })
	s.editDeployment("a", func(d fixture.DeploymentBuilder) { d.Image(harness.ImageCrashing) })
	eventually(t, func() error { return s.livePods("a").is("pods", split{"Running": 4}) })
	s.holdReplicas(split{"a": 3, "b": 3})
	scales.requireSizes("a", 3)
	scales.requireSizes("b", 3)
}

func TestMoveInTheMiddleOfARolloutNeverDips(t *testing.T) {
	s := newScenario(t)
	a := fixture.Deployment("a")
	a.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(2)), MaxUnavailable: new(intstr.FromInt32(0))}
	s.create(a, fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Replicas(16))
	s.waitRunning(split{"a": 8, "b": 8})
	s.editDeployment("a", func(d fixture.DeploymentBuilder) { d.Image(harness.ImageManual) })
	eventually(t, func() error { return s.livePods("a").is("pods", split{"Running": 10}) })
	pods := s.recordPods()

	s.editBalancer("web", func(b fixture.BalancerBuilder) { b.Proportional(fixture.Weights{"a": 1, "b": 3}) })
	s.waitReplicas(split{"a": 6, "b": 12})
	s.waitBalancer("web", hasTargetReason("a", v1alpha1.TargetWaitingForReady))

	s.editDeployment("a", func(d fixture.DeploymentBuilder) { d.Image(harness.ImageHealthy) })
	s.waitRunning(split{"a": 4, "b": 12})
	pods.requireNoDip(16)
}

func TestEditDuringAPauseHoldsUpNoShrink(t *testing.T) {
	s := newScenario(t)
	s.createDeployments("a", "b")
	s.create(fixture.Balancer("web", "a", "b").Replicas(10))
	s.waitBalancer("web", isBalanced)
	s.editDeployment("a", func(d fixture.DeploymentBuilder) { d.Image(harness.ImageSlow).Spec.Paused = true })
	s.kubectl("wait", "deployment/a", "--for=condition=Progressing=Unknown", "--timeout=2m")

	s.scaleBalancer("web", 8)
	s.waitRunning(split{"a": 4, "b": 4})
}

func TestFaultEverywhereDoesNotMultiplyThePods(t *testing.T) {
	t.Parallel()
	targets := []string{"a", "b", "c"}
	for name, wasReady := range map[string]bool{"bad image": false, "dependency down": true} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			pods := s.recordPods()
			s.create(manual("a"), manual("b"), manual("c"), fixture.Balancer("web", targets...).Replicas(6))
			for _, target := range targets {
				eventually(t, func() error { return s.livePods(target).is("pods", split{"Running": 2}) })
			}
			if wasReady {
				for _, ready := range []int32{2, 0} {
					for _, target := range targets {
						s.setReadyPods(target, ready)
					}
					s.waitBalancer("web", hasTarget("c", "its pods seen", func(c v1alpha1.TargetStatus) bool { return c.ReadyReplicas == ready }))
				}
			}
			s.editBalancer("web", func(b fixture.BalancerBuilder) {
				b.Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: 3, StabilizationSeconds: new(int32(1))})
			})

			for _, target := range targets {
				s.waitBalancer("web", hasTarget(target, "blocked pods", func(t v1alpha1.TargetStatus) bool { return t.BlockedReplicas > 0 }))
			}
			noMoreThanAsked := func() error { return s.replicas().sumsTo(6) }
			eventually(t, noMoreThanAsked)
			consistently(t, 5*time.Second, noMoreThanAsked)
			pods.requireAtMost(12)

			s.editBalancer("web", func(b fixture.BalancerBuilder) { b.Fallback(quickFallback()) })
			for _, target := range targets {
				s.setReadyPods(target, 2)
			}
			s.waitRunning(split{"a": 2, "b": 2, "c": 2})
			s.waitBalancer("web", isBalanced)
		})
	}
}
