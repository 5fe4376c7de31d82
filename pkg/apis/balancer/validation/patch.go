package validation

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"
)

// podPatch is the outline of what a pool's patch may hold. The rest of a pod's metadata says whose
// pod it is, which is not the pool's to change.
type podPatch struct {
	Metadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec map[string]json.RawMessage `json:"spec"`
}

// forbiddenInPatch are fields of a pod's spec. The first would bypass the scheduler. A workload's template
// cannot use the others: its ReplicaSet would pile up pods that have ended, and a deadline also takes
// a pod out of a quota's NotTerminating scope.
var forbiddenInPatch = []string{"nodeName", "restartPolicy", "activeDeadlineSeconds"}

func validatePatch(patch *runtime.RawExtension, path *field.Path) field.ErrorList {
	if patch == nil {
		return nil
	}
	invalid := func(err error) field.ErrorList {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, "must patch a pod's metadata.labels, metadata.annotations or spec: "+err.Error())}
	}
	var outline podPatch
	if err := decodeStrictly(patch.Raw, &outline); err != nil {
		return invalid(err)
	}
	if errs := metavalidation.ValidateLabels(outline.Metadata.Labels, path.Child("metadata", "labels")); len(errs) > 0 {
		return errs
	}
	for _, key := range slices.Sorted(maps.Keys(outline.Spec)) {
		if slices.Contains(forbiddenInPatch, key) || strings.HasPrefix(key, "$") {
			return field.ErrorList{field.Forbidden(path.Child("spec", key), "may not be set by a pool")}
		}
	}
	// The patch's directives are used up by merging it, so what is left must be a pod. Merging
	// into a list also shows a container without a name.
	merged, err := strategicpatch.StrategicMergePatch([]byte(`{"metadata":{},"spec":{"containers":[{"name":"-"}]}}`), patch.Raw, &corev1.Pod{})
	if err == nil {
		err = decodeStrictly(merged, &corev1.Pod{})
	}
	if err != nil {
		return invalid(err)
	}
	return nil
}

func decodeStrictly(data []byte, into any) error {
	mistakes, err := strictjson.UnmarshalStrict(data, into)
	if err == nil && len(mistakes) > 0 {
		return mistakes[0]
	}
	return err
}
