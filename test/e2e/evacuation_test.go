package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// quickReturn has timeouts that no test reaches, so only an Evacuation moves its replicas.
var quickReturn = v1alpha1.Fallback{StartupTimeoutSeconds: 3600, UnschedulableTimeoutSeconds: new(int32(3600)), StabilizationSeconds: new(int32(1))}

func (s *scenario) holdSites(want split) {
	s.t.Helper()
	consistently(s.t, 3*time.Second, func() error { return s.checkSites(want) })
}

func TestEvacuationOfASpread(t *testing.T) {
	s := newEvacuationScenario(t)
	first := s.addSite("regular-a")
	s.addSite("regular-b")
	s.startSpread(s.siteDeployment(4), overZones().Fallback(quickReturn))
	s.waitBalancedOn(split{"regular-a": 2, "regular-b": 2})

	pods, name := s.recordPods(), s.evacuate("a")
	s.waitSites(split{"regular-b": 4})
	s.waitEvacuation(name, v1alpha1.ReasonCovered, hasNodesAndPods(1, 0))
	s.waitSpreadCondition(v1alpha1.ConditionDegraded, true, string(v1alpha1.TargetEvacuated), "all.a", "being evacuated")
	if table := s.kubectl("get", "evacuation", name); !regexp.MustCompile(`zone=a +1 +0 +0 +Covered`).MatchString(table) {
		t.Errorf("kubectl shows:\n%s", table)
	}

	// An autoscaler removes the empty node, and later adds another.
	must(t, first.Remove(s.ctx))
	s.waitEvacuation(name, v1alpha1.ReasonCovered, hasNodesAndPods(0, 0))
	s.holdSites(split{"regular-b": 4})
	later := s.addSite("later-a")
	s.waitTainted(later, true)
	s.scaleWeb(6)
	s.waitSites(split{"regular-b": 6})
	s.holdSites(split{"regular-b": 6})
	s.waitExtraPods(0)
	pods.requireNoNewPodFits(s.sitesIn("a"))
	pods.requireNoDip(4)

	pods = s.recordPods()
	s.expireSoon(name)
	s.waitBalancedOn(split{"later-a": 3, "regular-b": 3})
	if status := s.waitEvacuation(name, v1alpha1.ReasonExpired); status.ExpirationTime == nil {
		t.Error("the status does not say when it expired")
	}
	pods.requireNoDip(6)
}

func TestEvacuationOfPartOfAPool(t *testing.T) {
	s := newEvacuationScenario(t)
	s.addSite("spot-a")
	s.addSite("regular-b")
	s.startSpread(s.siteDeployment(4), regularAndSpot(1, 1).Fallback(quickReturn))
	s.waitBalancedOn(split{"spot-a": 2, "regular-b": 2})

	// The pool is not tied to the zone, so its probe may ask for a spot node in any other.
	pods, name := s.recordPods(), s.evacuate("a")
	s.waitSites(split{"regular-b": 4})
	s.waitExtraPods(1)
	elsewhere := s.addSite("spot-b")
	s.waitSites(split{"spot-b": 2, "regular-b": 2})
	pods.requireNoNewPodFits(labels.Merge(s.sitesIn("a"), labels.Set{sitePool: "spot"}))
	pods.requireNoDip(4)

	// A probe that waits with the affinity does not outlast the Evacuation.
	s.kubectl("taint", "node", elsewhere.NodeNames[0], v1alpha1.EvacuateTaint+":NoSchedule")
	s.waitSites(split{"regular-b": 4})
	s.waitExtraPods(1)
	s.kubectl("delete", "evacuation", name)
	s.waitSites(split{"spot-a": 2, "regular-b": 2})
	must(t, s.checkTainted(elsewhere, true))
	pods.requireNoDip(4)
}

func TestEvacuationOfABalancer(t *testing.T) {
	for key, values := range map[string][2]string{corev1.LabelTopologyZone: {"a", "b"}, sitePool: {"one", "two"}} {
		t.Run("pinned by "+key[strings.Index(key, "/")+1:], func(t *testing.T) {
			s := newEvacuationScenario(t)
			first := s.addSite("one-a")
			s.addSite("two-b")
			s.create(s.deploymentOn("a", key, values[0]), s.deploymentOn("b", key, values[1]).Image(harness.ImageSlow),
				fixture.Balancer("web", "a", "b").Replicas(4).Min("a", 1).Strategy("1", "0").Fallback(quickReturn))
			s.waitRunning(split{"a": 2, "b": 2})

			pods, scales, name := s.recordPods(), s.recordScales(), s.evacuate("a")
			s.waitRunning(split{"a": 0, "b": 4})
			s.waitBalancer("web", isCovered, hasTargetReason("a", v1alpha1.TargetEvacuated))
			s.waitEvacuation(name, v1alpha1.ReasonCovered, hasNodesAndPods(1, 0))

			must(t, first.Remove(s.ctx))
			s.holdReplicas(split{"a": 0, "b": 4})
			s.waitTainted(s.addSite("later-a", func(o *harness.ZoneOptions) { o.Labels[sitePool] = "one" }), true)
			s.holdReplicas(split{"a": 0, "b": 4})
			scales.requireSizes("a", 2, 1, 0)

			s.kubectl("delete", "evacuation", name)
			s.waitRunning(split{"a": 2, "b": 2})
			s.waitBalancer("web", isBalanced)
			pods.requireNoDip(4)
			pods.requireAtMost(5)
		})
	}
}

