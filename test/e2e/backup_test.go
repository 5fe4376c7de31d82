package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

var (
	podResource        = corev1.SchemeGroupVersion.WithResource("pods")
	replicaSetResource = appsv1.SchemeGroupVersion.WithResource("replicasets")
	deploymentResource = appsv1.SchemeGroupVersion.WithResource("deployments")
	spreadResource     = v1alpha1.SchemeGroupVersion.WithResource("spreads")
	balancerResource   = v1alpha1.SchemeGroupVersion.WithResource("balancers")
)

// backup holds a namespace's objects as a tool like Velero restores them: with no UID, owner, status or node.
type backup struct {
	s       *scenario
	objects map[schema.GroupVersionResource][]unstructured.Unstructured
}

func (s *scenario) backUp() backup {
	s.t.Helper()
	b := backup{s, map[schema.GroupVersionResource][]unstructured.Unstructured{}}
	for _, resource := range []schema.GroupVersionResource{podResource, replicaSetResource, deploymentResource, spreadResource, balancerResource} {
		list, err := s.Dynamic.Resource(resource).Namespace(s.namespace).List(s.ctx, metav1.ListOptions{})
		must(s.t, err)
		for _, object := range list.Items {
			if object.GetDeletionTimestamp() != nil {
				continue
			}
			for _, field := range []string{"metadata.uid", "metadata.resourceVersion", "metadata.ownerReferences", "spec.nodeName", "status"} {
				unstructured.RemoveNestedField(object.Object, strings.Split(field, ".")...)
			}
			b.objects[resource] = append(b.objects[resource], object)
		}
	}
	// Extra pods come first, so that they get a node where there is not room for all.
	slices.SortStableFunc(b.objects[podResource], func(a, b unstructured.Unstructured) int {
		return strings.Compare(b.GetLabels()[v1alpha1.ExtraLabel], a.GetLabels()[v1alpha1.ExtraLabel])
	})
	return b
}

// loseAll deletes all that a backup holds.
func (s *scenario) loseAll() {
	s.t.Helper()
	s.kubectl("delete", "balancers,spreads,deployments", "--all")
	eventually(s.t, func() error {
		if left := s.backUp().objects; len(left)+len(s.pods("")) > 0 {
			return fmt.Errorf("pods, or objects of %d kinds, are left", len(left))
		}
		return nil
	})
}

func (b backup) restore(resources ...schema.GroupVersionResource) {
	b.s.t.Helper()
	for _, resource := range resources {
		for _, object := range b.objects[resource] {
			b.s.create(&object)
		}
	}
}

// restorePods restores the pods, and records them from when so many are Ready.
func (b backup) restorePods(ready int32) podRecording {
	b.s.t.Helper()
	b.restore(podResource)
	eventually(b.s.t, func() error { return b.s.readyPods().sumsTo(ready) })
	return b.s.recordPods()
}

// requireAllAdopted fails unless each Deployment has one ReplicaSet, and those own all pods.
func (s *scenario) requireAllAdopted() {
	s.t.Helper()
	sets, err := s.Client.AppsV1().ReplicaSets(s.namespace).List(s.ctx, metav1.ListOptions{})
	must(s.t, err)
	if deployments := len(s.replicas()); len(sets.Items) != deployments {
		s.t.Errorf("%d Deployments have %d ReplicaSets", deployments, len(sets.Items))
	}
	for _, pod := range s.pods("") {
		if !slices.ContainsFunc(sets.Items, func(set appsv1.ReplicaSet) bool { return metav1.IsControlledBy(&pod, &set) }) {
			s.t.Errorf("the owners of the pod %s are %v", pod.Name, pod.OwnerReferences)
		}
	}
}

