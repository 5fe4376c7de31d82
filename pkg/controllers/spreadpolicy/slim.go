package spreadpolicy

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/balancermanager/balancer-manager/internal/spreadpolicy"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// slim cuts an object down to what the controller reads or writes back. An update without
// managedFields leaves them as they are, and one of a Spread leaves its status.
func slim(object any) (any, error) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return spreadpolicy.FromDeployment(o), nil
	case *unstructured.Unstructured:
		if o.GetKind() == v1alpha1.RolloutKind {
			return spreadpolicy.FromRollout(o), nil
		}
		return targetsOf(o), nil
	case *corev1.Namespace:
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: o.Name, ResourceVersion: o.ResourceVersion, Labels: o.Labels, DeletionTimestamp: o.DeletionTimestamp,
		}}, nil
	case *v1alpha1.Spread:
		o.ManagedFields, o.Status.Targets = nil, nil
	case *v1alpha1.SpreadPolicy:
		o.ManagedFields = nil
	}
	return object, nil
}

// targetsOf returns a Balancer that has only its name and its targets' references.
func targetsOf(object *unstructured.Unstructured) *v1alpha1.Balancer {
	balancer := &v1alpha1.Balancer{ObjectMeta: metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion(),
	}}
	// What has the wrong type names no workload.
	targets, _, _ := unstructured.NestedSlice(object.Object, "spec", "targets")
	for _, target := range targets {
		fields, _ := target.(map[string]any)
		ref, _, _ := unstructured.NestedStringMap(fields, "scaleTargetRef")
		balancer.Spec.Targets = append(balancer.Spec.Targets, v1alpha1.BalancerTarget{
			ScaleTargetRef: v1alpha1.WorkloadReference{APIVersion: ref["apiVersion"], Kind: ref["kind"], Name: ref["name"]},
		})
	}
	return balancer
}

// decisive returns the part of a cached object that can change which Spreads there are to be.
func decisive(object any) any {
	switch o := object.(type) {
	case *spreadpolicy.Workload:
		workload := *o
		workload.ResourceVersion = ""
		return workload
	case *v1alpha1.Balancer:
		return o.Spec
	case *v1alpha1.Spread:
		return []any{o.UID, o.Generation, o.Labels, o.OwnerReferences}
	case *v1alpha1.SpreadPolicy:
		return []any{o.UID, o.Generation}
	}
	return object
}
