package vpaadmission

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/metrics/admission"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/webhook"
)

// reviewer is the HTTP layer around upstream's handlers. Upstream's own dereferences parts of a
// review that may be absent, answers some bad requests with an empty 200, and hides why a pod
// could not be sized.
type reviewer struct {
	handlers []resource.Handler
	ready    func() error
}

func (r *reviewer) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	result := outcome{began: time.Now(), status: admission.Error, resource: admission.Unknown}
	answered := webhook.Answer(writer, request, func(ctx context.Context, review *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
		if err := r.ready(); err != nil {
			return nil, err
		}
		return r.admit(ctx, review, &result), nil
	})
	if !answered {
		result.status = admission.Error
	}
	result.record()
}

func (r *reviewer) admit(ctx context.Context, request *admissionv1.AdmissionRequest, result *outcome) *admissionv1.AdmissionResponse {
	response := &admissionv1.AdmissionResponse{Allowed: true}
	reviewed := metav1.GroupResource{Group: request.Resource.Group, Resource: request.Resource.Resource}
	i := slices.IndexFunc(r.handlers, func(handler resource.Handler) bool { return handler.GroupResource() == reviewed })
	if i < 0 {
		response.Warnings = []string{fmt.Sprintf("%s does not handle %.100q", controllerName, reviewed.String())}
		return response
	}
	handler := r.handlers[i]
	result.resource = handler.AdmissionResource()

	patches, warnings, invalid := handler.GetPatches(ctx, request)
	response.Warnings = warnings
	if len(invalid) > 0 && handler.DisallowIncorrectObjects() {
		kind := schema.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}
		response.Allowed, response.Result = false, &apierrors.NewInvalid(kind, request.Name, invalid).ErrStatus
		result.status = admission.Skipped
		return response
	}

	var err error = invalid.ToAggregate()
	if err == nil && len(patches) > 0 {
		response.Patch, err = json.Marshal(patches)
	}
	switch {
	case err != nil:
		klog.FromContext(ctx).Error(err, "Admitting an object unchanged", "resource", reviewed.String(), "object", klog.KRef(request.Namespace, request.Name))
	case len(patches) > 0:
		response.PatchType, result.status = new(admissionv1.PatchTypeJSONPatch), admission.Applied
	default:
		result.status = admission.Skipped
	}
	return response
}
