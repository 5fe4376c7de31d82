package layout_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/spread/layout"
)

func parse(t *testing.T, spec string) *v1alpha1.Spread {
	t.Helper()
	spread := &v1alpha1.Spread{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	if err := yaml.UnmarshalStrict([]byte("{workloadRef: {name: web}, "+spec+"}"), &spread.Spec); err != nil {
		t.Fatal(err)
	}
	return spread
}

func balancerOf(spread *v1alpha1.Spread, targets []layout.Target, running map[string]int32) *v1alpha1.Balancer {
	selector := metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	return &v1alpha1.Balancer{ObjectMeta: spread.ObjectMeta, Spec: layout.BalancerSpec(spread, selector, targets, running)}
}

// place returns the replicas of each target of the Balancer, by the controller's own placement.
func place(t *testing.T, balancer *v1alpha1.Balancer, replicas int32, failed ...string) map[string]int32 {
	t.Helper()
	split, err := plan.Preview(balancer, replicas, failed)
	if err != nil {
		t.Fatalf("%v in %+v", err, balancer.Spec)
	}
	placed := map[string]int32{}
	for _, target := range split.Targets {
		placed[target.Name] = int32(target.Replicas - target.Probes)
	}
	return placed
}

func TestSplit(t *testing.T) {
	const (
		zones    = `{name: spot, spreadBy: zone, values: [a, b, c]`
		fallback = `pools: [{name: od}, ` + zones + `}], policy: {policyName: tiered, tiers: [
			{targetProportions: {od: 1}, maxReplicas: 3}, {targetProportions: {spot: 1}}, {targetProportions: {od: 1}}]}`
		spotFirst = `policy: {policyName: priority, priorities: {targetOrder: [spot, od]}}`
	)
	for name, test := range map[string]struct {
		spec     string
		found    map[string][]string
		replicas int32
		failed   []string
		want     []int32
	}{
		"zones from the nodes":            {spec: `pools: [{name: p, spreadBy: zone}]`, found: map[string][]string{"p": {"b", "a", "b"}}, replicas: 6, want: []int32{3, 3}},
		"listed values ignore the nodes":  {spec: `pools: [` + zones + `}]`, found: map[string][]string{"spot": {"d"}}, replicas: 6, want: []int32{2, 2, 2}},
		"no value known":                  {spec: `pools: [{name: p, spreadBy: zone}]`, replicas: 6, want: []int32{6}},
		"no policy shares among pools":    {spec: `pools: [{name: od}, ` + zones + `}]`, replicas: 12, want: []int32{6, 2, 2, 2}},
		"three, then spot":                {spec: fallback, replicas: 12, want: []int32{3, 3, 3, 3}},
		"a zone is gone":                  {spec: fallback, replicas: 9, failed: []string{"c"}, want: []int32{3, 3, 3, 0}},
		"spot is gone":                    {spec: fallback, replicas: 12, failed: []string{"a", "b", "c"}, want: []int32{12, 0, 0, 0}},
		"a pool's minimum":                {spec: `pools: [{name: od}, ` + zones + `, minReplicas: 6}], policy: {policyName: priority, priorities: {targetOrder: [od, spot]}}`, replicas: 7, want: []int32{1, 2, 2, 2}},
		"a pool's maximum":                {spec: `pools: [{name: od}, ` + zones + `, maxReplicas: 6}], ` + spotFirst, replicas: 10, want: []int32{4, 2, 2, 2}},
		"zones stand in under a maximum":  {spec: `pools: [{name: od}, ` + zones + `, maxReplicas: 6}], ` + spotFirst, replicas: 10, failed: []string{"c"}, want: []int32{4, 3, 3, 0}},
		"a maximum in a shared tier":      {spec: `pools: [{name: od}, ` + zones + `, maxReplicas: 3}]`, replicas: 10, want: []int32{7, 1, 1, 1}},
		"zones do not count against pool": {spec: `pools: [{name: od}, ` + zones + `}], policy: {policyName: proportional, proportions: {targetProportions: {od: 2, spot: 3}}}`, replicas: 4, want: []int32{1, 1, 1, 1}},
		"the largest weights":             {spec: `pools: [{name: od}, ` + zones + `}], policy: {policyName: proportional, proportions: {targetProportions: {od: 2147483647, spot: 2147483647}}}`, replicas: 600, want: []int32{300, 100, 100, 100}},
	} {
		t.Run(name, func(t *testing.T) {
			balancer, targets, err := layout.Preview(parse(t, test.spec), test.found)
			if err != nil {
				t.Fatal(err)
			}
			var failed []string
			for _, target := range targets {
				if slices.Contains(test.failed, target.Value) {
					failed = append(failed, target.Name)
				}
			}
			placed := place(t, balancer, test.replicas, failed...)
			var got []int32
			for _, target := range targets {
				got = append(got, placed[target.Name])
			}
			if !slices.Equal(got, test.want) || placed["web"] != 0 {
				t.Errorf("got %v and %d on the source, want %v and 0", got, placed["web"], test.want)
			}
		})
	}
}

func randomSpread(random *rand.Rand) *v1alpha1.Spread {
	maybe := func(below int32) *int32 {
		if random.IntN(2) == 0 {
			return nil
		}
		return new(random.Int32N(below))
	}
	spread := &v1alpha1.Spread{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	spread.Spec.WorkloadRef.Name = "web"
	for i := range 1 + random.IntN(4) {
		pool := v1alpha1.Pool{Name: fmt.Sprint("p", i), SpreadBy: "zone", MinReplicas: maybe(6)}
		if above := maybe(12); above != nil {
			pool.MaxReplicas = new(ptr.Deref(pool.MinReplicas, 0) + *above)
		}
		for value := range random.IntN(8) {
			pool.Values = append(pool.Values, v1alpha1.LabelValue(fmt.Sprint("z", value)))
		}
		spread.Spec.Pools = append(spread.Spec.Pools, pool)
	}
	spread.Spec.Policy = &v1alpha1.BalancerPolicy{PolicyName: v1alpha1.TieredPolicy}
	for range 1 + random.IntN(4) {
		tier := v1alpha1.Tier{TargetProportions: map[string]v1alpha1.Weight{}, MaxReplicas: maybe(10)}
		for range 1 + random.IntN(2) {
			pool := spread.Spec.Pools[random.IntN(len(spread.Spec.Pools))]
			tier.TargetProportions[pool.Name] = []v1alpha1.Weight{1, 2, 7, math.MaxInt32}[random.IntN(4)]
		}
		spread.Spec.Policy.Tiers = append(spread.Spec.Policy.Tiers, tier)
	}
	return spread
}

func TestPoolsKeepTheirLimits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		spread := randomSpread(random)
		balancer, targets, err := layout.Preview(spread, nil)
		if err != nil {
			t.Fatal(err)
		}
		placed, totals := place(t, balancer, random.Int32N(60)), map[string]int32{}
		for _, target := range targets {
			totals[target.Pool.Name] += placed[target.Name]
		}
		for _, pool := range spread.Spec.Pools {
			if total := totals[pool.Name]; total < ptr.Deref(pool.MinReplicas, 0) || total > ptr.Deref(pool.MaxReplicas, math.MaxInt32) {
				t.Fatalf("pool %s has %d replicas in %s", pool.Name, total, cmp.Diff(v1alpha1.SpreadSpec{}, spread.Spec))
			}
		}
	}
}

