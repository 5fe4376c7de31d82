package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestFallbackPastTheStartupTimeout(t *testing.T) {
	t.Parallel()
	const startupTimeout = 5
	for name, test := range map[string]struct {
		failing func(*scenario) fixture.DeploymentBuilder
		cause   v1alpha1.TargetReason
	}{
		"pending": {func(s *scenario) fixture.DeploymentBuilder { return s.unschedulable("a") }, v1alpha1.TargetUnschedulable},
		"never ready": {func(*scenario) fixture.DeploymentBuilder {
			return fixture.Deployment("a").Image(harness.ImageCrashing)
		}, v1alpha1.TargetStartupTimeout},
		"admission": {func(*scenario) fixture.DeploymentBuilder {
			return fixture.Deployment("a").Pod(func(pod *corev1.PodSpec) { pod.PriorityClassName = "absent" })
		}, v1alpha1.TargetPodsMissing},
		"quota": {func(s *scenario) fixture.DeploymentBuilder { return s.overQuota("a") }, v1alpha1.TargetPodsMissing},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.create(test.failing(s), fixture.Deployment("b"))
			// On a starved machine b misses the timeout too, and must then be quick to recover.
			fallback := v1alpha1.Fallback{StartupTimeoutSeconds: startupTimeout, StabilizationSeconds: new(int32(1))}
			start := time.Now()
			s.create(fixture.Balancer("web", "a", "b").Replicas(3).Priority("a", "b").Fallback(fallback))

			s.waitReplicas(split{"b": 3})
			// The API stores times in whole seconds.
			if took := time.Since(start); took < (startupTimeout-1)*time.Second {
				t.Errorf("stand-ins came after %v, before the timeout", took)
			}
			s.waitReplicas(split{"a": 1, "b": 3})
			s.waitBalancer("web", isCovered, isDegradedBy("a", test.cause), hasTargetReason("b", v1alpha1.TargetStandingIn),
				hasTarget("a", "1 blocked", func(a v1alpha1.TargetStatus) bool { return a.BlockedReplicas == 1 && a.ReadyReplicas == 0 }))
			s.waitEvent("web", `\bb\b.* from 0 to \d.*stand-ins? for a`)
		})
	}
}

// overQuota begins a Deployment whose pods, and no others, a ResourceQuota refuses.
func (s *scenario) overQuota(name string) fixture.DeploymentBuilder {
	s.t.Helper()
	s.create(&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "gpus"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"requests.example.com/gpu": resource.MustParse("0")}},
	})
	deployment := fixture.Deployment(name).Pod(func(pod *corev1.PodSpec) {
		pod.Containers[0].Resources.Limits = corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}
	})
	s.waitQuotaRefuses(deployment)
	return deployment
}

