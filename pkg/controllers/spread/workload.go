package spread

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// The annotations by which a workload describes itself on its ReplicaSets.
const (
	deploymentRevision = "deployment.kubernetes.io/revision"
	rolloutRevision    = "rollout.argoproj.io/revision"
	rolloutReplicas    = "rollout.argoproj.io/desired-replicas"
)

// workloadKey names a workload. The controller queues workloads rather than Spreads, so that pods
// are put right also after their Spread has gone.
type workloadKey struct {
	namespace, kind, name string
}

func (k workloadKey) String() string { return k.namespace + "/" + k.kind + "/" + k.name }

func workloadOf(spread *v1alpha1.Spread) workloadKey {
	return workloadKey{spread.Namespace, spread.Spec.WorkloadRef.Kind, spread.Spec.WorkloadRef.Name}
}

func scaledBy(hpa *autoscalingv2.HorizontalPodAutoscaler) workloadKey {
	return workloadKey{hpa.Namespace, hpa.Spec.ScaleTargetRef.Kind, hpa.Spec.ScaleTargetRef.Name}
}

// controlledBy returns the workload that controls a ReplicaSet or an extra pod, if one does.
func controlledBy(object metav1.Object) (workloadKey, bool) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return workloadKey{}, false
	}
	return workloadKey{object.GetNamespace(), owner.Kind, owner.Name},
		owner.Kind == v1alpha1.DeploymentKind && owner.APIVersion == v1alpha1.DeploymentAPIVersion ||
			owner.Kind == v1alpha1.RolloutKind && owner.APIVersion == v1alpha1.RolloutAPIVersion
}

func isExtra(pod *corev1.Pod) bool {
	key, controlled := controlledBy(pod)
	return controlled && key.kind == v1alpha1.DeploymentKind && pod.Labels[v1alpha1.ExtraLabel] != ""
}

// workload is a Deployment or an Argo Rollout, as the caches have it. A Rollout is known only by its
// ReplicaSets, which takes neither its CRD nor permission to read it.
type workload struct {
	key workloadKey
	// deployment is nil for a Rollout, and if there is none.
	deployment *appsv1.Deployment
	// sets are its ReplicaSets, the newest first.
	sets []*appsv1.ReplicaSet
}

func (c *caches) workload(key workloadKey) *workload {
	w := &workload{key: key, sets: indexed(c.replicaSets.GetTypedIndexer(), byWorkload, key.String())}
	if key.kind == v1alpha1.DeploymentKind {
		w.deployment = cached(c.deployments, cache.NewObjectName(key.namespace, key.name))
		w.sets = slices.DeleteFunc(w.sets, func(set *appsv1.ReplicaSet) bool {
			return w.deployment == nil || !metav1.IsControlledBy(set, w.deployment)
		})
	}
	revision := func(set *appsv1.ReplicaSet) int {
		number, _ := strconv.Atoi(cmp.Or(set.Annotations[deploymentRevision], set.Annotations[rolloutRevision]))
		return number
	}
	slices.SortFunc(w.sets, func(a, b *appsv1.ReplicaSet) int {
		return cmp.Or(cmp.Compare(revision(b), revision(a)), cmp.Compare(a.Name, b.Name))
	})
	if used := slices.IndexFunc(w.sets, func(set *appsv1.ReplicaSet) bool { return sizeOf(set) > 0 }); used > 0 && key.kind == v1alpha1.RolloutKind {
		// A release that was aborted keeps the highest revision.
		w.sets[0], w.sets[used] = w.sets[used], w.sets[0]
	}
	return w
}

func (w *workload) exists() bool {
	if w.key.kind == v1alpha1.RolloutKind {
		return len(w.sets) > 0
	}
	return w.deployment != nil && w.deployment.DeletionTimestamp == nil
}

func (w *workload) replicas() int64 {
	if w.deployment != nil {
		return int64(ptr.Deref(w.deployment.Spec.Replicas, 1))
	}
	// A Rollout keeps the annotation up to date only on the ReplicaSets that it uses.
	for _, set := range w.sets {
		if sizeOf(set) > 0 {
			stated, _ := strconv.ParseInt(set.Annotations[rolloutReplicas], 10, 32)
			return cmp.Or(max(0, stated), sizeOf(set))
		}
	}
	return 0
}

// template returns what the cache keeps of the newest pod template.
func (w *workload) template() *corev1.PodSpec {
	if len(w.sets) == 0 {
		return &corev1.PodSpec{}
	}
	return &w.sets[0].Spec.Template.Spec
}

// rollingOut reports whether pods of an earlier template are left.
func (w *workload) rollingOut() bool {
	if d := w.deployment; d != nil && d.Status.UpdatedReplicas < d.Status.Replicas {
		return true
	}
	return len(w.sets) > 1 && slices.ContainsFunc(w.sets[1:], func(set *appsv1.ReplicaSet) bool { return sizeOf(set) > 0 })
}

func sizeOf(set *appsv1.ReplicaSet) int64 {
	if set.DeletionTimestamp != nil {
		return 0
	}
	return int64(ptr.Deref(set.Spec.Replicas, 1))
}

// refusalOf returns the API server's answer while it refuses the pods of a ReplicaSet that needs some, or else nil.
func refusalOf(set *appsv1.ReplicaSet) *appsv1.ReplicaSetCondition {
	for i, condition := range set.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue && condition.Reason == "FailedCreate" && sizeOf(set) > 0 {
			return &set.Status.Conditions[i]
		}
	}
	return nil
}
