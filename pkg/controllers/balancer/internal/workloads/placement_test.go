package workloads

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/balancermanager/balancer-manager/internal/evacuation"
)

func TestCustomPlacement(t *testing.T) {
	const terms = "{nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}"
	for template, placement := range map[string]string{
		"{spec: {nodeSelector: {zone: a}, containers: odd}}":                                                  "nodeSelector: {zone: a}",
		"{spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " + terms + "}}}}": "affinity: " + terms,
		"{spec: {nodeSelector: [a]}}":                                                                         "",
		"a name":                                                                                              "",
	} {
		var object unstructured.Unstructured
		var want evacuation.Placement
		for text, into := range map[string]any{"spec: {template: " + template + "}": &object.Object, placement: &want} {
			if err := yaml.Unmarshal([]byte(text), into); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(want, customPlacementOf(&object).Decode()); diff != "" {
			t.Errorf("%s: %s", template, diff)
		}
	}
}
