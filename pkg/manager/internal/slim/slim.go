// Package slim cuts cached objects down to what [registry.Kind] promises.
package slim

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

// Transform returns the shared informers' transform for a host that runs these controllers.
//
// It overwrites the decoded object. An informer transforms its first listing twice, and a copy
// would hold every pod twice at that moment.
func Transform(enabled []registry.Descriptor) cache.TransformFunc {
	pods, nodes := allowed(enabled, registry.Pods), allowed(enabled, registry.Nodes)
	families, annotations := newFamilies(), newAnnotations(enabled)

	return func(object any) (any, error) {
		if pod, ok := object.(*corev1.Pod); ok && pods {
			*pod = slimPod(pod, families.of(pod), annotations.of(pod))
		} else if node, ok := object.(*corev1.Node); ok && nodes {
			*node = slimNode(node)
		} else if other, ok := object.(metav1.Object); ok && other.GetManagedFields() != nil {
			other.SetManagedFields(nil)
		}
		return object, nil
	}
}

func allowed(enabled []registry.Descriptor, kind registry.Kind) bool {
	return !slices.ContainsFunc(enabled, func(d registry.Descriptor) bool { return !slices.Contains(d.Slim, kind) })
}

func slimPod(pod *corev1.Pod, family *family, annotations map[string]string) corev1.Pod {
	meta := slimMeta(&pod.ObjectMeta)
	meta.Namespace, meta.Labels, meta.OwnerReferences = family.namespace, family.labels, family.ownerReferences()
	meta.Annotations = annotations

	var conditions []corev1.PodCondition
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady || c.Type == corev1.PodScheduled && c.Status != corev1.ConditionTrue {
			conditions = append(conditions, corev1.PodCondition{
				Type: intern(c.Type), Status: intern(c.Status), Reason: intern(c.Reason), LastTransitionTime: c.LastTransitionTime,
			})
		}
	}
	return corev1.Pod{
		ObjectMeta: meta,
		Spec:       corev1.PodSpec{NodeName: intern(pod.Spec.NodeName)},
		Status:     corev1.PodStatus{Phase: intern(pod.Status.Phase), StartTime: pod.Status.StartTime, Conditions: conditions},
	}
}

func slimNode(node *corev1.Node) corev1.Node {
	meta := slimMeta(&node.ObjectMeta)
	meta.Labels = internLabels(node.Labels)

	var conditions []corev1.NodeCondition
	for _, c := range node.Status.Conditions {
		conditions = append(conditions, corev1.NodeCondition{Type: intern(c.Type), Status: intern(c.Status)})
	}
	return corev1.Node{
		ObjectMeta: meta,
		Spec:       corev1.NodeSpec{Taints: node.Spec.Taints, Unschedulable: node.Spec.Unschedulable},
		Status:     corev1.NodeStatus{Conditions: conditions},
	}
}

func slimMeta(meta *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:              meta.Name,
		UID:               meta.UID,
		ResourceVersion:   meta.ResourceVersion,
		CreationTimestamp: meta.CreationTimestamp,
		DeletionTimestamp: meta.DeletionTimestamp,
	}
}

// intern shares a string among the objects that arrive between two garbage collections. No handle
// is kept, so the table cannot grow.
func intern[S ~string](s S) S {
	if s == "" {
		return ""
	}
	return S(unique.Make(string(s)).Value())
}

func internLabels(labels map[string]string) map[string]string {
	if len(labels) == 0 {
		return nil
	}
	interned := make(map[string]string, len(labels))
	for key, value := range labels {
		interned[intern(key)] = intern(value)
	}
	return interned
}