// waitQuotaRefuses tries a pod. Admission has a cache of its own, so a quota's status does not show
// that it is in force.
func (s *scenario) waitQuotaRefuses(deployment fixture.DeploymentBuilder) {
	s.t.Helper()
	pod := &corev1.Pod{ObjectMeta: deployment.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	eventually(s.t, func() error {
		_, err := s.Client.CoreV1().Pods(s.namespace).Create(s.ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil || !strings.Contains(err.Error(), "exceeded quota") {
			return errors.Join(errors.New("the quota is not in force"), err)
		}
		return nil
	})
}

// quickUnreadyFallback also acts within a second on pods that are no longer Ready.
func quickUnreadyFallback() v1alpha1.Fallback {
	fallback := quickFallback()
	fallback.UnreadyTimeoutSeconds = new(int32(1))
	return fallback
}

func TestSlowStartCausesNothingButLostReadinessDoes(t *testing.T) {
	s := newScenario(t)
	s.create(manual("a"), fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Replicas(4).Priority("a", "b").Fallback(quickUnreadyFallback()))

	s.waitBalancer("web", hasTarget("a", "4 starting", func(a v1alpha1.TargetStatus) bool { return a.StartingReplicas == 4 }))
	s.holdReplicas(split{"a": 4, "b": 0})
	s.setReadyPods("a", 4)
	s.waitBalancer("web", isBalanced)

	s.setReadyPods("a", 1)
	s.waitReplicas(split{"a": 2, "b": 3})
	s.waitBalancer("web", isCovered, isDegradedBy("a", v1alpha1.TargetPodsUnready))
}

func TestFallbackToATargetWithAStuckPodOfItsOwn(t *testing.T) {
	s := newScenario(t)
	s.create(manual("a"), manual("b"), fixture.Balancer("web", "a", "b").Replicas(10).Fallback(quickUnreadyFallback()))
	s.setReadyPods("a", 5)
	s.setReadyPods("b", 5)
	s.waitBalancer("web", isBalanced)
	s.setReadyPods("b", 4)
	s.setReadyPods("a", 6)
	s.waitBalancer("web", isCovered)

	s.setReadyPods("a", 0)
	eventually(t, func() error {
		if replicas := s.replicas(); replicas["b"] < 10 {
			return fmt.Errorf("b does not stand in for a: %v", replicas)
		}
		return nil
	})
}

// coverUnreadyPods has all four pods of a turn unready, and four in b stand in for them.
func (s *scenario) coverUnreadyPods() {
	s.t.Helper()
	s.create(manual("a"), manual("b"), fixture.Balancer("web", "a", "b").Replicas(4).Priority("a", "b").Fallback(quickUnreadyFallback()))
	s.setReadyPods("a", 4)
	s.waitBalancer("web", isBalanced)
	s.setReadyPods("a", 0)
	s.setReadyPods("b", 4)
	s.waitBalancer("web", isCovered)
}

func TestStandInsWithAStuckPodFollowAScaleUp(t *testing.T) {
	s := newScenario(t)
	s.coverUnreadyPods()
	s.setReadyPods("b", 3)
	s.waitBalancer("web", hasTargetReason("b", v1alpha1.TargetPodsUnready))

	s.scaleBalancer("web", 8)
	s.waitReplicas(split{"b": 8})
}

func TestStandInsThatHaveServedOutlastAFaultEverywhere(t *testing.T) {
	s := newScenario(t)
	s.coverUnreadyPods()

	s.setReadyPods("b", 0)
	s.waitBalancer("web", hasTarget("b", "4 blocked", func(b v1alpha1.TargetStatus) bool { return b.BlockedReplicas == 4 }))
	s.holdReplicas(split{"b": 4})
}

func TestRolloutThatIsRefusedItsPodsLosesNoMore(t *testing.T) {
	s := newScenario(t)
	s.createDeployments("a", "b")
	s.create(fixture.Balancer("web", "a", "b").Replicas(10).Priority("a", "b"))
	s.waitBalancer("web", isBalanced)
	// By default, a rollout gives up a quarter of the old pods before any new one exists.
	s.editDeployment("a", func(d fixture.DeploymentBuilder) {
		d.Pod(func(pod *corev1.PodSpec) { pod.PriorityClassName = "absent" })
	})
	s.waitReadyPods(split{"a": 8})

	s.editBalancer("web", func(b fixture.BalancerBuilder) {
		b.Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: 5, StabilizationSeconds: new(int32(1))})
	})
	s.waitBalancer("web", isCovered, isDegradedBy("a", v1alpha1.TargetPodsMissing))
	s.holdReplicas(split{"a": 10})
	must(t, s.readyPods().is("Ready pods", split{"a": 8}))
}

