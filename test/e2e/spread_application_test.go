package e2e

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestSpreadOnlySteersARecreateDeployment(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	deployment := s.siteDeployment(4)
	deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	s.create(deployment)
	s.waitSites(split{"regular-a": 4})
	s.addSite("spot-a")
	pods := s.recordPods()

	s.create(regularAndSpot(1, 3))
	s.waitSpreadCondition(v1alpha1.ConditionMovable, false, v1alpha1.ReasonRecreateStrategy)
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonMisplaced, "3 misplaced pods", "Recreate")
	pods.requireCreated(4)
	s.rollOut()
	s.waitBalancedOn(split{"regular-a": 1, "spot-a": 3})
	pods.requireCreated(8)
	pods.requireAtMost(4)
}

func TestSpreadNeverSteersAPodAgainstItsVolume(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-b")
	s.apply(fmt.Sprintf(`
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  csi: {driver: example.com, volumeHandle: data}, claimRef: {namespace: %[1]s, name: data},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}},
  spec: {accessModes: [ReadWriteOnce], volumeName: %[1]s, resources: {requests: {storage: 1Gi}}}}`, s.namespace))
	pods := s.recordPods()
	s.startSpread(s.siteDeployment(1).Pod(func(pod *corev1.PodSpec) {
		pod.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
		}}}
	}), regularAndSpot(1, 9))
	s.waitBalancedOn(split{"regular-a": 1})
	s.waitSpreadCondition(v1alpha1.ConditionMovable, false, v1alpha1.ReasonReadWriteOnceClaim, "data")
	pods.requireCreated(1)
}

func TestSpreadDoesNotMoveProtectedPods(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.create(s.siteDeployment(4))
	s.waitSites(split{"regular-a": 4})
	s.addSite("spot-a")
	before := s.ownPods()
	for i, mark := range []string{"karpenter.sh/do-not-disrupt=true", "cluster-autoscaler.kubernetes.io/safe-to-evict=false", corev1.PodDeletionCost + "=-50"} {
		s.kubectl("annotate", "pod", before[i].Name, mark)
	}
	pods := s.recordPods()

	s.create(regularAndSpot(0, 1))
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonMisplaced, "3 misplaced pods")
	s.waitSpreadCondition(v1alpha1.ConditionMovable, false, v1alpha1.ReasonPodsProtected)
	s.waitSites(split{"regular-a": 3, "spot-a": 1})
	s.kubectl("get", "pods", before[0].Name, before[1].Name, before[2].Name)
	pods.requireCreated(5)

	t.Log("The application's deletion cost decides a scale-in.")
	s.scaleWeb(3)
	s.waitSites(split{"regular-a": 2, "spot-a": 1})
	s.kubectl("wait", "--for=delete", "pod/"+before[2].Name, "--timeout="+harness.Patience.String())
}

func TestSpreadKeepsTheDeletionCostOfATemplate(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	deployment := s.siteDeployment(4)
	deployment.Spec.Template.Annotations = map[string]string{corev1.PodDeletionCost: "7"}
	s.startSpread(deployment, regularAndSpot(1, 3))
	s.waitBalancedOn(split{"regular-a": 1, "spot-a": 3})
	for _, pod := range s.pods("") {
		if cost := pod.Annotations[corev1.PodDeletionCost]; cost != "7" {
			t.Errorf("a pod has the cost %q", cost)
		}
	}
}

func TestSpreadTakesOverAConstraintOnItsKey(t *testing.T) {
	s := newScenario(t)
	s.addSite("spot-a")
	s.addSite("spot-b")
	s.startSpread(s.siteDeployment(6).Pod(func(pod *corev1.PodSpec) {
		pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, MinDomains: new(int32(3)), WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{fixture.AppLabel: fixture.App}},
		}}
	}), overZones())
	s.waitBalancedOn(split{"spot-a": 3, "spot-b": 3})
	s.waitSpreadCondition(v1alpha1.ConditionSteering, true, v1alpha1.ReasonConstraintTakenOver, corev1.LabelTopologyZone)
}
