package e2e

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func rollBy(deployment fixture.DeploymentBuilder, surge, unavailable int32) fixture.DeploymentBuilder {
	deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
		MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable)),
	}
	return deployment
}

// With the default timeouts, a pod that was steered wrongly would wait for longer than the test.
func TestSpreadRolloutEndsAtTheSplitWithNoPodMoved(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		surge, unavailable int32
		podsPerNode        int
	}{"with surge": {2, 0, 100}, "one pod a node and no surge": {0, 1, 1}, "one pod a node": {1, 1, 1}} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.addSite("regular-a", roomFor(test.podsPerNode), func(options *harness.ZoneOptions) { options.Nodes = 2 })
			s.addSite("spot-a", roomFor(test.podsPerNode), func(options *harness.ZoneOptions) { options.Nodes = 6 })
			s.startSpread(rollBy(s.siteDeployment(8), test.surge, test.unavailable), regularAndSpot(1, 3))
			s.waitBalancedOn(split{"regular-a": 2, "spot-a": 6})
			pods := s.recordPods()
			for range 2 {
				s.rollOut()
				s.waitBalancedOn(split{"regular-a": 2, "spot-a": 6})
			}
			pods.requireCreated(3 * 8)
			pods.requireNoDip(8 - int(test.unavailable))
		})
	}
}

func TestSpreadRolloutFinishesWhileSpotIsFull(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	spot := s.addSite("spot-a")
	s.startSpread(rollBy(s.siteDeployment(4), 1, 0), regularAndSpot(1, 3).Fallback(quickFallback()))
	s.waitBalancedOn(split{"regular-a": 1, "spot-a": 3})
	pods := s.recordPods()

	s.setRoom(spot, 0)
	s.rollOut()
	s.waitSites(split{"regular-a": 4})
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonCovered)
	s.setRoom(spot, 10)
	s.waitBalancedOn(split{"regular-a": 1, "spot-a": 3})
	pods.requireNoDip(4)
}

func TestSpreadDoesNotBlameAPoolForABadImage(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	s.startSpread(rollBy(s.siteDeployment(4), 2, 0), regularAndSpot(1, 3))
	s.waitBalancedOn(split{"regular-a": 1, "spot-a": 3})
	s.editSpread(func(b fixture.SpreadBuilder) { b.Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: 2}) })
	pods := s.recordPods()

	s.editDeployment("web", func(d fixture.DeploymentBuilder) {
		d.Image(harness.ImageCrashing).Spec.ProgressDeadlineSeconds = new(int32(6))
	})
	s.waitSpreadCondition(v1alpha1.ConditionReady, false, v1alpha1.ReasonPodsCrashing, "2 of 6 pods")
	s.waitSpreadCondition(v1alpha1.ConditionRolledOut, false, v1alpha1.ReasonRolloutFailed)
	s.waitSpreadCondition(v1alpha1.ConditionDegraded, false, v1alpha1.ReasonCompleted)
	s.kubectl("rollout", "undo", "deployment/web")
	s.waitBalancedOn(split{"regular-a": 1, "spot-a": 3})
	pods.requireNoDip(4)
	// If both new pods were in one pool, an extra one has tested the other.
	pods.requireCreated(4 + 2 + min(1, slices.Max(pods.counts(isExtraPod))))
}

func TestSpreadsExtraPodsDoNotOutliveTheirRevision(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	s.startSpread(s.siteDeployment(2).Image(harness.ImageManual), regularAndSpot(1, 0))
	s.waitSitesWorking(split{"regular-a": 2}, "regular-a")
	s.editSpread(func(b fixture.SpreadBuilder) { b.Weights(0, 1) })
	s.waitExtraPods(2)
	s.editDeployment("web", func(d fixture.DeploymentBuilder) { d.Image(harness.ImageHealthy) })
	s.waitBalancedOn(split{"spot-a": 2})
	if pods := s.pods(""); slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && pod.Spec.Containers[0].Image != harness.ImageHealthy
	}) {
		t.Error("a pod of the old revision is left")
	}
}