func TestRestoringASpreadWithAnExtraPod(t *testing.T) {
	t.Parallel()
	for name, order := range map[string][]schema.GroupVersionResource{
		"last":  {replicaSetResource, deploymentResource, spreadResource},
		"first": {spreadResource, replicaSetResource, deploymentResource},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.addSite("regular-a")
			spot := s.addSite("spot-a", roomFor(1))
			s.startSpread(s.siteDeployment(4), regularAndSpot(1, 1).Fallback(quickFallback()))
			covered := func() {
				s.waitSites(split{"regular-a": 3, "spot-a": 1})
				s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonCovered)
				s.waitExtraPods(1)
			}
			covered()
			saved := s.backUp()
			s.loseAll()

			pods := saved.restorePods(4)
			saved.restore(order...)
			covered()
			s.setRoom(spot, 2)
			s.waitBalancedOn(split{"regular-a": 2, "spot-a": 2})
			s.requireAllAdopted()
			pods.requireNoDip(4)
			pods.requireAtMost(5)
		})
	}
}

func TestRestoringASpreadPolicyWithItsSpreads(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	s.create(s.siteDeployment(0))
	policy := s.spreadPolicy("", regularAndSpot(1, 3))
	s.waitSpreadPolicy(s.createSpreadPolicy(policy), hasWorkloadCounts(1, 1, 0, 0))
	s.scaleWeb(4)
	s.waitSites(split{"regular-a": 1, "spot-a": 3})
	s.waitExtraPods(0)
	saved := s.backUp()
	must(t, s.spreadPolicies().Delete(s.ctx, policy.Name, metav1.DeleteOptions{}))
	s.waitSpreadsKept()
	s.loseAll()

	pods := saved.restorePods(4)
	saved.restore(replicaSetResource, deploymentResource, spreadResource)
	s.waitSpreadPolicy(s.createSpreadPolicy(policy), hasWorkloadCounts(1, 1, 0, 0))
	s.waitSpreadsKept("web.deployment=" + policy.Name)
	s.requireAllAdopted()
	pods.requireCreated(4)

	t.Log("The restored Spread follows the policy.")
	s.editSpreadPolicy(policy.Name, func(spec *v1alpha1.SpreadPolicySpec) { spec.Template.Policy = regularAndSpot(1, 1).Spec.Policy })
	s.waitSites(split{"regular-a": 2, "spot-a": 2})
	pods.requireNoDip(4)
}

// The pods of b are not adopted, as their ReplicaSet is missing and a paused Deployment makes none.
func TestRestoredPodsCountBeforeTheyAreAdopted(t *testing.T) {
	s := newScenario(t)
	s.create(s.unschedulable("a"), fixture.Deployment("b").Replicas(3))
	s.waitReadyPods(split{"b": 3})
	s.kubectl("rollout", "pause", "deployment/b")
	saved := s.backUp()
	s.loseAll()

	saved.restorePods(3)
	saved.restore(deploymentResource)
	s.create(fixture.Balancer("web", "a", "b").Replicas(3).Priority("a", "b"))
	s.waitReplicas(split{"a": 3, "b": 3})
	s.holdReplicas(split{"a": 3, "b": 3})
}

func TestRestoringABalancerInAFallback(t *testing.T) {
	s := newScenario(t)
	s.create(s.unschedulable("a"), fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Replicas(3).Priority("a", "b").Fallback(quickFallback()))
	covered := func() {
		s.waitBalancer("web", isCovered, isDegradedBy("a", v1alpha1.TargetUnschedulable))
		s.waitReplicas(split{"a": 1, "b": 3})
		s.waitReadyPods(split{"b": 3})
	}
	covered()
	saved := s.backUp()
	s.loseAll()

	pods, scales := saved.restorePods(3), s.recordScales()
	saved.restore(replicaSetResource, balancerResource, deploymentResource)
	covered()
	scales.requireSizes("b", 3)
	pods.requireAtMost(3)

	s.grantCapacity()
	s.waitRunning(split{"a": 3, "b": 0})
	s.requireAllAdopted()
	pods.requireNoDip(3)
}