// A Balancer applies a maximum at once, so no edit may put one below what a target runs.
func TestEditsNeverCutRunningReplicas(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		before, after, replicas := randomSpread(random), randomSpread(random), random.Int32N(60)
		running := place(t, balancerOf(before, layout.Targets(before, nil), nil), replicas)
		delete(running, "web")

		targets := layout.Targets(after, nil)
		moving := balancerOf(after, targets, running)
		for name, count := range running {
			i := slices.IndexFunc(moving.Spec.Targets, func(target v1alpha1.BalancerTarget) bool { return target.Name == name })
			if count > 0 && (i < 0 || ptr.Deref(moving.Spec.Targets[i].MaxReplicas, count) < count) {
				t.Fatalf("%s runs %d, and is cut or let go by %+v", name, count, moving.Spec.Targets)
			}
		}

		// Once the move is done, nothing is left of it in the Balancer.
		running = place(t, moving, replicas)
		delete(running, "web")
		if diff := cmp.Diff(balancerOf(after, targets, nil), balancerOf(after, targets, running)); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestHandBackGivesAllToTheSource(t *testing.T) {
	spread := parse(t, `pools: [{name: p, minReplicas: 3}]`)
	for _, deployments := range [][]string{{"x", "y"}, nil} {
		placed := place(t, &v1alpha1.Balancer{Spec: layout.HandBackSpec(spread, *layout.OwnSelector(spread), deployments)}, 9)
		for _, name := range deployments {
			if _, named := placed[name]; !named {
				t.Errorf("%s is not among %v", name, placed)
			}
		}
		maps.DeleteFunc(placed, func(_ string, replicas int32) bool { return replicas == 0 })
		if diff := cmp.Diff(map[string]int32{"web": 9}, placed); diff != "" {
			t.Errorf("from %v: %s", deployments, diff)
		}
	}
}

func TestNamesAreValidAndUnique(t *testing.T) {
	long := strings.Repeat("a", 62)
	seen := map[string]bool{}
	for _, name := range []string{"a", "a-b", "a.b", long + "a", long + "a.b", long + "a.c", strings.Repeat("a.", 126) + "a"} {
		label := layout.SpreadLabelValue(name)
		if problems := validation.IsValidLabelValue(label); len(problems) > 0 || seen[label] {
			t.Errorf("the label %q is repeated or invalid: %v", label, problems)
		}
		seen[label] = true
		for _, pool := range []string{"b", "b-c", "c", long + "x", long + "y"} {
			for _, value := range []string{"", "c", "C", "c_d", "c.d", "c-d", long + "1", long + "2", "a" + strings.Repeat("_", 61) + "b"} {
				spread := &v1alpha1.Spread{ObjectMeta: metav1.ObjectMeta{Name: name}}
				got := layout.NewTarget(spread, &v1alpha1.Pool{Name: pool, SpreadBy: "zone"}, value).Name
				if problems := validation.IsDNS1123Label(got); len(problems) > 0 || seen[got] {
					t.Errorf("the name %q is repeated or invalid: %v", got, problems)
				}
				seen[got] = true
			}
		}
	}
}

func TestNamesFollowPlacementAlone(t *testing.T) {
	const pool = `name: spot, spreadBy: zone, values: [us-east-1a], nodeSelector: {k: v}, tolerations: [{key: t}]`
	nameOf := func(pool string) string { return layout.Targets(parse(t, "pools: [{"+pool+"}]"), nil)[0].Name }
	// An upgrade that changed this name would replace every pod.
	const want = "web-spot-us-east-1a-0p7gqk18pu"
	for _, same := range []string{pool, pool + ", minReplicas: 1, maxReplicas: 2", strings.Replace(pool, "1a]", "1a, us-east-1b]", 1)} {
		if got := nameOf(same); got != want {
			t.Errorf("{%s} is named %s, want %s", same, got, want)
		}
	}
	for old, changed := range map[string]string{"k: v": "k: w", "key: t": "key: t, effect: NoSchedule", "spreadBy: zone": "spreadBy: rack"} {
		if nameOf(strings.Replace(pool, old, changed, 1)) == want {
			t.Errorf("%q keeps the name", changed)
		}
	}
}

func TestNarrow(t *testing.T) {
	spread := parse(t, `pools: [{name: p, spreadBy: zone, values: [a], nodeSelector: {kind: spot}, tolerations: [{key: spot}]}]`)
	source := layout.Placement{NodeSelector: map[string]string{"kind": "od", "os": "linux"}, Tolerations: []corev1.Toleration{{Key: "gpu"}}}
	want := layout.Placement{
		NodeSelector: map[string]string{"kind": "spot", "os": "linux", "zone": "a"},
		Tolerations:  []corev1.Toleration{{Key: "gpu"}, {Key: "spot"}},
	}
	if diff := cmp.Diff(want, layout.Targets(spread, nil)[0].Narrow(source)); diff != "" || source.NodeSelector["kind"] != "od" {
		t.Errorf("the source now selects %v: %s", source.NodeSelector, diff)
	}
}
