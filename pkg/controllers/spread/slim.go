package spread

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// slim cuts the objects of the controller's own caches down to what it reads. None is written back
// whole, and an update of a status without managedFields leaves them as they are.
func slim(object any) (any, error) {
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil)
		delete(meta.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		o.Spec.Template = corev1.PodTemplateSpec{}
	case *appsv1.ReplicaSet:
		maps.DeleteFunc(o.Annotations, func(key, _ string) bool {
			return key != deploymentRevision && key != rolloutRevision && key != rolloutReplicas
		})
		pod := &o.Spec.Template.Spec
		o.Labels = nil
		o.Spec.Template = corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			NodeName: pod.NodeName, NodeSelector: pod.NodeSelector, Affinity: pod.Affinity, Tolerations: pod.Tolerations,
			TopologySpreadConstraints: pod.TopologySpreadConstraints,
			Volumes:                   slices.Clone(slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim == nil })),
		}}
	case *corev1.PersistentVolumeClaim:
		o.Labels, o.Annotations, o.Status = nil, nil, corev1.PersistentVolumeClaimStatus{}
		o.Spec = corev1.PersistentVolumeClaimSpec{AccessModes: o.Spec.AccessModes, VolumeName: o.Spec.VolumeName}
	case *corev1.PersistentVolume:
		o.Labels, o.Annotations, o.Spec = nil, nil, corev1.PersistentVolumeSpec{NodeAffinity: o.Spec.NodeAffinity}
	}
	return object, nil
}
