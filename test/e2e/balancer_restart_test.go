package e2e

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/faults"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// The tests here stop or blind the manager, so they take turns on a cluster of their own. It has no
// pod garbage collector: the pods of a deleted node stay Ready, as they do for a minute elsewhere.
func TestManagerThatMissesNews(t *testing.T) {
	t.Parallel()
	cluster := newClusterWithPods(t)
	proxy, manager := startProxiedManager(t, cluster)

	t.Run("a node is deleted while no manager runs", func(t *testing.T) {
		s := newScenarioOn(t, cluster)
		zone := s.startHalfInZone()
		manager.Kill()
		must(t, zone.Remove(s.ctx))

		must(t, manager.Start(s.ctx))
		s.waitRunning(split{"b": 4})
		s.waitBalancer("web", isCovered, isDegradedBy("a", v1alpha1.TargetNodeDown))
	})
	t.Run("a node is deleted just before a restart", func(t *testing.T) {
		s := newScenarioOn(t, cluster)
		must(t, s.startHalfInZone().Remove(s.ctx))
		s.waitRunning(split{"b": 4})
		s.waitBalancer("web", isCovered)
		scales := s.recordScales()

		must(t, manager.Restart(s.ctx))
		s.waitNextSync("web")
		s.holdReplicas(split{"b": 4})
		s.waitBalancer("web", isCovered, hasTarget("a", "no Ready pod", func(a v1alpha1.TargetStatus) bool { return a.ReadyReplicas == 0 }))
		scales.requireSizes("b", 4)
	})
	t.Run("only a list shows that pods are on a node with a notice", func(t *testing.T) {
		s := newScenarioOn(t, cluster)
		s.create(fixture.Deployment("a").InZone(s.zoneName("a")), fixture.Deployment("b"),
			fixture.Balancer("web", "a", "b").Replicas(2).Priority("a", "b").Fallback(patientFallback()))
		s.waitReplicas(split{"a": 2})
		defer proxy.HoldWatches("pods")()
		labelMark("cloud.google.com/active-node-maintenance", "ONGOING")(s, s.addZone("a"), true)
		s.waitReadyPods(split{"a": 2})

		s.patchFallback("web", `{"startupTimeoutSeconds": 1}`)
		s.waitEvent("web", "NodeLeaving")
	})
	t.Run("pods cannot be listed", func(t *testing.T) { faultFailsTheListOfPods(newScenarioOn(t, cluster), proxy) })
	t.Run("a Spread's pods cannot be listed", func(t *testing.T) { faultFailsTheListOfASpreadsPods(newScenarioOn(t, cluster), proxy) })
}

// startHalfInZone runs four replicas, and returns the zone of the two in target "a".
func (s *scenario) startHalfInZone() *harness.Zone {
	s.t.Helper()
	zone := s.addZone("a")
	s.create(fixture.Deployment("a").InZone(zone.Name), fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Replicas(4).Fallback(patientFallback()))
	s.waitBalancer("web", isBalanced)
	return zone
}

// waitNextSync makes an edit that changes no decision, and waits until status answers it.
func (s *scenario) waitNextSync(name string) {
	s.t.Helper()
	s.editBalancer(name, func(b fixture.BalancerBuilder) { b.Max(b.Spec.Targets[0].Name, 1000+int32(b.Generation)) })
	s.waitBalancer(name)
}

// listsPods matches the list with which the manager confirms that a timeout has passed.
func (s *scenario) listsPods(info *request.RequestInfo) bool {
	return info.Namespace == s.namespace && info.Verb == "list" && info.Resource == "pods"
}

func faultFailsTheListOfASpreadsPods(s *scenario, proxy *faults.Proxy) {
	rule := proxy.Inject(s.listsPods, faults.InternalError)
	defer rule.Lift()
	s.addSite("regular-a")
	s.startSpread(s.siteDeployment(4), regularAndSpot(1, 1).Fallback(quickFallback()))
	s.waitSites(split{"regular-a": 4})

	s.addSite("spot-a")
	s.waitSpreadCondition(v1alpha1.ConditionMovable, false, v1alpha1.ReasonPodsUnreadable, "injected by the proxy")
	rule.Lift()
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 2})
}

func faultFailsTheListOfPods(s *scenario, proxy *faults.Proxy) {
	rule := proxy.Inject(s.listsPods, faults.InternalError)
	defer rule.Lift()
	s.create(s.unschedulable("a"), fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Replicas(4).Fallback(quickFallback()))
	namesTheCause := isNotBalancing("PodsUnreadable", "injected by the proxy")
	s.waitBalancer("web", namesTheCause)

	s.scaleBalancer("web", 12)
	eventually(s.t, func() error {
		if ready := s.readyPods(); ready["b"] < 6 {
			return fmt.Errorf("b has not grown to its share of 6: the Ready pods are %v", ready)
		}
		return nil
	})
	s.waitBalancer("web", namesTheCause)

	rule.Lift()
	s.waitRunning(split{"b": 12})
	s.waitBalancer("web", isCovered, hasCondition(v1alpha1.ConditionBalancing, metav1.ConditionTrue, ""))
}

func TestUpgradeFromTheLastReleaseDuringAFallback(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t, runsDeployments)
	must(t, cluster.InstallReleased(t.Context()))
	args := []string{"--leader-elect=false", "-v=4"}
	released := startManager(t, cluster, harness.ManagerOptions{Released: true, Args: args})

	fallback := quickFallback()
	fallback.StabilizationSeconds = new(int32(never))
	startFallback := func() *scenario {
		s := newScenarioOn(t, cluster)
		s.create(s.unschedulable("a").Image(harness.ImageManual), fixture.Deployment("b"),
			fixture.Balancer("web", "a", "b").Replicas(4).Priority("a", "b").Fallback(fallback))
		s.waitReplicas(split{"a": 1, "b": 4})
		s.waitBalancer("web", isCovered)
		eventually(t, func() error { return s.livePods("a").sumsTo(1) })
		return s
	}
	failing, returning := startFallback(), startFallback()
	returning.grantCapacity()
	returning.setReadyPods("a", 1)
	returning.waitReplicas(split{"a": 4})
	returning.setReadyPods("a", 2)
	returning.waitBalancer("web", hasTarget("a", "2 Ready pods", func(a v1alpha1.TargetStatus) bool { return a.ReadyReplicas == 2 }))

	released.Stop()
	scenarios := []*scenario{failing, returning}
	pods, scales := map[*scenario]podRecording{}, map[*scenario]scaleRecording{}
	for _, s := range scenarios {
		pods[s], scales[s] = s.recordPods(), s.recordScales()
	}
	stored := map[*scenario]split{failing: failing.replicas(), returning: returning.replicas()}
	must(t, cluster.Install(t.Context()))
	startManager(t, cluster, harness.ManagerOptions{Args: args})

	for _, s := range scenarios {
		s.waitNextSync("web")
		s.holdReplicas(split{"b": stored[s]["b"]})
	}
	failing.waitBalancer("web", isCovered, isDegradedBy("a", v1alpha1.TargetUnschedulable))
	scales[failing].requireSizes("a", 1)

	failing.grantCapacity()
	for _, s := range scenarios {
		s.patchFallback("web", `{"stabilizationSeconds": 1}`)
		s.waitTurningReady(split{"a": 4, "b": 0})
		s.waitBalancer("web", isBalanced, isNotDegraded)
		pods[s].requireNoDip(4)
		scales[s].requireOnePeak("b", stored[s]["b"])
	}
}
