package e2e

import (
	"errors"
	"slices"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestSpreadCoversAFullPoolAndMovesBack(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	spot := s.addSite("spot-a", roomFor(2))
	s.startSpread(s.siteDeployment(8), regularAndSpot(1, 3).Fallback(quickFallback()))
	s.waitSites(split{"regular-a": 6, "spot-a": 2})
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonCovered)
	s.waitSpreadCondition(v1alpha1.ConditionDegraded, true, string(v1alpha1.TargetUnschedulable), "spot")
	s.waitEvent("web", "Target spot")

	t.Log("The Deployment is whole, and the probe uses no budget.")
	s.waitExtraPods(1)
	s.kubectl("rollout", "status", "deployment/web", "--timeout="+harness.Patience.String())
	s.createBudget()
	pods := s.recordPods()

	s.setRoom(spot, 10)
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 6})
	pods.requireNoDip(8)
}

func TestSpreadCoversADeadZoneAndMovesBack(t *testing.T) {
	s := newScenario(t)
	s.addSite("spot-a")
	s.addSite("spot-b")
	c := s.addSite("spot-c")
	s.startSpread(s.siteDeployment(12), overZones().Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: never, StabilizationSeconds: new(int32(1))}))
	s.waitBalancedOn(split{"spot-a": 4, "spot-b": 4, "spot-c": 4})

	c.Kwok.Kill()
	s.waitSites(split{"spot-a": 6, "spot-b": 6})
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonCovered, "all.c")
	s.kubectl("rollout", "status", "deployment/web", "--timeout="+harness.Patience.String())
	pods := s.recordPods()

	must(t, c.Kwok.Start(s.ctx))
	s.waitBalancedOn(split{"spot-a": 4, "spot-b": 4, "spot-c": 4})
	pods.requireNoDip(12)
}

func TestSpreadDeletesNoPodWhenAllNodesSeemDead(t *testing.T) {
	s := newScenario(t)
	sites := []*harness.Zone{s.addSite("spot-a"), s.addSite("spot-b")}
	s.startSpread(s.siteDeployment(4).Image(harness.ImageManual), overZones())
	s.waitSitesWorking(split{"spot-a": 2, "spot-b": 2}, "spot-a", "spot-b")
	before := s.ownPods()
	for _, site := range sites {
		taintMark("node.cloudprovider.kubernetes.io/shutdown")(s, site, true)
	}
	s.waitSpreadCondition(v1alpha1.ConditionReady, false, v1alpha1.ReasonUnplaced, "4 replicas")
	s.setSitesReady(false, "spot-a", "spot-b")
	consistently(t, 3*time.Second, func() error {
		if !slices.EqualFunc(before, s.ownPods(), func(a, b corev1.Pod) bool { return a.UID == b.UID }) {
			return errors.New("a pod was replaced")
		}
		return nil
	})
}

func TestSpreadCoversANoticeAndMovesBack(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	spot := s.addSite("spot-a")
	s.startSpread(s.siteDeployment(8), regularAndSpot(1, 3).Fallback(quickFallback()))
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 6})
	pods := s.recordPods()

	notice := taintMark("aws-node-termination-handler/spot-itn")
	notice(s, spot, true)
	s.waitSites(split{"regular-a": 8})
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonCovered)
	notice(s, spot, false)
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 6})
	pods.requireNoDip(8)
}

// The nodes must be empty within harness.Patience, so no default timeout can be what covers them.
func TestSpreadCoversAReclaim(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	spot := s.addSite("spot-a")
	s.startSpread(s.siteDeployment(8), regularAndSpot(1, 3))
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 6})
	s.createBudget()
	pods := s.recordPods()

	s.reclaim(spot)
	s.evictFrom(spot.NodeNames...)
	s.waitSites(split{"regular-a": 8})
	pods.requireNoDip(7)
}

func TestSpreadCoversPodsThatCrashInOnePool(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	fallback := quickFallback()
	fallback.UnreadyTimeoutSeconds = new(int32(1))
	s.startSpread(s.siteDeployment(4).Image(harness.ImageManual), regularAndSpot(1, 1).Fallback(fallback))
	s.waitSitesWorking(split{"regular-a": 2, "spot-a": 2}, "regular-a", "spot-a")
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonBalanced)

	s.setSitesReady(false, "spot-a")
	s.waitSitesWorking(split{"regular-a": 4}, "regular-a")
	s.waitSpreadCondition(v1alpha1.ConditionDegraded, true, string(v1alpha1.TargetPodsUnready), "spot")
	pods := s.recordPods()
	s.waitSitesWorking(split{"regular-a": 2, "spot-a": 2}, "regular-a", "spot-a")
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 2})
	pods.requireNoDip(4)
}

