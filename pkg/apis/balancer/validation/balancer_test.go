package validation_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
)

const valid = `
metadata: {name: web}
spec:
  replicas: 5
  selector: {matchLabels: {app: web}}
  strategy: {maxSurge: 25%}
  targets:
  - {name: a, minReplicas: 1, maxReplicas: 7, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web-a}}
  - {name: b, scaleTargetRef: {apiVersion: apps/v1beta2, kind: deployment, name: web-b}}
  policy:
    policyName: priority
    priorities: {targetOrder: [a, b]}
    proportions: {targetProportions: {a: 3, b: 0}}
    tiers: [{targetProportions: {b: 2}, maxReplicas: 4}]
    fallback: {startupTimeoutSeconds: 60, maxProbes: 50%}
`

// mistakes maps the start of an error to the replacements in valid that cause it.
var mistakes = map[string][]string{
	"spec.replicas: Invalid":                                    {"replicas: 5", "replicas: -1"},
	"spec.selector: Required":                                   {"{app: web}", "{}"},
	"spec.selector.matchLabels: Invalid":                        {"{app: web}", "{app: 'web,x=y'}"},
	"spec.strategy.maxSurge: Invalid":                           {"25%", "'25'"},
	"spec.strategy.maxUnavailable: Required":                    {"25%", "0%"},
	"spec.targets[0].minReplicas: Invalid":                      {"minReplicas: 1", "minReplicas: 8"},
	"spec.targets[1].name: Duplicate":                           {"name: b", "name: a"},
	`spec.targets[1].scaleTargetRef: Invalid value: "web-a"`:    {"web-b", "web-a"},
	`spec.targets[0].scaleTargetRef: Invalid value: "web"`:      {"apps/v1, kind: Deployment, name: web-a", "balancer.x-k8s.io/v1, kind: BALANCER, name: web"},
	"spec.targets[1].scaleTargetRef.name: Invalid":              {"web-b", "../secrets/b"},
	"spec.targets[1].scaleTargetRef.apiVersion: Invalid":        {"apps/v1beta2", "../v1"},
	"spec.policy.policyName: Unsupported":                       {"policyName: priority", "policyName: Priority"},
	"spec.policy.priorities: Required":                          {"{targetOrder: [a, b]}", "null"},
	"spec.policy.priorities.targetOrder[1]: Invalid":            {"[a, b]", "[a, c]"},
	"spec.policy.priorities.targetOrder[1]: Duplicate":          {"[a, b]", "[a, a]"},
	"spec.policy.proportions.targetProportions: Invalid":        {": priority", ": proportional", "b: 0", "c: 0"},
	"spec.policy.proportions.targetProportions: Required":       {": priority", ": proportional", "a: 3", "a: 0"},
	"spec.policy.proportions.targetProportions[b]: Invalid":     {": priority", ": proportional", "b: 0", "b: -1"},
	"spec.policy.tiers[0].targetProportions: Invalid":           {": priority", ": tiered", "b: 2", "c: 2"},
	"spec.policy.fallback.maxProbes: Invalid":                   {"50%", "0"},
	"spec.policy.fallback.startupTimeoutSeconds: Invalid value": {"60", "-60"},
}

func TestValidate(t *testing.T) {
	validate := func(text string) string {
		var balancer v1alpha1.Balancer
		if err := yaml.UnmarshalStrict([]byte(text), &balancer); err != nil {
			t.Fatal(err)
		}
		if errs := validation.Validate(&balancer); len(errs) > 0 {
			return errs[0].Error()
		}
		return ""
	}
	if got := validate(valid); got != "" {
		t.Errorf("a valid Balancer is refused: %s", got)
	}
	for want, replacements := range mistakes {
		if got := validate(strings.NewReplacer(replacements...).Replace(valid)); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q, want %q", replacements, got, want)
		}
	}
}

// FuzzValidate checks that whatever passes validation can be placed, within its limits.
func FuzzValidate(f *testing.F) {
	for _, name := range []string{"priority", "proportional", "tiered"} {
		f.Add(strings.Replace(valid, ": priority", ": "+name, 1))
	}
	for _, replacements := range mistakes {
		f.Add(strings.NewReplacer(replacements...).Replace(valid))
	}
	f.Fuzz(func(t *testing.T, text string) {
		var balancer v1alpha1.Balancer
		if yaml.Unmarshal([]byte(text), &balancer) != nil || len(validation.Validate(&balancer)) > 0 || balancer.Spec.Replicas == nil {
			return
		}
		split, err := plan.Preview(&balancer, *balancer.Spec.Replicas, []string{balancer.Spec.Targets[0].Name})
		if err != nil {
			t.Fatal(err)
		}
		for i, target := range balancer.Spec.Targets {
			got := split.Targets[i].Replicas
			if got < 0 || target.MinReplicas != nil && got < int64(*target.MinReplicas) || target.MaxReplicas != nil && got > int64(*target.MaxReplicas) {
				t.Errorf("target %q gets %d", target.Name, got)
			}
		}
	})
}
