package e2e

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

func TestBuiltInKindsAreTargetsHoweverTheyAreSpelt(t *testing.T) {
	s := newScenario(t)
	set, controller := fixture.Deployment("set"), fixture.Deployment("controller")
	s.createDeployments("lower", "old")
	s.create(
		fixture.Deployment("stateful").AsStatefulSet(),
		&appsv1.ReplicaSet{ObjectMeta: set.ObjectMeta, Spec: appsv1.ReplicaSetSpec{Selector: set.Spec.Selector, Template: set.Spec.Template}},
		&corev1.ReplicationController{ObjectMeta: controller.ObjectMeta, Spec: corev1.ReplicationControllerSpec{Template: &controller.Spec.Template}},
		fixture.Balancer("web", "lower", "old", "stateful", "set", "controller").Replicas(10).
			Kind("lower", "apps/v1", "deployment").
			Kind("old", "apps/v1beta2", "Deployment").
			Kind("stateful", "apps/v1", "StatefulSet").
			Kind("set", "apps/v1", "ReplicaSet").
			Kind("controller", "v1", "ReplicationController"))

	s.waitReadyPods(split{"lower": 2, "old": 2, "stateful": 2, "set": 2, "controller": 2})
	s.waitBalancer("web", isBalanced)
}

// widgets is a custom kind with a scale subresource and no controller, in a group of the test's own.
func (s *scenario) widgets() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: s.namespace + ".test", Version: "v1", Resource: "widgets"}
}

// defineWidgets installs the kind. The manager may scale it, and has the given verbs on the kind itself.
func (s *scenario) defineWidgets(verbs string) {
	s.t.Helper()
	s.apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: %[1]s
  labels: {balancer.x-k8s.io/aggregate-to-balancer-controller: "true"}
rules:
- {apiGroups: [%[1]s], resources: [widgets], verbs: [%[2]s]}
- {apiGroups: [%[1]s], resources: [widgets/scale], verbs: [get, update]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s}
spec:
  group: %[1]s
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    subresources:
      scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .status.selector}`,
		s.widgets().Group, verbs))
}

func (s *scenario) createWidget(name string, size int64, selector string) {
	s.t.Helper()
	s.create(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": s.widgets().GroupVersion().String(),
		"kind":       "Widget",
		"metadata":   map[string]any{"name": name},
		"spec":       map[string]any{"size": size},
		"status":     map[string]any{"size": size, "selector": selector},
	}})
}

func (s *scenario) resizeWidget(name string, size int64) {
	s.t.Helper()
	patch := fmt.Appendf(nil, `{"spec":{"size":%d}}`, size)
	_, err := s.Dynamic.Resource(s.widgets()).Namespace(s.namespace).Patch(s.ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	must(s.t, err)
}

func (s *scenario) waitWidget(name string, want int64) {
	s.t.Helper()
	eventually(s.t, func() error {
		widget, err := s.Dynamic.Resource(s.widgets()).Namespace(s.namespace).Get(s.ctx, name, metav1.GetOptions{})
		must(s.t, err)
		if size, _, _ := unstructured.NestedInt64(widget.Object, "spec", "size"); size != want {
			return fmt.Errorf("widget %s has size %d, want %d", name, size, want)
		}
		return nil
	})
}

func (s *scenario) balancerOfWidget(name, deployment, widget string) fixture.BalancerBuilder {
	return fixture.Balancer(name, deployment, widget).Kind(widget, s.widgets().GroupVersion().String(), "Widget")
}

func TestCustomResourceWhoseCRDArrivesLater(t *testing.T) {
	s := newScenario(t)
	s.create(fixture.Deployment("a"), s.balancerOfWidget("web", "a", "w").Replicas(4))
	s.waitBalancer("web", isNotBalancing(v1alpha1.TargetNotScalable, `"widget"`, s.widgets().Group))
	s.waitReplicas(split{"a": 2})

	s.defineWidgets("get, list, watch")
	s.createWidget("w", 0, "app=web,workload=w")
	s.waitWidget("w", 2)
	s.waitBalancer("web", hasCondition(v1alpha1.ConditionBalancing, metav1.ConditionTrue, ""))

	s.resizeWidget("w", 1)
	s.waitWidget("w", 2)
}

func TestScaleWithoutSelectorOwnsNoPods(t *testing.T) {
	s := newScenario(t)
	s.defineWidgets("get, list, watch")
	s.createWidget("w", 2, "")
	s.create(fixture.Deployment("a").Replicas(2), fixture.Deployment("stranger").Replicas(5), s.unschedulable("stuck").Replicas(3))
	s.waitRunning(split{"a": 2, "stranger": 5})

	s.create(s.balancerOfWidget("web", "a", "w").Replicas(4).Fallback(quickFallback()))
	s.waitBalancer("web", hasCondition(v1alpha1.ConditionBalancing, metav1.ConditionTrue, "", "no selector"), isNotDegraded,
		hasTarget("w", "no pods of others", func(w v1alpha1.TargetStatus) bool { return w.ReadyReplicas <= 2 && w.BlockedReplicas == 0 }))
	s.waitReplicas(split{"a": 2})
	s.holdReplicas(split{"a": 2})
}

func TestUnscalableTargetIsNamedAndContained(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ apiVersion, kind, want string }{
		"cluster-scoped":     {"v1", "Node", "cluster-scoped"},
		"missing apiVersion": {"", "Deployment", "apiVersion"},
		"a Spread":           {v1alpha1.SchemeGroupVersion.String(), v1alpha1.SpreadKind, "scale"},
		"no scale":           {"apps/v1", "DaemonSet", "scale"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.create(podless("a"), podless("b"), fixture.Balancer("web", "a", "b").Replicas(4).Kind("b", test.apiVersion, test.kind))
			s.waitBalancer("web", isNotBalancing(v1alpha1.TargetNotScalable, test.want))
			s.waitReplicas(split{"a": 2, "b": 0})
		})
	}
}

func TestNestedBalancersCompensateOnce(t *testing.T) {
	s := newScenario(t)
	scales := s.recordScales()
	s.create(s.unschedulable("a").Label("half", "inner"), fixture.Deployment("b").Label("half", "inner"), fixture.Deployment("c"),
		fixture.Balancer("inner", "a", "b").Selecting("half", "inner").Replicas(0).Fallback(quickFallback()),
		fixture.Balancer("web", "inner", "c").Replicas(8).Fallback(quickFallback()).
			Kind("inner", v1alpha1.SchemeGroupVersion.String(), v1alpha1.BalancerKind))

	s.waitReplicas(split{"a": 1, "b": 4, "c": 4})
	s.waitBalancer("web", hasCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, ""))
	s.holdReplicas(split{"a": 1, "b": 4, "c": 4})
	scales.requireSizes("c", 0, 4)

	// Only what the inner one has no room for is the outer one's to cover.
	s.editBalancer("inner", func(b fixture.BalancerBuilder) { b.Max("b", 3) })
	s.waitRunning(split{"b": 3, "c": 5})
	s.waitBalancer("web", isCovered, isDegradedBy("inner", v1alpha1.TargetExhausted))
	scales.requireSizes("c", 0, 4, 5)
}
