package vpaadmission

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// decodeVPA is a cache.TransformFunc. A VPA that cannot be decoded is kept, with no target.
func decodeVPA(object any) (any, error) {
	stored, ok := object.(*unstructured.Unstructured)
	if !ok {
		return object, nil
	}
	vpa := &vpav1.VerticalPodAutoscaler{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, vpa); err != nil {
		klog.Background().Error(err, "Ignoring a VerticalPodAutoscaler that cannot be decoded", "vpa", klog.KObj(stored))
		*vpa = vpav1.VerticalPodAutoscaler{}
	}
	vpa.ObjectMeta = identity(stored)

	// `startupBoost: {}` is valid and asks for nothing, but upstream dereferences its cpu.
	dropIfEmpty := func(boost **vpav1.StartupBoost) {
		if *boost != nil && (*boost).CPU == nil {
			*boost = nil
		}
	}
	dropIfEmpty(&vpa.Spec.StartupBoost)
	if policy := vpa.Spec.ResourcePolicy; policy != nil {
		for i := range policy.ContainerPolicies {
			dropIfEmpty(&policy.ContainerPolicies[i].StartupBoost)
		}
	}
	return vpa, nil
}

// balancer is as much of a Balancer as it takes to find its pods.
type balancer struct {
	metav1.PartialObjectMetadata
	selector labels.Selector
	targets  []v1alpha1.WorkloadReference
}

// decodeBalancer is a cache.TransformFunc. An invalid Balancer selects nothing; its own
// controller says why.
func decodeBalancer(object any) (any, error) {
	stored, ok := object.(*unstructured.Unstructured)
	if !ok {
		return object, nil
	}
	decoded := &balancer{PartialObjectMetadata: metav1.PartialObjectMetadata{ObjectMeta: identity(stored)}, selector: labels.Nothing()}
	var whole v1alpha1.Balancer
	if runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"spec": stored.Object["spec"]}, &whole) == nil {
		if selector, err := metav1.LabelSelectorAsSelector(&whole.Spec.Selector); err == nil {
			decoded.selector = selector
		}
		for _, target := range whole.Spec.Targets {
			decoded.targets = append(decoded.targets, target.ScaleTargetRef)
		}
	}
	return decoded, nil
}

func identity(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:         object.GetNamespace(),
		Name:              object.GetName(),
		ResourceVersion:   object.GetResourceVersion(),
		CreationTimestamp: object.GetCreationTimestamp(),
	}
}
