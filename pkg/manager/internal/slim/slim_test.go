package slim

import (
	"context"
	"reflect"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/randfill"

	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

var both = registry.Descriptor{Slim: []registry.Kind{registry.Pods, registry.Nodes}}

// filled returns an object with every field set.
func filled[T any]() *T {
	object := new(T)
	randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(func(*metav1.FieldsV1, randfill.Continue) {}).Fill(object)
	return object
}

// requireSlimmed transforms twice, as an informer may.
func requireSlimmed(t *testing.T, object, want any, enabled ...registry.Descriptor) {
	t.Helper()
	transform := Transform(enabled)
	for range 2 {
		var err error
		if object, err = transform(object); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, object); diff != "" {
			t.Fatalf("-want +got:\n%s", diff)
		}
	}
}

func keptMeta(meta metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion, Labels: meta.Labels,
		CreationTimestamp: meta.CreationTimestamp, DeletionTimestamp: meta.DeletionTimestamp,
	}
}

func TestPod(t *testing.T) {
	for _, scheduled := range []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse} {
		pod, at := filled[corev1.Pod](), metav1.Unix(100, 0)
		owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "1", Controller: new(true)}
		pod.OwnerReferences = []metav1.OwnerReference{{Name: "bystander"}, owner}
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodInitialized, Status: corev1.ConditionTrue},
			{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "Why", Message: "dropped", LastTransitionTime: at, LastProbeTime: at},
			{Type: corev1.PodScheduled, Status: scheduled, Reason: "Unschedulable", Message: "dropped", LastTransitionTime: at},
		}

		want := &corev1.Pod{
			ObjectMeta: keptMeta(pod.ObjectMeta),
			Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName},
			Status: corev1.PodStatus{Phase: pod.Status.Phase, StartTime: pod.Status.StartTime, Conditions: []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "Why", LastTransitionTime: at},
			}},
		}
		want.Namespace, want.OwnerReferences = pod.Namespace, []metav1.OwnerReference{owner}
		if scheduled == corev1.ConditionFalse {
			want.Status.Conditions = append(want.Status.Conditions,
				corev1.PodCondition{Type: corev1.PodScheduled, Status: scheduled, Reason: "Unschedulable", LastTransitionTime: at})
		}
		pod.Annotations["asked-for"], want.Annotations = "kept", map[string]string{"asked-for": "kept"}
		requireSlimmed(t, pod, want, both, registry.Descriptor{Slim: both.Slim, PodAnnotations: []string{"asked-for", "absent"}})
	}
}

func TestNode(t *testing.T) {
	node := filled[corev1.Node]()
	node.Spec.Unschedulable = true
	condition := node.Status.Conditions[0]
	requireSlimmed(t, node, &corev1.Node{
		ObjectMeta: keptMeta(node.ObjectMeta),
		Spec:       corev1.NodeSpec{Taints: node.Spec.Taints, Unschedulable: true},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: condition.Type, Status: condition.Status}}},
	}, both)
}

func TestOneObjectionKeepsAllButManagedFields(t *testing.T) {
	pod, node, service := filled[corev1.Pod](), filled[corev1.Node](), filled[corev1.Service]()
	wantPod, wantNode, wantService := pod.DeepCopy(), node.DeepCopy(), service.DeepCopy()
	wantPod.ManagedFields, wantNode.ManagedFields, wantService.ManagedFields = nil, nil, nil
	requireSlimmed(t, pod, wantPod, both, registry.Descriptor{Slim: []registry.Kind{registry.Nodes}})
	requireSlimmed(t, node, wantNode, both, registry.Descriptor{Slim: []registry.Kind{registry.Pods}})
	requireSlimmed(t, service, wantService, both)
}

func TestFamiliesLastAsLongAsTheirPods(t *testing.T) {
	families := newFamilies()
	slimmed := func(app string, owners ...metav1.OwnerReference) corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app, "tier": "web"}, OwnerReferences: owners}}
		return slimPod(pod, families.of(pod), nil)
	}
	owner := metav1.OwnerReference{UID: "1", Controller: new(true)}
	bare, owned := slimmed("kept"), slimmed("kept", owner)
	for i := range 1000 {
		slimmed(strconv.Itoa(i), owner)
	}

	var left int
	if err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		runtime.GC()
		families.mutex.Lock()
		defer families.mutex.Unlock()
		left = len(families.byHash)
		return left <= 2, nil
	}); err != nil {
		t.Fatalf("%d families are left for 2 pods", left)
	}
	for _, pair := range [][2]corev1.Pod{{bare, slimmed("kept")}, {owned, slimmed("kept", owner)}} {
		if reflect.ValueOf(pair[0].Labels).Pointer() != reflect.ValueOf(pair[1].Labels).Pointer() {
			t.Errorf("siblings with the owners %v do not share their labels", pair[0].OwnerReferences)
		}
	}
	runtime.KeepAlive(bare.OwnerReferences)
}

func TestOnlyEqualAnnotationsAreShared(t *testing.T) {
	a := newAnnotations([]registry.Descriptor{{PodAnnotations: []string{"a", "b"}}})
	of := func(annotations map[string]string) map[string]string {
		return a.of(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
	}
	for _, want := range []map[string]string{{"a": "1", "b": "2"}, {"a": `1"b"2`}, {"a": "1"}, {"b": "1"}, {"a": ""}} {
		first, second := of(want), of(want)
		if diff := cmp.Diff(want, first); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
		if reflect.ValueOf(first).Pointer() != reflect.ValueOf(second).Pointer() {
			t.Errorf("two pods with %v have a map each", want)
		}
	}
}