func TestRecreatingStuckPodsDoesNotResetTheClock(t *testing.T) {
	t.Parallel()
	for name, stuck := range map[string]func(*scenario) fixture.DeploymentBuilder{
		"pending":  func(s *scenario) fixture.DeploymentBuilder { return s.unschedulable("a") },
		"crashing": func(*scenario) fixture.DeploymentBuilder { return fixture.Deployment("a").Image(harness.ImageCrashing) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.create(stuck(s), fixture.Deployment("b"),
				fixture.Balancer("web", "a", "b").Replicas(1).Priority("a", "b").Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: 6}))
			recreating := func(check func() error) func() error {
				return func() error {
					if pods := s.podsOf("a"); len(pods) > 0 && time.Since(pods[0].CreationTimestamp.Time) > 2*time.Second {
						s.deletePodsOf("a")
					}
					return check()
				}
			}
			covered := recreating(func() error { return s.replicas().is("replicas", split{"a": 1, "b": 1}) })
			eventually(t, covered)
			consistently(t, 5*time.Second, covered)
		})
	}
}

func TestFallbackFromATargetThatCannotBeScaled(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		// disable makes c unavailable, and returns what mends that.
		disable func(*scenario) func()
		cause   v1alpha1.TargetReason
	}{
		"missing": {func(s *scenario) func() { return func() { s.createDeployments("c") } }, v1alpha1.TargetNotFound},
		"refusing": {func(s *scenario) func() {
			s.createDeployments("c")
			return s.refuseScaling("c")
		}, v1alpha1.TargetWriteRefused},
		"being deleted": {func(s *scenario) func() {
			held := fixture.Deployment("c")
			held.Finalizers = []string{"example.com/hold"}
			s.create(held)
			must(s.t, s.Client.AppsV1().Deployments(s.namespace).Delete(s.ctx, "c", metav1.DeleteOptions{}))
			return func() {
				s.editDeployment("c", func(d fixture.DeploymentBuilder) { d.Finalizers = nil })
				eventually(s.t, func() error { return s.tryCreate(fixture.Deployment("c")) })
			}
		}, v1alpha1.TargetDeleting},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			mend := test.disable(s)
			s.createDeployments("a", "b")
			s.create(fixture.Balancer("web", "a", "b", "c").Replicas(6).Fallback(quickFallback()))
			s.waitRunning(split{"a": 3, "b": 3, "c": 0})
			s.waitBalancer("web", isCovered, isDegradedBy("c", test.cause), isNotBalancing(test.cause))

			s.scaleBalancer("web", 12)
			s.waitRunning(split{"a": 6, "b": 6})
			s.scaleBalancer("web", 6)
			s.waitRunning(split{"a": 3, "b": 3})

			pods := s.recordPods()
			mend()
			s.waitRunning(split{"a": 2, "b": 2, "c": 2})
			s.waitBalancer("web", isBalanced, isNotDegraded)
			pods.requireNoDip(6)
		})
	}
}

func TestFallbackPassesThroughSeveralFullTargets(t *testing.T) {
	s := newScenario(t)
	s.create(s.unschedulable("a"), s.unschedulable("b"), s.unschedulable("c"), fixture.Deployment("d"),
		fixture.Balancer("web", "a", "b", "c", "d").Replicas(3).Priority("a", "b", "c", "d").Fallback(quickFallback()))
	s.waitReplicas(split{"a": 1, "b": 1, "c": 1, "d": 3})
	s.waitBalancer("web", isCovered)
}

func TestStatusCountsAPodAndItsStandInOnce(t *testing.T) {
	s := newScenario(t)
	balancers := record[*v1alpha1.Balancer](s, s.Balancers.BalancerV1alpha1().RESTClient(), "balancers")
	s.create(s.unschedulable("a"), manual("b"), fixture.Balancer("web", "a", "b").Replicas(4).Fallback(quickFallback()))

	s.waitReplicas(split{"a": 2, "b": 4})
	s.setReadyPods("b", 4)
	s.waitBalancer("web", isCovered, hasReplicas(4))
	s.grantCapacity()
	s.waitBalancer("web", isBalanced)

	for _, state := range balancers.history() {
		if web := state["web"]; web != nil && web.Status.Replicas > 4 {
			t.Fatalf("status.replicas was %d, want at most 4", web.Status.Replicas)
		}
	}
}
