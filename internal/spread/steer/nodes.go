package steer

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/spread/split"
)

// Includes reports whether a node has the labels of a target.
func Includes(target *split.Target, node *corev1.Node) bool {
	for key, value := range target.Pool.NodeSelector {
		if had, found := node.Labels[key]; !found || had != string(value) {
			return false
		}
	}
	return target.Value == "" || node.Labels[target.Pool.SpreadBy] == target.Value
}

// Locate returns the index of the target of a pod on a node, or -1. Where pools overlap, that is the
// one that the pod is labelled with, or else the one that asks for the most labels.
func Locate(targets []split.Target, node *corev1.Node, labelled int) int {
	if labelled >= 0 && Includes(&targets[labelled], node) {
		return labelled
	}
	best := -1
	for i, target := range targets {
		if Includes(&target, node) && (best < 0 || len(target.Pool.NodeSelector) > len(targets[best].Pool.NodeSelector)) {
			best = i
		}
	}
	return best
}

// Fit is what a pod asks of a node once it is steered to a target.
type Fit struct {
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
}

// NewFit returns the fit of a pod template in a target.
func NewFit(pod *corev1.PodSpec, target *split.Target) Fit {
	return Fit{nodeaffinity.NewRequiredNodeAffinity(NodeSelector(pod.NodeSelector, target), pod.Affinity), Tolerations(pod.Tolerations, target.Pool)}
}

// Selects reports whether a node has the labels that the pod asks for.
func (f Fit) Selects(node *corev1.Node) bool {
	matches, _ := f.affinity.Match(node) // Like the scheduler, take a selector that does not parse as no match.
	return matches
}

// Tolerates reports whether a node's taints let the pod be scheduled there.
func (f Fit) Tolerates(node *corev1.Node) bool {
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, f.tolerations, repels, true)
	return !repelled
}

// Exclusive reports whether only one node can mount a claim in the way that a pod asks for.
func Exclusive(claim *corev1.PersistentVolumeClaim, source *corev1.PersistentVolumeClaimVolumeSource) bool {
	has := func(mode corev1.PersistentVolumeAccessMode) bool {
		return slices.Contains(claim.Spec.AccessModes, mode)
	}
	onlyReads := source.ReadOnly || !has(corev1.ReadWriteOnce)
	return !has(corev1.ReadWriteMany) && (!has(corev1.ReadOnlyMany) || !onlyReads)
}

// The annotations by which an application asks that a pod not be disrupted.
const (
	DoNotDisrupt = "karpenter.sh/do-not-disrupt"
	SafeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// Protected reports whether a pod is marked not to be disrupted.
func Protected(pod *corev1.Pod) bool {
	return pod.Annotations[SafeToEvict] == "false" || pod.Annotations[DoNotDisrupt] != "" && pod.Annotations[DoNotDisrupt] != "false"
}
