package workloads

import (
	"context"
	"math"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/paged"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/mirror"
)

// The kinds whose ways are known.
var (
	Deployment            = Kind{appsv1.GroupName, "deployment"}
	StatefulSet           = Kind{appsv1.GroupName, "statefulset"}
	ReplicaSet            = Kind{appsv1.GroupName, "replicaset"}
	ReplicationController = Kind{corev1.GroupName, "replicationcontroller"}
	Balancer              = Kind{v1alpha1.GroupName, "balancer"}
)

// builtInResource serves the built-in kinds in protobuf, and returns nil for any other.
func builtInResource(clients Clients, kind Kind) *resource {
	client, apps := clients.Kube, appsv1.SchemeGroupVersion
	switch kind {
	case Deployment:
		return typedResource(apps.WithResource("deployments"), clients.deployments.Deployments, func(d *appsv1.Deployment) *Scale {
			scale := newScale(d, ptr.Deref(d.Spec.Replicas, 1), d.Status.Replicas, selectorText(d.Spec.Selector))
			scale.MinReadySeconds = d.Spec.MinReadySeconds
			scale.Placement = placementOf(&d.Spec.Template)
			// A template that was edited during a pause has no ReplicaSet yet.
			unstarted := d.Spec.Paused && d.Status.UpdatedReplicas == 0 && d.Status.UnavailableReplicas == 0
			scale.Outdated = d.Status.UpdatedReplicas < d.Status.Replicas && !unstarted
			scale.PodsRefused = slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentReplicaFailure })
			scale.ReplacesAtOnce = d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType
			return scale
		})
	case StatefulSet:
		return typedResource(apps.WithResource("statefulsets"), client.AppsV1().StatefulSets, func(s *appsv1.StatefulSet) *Scale {
			scale := newScale(s, ptr.Deref(s.Spec.Replicas, 1), s.Status.Replicas, selectorText(s.Spec.Selector))
			scale.MinReadySeconds = s.Spec.MinReadySeconds
			scale.Placement = placementOf(&s.Spec.Template)
			scale.FirstOrdinal = ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
			return scale
		})
	case ReplicaSet:
		return typedResource(apps.WithResource("replicasets"), client.AppsV1().ReplicaSets, func(r *appsv1.ReplicaSet) *Scale {
			scale := newScale(r, ptr.Deref(r.Spec.Replicas, 1), r.Status.Replicas, selectorText(r.Spec.Selector))
			scale.MinReadySeconds, scale.ReplacesAtOnce = r.Spec.MinReadySeconds, true
			scale.Placement = placementOf(&r.Spec.Template)
			scale.PodsRefused = slices.ContainsFunc(r.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure })
			return scale
		})
	case ReplicationController:
		return typedResource(corev1.SchemeGroupVersion.WithResource("replicationcontrollers"), client.CoreV1().ReplicationControllers,
			func(r *corev1.ReplicationController) *Scale {
				scale := newScale(r, ptr.Deref(r.Spec.Replicas, 1), r.Status.Replicas, labels.Set(r.Spec.Selector).String())
				scale.MinReadySeconds, scale.ReplacesAtOnce = r.Spec.MinReadySeconds, true
				scale.Placement = placementOf(r.Spec.Template)
				return scale
			})
	}
	return nil
}

type typedClient[List runtime.Object] interface {
	paged.Source[List]
	GetScale(ctx context.Context, name string, options metav1.GetOptions) (*autoscalingv1.Scale, error)
	UpdateScale(ctx context.Context, name string, scale *autoscalingv1.Scale, options metav1.UpdateOptions) (*autoscalingv1.Scale, error)
}

func typedResource[Client typedClient[List], List runtime.Object, Value any, Object interface {
	*Value
	runtime.Object
}](name schema.GroupVersionResource, in func(namespace string) Client, convert func(Object) *Scale,
) *resource {
	return &resource{
		definition: definition{resource: name},
		get: func(ctx context.Context, namespace, name string) (*autoscalingv1.Scale, error) {
			return in(namespace).GetScale(ctx, name, metav1.GetOptions{})
		},
		update: func(ctx context.Context, scale *autoscalingv1.Scale) (*autoscalingv1.Scale, error) {
			return in(scale.Namespace).UpdateScale(ctx, scale.Name, scale, updateOptions)
		},
		follow: func(ctx context.Context, sink mirror.Sink[*Scale]) error {
			return mirror.Run(ctx, paged.Source[List](in(metav1.NamespaceAll)), Object(new(Value)), convert, sink)
		},
	}
}

// followCustom reads a custom resource's scale from the object, as the API server does.
func followCustom(ctx context.Context, client dynamic.Interface, d definition, sink mirror.Sink[*Scale]) error {
	if d.replicasPath == "" {
		return errNoPaths
	}
	replicas, statusReplicas, selector := fieldsOf(d.replicasPath), fieldsOf(d.statusReplicasPath), fieldsOf(d.selectorPath)
	// Argo's Rollout and OpenKruise's CloneSet name it as the built-in kinds do.
	minReadySeconds := fieldsOf(".spec.minReadySeconds")
	convert := func(object *unstructured.Unstructured) *Scale {
		number := func(path []string) int32 {
			n, _, _ := unstructured.NestedInt64(object.Object, path...)
			return int32(min(max(0, n), math.MaxInt32))
		}
		text, _, _ := unstructured.NestedString(object.Object, selector...)
		scale := newScale(object, number(replicas), number(statusReplicas), text)
		scale.MinReadySeconds = number(minReadySeconds)
		scale.Placement = customPlacementOf(object)
		return scale
	}
	example := &unstructured.Unstructured{}
	example.SetGroupVersionKind(d.resource.GroupVersion().WithKind(d.kind))
	return mirror.Run(ctx, client.Resource(d.resource), example, convert, sink)
}

func fieldsOf(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

func newScale(object metav1.Object, replicas, statusReplicas int32, selector string) *Scale {
	return &Scale{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         object.GetNamespace(),
			Name:              object.GetName(),
			UID:               object.GetUID(),
			ResourceVersion:   object.GetResourceVersion(),
			DeletionTimestamp: object.GetDeletionTimestamp(),
		},
		Replicas:       replicas,
		StatusReplicas: statusReplicas,
		Selector:       strings.TrimSpace(selector),
	}
}

func selectorText(selector *metav1.LabelSelector) string {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return ""
	}
	return parsed.String()
}
