package spreadpolicy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// newPolicy returns one for all namespaces. A created time of 0 is none.
func newPolicy(name string, created int64) *v1alpha1.SpreadPolicy {
	p := &v1alpha1.SpreadPolicy{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: v1alpha1.SpreadPolicySpec{
		NamespaceSelector: &metav1.LabelSelector{},
		Template:          v1alpha1.SpreadTemplate{Pools: []v1alpha1.Pool{{Name: name, NodeSelector: map[string]v1alpha1.LabelValue{"pool": v1alpha1.LabelValue(name)}}}},
	}}
	if created > 0 {
		p.CreationTimestamp = metav1.Unix(created, 0)
	}
	return p
}

func newInput(workloads int, policies ...*v1alpha1.SpreadPolicy) Input {
	in := Input{Policies: policies, Namespaces: []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}}}
	for i := range workloads {
		in.Workloads = append(in.Workloads, &Workload{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("w", i)}, Kind: v1alpha1.DeploymentKind})
	}
	return in
}

func TestConflict(t *testing.T) {
	const spot, zones = "[{name: spot, nodeSelector: {type: spot}}]", "[{name: all, spreadBy: zone}]"
	const listed = "[{name: all, spreadBy: zone, values: [a, b]}]"
	terms := func(terms string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
	}
	requires := func(expression string) string { return terms("{matchExpressions: [{" + expression + "}]}") }
	for _, test := range []struct{ pools, pod, want string }{
		{spot, "nodeSelector: {arch: arm64}", ""},
		{spot, "nodeSelector: {type: spot}", ""},
		{spot, "nodeSelector: {type: on-demand}", "type=on-demand, and pool spot needs spot"},
		{spot, "nodeName: one", "nodeName"},
		{zones, "nodeSelector: {zone: a}", "spreads by that label"},
		{listed, "nodeSelector: {zone: a}", "zone=a, and pool all needs b"},
		{"[{name: all, spreadBy: zone, values: [a]}]", "nodeSelector: {zone: a}", ""},
		{spot, requires("key: arch, operator: In, values: [arm64]"), ""},
		{spot, requires("key: type, operator: In, values: [on-demand, spot]"), ""},
		{spot, requires("key: type, operator: NotIn, values: [spot]"), "rules out pool spot"},
		{spot, requires("key: type, operator: DoesNotExist"), "rules out pool spot"},
		{zones, requires("key: zone, operator: In, values: [a, b]"), ""},
		{zones, requires("key: zone, operator: DoesNotExist"), "rules out pool all"},
		{listed, requires("key: zone, operator: In, values: [a]"), "rules out pool all in b"},
		{spot, terms("{matchExpressions: [{key: type, operator: DoesNotExist}]}, {matchExpressions: [{key: type, operator: Exists}]}"), ""},
		{spot, terms("{matchFields: [{key: metadata.name, operator: In, values: [one]}]}"), "rules out"},
		{spot, terms("{matchFields: [{key: metadata.name, operator: NotIn, values: [one]}]}"), ""},
		{spot, terms("{}"), "rules out"},
	} {
		placement := placementOf(new(parse[corev1.PodSpec](t, test.pod)))
		if got := placement.conflict(parse[[]v1alpha1.Pool](t, test.pools)); (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("%s in %s: got %q, want %q", test.pod, test.pools, got, test.want)
		}
	}
}

func TestWhichPolicyHasAWorkload(t *testing.T) {
	deleting := func(finalizers ...string) func(*Input) {
		return func(in *Input) {
			in.Policies[0].DeletionTimestamp, in.Policies[0].Finalizers = new(metav1.Unix(9, 0)), finalizers
		}
	}
	for name, test := range map[string]struct {
		change   func(*Input)
		want     string
		obsolete bool
	}{
		"the oldest":                {func(*Input) {}, "z", false},
		"the first name in a tie":   {func(in *Input) { in.Policies[1] = newPolicy("a", 1) }, "a", false},
		"not one yet to be created": {func(in *Input) { in.Policies[1] = newPolicy("a", 0) }, "z", false},
		"the one that fits":         {func(in *Input) { in.Workloads[0].Placement.NodeSelector = map[string]string{"pool": "a"} }, "a", false},
		"the next after a deletion": {deleting(metav1.FinalizerDeleteDependents), "a", false},
		"none while it is orphaned": {deleting(metav1.FinalizerOrphanDependents), "", false},
		"none while one is invalid": {func(in *Input) { in.Policies[0].Spec.Template.Pools = nil }, "", false},
		"none without a policy":     {func(in *Input) { in.Policies = nil }, "", true},
		"none in a dying namespace": {func(in *Input) { in.Namespaces[0].DeletionTimestamp = new(metav1.Unix(9, 0)) }, "", true},
		"none if its name is taken": {func(in *Input) { in.Spreads[0].OwnerReferences, in.Spreads[0].Spec.WorkloadRef.Name = nil, "other" }, "", false},
		"none for a Balancer's target, however spelt": {func(in *Input) {
			balancer := fixture.Balancer("b", "w0").Balancer
			balancer.Namespace, balancer.Spec.Targets[0].ScaleTargetRef = "shop", v1alpha1.WorkloadReference{APIVersion: "apps/v1beta2", Kind: "deployment", Name: "w0"}
			in.Balancers = append(in.Balancers, balancer)
		}, "", true},
	} {
		in := newInput(1, newPolicy("z", 1), newPolicy("a", 2))
		in.Spreads = append(in.Spreads, Assign(in).Assignments[0].Want)
		test.change(&in)
		result, got := Assign(in), ""
		if len(result.Assignments) > 0 && result.Assignments[0].Want != nil {
			got = result.Assignments[0].Want.PolicyRef().Name
		}
		if got != test.want || (len(result.Obsolete) > 0) != test.obsolete {
			t.Errorf("%s: %q has it, and %d Spreads are obsolete; want %q and %t", name, got, len(result.Obsolete), test.want, test.obsolete)
		}
	}
}