func TestEvacuationOfAnInnerBalancer(t *testing.T) {
	for name, fallback := range map[string]*v1alpha1.Fallback{"with a fallback": &quickReturn, "without one": nil} {
		t.Run(name, func(t *testing.T) {
			s := newEvacuationScenario(t)
			s.addSite("one-a")
			s.addSite("two-b")
			inZoneA := func(name string) fixture.DeploymentBuilder {
				return s.deploymentOn(name, corev1.LabelTopologyZone, "a").Label("half", "inner")
			}
			inner := fixture.Balancer("inner", "a", "set").Selecting("half", "inner").Kind("set", "apps/v1", "StatefulSet").Replicas(0)
			inner.Spec.Policy.Fallback = fallback
			s.create(inZoneA("a"), inZoneA("set").AsStatefulSet(), s.deploymentOn("b", corev1.LabelTopologyZone, "b"), inner,
				fixture.Balancer("web", "inner", "b").Kind("inner", v1alpha1.SchemeGroupVersion.String(), v1alpha1.BalancerKind).Replicas(4).Fallback(quickReturn))
			s.waitReadyPods(split{"a": 1, "set": 1, "b": 2})

			pods, name := s.recordPods(), s.evacuate("a")
			s.waitReadyPods(split{"a": 0, "set": 0, "b": 4})
			s.waitBalancer("web", isCovered, hasTargetReason("inner", v1alpha1.TargetEvacuated))
			s.holdReplicas(split{"a": 0, "b": 4})
			pods.requireNoNewPodFits(s.sitesIn("a"))

			s.kubectl("delete", "evacuation", name)
			s.waitReadyPods(split{"a": 1, "set": 1, "b": 2})
			pods.requireNoDip(4)
		})
	}
}

func TestEvacuationsLeaveASpreadNowhere(t *testing.T) {
	s := newEvacuationScenario(t)
	a, b := s.addSite("regular-a"), s.addSite("regular-b")
	spread := overZones().Fallback(quickReturn)
	spread.Spec.Strategy = fixture.Balancer("").Strategy("100%", "2").Spec.Strategy
	s.startSpread(s.siteDeployment(4), spread)
	s.waitBalancedOn(split{"regular-a": 2, "regular-b": 2})
	s.evacuate("a")
	s.waitSites(split{"regular-b": 4})

	pods, second := s.recordPods(), s.evacuate("b")
	s.waitTainted(a, true)
	s.waitTainted(b, true)
	s.waitEvacuation(second, v1alpha1.ReasonUncovered, namesUncovered(v1alpha1.SpreadKind, "web", 4, "0 of 4"))
	s.holdSites(split{"regular-b": 4})
	for _, zone := range []string{"a", "b"} {
		pods.requireNoNewPodFits(s.sitesIn(zone))
	}

	s.kubectl("delete", "evacuation", second)
	s.waitExtraPods(0)
	s.holdSites(split{"regular-b": 4})
	for name := range pods.history()[0] {
		if pod := pods.history()[0][name]; harness.PodReady(pod) && !slices.ContainsFunc(s.ownPods(), func(p corev1.Pod) bool { return p.UID == pod.UID }) {
			t.Errorf("pod %s was removed", name)
		}
	}
}

func TestEvacuationsLeaveABalancerNowhere(t *testing.T) {
	s := newEvacuationScenario(t)
	s.addSite("one-a")
	s.addSite("two-b")
	s.create(s.deploymentOn("a", corev1.LabelTopologyZone, "a"), s.deploymentOn("b", corev1.LabelTopologyZone, "b"),
		fixture.Balancer("web", "a", "b").Replicas(4).Strategy("100%", "2").Fallback(quickReturn))
	s.waitRunning(split{"a": 2, "b": 2})
	s.evacuate("a")
	s.waitRunning(split{"a": 0, "b": 4})
	s.waitBalancer("web", isCovered)

	pods, second := s.recordPods(), s.evacuate("b")
	s.waitEvacuation(second, v1alpha1.ReasonUncovered, namesUncovered(v1alpha1.BalancerKind, "web", 4, "0 of 4"))
	s.holdReplicas(split{"a": 0, "b": 4})
	s.kubectl("delete", "evacuation", second)
	s.waitBalancer("web", isCovered)
	s.holdReplicas(split{"a": 0, "b": 4})
	pods.requireUntouched()
}

func TestEvacuationNamesWhatIsNotCovered(t *testing.T) {
	s := newEvacuationScenario(t)
	site := s.addSite("one-a")
	s.addSite("two-b")
	s.create(s.deploymentOn("a", sitePool, "one"), s.deploymentOn("b", sitePool, "two"), fixture.Balancer("web", "a", "b").Replicas(4))
	s.waitRunning(split{"a": 2, "b": 2})
	const bare = v1alpha1.MaxUncovered + 5
	for i := range bare {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("bare-%02d", i)}, Spec: s.siteDeployment(0).Spec.Template.Spec}
		pod.Spec.NodeName = site.NodeNames[0]
		s.create(pod)
	}

	name := s.evacuate("a")
	status := s.waitEvacuation(name, v1alpha1.ReasonUncovered, hasNodesAndPods(1, bare+2),
		namesUncovered(v1alpha1.BalancerKind, "web", 2, "no policy.fallback"), namesUncovered("Pod", "bare-00", 1, "no Spread or Balancer"))
	if len(status.Uncovered) != v1alpha1.MaxUncovered || status.UncoveredWorkloads != bare+1 {
		t.Errorf("it names %d of %d workloads", len(status.Uncovered), status.UncoveredWorkloads)
	}
	must(t, s.replicas().is("replicas", split{"a": 2, "b": 2}))

	s.editBalancer("web", func(b fixture.BalancerBuilder) { b.Fallback(quickReturn) })
	s.waitEvacuation(name, v1alpha1.ReasonCovered, hasNodesAndPods(1, bare))
}