func TestSpreadTriesAnotherPoolWhenAllPodsCrashInOne(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	fallback := quickFallback()
	fallback.UnreadyTimeoutSeconds = new(int32(1))
	spread := regularAndSpot(1, 1).Fallback(fallback)
	spread.Spec.Policy.PolicyName, spread.Spec.Policy.Priorities = v1alpha1.PriorityPolicy, &v1alpha1.Priorities{TargetOrder: []string{"spot", "regular"}}
	s.startSpread(s.siteDeployment(3).Image(harness.ImageManual), spread)
	s.waitSitesWorking(split{"spot-a": 3}, "spot-a")
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonBalanced)

	s.setSitesReady(false, "spot-a")
	s.waitSpreadCondition(v1alpha1.ConditionReady, false, v1alpha1.ReasonPodsCrashing, "3 of 3 pods")
	s.waitExtraPods(1)
	s.waitSpreadCondition(v1alpha1.ConditionDegraded, false, v1alpha1.ReasonCompleted)
	s.waitSitesWorking(split{"regular-a": 3}, "regular-a")
}

func TestSpreadRunsPodsAnywhereWhenNoPoolHasRoom(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a", roomFor(1))
	spot := s.addSite("spot-a", roomFor(1))
	s.addSite("other-a")
	s.startSpread(s.siteDeployment(4), regularAndSpot(1, 1).Fallback(quickFallback()))
	s.waitSites(split{"regular-a": 1, "spot-a": 1, "other-a": 2})
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonUnplaced, "2 replicas")
	s.setRoom(spot, 10)
	s.waitSites(split{"regular-a": 1, "spot-a": 3})
}

func TestSpreadEndsADrainThatABudgetWouldBlock(t *testing.T) {
	t.Parallel()
	for name, zones := range map[string][]string{"two zones": {"spot-a", "spot-b"}, "one zone": {"spot-a", "regular-a"}} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			sites := map[string]*harness.Zone{zones[0]: s.addSite(zones[0]), zones[1]: s.addSite(zones[1])}
			s.startSpread(s.siteDeployment(1).Image(harness.ImageSlow), overZones())
			s.kubectl("create", "poddisruptionbudget", "web", "--selector=app=web", "--min-available=1")
			s.waitOnlyReadyPods(1)
			pods, drained := s.recordPods(), s.siteOf(&s.ownPods()[0])

			s.kubectl("cordon", sites[drained].NodeNames[0])
			s.evictFrom(sites[drained].NodeNames...)
			s.waitSites(split{zones[1-slices.Index(zones, drained)]: 1})
			pods.requireNoDip(1)
		})
	}
}

func TestSpreadLeavesAnOrdinaryDrainAlone(t *testing.T) {
	s := newScenario(t)
	site := s.addSite("spot-a", twoNodes)
	s.startSpread(s.siteDeployment(4), overZones())
	s.waitBalancedOn(split{"spot-a": 4})
	s.createBudget()
	pods := s.recordPods()
	s.kubectl("cordon", site.NodeNames[0])
	s.evictFrom(site.NodeNames[0])
	s.waitBalancedOn(split{"spot-a": 4})
	if extra := pods.counts(isExtraPod); slices.Max(extra) > 0 {
		t.Errorf("the extra pods were %v", extra)
	}
}

// Each pod uses 85% of the HPA's target, so 24 Ready pods beside each other would make it ask for 21.
func TestSpreadMovesDriveNoHPAUp(t *testing.T) {
	s := newScenario(t)
	metrics := sharedMetrics(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	s.startSpread(s.siteDeployment(20).Image(harness.ImageSlow), regularAndSpot(1, 0))
	s.waitBalancedOn(split{"regular-a": 20})
	metrics.SetPodMemory(s.namespace, 85<<20)
	hpa := autoscalerOnMemory()
	hpa.Spec.MinReplicas = new(int32(20))
	s.create(hpa)
	s.kubectl("wait", "horizontalpodautoscaler/web", "--for=condition=ScalingActive", "--timeout="+harness.Patience.String())
	pods, scales := s.recordPods(), s.recordScales()

	s.editSpread(func(b fixture.SpreadBuilder) { b.Weights(1, 1) })
	s.waitBalancedOn(split{"regular-a": 10, "spot-a": 10})
	scales.requireSizes("web", 20)
	if ready := pods.counts(harness.PodReady); slices.Min(ready) < 20 || slices.Max(ready) > 22 {
		t.Errorf("the Ready pods were %v, want 20 to 22", ready)
	}
}

// With the probe counted as idle, the average is 107% of the target, which an HPA tolerates.
func TestSpreadsProbeDoesNotHoldAnHPABack(t *testing.T) {
	s := newScenario(t)
	metrics := sharedMetrics(t)
	s.addSite("regular-a")
	s.addSite("spot-a", roomFor(1))
	s.startSpread(s.siteDeployment(2), regularAndSpot(0, 1).Fallback(quickFallback()))
	s.waitSites(split{"regular-a": 1, "spot-a": 1})
	s.waitExtraPods(1)
	metrics.SetPodMemory(s.namespace, 160<<20)
	hpa := autoscalerOnMemory()
	hpa.Spec.MaxReplicas = 4
	s.create(hpa)
	s.waitSites(split{"regular-a": 3, "spot-a": 1})
	s.waitExtraPods(1)
}

// autoscalerOnMemory returns an HPA for the Deployment "web" that aims at 100 MiB a pod.
func autoscalerOnMemory() *autoscalingv2.HorizontalPodAutoscaler {
	return autoscaler("web", "apps/v1", "Deployment", "web", autoscalingv2.MetricSpec{
		Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
			Name: corev1.ResourceMemory, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: new(resource.MustParse("100Mi"))},
		},
	})
}
