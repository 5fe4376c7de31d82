package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestSpreadReplacesOnlyMisplacedPods(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.create(s.siteDeployment(8))
	s.waitSites(split{"regular-a": 8})
	s.addSite("spot-a")
	pods, scales := s.recordPods(), s.recordScales()

	s.create(regularAndSpot(1, 3))
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 6})
	pods.requireCreated(8 + 6)
	for _, pod := range s.pods("") {
		pool, _, _ := strings.Cut(s.siteOf(&pod), "-")
		if pod.Labels[v1alpha1.SpreadLabel] != "web" || pod.Labels[v1alpha1.PoolLabel] != pool || pod.Labels[v1alpha1.TargetLabel] != pool ||
			len(pod.OwnerReferences) != 1 || pod.OwnerReferences[0].Kind != "ReplicaSet" || pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] != "" {
			t.Errorf("a pod on %s has %+v", pod.Spec.NodeName, pod.ObjectMeta)
		}
	}

	t.Log("A changed policy moves the difference, and pods that were moved scale in to the right split.")
	s.editSpread(func(b fixture.SpreadBuilder) { b.Weights(1, 1) })
	s.waitBalancedOn(split{"regular-a": 4, "spot-a": 4})
	pods.requireNoDip(8)
	s.scaleWeb(2)
	s.waitBalancedOn(split{"regular-a": 1, "spot-a": 1})
	pods.requireCreated(8 + 6 + 2)
	scales.requireSizes("web", 8, 2)
}

func TestSpreadMovesWithinItsStrategy(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ surge, unavailable int32 }{"one more": {1, 0}, "one fewer": {0, 1}} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.addSite("regular-a")
			s.addSite("spot-a")
			spread := regularAndSpot(1, 0)
			spread.Spec.Strategy = &v1alpha1.Strategy{MaxSurge: new(intstr.FromInt32(test.surge)), MaxUnavailable: new(intstr.FromInt32(test.unavailable))}
			s.startSpread(s.siteDeployment(4), spread)
			s.waitBalancedOn(split{"regular-a": 4})
			pods := s.recordPods()
			s.editSpread(func(b fixture.SpreadBuilder) { b.Weights(0, 1) })
			s.waitBalancedOn(split{"spot-a": 4})
			pods.requireNoDip(4 - int(test.unavailable))
			pods.requireAtMost(4 + int(test.surge))
		})
	}
}

func TestSpreadDividesAmongPoolsAndThenZones(t *testing.T) {
	s := newScenario(t)
	for _, site := range []string{"regular-a", "regular-b", "spot-a", "spot-b"} {
		s.addSite(site)
	}
	spread := regularAndSpot(10, 90)
	spread.Spec.Pools[0].SpreadBy, spread.Spec.Pools[1].SpreadBy = corev1.LabelTopologyZone, corev1.LabelTopologyZone
	waitSplit := func(want split) {
		t.Helper()
		eventually(t, func() error {
			got := split{}
			for _, pod := range s.ownPods() {
				pool, zone, _ := strings.Cut(s.siteOf(&pod), "-")
				got[pool]++
				got[zone]++
			}
			return got.is("the pods", want)
		})
	}
	s.startSpread(s.siteDeployment(10), spread)
	waitSplit(split{"regular": 1, "spot": 9, "a": 5, "b": 5})
	s.editSpread(func(b fixture.SpreadBuilder) { b.Weights(30, 70) })
	s.scaleWeb(6)
	waitSplit(split{"regular": 2, "spot": 4, "a": 3, "b": 3})
	s.scaleWeb(2)
	waitSplit(split{"regular": 1, "spot": 1, "a": 1, "b": 1})
}

func TestSpreadFollowsTheZonesOfItsNodes(t *testing.T) {
	s := newScenario(t)
	s.addSite("spot-a")
	s.addSite("spot-b")
	s.startSpread(s.siteDeployment(6), overZones().Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: never, UnschedulableTimeoutSeconds: new(int32(12))}))
	s.waitBalancedOn(split{"spot-a": 3, "spot-b": 3})
	pods := s.recordPods()

	t.Log("A new zone gets its share.")
	c := s.addSite("spot-c")
	s.waitBalancedOn(split{"spot-a": 2, "spot-b": 2, "spot-c": 2})

	pods.requireNoDip(6)

	t.Log("A zone whose nodes vanish has failed. Its probe asks for a node for a minute, and then it is forgotten.")
	pods = s.recordPods()
	must(t, c.Remove(s.ctx))
	s.waitSites(split{"spot-a": 3, "spot-b": 3})
	s.waitBalancedOn(split{"spot-a": 3, "spot-b": 3})
	probes := pods.counts(func(pod *corev1.Pod) bool {
		return isExtraPod(pod) && pod.Spec.NodeSelector[corev1.LabelTopologyZone] == "c"
	})
	if !slices.Equal(probes, []int{0, 1, 0}) {
		t.Errorf("the zone's probes were %v", probes)
	}
}

