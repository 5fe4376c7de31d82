// Package steer changes a pod so that it runs in a target, and reads that back from a pod. It is pure.
package steer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// Unpinned is the digest of a pod that may run anywhere.
	Unpinned = "none"
	// vpaAnnotation is on a pod whose resources the VPA has set.
	vpaAnnotation = "vpaUpdates"
)

// Pod returns a copy of a new pod for a seat in target, which is nil for a seat that is anywhere.
func Pod(pod *corev1.Pod, spread *v1alpha1.Spread, target *split.Target, cost int32) (*corev1.Pod, error) {
	steered, digest := pod.DeepCopy(), Unpinned
	if target != nil {
		var err error
		if steered, err = patched(steered, target.Pool); err != nil {
			return nil, fmt.Errorf("applying the patch of pool %s: %w", target.Pool.Name, err)
		}
		steered.Spec.NodeSelector = NodeSelector(steered.Spec.NodeSelector, target)
		steered.Spec.Tolerations = Tolerations(steered.Spec.Tolerations, target.Pool)
		digest = Digest(target)
	}
	steered.Spec.TopologySpreadConstraints = takeOver(steered.Spec.TopologySpreadConstraints, spread, target)
	for key, value := range Labels(spread, target) {
		metav1.SetMetaDataLabel(&steered.ObjectMeta, key, value)
	}
	metav1.SetMetaDataAnnotation(&steered.ObjectMeta, v1alpha1.SteeringAnnotation, digest)
	if _, own := Cost(steered); !own {
		maps.Copy(steered.Annotations, CostAnnotations(cost))
	}
	return steered, nil
}

// LabelKeys are all the keys that [Labels] can have.
var LabelKeys = []string{v1alpha1.SpreadLabel, v1alpha1.PoolLabel, v1alpha1.TargetLabel}

// Labels returns the labels of a Spread's pods in target, which is nil for those in no pool.
func Labels(spread *v1alpha1.Spread, target *split.Target) map[string]string {
	labels := map[string]string{v1alpha1.SpreadLabel: split.LabelValue(spread.Name)}
	if target != nil {
		labels[v1alpha1.PoolLabel], labels[v1alpha1.TargetLabel] = target.Pool.Name, target.Name
	}
	return labels
}

// CostAnnotations returns the annotations that give a pod a deletion cost, and mark that as ours.
func CostAnnotations(cost int32) map[string]string {
	text := strconv.Itoa(int(cost))
	return map[string]string{corev1.PodDeletionCost: text, v1alpha1.DeletionCostAnnotation: text}
}

// Cost returns a pod's deletion cost, and whether the application set it.
func Cost(pod *corev1.Pod) (cost int32, own bool) {
	text, set := pod.Annotations[corev1.PodDeletionCost]
	number, _ := strconv.ParseInt(text, 10, 32) // A ReplicaSet also takes no number for 0.
	return int32(number), set && text != pod.Annotations[v1alpha1.DeletionCostAnnotation]
}

// Digest sums up all that decides where a target's pods can run.
func Digest(target *split.Target) string {
	data, _ := json.Marshal([]any{NodeSelector(nil, target), target.Pool.Tolerations, target.Pool.Patch}) // They came from JSON.
	return split.Digest(data)
}

// NodeSelector returns a pod's node selector with that of a target laid over it.
func NodeSelector(own map[string]string, target *split.Target) map[string]string {
	selector := map[string]string{}
	maps.Copy(selector, own)
	for key, value := range target.Pool.NodeSelector {
		selector[key] = string(value)
	}
	if target.Value != "" {
		selector[target.Pool.SpreadBy] = target.Value
	}
	return selector
}

// Tolerations returns a pod's tolerations, and then those of a pool.
func Tolerations(own []corev1.Toleration, pool *v1alpha1.Pool) []corev1.Toleration {
	tolerations := slices.Clone(own)
	for _, t := range pool.Tolerations {
		added := corev1.Toleration{Key: t.Key, Operator: t.Operator, Value: string(t.Value), Effect: t.Effect, TolerationSeconds: t.TolerationSeconds}
		// The shortest of two times would count, and the API server has added its defaults by now.
		tolerations = append(slices.DeleteFunc(tolerations, func(had corev1.Toleration) bool { return had.MatchToleration(&added) }), added)
	}
	return tolerations
}

// TakesOver reports whether a Spread does the work of a topology spread constraint.
func TakesOver(spread *v1alpha1.Spread, constraint *corev1.TopologySpreadConstraint) bool {
	return slices.ContainsFunc(spread.Spec.Pools, func(pool v1alpha1.Pool) bool { return pool.SpreadBy == constraint.TopologyKey })
}

// takeOver drops the constraints on a key by which the pod is pinned, since they could only block
// it. In other pools they become preferences, since they count the pinned pods too.
func takeOver(constraints []corev1.TopologySpreadConstraint, spread *v1alpha1.Spread, target *split.Target) (kept []corev1.TopologySpreadConstraint) {
	for _, constraint := range constraints {
		if TakesOver(spread, &constraint) {
			pinned := target != nil && target.Value != "" && target.Pool.SpreadBy == constraint.TopologyKey
			if pinned || slices.ContainsFunc(kept, func(had corev1.TopologySpreadConstraint) bool { return had.TopologyKey == constraint.TopologyKey }) {
				continue
			}
			constraint.WhenUnsatisfiable, constraint.MinDomains = corev1.ScheduleAnyway, nil
		}
		kept = append(kept, constraint)
	}
	return kept
}

// patched applies a pool's patch. The pod's own labels win, as its ReplicaSet selects it by them.
// So do the VPA's resources: it would evict a pod with others again and again.
func patched(pod *corev1.Pod, pool *v1alpha1.Pool) (*corev1.Pod, error) {
	if pool.Patch == nil {
		return pod, nil
	}
	before, err := json.Marshal(pod)
	if err != nil {
		return nil, err
	}
	after, err := strategicpatch.StrategicMergePatch(before, pool.Patch.Raw, pod)
	if err != nil {
		return nil, err
	}
	result := &corev1.Pod{}
	if err := json.Unmarshal(after, result); err != nil {
		return nil, err
	}
	// A patch with "metadata: null" would otherwise leave a pod that nothing owns.
	labels, annotations := result.Labels, result.Annotations
	result.ObjectMeta = pod.ObjectMeta
	result.Labels, result.Annotations = labels, annotations
	for key, value := range pod.Labels {
		metav1.SetMetaDataLabel(&result.ObjectMeta, key, value)
	}
	// The API server has filled these in from the template's classes, and refuses those of another.
	if result.Spec.PriorityClassName != pod.Spec.PriorityClassName {
		result.Spec.Priority, result.Spec.PreemptionPolicy = nil, nil
	}
	if !ptr.Equal(result.Spec.RuntimeClassName, pod.Spec.RuntimeClassName) {
		result.Spec.Overhead = nil
	}
	if _, sized := pod.Annotations[vpaAnnotation]; sized {
		for _, container := range pod.Spec.Containers {
			if i := slices.IndexFunc(result.Spec.Containers, func(c corev1.Container) bool { return c.Name == container.Name }); i >= 0 {
				result.Spec.Containers[i].Resources = container.Resources
			}
		}
	}
	return result, nil
}
