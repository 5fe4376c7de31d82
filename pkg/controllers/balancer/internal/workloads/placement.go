package workloads

import (
	"encoding/json"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/balancermanager/balancer-manager/internal/evacuation"
)

// Placement is an encoded [evacuation.Placement]. That makes it comparable, and held once for all the
// workloads that share it. The zero value allows any node.
type Placement struct{ encoded unique.Handle[string] }

func placementOf(template *corev1.PodTemplateSpec) Placement {
	if template == nil {
		return Placement{}
	}
	encoded, _ := json.Marshal(evacuation.PlacementOf(&template.Spec)) // It has only strings.
	return Placement{unique.Make(string(encoded))}
}

// customPlacementOf reads a pod template from where the built-in kinds have it, as Argo's Rollout
// and OpenKruise's CloneSet do.
func customPlacementOf(object *unstructured.Unstructured) Placement {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec")
	spec, _ := field.(map[string]any)
	var template corev1.PodTemplateSpec
	if runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"nodeSelector": spec["nodeSelector"], "affinity": spec["affinity"]}, &template.Spec) != nil {
		return Placement{}
	}
	return placementOf(&template)
}

// Decode returns what the workload's pods ask of a node's labels.
func (p Placement) Decode() (placement evacuation.Placement) {
	if p != (Placement{}) {
		_ = json.Unmarshal([]byte(p.encoded.Value()), &placement) // It is our own encoding.
	}
	return placement
}
