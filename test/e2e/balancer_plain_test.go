package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// The tests here put a plain workload through the same as a Balancer, and compare the two.

func plain() fixture.DeploymentBuilder {
	return fixture.Deployment("plain").Label(fixture.AppLabel, "plain")
}

// For these metrics, an HPA multiplies the Ready pods by a ratio that more pods do not lower.
func TestHPADoesNotClimbOnLeavingPodsAndTheirStandIns(t *testing.T) {
	t.Parallel()
	const replicas, used = 4, 80
	target := new(resource.MustParse("100"))
	for name, metric := range map[string]autoscalingv2.MetricSpec{
		"memory": {Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
			Name:   corev1.ResourceMemory,
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: target},
		}},
		"value": {Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: "latency"},
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: target},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			metrics := sharedMetrics(t)
			metrics.SetPodMemory(s.namespace, used)
			metrics.SetExternal(s.namespace, "latency", used)
			zone := s.addZone("a")
			s.create(plain().InZone(zone.Name).Replicas(replicas), fixture.Deployment("a").InZone(zone.Name), fixture.Deployment("b"),
				fixture.Balancer("web", "a", "b").Replicas(replicas).Priority("a", "b").Fallback(patientFallback()))
			s.waitRunning(split{"plain": replicas, "a": replicas})
			for _, hpa := range []*autoscalingv2.HorizontalPodAutoscaler{
				autoscaler("plain", "apps/v1", "Deployment", "plain", metric),
				autoscaler("web", v1alpha1.SchemeGroupVersion.String(), v1alpha1.BalancerKind, "web", metric),
			} {
				hpa.Spec.MinReplicas = new(int32(replicas))
				s.create(hpa)
			}
			s.kubectl("wait", "horizontalpodautoscalers", "--all", "--for=condition=ScalingActive", "--timeout=2m")
			scales := s.recordScales()
			balancers := record[*v1alpha1.Balancer](s, s.Balancers.BalancerV1alpha1().RESTClient(), "balancers")
			defer func() {
				var asked []int32
				for _, state := range balancers.history() {
					asked = append(asked, *state["web"].Spec.Replicas)
				}
				t.Logf("The HPA asked for %v. The plain Deployment had %v.", slices.Compact(asked), scales.sizes("plain"))
			}()

			taintMark(v1alpha1.EvacuateTaint)(s, zone, true)
			s.waitAutoscaled(metrics, replicas)
			scales.requireSizes("plain", replicas)
		})
	}
}

// Such a StatefulSet neither adds nor removes a pod while one with a lower ordinal is not Ready.
func TestOrderedStatefulSetBehindAnUnreadyPodHoldsUpNothingElse(t *testing.T) {
	s := newScenario(t)
	for _, workload := range []fixture.DeploymentBuilder{plain().Replicas(4), fixture.Deployment("a")} {
		set := workload.AsStatefulSet()
		set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
		s.create(set)
	}
	s.create(fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Kind("a", "apps/v1", "StatefulSet").Replicas(8).Fallback(quickUnreadyFallback()))
	s.waitReadyPods(split{"plain": 4, "a": 4, "b": 4})
	s.waitBalancer("web", isBalanced)
	s.breakPod("plain-0")
	mend := s.breakPod("a-0")
	s.waitBalancer("web", isCovered)
	pods := s.recordPods()
	waitReady := func(least, most int32) {
		t.Helper()
		eventually(t, func() error {
			if ready := s.readyPods(); ready["a"]+ready["b"] < least || ready["a"]+ready["b"] > most {
				return fmt.Errorf("the Ready pods are %v, want %d to %d in a and b", ready, least, most)
			}
			return nil
		})
	}

	t.Log("Both keep two pods too many when they are halved. The other target shrinks all the same.")
	s.kubectl("scale", "statefulset/plain", "--replicas=2")
	s.scaleBalancer("web", 4)
	s.waitBalancer("web")
	waitReady(4, 4+2)
	t.Logf("The Ready pods are %v.", s.readyPods())
	consistently(t, 3*time.Second, func() error { return s.readyPods().is("Ready pods", split{"plain": 3}) })

	t.Log("The other target stands in for the pods that the StatefulSet does not add.")
	s.patchFallback("web", `{"startupTimeoutSeconds": 5}`)
	s.scaleBalancer("web", 12)
	waitReady(12, 12+2)

	s.patchFallback("web", fmt.Sprintf(`{"startupTimeoutSeconds": %d}`, never))
	mend()
	s.waitReadyPods(split{"a": 6, "b": 6})
	s.waitBalancer("web", isBalanced, isNotDegraded)

	t.Log("A move away from it finishes, though it cannot shrink step by step.")
	s.breakPod("a-0")
	s.waitBalancer("web", isCovered)
	s.editBalancer("web", func(b fixture.BalancerBuilder) { b.Priority("b", "a") })
	s.waitReadyPods(split{"a": 0, "b": 12})
	s.waitBalancer("web", isBalanced)

	ready := pods.counts(func(pod *corev1.Pod) bool {
		return harness.PodReady(pod) && pod.Labels[fixture.AppLabel] == fixture.App
	})
	if slices.Min(ready) < 4 {
		t.Errorf("the Ready pods dipped below 4: %v", ready)
	}
}
