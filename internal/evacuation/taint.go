package evacuation

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// IsTaint reports whether a taint is the evacuate taint, whoever set it.
func IsTaint(taint corev1.Taint) bool { return taint.Key == v1alpha1.EvacuateTaint }

// IsOwnTaint reports whether a taint is one that goes with its Evacuation.
func IsOwnTaint(taint corev1.Taint) bool {
	return IsTaint(taint) && taint.Value == v1alpha1.EvacuationTaintValue
}

// WithTaint returns the taints with the evacuate taint of this value, unless they have one already.
func WithTaint(taints []corev1.Taint, value string) []corev1.Taint {
	if slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return IsTaint(taint) && taint.Effect == corev1.TaintEffectNoSchedule }) {
		return taints
	}
	return append(slices.Clone(taints), corev1.Taint{Key: v1alpha1.EvacuateTaint, Value: value, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.Now())})
}

// SetTaints gives a node more or fewer taints than it has. A patch replaces the whole list, so it
// fails with a conflict if the node has changed since it was read.
func SetTaints(ctx context.Context, nodes typedcorev1.NodeInterface, node *corev1.Node, taints []corev1.Taint) error {
	if len(taints) == len(node.Spec.Taints) {
		return nil
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": node.ResourceVersion},
		"spec":     map[string]any{"taints": taints},
	})
	if err != nil {
		return err
	}
	_, err = nodes.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
