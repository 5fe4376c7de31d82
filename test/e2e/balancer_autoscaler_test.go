package e2e

import (
	"fmt"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func autoscaler(name, apiVersion, kind, target string, metrics ...autoscalingv2.MetricSpec) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: apiVersion, Kind: kind, Name: target},
			MaxReplicas:    40,
			Metrics:        metrics,
		},
	}
}

func TestHPAReachesItsSizeDuringAFallback(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		metric autoscalingv2.MetricSpec
		// load sets a load that, without a fault, takes that many replicas.
		load func(metrics *harness.MetricsServer, namespace string, replicas int64)
	}{
		"cpu": {
			autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
				Name:   corev1.ResourceCPU,
				Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(50))},
			}},
			func(metrics *harness.MetricsServer, namespace string, replicas int64) {
				metrics.SetCPULoad(namespace, replicas*fixture.PodMillicores/2)
			},
		},
		"external": {
			autoscalingv2.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{
				Metric: autoscalingv2.MetricIdentifier{Name: "queue"},
				Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: new(resource.MustParse("10"))},
			}},
			func(metrics *harness.MetricsServer, namespace string, replicas int64) {
				metrics.SetExternal(namespace, "queue", replicas*10)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			metrics := sharedMetrics(t)
			s.createDeployments("a", "b")
			s.create(s.unschedulable("c"), fixture.Balancer("web", "a", "b", "c").Replicas(6).Fallback(quickFallback()))
			s.waitBalancer("web", isCovered)
			test.load(metrics, s.namespace, 6)
			s.create(autoscaler("web", v1alpha1.SchemeGroupVersion.String(), v1alpha1.BalancerKind, "web", test.metric))

			for _, want := range []int32{12, 5} {
				test.load(metrics, s.namespace, int64(want))
				reached := s.waitAutoscaled(metrics, want)
				consistently(t, 3*harness.HPASyncPeriod, func() error {
					if now := s.balancer("web"); now.Generation != reached.Generation {
						return fmt.Errorf("the HPA went on from %d to %d", *reached.Spec.Replicas, *now.Spec.Replicas)
					}
					return nil
				})
				must(t, s.readyPods().sumsTo(*reached.Spec.Replicas))
			}
		})
	}
}

// With the probe counted as idle, the average is 107% of the target, which an HPA tolerates.
func TestProbeDoesNotHoldAnHPABack(t *testing.T) {
	s := newScenario(t)
	metrics := sharedMetrics(t)
	s.createDeployments("a")
	s.create(s.unschedulable("b"), fixture.Balancer("web", "a", "b").Replicas(2).Fallback(quickFallback()))
	s.waitBalancer("web", isCovered)
	s.waitReplicas(split{"a": 2, "b": 1})
	metrics.SetPodMemory(s.namespace, 160<<20)
	hpa := autoscalerOnMemory()
	hpa.Spec.ScaleTargetRef.APIVersion, hpa.Spec.ScaleTargetRef.Kind = v1alpha1.SchemeGroupVersion.String(), v1alpha1.BalancerKind
	hpa.Spec.MaxReplicas = 4
	s.create(hpa)
	s.waitReplicas(split{"a": 4, "b": 1})
}

// waitAutoscaled waits until the Balancer runs its size, give or take the one probe, and the HPA has
// no evaluation left that began while the pods were still coming or going.
func (s *scenario) waitAutoscaled(metrics *harness.MetricsServer, want int32) (reached *v1alpha1.Balancer) {
	s.t.Helper()
	runsItsSize := func(b *v1alpha1.Balancer) error {
		if got := *b.Spec.Replicas; got < want-1 || got > want+1 || b.Status.ReadyReplicas != got {
			return fmt.Errorf("%d replicas, %d of them Ready, want about %d", got, b.Status.ReadyReplicas, want)
		}
		return nil
	}
	eventually(s.t, func() error {
		reached = s.waitBalancer("web", isCovered, runsItsSize)
		// The next read may belong to such an evaluation. By the one after, it has been acted on.
		before := metrics.Reads(s.namespace)
		eventually(s.t, func() error {
			if reads := metrics.Reads(s.namespace) - before; reads < 2 {
				return fmt.Errorf("the HPA has read its metric %d times", reads)
			}
			return nil
		})
		if now := s.balancer("web"); now.Generation != reached.Generation {
			return fmt.Errorf("the HPA went on from %d to %d", *reached.Spec.Replicas, *now.Spec.Replicas)
		}
		return nil
	})
	return reached
}