func TestSpreadSaysWhenAPoolIsNotSpreadAsAsked(t *testing.T) {
	s := newScenario(t)
	s.addSite("spot-a", func(options *harness.ZoneOptions) { options.Nodes = 3 })
	s.create(s.siteDeployment(0), fixture.Spread("web", v1alpha1.Pool{Name: "racks", SpreadBy: "example.com/rack"}))
	s.waitSpreadCondition(v1alpha1.ConditionDegraded, true, v1alpha1.ReasonNoTopologyValues, "pool racks")

	listed := fixture.ZonalPool("listed")
	for i := range v1alpha1.MaxSpreadTargets - 2 {
		listed.Values = append(listed.Values, v1alpha1.LabelValue(fmt.Sprint("Zone_", i)))
	}
	s.editSpread(func(b fixture.SpreadBuilder) {
		b.Spec.Pools = []v1alpha1.Pool{{Name: "hosts", SpreadBy: corev1.LabelHostname}, listed}
	})
	spread := s.waitSpreadCondition(v1alpha1.ConditionDegraded, true, v1alpha1.ReasonTooManyTargets, "pool hosts")
	if got := len(spread.Status.Targets); got != v1alpha1.MaxSpreadTargets {
		t.Errorf("there are %d targets", got)
	}
}

func TestSpreadReplacesPodsThatWaitOnAMistypedSelector(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	spread := regularAndSpot(1, 1)
	spread.Spec.Pools[1].NodeSelector[sitePool] = "sopt"
	s.startSpread(s.siteDeployment(4), spread)
	s.waitSites(split{"regular-a": 2, notReady: 2})
	s.editSpread(func(b fixture.SpreadBuilder) { b.Spec.Pools[1] = poolOfSites("spot") })
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 2})
}

func TestSpreadPatchesThePodsOfAPool(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.create(s.siteDeployment(2))
	s.waitSites(split{"regular-a": 2})
	s.addSite("spot-a")
	spread := regularAndSpot(1, 1)
	spread.Spec.Pools[1].Patch = &runtime.RawExtension{Raw: []byte(`{"metadata": {"labels": {"tier": "cheap", "app": "not-selected"},
		"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}},
		"spec": {"terminationGracePeriodSeconds": 7, "containers": [{"name": "app", "resources": {"requests": {"memory": "64Mi"}}}]}}`)}
	s.create(spread)
	s.waitBalancedOn(split{"regular-a": 1, "spot-a": 1})
	s.scaleWeb(4)
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 2})
	for _, pod := range s.pods("") {
		requests := pod.Spec.Containers[0].Resources.Requests
		got := fmt.Sprint(pod.Labels["tier"], " ", pod.Labels["app"], " ", *pod.Spec.TerminationGracePeriodSeconds, " ", requests.Cpu(), " ", requests.Memory(),
			" ", pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"])
		if want := map[string]string{"regular-a": " web 30 100m 0 ", "spot-a": "cheap web 7 100m 64Mi true"}[s.siteOf(&pod)]; got != want {
			t.Errorf("a pod on %s has %q, want %q", pod.Spec.NodeName, got, want)
		}
	}
}

func TestHPAScalesASpreadDeploymentWithNoPodReplaced(t *testing.T) {
	s := newScenario(t)
	metrics := sharedMetrics(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	pods := s.recordPods()
	s.startSpread(s.siteDeployment(4), regularAndSpot(1, 3))
	metrics.SetExternal(s.namespace, "queue", 16)
	s.create(autoscaler("web", "apps/v1", "Deployment", "web", autoscalingv2.MetricSpec{
		Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: "queue"},
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: new(resource.MustParse("1"))},
		},
	}))
	s.waitBalancedOn(split{"regular-a": 4, "spot-a": 12})
	metrics.SetExternal(s.namespace, "queue", 4)
	s.waitBalancedOn(split{"regular-a": 1, "spot-a": 3})
	pods.requireCreated(16)
}
