package harness

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The image of a pod's first container decides what it does on a simulated node. With any image but
// the last three, it turns Ready at once. stages.yaml matches these names.
const (
	ImageHealthy = "app.test/healthy"
	// ImageSlow turns Ready after two seconds.
	ImageSlow = "app.test/slow"
	// ImageCrashing runs, and never turns Ready. For a chart that wants a tag, it also has v1.
	ImageCrashing = "app.test/crashing"
	// ImageManual runs, and leaves its readiness to [Cluster.SetPodReady].
	ImageManual = "app.test/manual"
)

// PodReady says whether the pod is Ready and not terminating.
func PodReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// SetPodReady plays the readiness probe of a running pod with [ImageManual].
func (c *Cluster) SetPodReady(ctx context.Context, pod *corev1.Pod, ready bool) error {
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	patch := fmt.Appendf(nil, `{"status":{"conditions":[
		{"type":"Ready","status":%[1]q,"lastTransitionTime":%[2]q},
		{"type":"ContainersReady","status":%[1]q,"lastTransitionTime":%[2]q}]}}`, status, time.Now().UTC().Format(time.RFC3339))
	_, err := c.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
