package spread

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/webhook"
)

// reviewTimeout leaves time to let the pod pass before the API server gives up.
const reviewTimeout = (webhookTimeoutSeconds - 1) * time.Second

var (
	reviewDuration = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name:    "balancer_admission_duration_seconds",
		Help:    "Time taken to admit a pod, by result: steered, unchanged, or failed if it passed without the leader's answer.",
		Buckets: []float64{0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2},
	}, []string{"result"})

	registerWebhookMetrics = sync.OnceFunc(func() {
		legacyregistry.MustRegister(reviewDuration)
		// A series must be scraped at zero, or rate() misses its first pods.
		for _, result := range []string{resultSteered, resultUnchanged, resultFailed} {
			reviewDuration.WithLabelValues(result)
		}
	})
)

const resultSteered, resultUnchanged, resultFailed = "steered", "unchanged", "failed"

// review answers the API server, and never fails.
func (w *podWebhook) review(ctx context.Context, request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()

	ask := w.replicas.askLeader
	if w.registration.leading() {
		ask = w.steer
	}
	response, err := ask(ctx, request)
	result := resultSteered
	switch {
	case err != nil:
		klog.FromContext(ctx).V(2).Info("Admitting a pod unchanged", "namespace", request.Namespace, "reason", err.Error())
		response, result = &admissionv1.AdmissionResponse{Allowed: true}, resultFailed
	case len(response.Patch) == 0:
		result = resultUnchanged
	}
	reviewDuration.WithLabelValues(result).Observe(time.Since(began).Seconds())
	return response, nil
}

// steer has the controller place a new pod of a ReplicaSet.
func (w *podWebhook) steer(ctx context.Context, request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	if !w.registration.leading() {
		return nil, errors.New("this replica is not the leader")
	}
	response := &admissionv1.AdmissionResponse{Allowed: true}
	if request.Operation != admissionv1.Create || request.Resource.Resource != "pods" || request.SubResource != "" {
		return response, nil
	}
	pod := &corev1.Pod{}
	if err := webhook.Decode(request.Object.Raw, pod); err != nil {
		return nil, fmt.Errorf("decoding the pod: %w", err)
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner == nil || owner.Kind != "ReplicaSet" {
		return response, nil
	}
	// The managed fields are the largest part of a new pod, and the patch never touches them.
	pod.Namespace, pod.ManagedFields = request.Namespace, nil

	steered := w.admit(ctx, pod, ptr.Deref(request.DryRun, false))
	if steered == nil {
		return response, nil
	}
	patch, err := podPatch(pod, steered)
	if len(patch) > 0 {
		response.Patch, response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	return response, err
}

// podPatch returns the JSON patch from one pod to another, or nil if they are the same. Both have
// passed through our types, so it leaves alone the fields that a newer API server has and they lack.
func podPatch(from, to *corev1.Pod) ([]byte, error) {
	if reflect.DeepEqual(from.Spec.Containers, to.Spec.Containers) {
		// They are most of a pod, and comparing them as JSON takes far longer.
		from, to = new(*from), new(*to)
		from.Spec.Containers, to.Spec.Containers = nil, nil
	}
	before, beforeErr := json.Marshal(from)
	after, afterErr := json.Marshal(to)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	operations, err := jsonpatch.CreatePatch(before, after)
	if len(operations) == 0 {
		return nil, err
	}
	return json.Marshal(operations)
}
