package changes

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/internal/spreadpolicy"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// workload is a Deployment or a Rollout.
type workload struct {
	*spreadpolicy.Workload
	replicas  *int32
	template  *corev1.PodTemplateSpec
	recreates bool
	// rollingOut is set while a Deployment has pods of an earlier template.
	rollingOut bool
}

func (w *workload) size() int64 { return int64(max(0, ptr.Deref(w.replicas, 1))) }

func fromDeployment(d *appsv1.Deployment) *workload {
	return &workload{
		Workload: spreadpolicy.FromDeployment(d), replicas: d.Spec.Replicas, template: &d.Spec.Template,
		recreates: d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType, rollingOut: d.Status.UpdatedReplicas < d.Status.Replicas,
	}
}

func fromRollout(rollout *unstructured.Unstructured) *workload {
	var fields struct {
		Spec struct {
			Replicas *int32                 `json:"replicas"`
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	// A Rollout that does not decode gets no pods, so it does not matter what is read of it.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(rollout.Object, &fields)
	return &workload{Workload: spreadpolicy.FromRollout(rollout), replicas: fields.Spec.Replicas, template: &fields.Spec.Template}
}

// pod is one of a workload's own pods.
type pod struct {
	// tenant has its node and its requests.
	tenant *corev1.Pod
	// target is the name in its label.
	target string
	// protected is set if the application does not let it be moved.
	protected bool
}

func (c *Cluster) addPod(p *corev1.Pod) {
	if p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed {
		return
	}
	requests := resource.PodRequests(p, resource.PodResourcesOptions{UseStatusResources: true})
	tenant := &corev1.Pod{Spec: corev1.PodSpec{NodeName: p.Spec.NodeName, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}}}
	c.tenants = append(c.tenants, tenant)
	if key, found := workloadOf(p); found && p.DeletionTimestamp == nil {
		_, ownCost := steer.Cost(p)
		c.pods[key] = append(c.pods[key], pod{tenant, p.Labels[v1alpha1.TargetLabel], ownCost || steer.Protected(p)})
	}
}

// workloadOf saves listing the ReplicaSets: each is named after its workload and its pods' hash.
func workloadOf(p *corev1.Pod) (key spreadpolicy.Key, found bool) {
	owner := metav1.GetControllerOfNoCopy(p)
	if owner == nil || owner.Kind != "ReplicaSet" {
		return key, false
	}
	key = spreadpolicy.Key{Namespace: p.Namespace, Kind: v1alpha1.DeploymentKind}
	rolloutHash := p.Labels["rollouts-pod-template-hash"]
	if rolloutHash != "" {
		key.Kind = v1alpha1.RolloutKind
	}
	key.Name, found = strings.CutSuffix(owner.Name, "-"+cmp.Or(rolloutHash, p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]))
	return key, found
}
