package evacuation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

func setOf(t *testing.T, texts ...string) (set Set) {
	t.Helper()
	for _, text := range texts {
		selector, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		set = set.With(selector)
	}
	return set
}

func nodeWith(nodeLabels labels.Set) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: nodeLabels}}
}

// The scheduler's own matcher is the oracle, over every node that three labels can make.
func TestAvoidLeavesExactlyTheNodesOutside(t *testing.T) {
	keys := []string{"zone", "pool", "rack"}
	nodes := []*corev1.Node{nodeWith(nil)}
	for _, key := range keys {
		for _, node := range slices.Clone(nodes) {
			for _, value := range []string{"a", "b", "unnamed"} {
				nodes = append(nodes, nodeWith(labels.Merge(node.Labels, labels.Set{key: value})))
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	selector := func() string {
		var parts []string
		for range 1 + random.IntN(2) {
			form := []string{"%s=a", "%s=b", "%s in (a,b)", "%s notin (a)", "%s", "!%s"}[random.IntN(6)]
			parts = append(parts, fmt.Sprintf(form, keys[random.IntN(len(keys))]))
		}
		return strings.Join(parts, ",")
	}
	var confined int
	for range 2000 {
		texts := []string{selector(), selector(), selector()}[:1+random.IntN(3)]
		set, before := setOf(t, texts...), &corev1.Pod{}
		if random.IntN(2) == 0 {
			before.Spec.NodeSelector = map[string]string{keys[random.IntN(len(keys))]: "a"}
		}
		if n := random.IntN(3); n > 0 {
			required := &corev1.NodeSelector{}
			for range n {
				expressions, _ := requirementsOf(setOf(t, selector()).groups[0])
				required.NodeSelectorTerms = append(required.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: expressions})
			}
			before.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
		}
		after := before.DeepCopy()
		set.Avoid(after)

		var inside, outside bool
		was, is := nodeaffinity.GetRequiredNodeAffinity(before), nodeaffinity.GetRequiredNodeAffinity(after)
		for _, node := range nodes {
			fitted, _ := was.Match(node)
			fits, err := is.Match(node)
			if err != nil || fits != (fitted && !set.Covers(node)) {
				t.Fatalf("under %q, %v became %v, which fits %v: %t, %v", texts, &before.Spec, after.Spec.Affinity, node.Labels, fits, err)
			}
			inside, outside = inside || fitted, outside || fits
		}
		if got := set.Confines(PlacementOf(&before.Spec)); got != (inside && !outside) {
			t.Fatalf("under %q, %v is confined: %t", texts, &before.Spec, got)
		} else if got {
			confined++
		}
	}
	if confined == 0 {
		t.Error("no pod was confined")
	}
}

func TestAvoidAddsOnlyWhatIsNeeded(t *testing.T) {
	for _, text := range []string{"zone=b", corev1.LabelHostname + "=node-1"} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"zone": "a"}}}
		if setOf(t, text).Avoid(pod); pod.Spec.Affinity != nil {
			t.Errorf("%s adds %v", text, pod.Spec.Affinity)
		}
	}
	var many []string
	for i := range 20 {
		many = append(many, fmt.Sprintf("x%d,y%d", i, i))
	}
	pod := &corev1.Pod{}
	setOf(t, many...).Avoid(pod)
	if got := len(PlacementOf(&pod.Spec).Affinity.NodeSelectorTerms); got != maxTerms {
		t.Errorf("20 selectors make %d terms, want %d", got, maxTerms)
	}
}

func TestOutlook(t *testing.T) {
	nodes := []*corev1.Node{
		nodeWith(labels.Set{"zone": "a", "group": "one", "pool": "spot", corev1.LabelHostname: "node-1"}),
		nodeWith(labels.Set{"zone": "b", "group": "two", "pool": "spot"}),
	}
	for _, test := range []struct {
		evacuated, key, value string
		want                  Outlook
	}{
		{"zone=a", "zone", "a", Closed},
		{"zone=c", "zone", "c", Closed},
		{"zone=a", "zone", "b", Open},
		{"zone=a", "zone", "c", Open},
		{"zone=a", "pool", "spot", Open},
		{"zone=a", "group", "one", Closed},
		{"zone=a", "group", "three", Unknown},
		{corev1.LabelHostname + "=node-1", "zone", "a", Open},
	} {
		if got := setOf(t, test.evacuated).OutlookOf(Placement{NodeSelector: map[string]string{test.key: test.value}}, nodes); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}
