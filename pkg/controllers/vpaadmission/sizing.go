package vpaadmission

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource"

	"github.com/balancermanager/balancer-manager/internal/webhook"
)

// sizingOnly gives upstream's pod handler only the fields that it reads. Decoding the variables,
// probes, volumes and managed fields would be most of its work.
type sizingOnly struct{ resource.Handler }

type sizedPod struct {
	Metadata struct {
		Name            jsontext.Value `json:"name,omitzero"`
		GenerateName    jsontext.Value `json:"generateName,omitzero"`
		Namespace       jsontext.Value `json:"namespace,omitzero"`
		Labels          jsontext.Value `json:"labels,omitzero"`
		Annotations     jsontext.Value `json:"annotations,omitzero"`
		OwnerReferences jsontext.Value `json:"ownerReferences,omitzero"`
	} `json:"metadata"`
	Spec struct {
		Containers     []sizedContainer `json:"containers,omitzero"`
		InitContainers []sizedContainer `json:"initContainers,omitzero"`
		Resources      jsontext.Value   `json:"resources,omitzero"`
	} `json:"spec"`
	Status jsontext.Value `json:"status,omitzero"`
}

type sizedContainer struct {
	Name      jsontext.Value `json:"name,omitzero"`
	Resources jsontext.Value `json:"resources,omitzero"`
}

// GetPatches implements resource.Handler.
func (h sizingOnly) GetPatches(ctx context.Context, request *admissionv1.AdmissionRequest) ([]resource.PatchRecord, []string, field.ErrorList) {
	var pod sizedPod
	cut := *request
	err := webhook.Decode(request.Object.Raw, &pod)
	if err == nil {
		cut.Object.Raw, err = json.Marshal(&pod)
	}
	if err != nil {
		return nil, nil, field.ErrorList{field.InternalError(field.NewPath("object"), err)}
	}
	return h.Handler.GetPatches(ctx, &cut)
}