func TestAPolicyAdoptsOnlyItsOwnSpreads(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(*Input)
		adopted bool
	}{
		"as it was made":           {func(*Input) {}, true},
		"without the label":        {func(in *Input) { in.Spreads[0].Labels = nil }, false},
		"under another name":       {func(in *Input) { in.Spreads[0].Name = "copy" }, false},
		"with another owner":       {func(in *Input) { in.Spreads[0].OwnerReferences = []metav1.OwnerReference{{Controller: new(true)}} }, false},
		"of another policy":        {func(in *Input) { in.Policies[0] = newPolicy("b", 1) }, false},
		"of a workload opting out": {func(in *Input) { in.Workloads[0].OptedOut = true }, false},
	} {
		in := newInput(1, newPolicy("a", 1))
		in.Spreads = append(in.Spreads, Assign(in).Assignments[0].Want)
		in.Spreads[0].OwnerReferences = nil
		test.change(&in)
		result := Assign(in)
		a := result.Assignments[0]
		if (a.Want != nil) != test.adopted || (a.Have != nil) != test.adopted || a.Current() || len(result.Obsolete) > 0 {
			t.Errorf("%s: got %+v, want it adopted: %t", name, result, test.adopted)
		}
	}
}

func TestTheAnswerIsStableInAnyOrder(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		names := []string{"a", "b", "c"}
		in := newInput(20)
		for _, name := range names {
			in.Policies = append(in.Policies, newPolicy(name, random.Int64N(3)))
		}
		for _, w := range in.Workloads {
			if w.OptedOut = random.IntN(5) == 0; random.IntN(2) == 0 {
				w.Placement.NodeSelector = map[string]string{"pool": names[random.IntN(3)]}
			}
		}
		for _, a := range Assign(in).Assignments {
			if a.Want != nil {
				in.Spreads = append(in.Spreads, a.Want)
			}
		}
		slices.Reverse(in.Policies)
		slices.Reverse(in.Workloads)
		result := Assign(in)
		if len(result.Obsolete) > 0 || slices.ContainsFunc(result.Assignments, func(a Assignment) bool { return a.Want != nil && !a.Current() }) {
			t.Fatalf("seed %d: there is more to write: %+v", seed, result)
		}
	}
}

func TestSpreadNamesAreValidAndDistinct(t *testing.T) {
	long := strings.Repeat("a.", 126)
	seen := map[string]bool{}
	for _, name := range []string{"web", long + "a", long + "b", "b" + long[:251]} {
		for _, kind := range []string{v1alpha1.DeploymentKind, v1alpha1.RolloutKind} {
			got := Key{Kind: kind, Name: name}.SpreadName()
			if problems := validation.IsDNS1123Subdomain(got); len(problems) > 0 || seen[got] {
				t.Errorf("%s is taken, or invalid: %v", got, problems)
			}
			seen[got] = true
		}
	}
}

func TestStatusIsBounded(t *testing.T) {
	in, refused := newInput(1000, newPolicy("a", 1)), map[Key]string{}
	for i, w := range in.Workloads {
		w.OptedOut, refused[w.Key()] = i >= 100, strings.Repeat("no ", 1000)
	}
	status := Status(in.Policies[0], new(Assign(in)), Obstacles{Refused: refused}, time.Unix(1, 0))
	var groups []string
	for _, group := range status.LeftOut {
		groups = append(groups, fmt.Sprint(group.Reason, " ", group.Count, " ", len(group.Workloads)))
	}
	if want := []string{"OptedOut 900 50", "SpreadRefused 100 50"}; !slices.Equal(groups, want) || status.MatchedWorkloads != 1000 || status.LeftOutWorkloads != 1000 {
		t.Errorf("%d of %d are left out as %q, want all 1000 as %q", status.LeftOutWorkloads, status.MatchedWorkloads, groups, want)
	}
	if data, err := json.Marshal(status); err != nil || len(data) > 40_000 {
		t.Errorf("the status has %d bytes (%v)", len(data), err)
	}
}

func TestTheTemplateHasTheSchemaOfASpreadsSpec(t *testing.T) {
	specOf := func(resource string) apiextensionsv1.JSONSchemaProps {
		content, err := os.ReadFile("../../deploy/crds/" + v1alpha1.GroupName + "_" + resource + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		return parse[apiextensionsv1.CustomResourceDefinition](t, string(content)).Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	}
	spec, template := specOf("spreads"), specOf("spreadpolicies").Properties["template"]
	for _, field := range []string{"workloadRef", "replicas", "rollout"} {
		delete(spec.Properties, field)
	}
	if !reflect.DeepEqual(spec.Properties, template.Properties) || !reflect.DeepEqual(spec.XValidations, template.XValidations) {
		t.Error("give SpreadTemplate the fields, comments and markers of SpreadSpec, and run make generate")
	}
}
