package spreadpolicy

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Rollouts is the resource of Argo Rollouts.
var Rollouts = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"}

// Key names a workload.
type Key struct {
	Namespace, Kind, Name string
}

// KeyOf returns the workload that a Spread names.
func KeyOf(spread *v1alpha1.Spread) Key {
	return Key{spread.Namespace, cmp.Or(spread.Spec.WorkloadRef.Kind, v1alpha1.DeploymentKind), spread.Spec.WorkloadRef.Name}
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name), cmp.Compare(k.Kind, other.Kind))
}

func (k Key) reference() v1alpha1.SpreadWorkloadReference {
	ref := v1alpha1.SpreadWorkloadReference{APIVersion: v1alpha1.DeploymentAPIVersion, Kind: k.Kind, Name: k.Name}
	if k.Kind == v1alpha1.RolloutKind {
		ref.APIVersion = v1alpha1.RolloutAPIVersion
	}
	return ref
}

// SpreadName is the name of the Spread that a policy keeps for the workload, as in web.deployment.
// It leaves the workload's name free for its own Spread, and stays when another policy takes over.
func (k Key) SpreadName() string {
	suffix := "." + strings.ToLower(k.Kind)
	if len(k.Name)+len(suffix) <= validation.DNS1123SubdomainMaxLength {
		return k.Name + suffix
	}
	suffix = split.Digest([]byte(k.Name)) + suffix
	return k.Name[:validation.DNS1123SubdomainMaxLength-len(suffix)] + suffix
}

// Workload is all that a policy needs of a Deployment or a Rollout.
type Workload struct {
	// ObjectMeta has only the name, namespace, resourceVersion, labels and deletion time.
	metav1.ObjectMeta
	Kind     string
	OptedOut bool
	// Manager is set if its pods run the manager.
	Manager bool
	// Placement is from its pod template. A Rollout may use that of the Deployment TemplateOf instead.
	Placement  Placement
	TemplateOf string
}

// Key returns the workload's key.
func (w *Workload) Key() Key { return Key{w.Namespace, w.Kind, w.Name} }

// FromDeployment reads a Deployment. It does not need the containers.
func FromDeployment(deployment *appsv1.Deployment) *Workload {
	return newWorkload(v1alpha1.DeploymentKind, deployment, &deployment.Spec.Template)
}

// FromRollout reads an Argo Rollout.
func FromRollout(rollout *unstructured.Unstructured) *Workload {
	// A template that does not decode gets no pods, so it does not matter what is read of it.
	var template corev1.PodTemplateSpec
	fields, _, _ := unstructured.NestedMap(rollout.Object, "spec", "template")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &template)

	w := newWorkload(v1alpha1.RolloutKind, rollout, &template)
	if ref, _, _ := unstructured.NestedStringMap(rollout.Object, "spec", "workloadRef"); ref["kind"] == v1alpha1.DeploymentKind {
		w.TemplateOf = ref["name"]
	}
	return w
}

func newWorkload(kind string, object metav1.Object, template *corev1.PodTemplateSpec) *Workload {
	optOut, stated := object.GetAnnotations()[v1alpha1.OptOutAnnotation]
	return &Workload{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion(),
			Labels: object.GetLabels(), DeletionTimestamp: object.GetDeletionTimestamp(),
		},
		Kind:     kind,
		OptedOut: stated && optOut != "false",
		// The webhook passes over pods with this label too.
		Manager:   template.Labels["app.kubernetes.io/name"] == "balancer-manager",
		Placement: placementOf(&template.Spec),
	}
}
