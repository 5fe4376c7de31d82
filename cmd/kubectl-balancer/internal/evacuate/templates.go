package evacuate

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/evacuation/cover"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// templates reads the pod templates of workloads, with one list for each kind.
type templates struct {
	*clients
	byKind map[schema.GroupKind]map[cache.ObjectName]map[string]any
	// err has the lists that failed for another reason than a missing kind or permission.
	err error
}

// newPod returns a pod of a workload's template, or nil if that cannot be read.
func (t *templates) newPod(ctx context.Context, workload cover.Workload) *corev1.Pod {
	kind := schema.GroupKind{Group: workload.ID().Group, Kind: workload.Kind}
	if _, listed := t.byKind[kind]; !listed && kind.Group != v1alpha1.GroupName {
		found, err := t.list(ctx, kind)
		if t.byKind[kind] = found; err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			t.err = errors.Join(t.err, fmt.Errorf("listing the workloads of kind %s: %w", kind, err))
		}
	}
	var pod corev1.Pod
	template := t.byKind[kind][cache.NewObjectName(workload.Namespace, workload.Name)]
	if template["spec"] == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(template, &pod) != nil {
		return nil
	}
	// The API server takes a limit for the request of a pod that has none.
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			requests := corev1.ResourceList{}
			maps.Copy(requests, containers[i].Resources.Limits)
			maps.Copy(requests, containers[i].Resources.Requests)
			containers[i].Resources.Requests = requests
		}
	}
	return &pod
}

func (t *templates) list(ctx context.Context, kind schema.GroupKind) (map[cache.ObjectName]map[string]any, error) {
	mapping, err := t.mapper.RESTMapping(kind)
	if err != nil {
		return nil, err
	}
	list, err := t.dynamic.Resource(mapping.Resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	found := make(map[cache.ObjectName]map[string]any, len(list.Items))
	for i := range list.Items {
		template, _, _ := unstructured.NestedFieldNoCopy(list.Items[i].Object, "spec", "template")
		found[cache.MetaObjectToName(&list.Items[i])], _ = template.(map[string]any)
	}
	return found, nil
}
