package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

// The API server and the offline validation must refuse the same mistakes, and name the same field.
func TestSpreadMistakesAreRefused(t *testing.T) {
	s := newScenario(t)
	many := func(count int, format string) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, ", ")
	}
	const ref, two = "workloadRef: {name: web}, ", "workloadRef: {name: web}, pools: [{name: a}, {name: b}], "
	pool := func(fields string) string { return ref + "pools: [{name: a, " + fields + "}]" }
	for spec, field := range map[string]string{
		"pools: [{name: a}]":                                              "spec.workloadRef",
		"workloadRef: {name: a/b}, pools: [{name: a}]":                    "spec.workloadRef.name",
		"workloadRef: {name: web, kind: StatefulSet}, pools: [{name: a}]": "spec.workloadRef.kind",
		"workloadRef: {name: web, apiVersion: v1}, pools: [{name: a}]":    "spec.workloadRef.apiVersion",

		ref + "pools: []":                                "spec.pools",
		ref + "pools: [{name: a}, {name: a}]":            "spec.pools[1]",
		ref + "pools: [{name: On_Demand}]":               "spec.pools[0].name",
		ref + "pools: [" + many(17, "{name: p%d}") + "]": "spec.pools",

		ref + "pools: [{name: a}, {name: b, spreadBy: z, values: [" + many(63, "v%d") + "]}]": "spec.pools",

		pool("nodeSelector: {'a b': c}"):                            "spec.pools[0].nodeSelector",
		pool("nodeSelector: {a: 'b c'}"):                            "spec.pools[0].nodeSelector",
		pool("nodeSelector: {z: a}, spreadBy: z"):                   "spec.pools[0].spreadBy",
		pool("spreadBy: a/b/c"):                                     "spec.pools[0].spreadBy",
		pool("values: [a]"):                                         "spec.pools[0].spreadBy",
		pool("spreadBy: z, values: []"):                             "spec.pools[0].values",
		pool("spreadBy: z, values: [a, a]"):                         "spec.pools[0].values[1]",
		pool("spreadBy: z, values: ['']"):                           "spec.pools[0].values[0]",
		pool("spreadBy: z, values: ['a,b']"):                        "spec.pools[0].values[0]",
		pool("minReplicas: 2, maxReplicas: 1"):                      "spec.pools[0].minReplicas",
		pool("maxReplicas: -1"):                                     "spec.pools[0].maxReplicas",
		pool("tolerations: [{value: a}]"):                           "spec.pools[0].tolerations[0].operator",
		pool("tolerations: [{key: 'a b'}]"):                         "spec.pools[0].tolerations[0].key",
		pool("tolerations: [{key: a, operator: exists}]"):           "spec.pools[0].tolerations[0].operator",
		pool("tolerations: [{key: a, operator: Exists, value: b}]"): "spec.pools[0].tolerations[0].value",
		pool("tolerations: [{key: a, effect: NoScheduling}]"):       "spec.pools[0].tolerations[0].effect",
		pool("tolerations: [{key: a, tolerationSeconds: 1}]"):       "spec.pools[0].tolerations[0].effect",

		two + "replicas: 3":                        "spec.replicas",
		two + "rollout: {maxConcurrentTargets: 1}": "spec.rollout",
		two + "strategy: {maxSurge: 0}":            "spec.strategy.maxUnavailable",
		two + "policy: {policyName: tiered}":       "spec.policy.tiers",

		two + "policy: {policyName: tiered, tiers: [{targetProportions: {c: 1}}]}":                 "spec.policy.tiers",
		two + "policy: {policyName: priority, priorities: {targetOrder: [a, c]}}":                  "spec.policy.priorities.targetOrder",
		two + "policy: {policyName: proportional, proportions: {targetProportions: {a: 1, c: 1}}}": "spec.policy.proportions.targetProportions",

		two + "policy: {tiers: [{targetProportions: {a: 1}}]}":        "spec.policy.policyName",
		"workloadRef: {name: web, kind: Rollout}, pools: [{name: a}]": "spec.workloadRef.apiVersion",

		two + "policy: {fallback: {unschedulableTimeoutSeconds: 30}}":                                   "",
		"workloadRef: {name: web, kind: Rollout, apiVersion: argoproj.io/v1alpha1}, pools: [{name: a}]": "",
		// The largest Spread is no mistake.
		ref + "pools: [" + many(15, "{name: p%d, nodeSelector: {"+many(32, "k%d: v")+"}, tolerations: ["+many(32, "{key: k%d}")+"]}") +
			", {name: z, spreadBy: z, values: [" + many(48, "v%d") + "]}], policy: {policyName: tiered, tiers: [" +
			many(16, "{maxReplicas: %d, targetProportions: {"+many(15, "p%d: 1")+"}}") + "]}": "",
	} {
		object, spread := &unstructured.Unstructured{}, &v1alpha1.Spread{}
		must(t, yaml.Unmarshal([]byte("{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Spread, metadata: {name: web}, spec: {"+spec+"}}"), object))
		must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, spread))
		_, err := s.Dynamic.Resource(v1alpha1.SchemeGroupVersion.WithResource("spreads")).Namespace(s.namespace).
			Create(s.ctx, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		for who, err := range map[string]error{"the API server": err, "Validate": validation.ValidateNewSpread(spread).ToAggregate()} {
			if (err == nil) != (field == "") || err != nil && !strings.Contains(err.Error(), field) {
				t.Errorf("{%.200s}: %s says %v, want an error for %q", spec, who, err, field)
			}
		}
	}

	s.create(overZones())
	_, err := s.Kubectl(s.ctx, "--namespace="+s.namespace, "patch", "spread/web", "--type=merge", `--patch={"spec":{"workloadRef":{"name":"other"}}}`)
	requireText(t, fmt.Sprint(err), "cannot be changed")
}

// A patch has no schema, so it is the controller that refuses one.
func TestSpreadWithABadPatchDoesNotAct(t *testing.T) {
	s := newScenario(t)
	s.create(fixture.Deployment("web"), overZones())
	for patch, mistake := range map[string]string{
		`{"metadata": {"ownerReferences": []}}`:             "ownerReferences",
		`{"metadata": {"labels": {"a b": "c"}}}`:            "a b",
		`{"spec": {"nodeName": "a"}}`:                       "nodeName",
		`{"spec": {"restartPolicy": "Never"}}`:              "restartPolicy",
		`{"spec": {"activeDeadlineSeconds": 1}}`:            "activeDeadlineSeconds",
		`{"spec": {"$patch": "replace"}}`:                   "$patch",
		`{"spec": {"terminationGracePeriod": 5}}`:           "terminationGracePeriod",
		`{"spec": {"containers": [{"image": "nameless"}]}}`: "name",
	} {
		s.editSpread(func(b fixture.SpreadBuilder) { b.Spec.Pools[0].Patch = &runtime.RawExtension{Raw: []byte(patch)} })
		s.waitSpreadCondition(v1alpha1.ConditionStalled, true, v1alpha1.ReasonInvalidSpec, "spec.pools[0].patch", mistake)
	}
}
