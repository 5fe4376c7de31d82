package evacuate

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/evacuation/cover"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

// zones has the number of pods that the one node of each zone takes.
type zones map[string]int64

var roomy = zones{"a": 99, "b": 99, "c": 99, "d": 99}

// podsOf returns Ready pods of a Deployment in a zone, as a Spread with the pool p would label them.
func podsOf(deployment, zone string, count int) []*corev1.Pod {
	return slices.Repeat([]*corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{
			Labels:          labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: "1", v1alpha1.TargetLabel: "p." + zone},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment + "-1", Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: zone},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}}, count)
}

// leave describes the evacuation of the zones that a selector matches. A Deployment that is named
// after a zone is pinned to it.
func leave(t *testing.T, text string, sizes zones, cluster cover.Cluster) (lines []string) {
	selector, err := labels.Parse(corev1.LabelTopologyZone + text)
	if err != nil {
		t.Fatal(err)
	}
	var all []*corev1.Node
	for _, zone := range sets.List(sets.KeySet(sizes)) {
		all = append(all, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: zone, Labels: labels.Set{corev1.LabelTopologyZone: zone}},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(sizes[zone], resource.DecimalSI)}},
		})
	}
	nodes := selectNodes(all, selector, evacuation.Set{})
	cluster.Selected, cluster.Leaving = sets.New(nodes.selected...), nodes.leaving
	covers, gaps := assess(cluster, nodes, evacuation.Set{}.With(selector), func(w cover.Workload) *corev1.Pod {
		if _, pinned := roomy[w.Name]; pinned {
			return &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: labels.Set{corev1.LabelTopologyZone: w.Name}}}
		} else if w.Kind == v1alpha1.BalancerKind {
			return nil
		}
		return &corev1.Pod{}
	})
	for _, c := range covers {
		if lines = append(lines, fmt.Sprintf("%s covers %d", c.Name, c.Pods)); c.NeedNodes > 0 {
			lines[len(lines)-1] += fmt.Sprintf(", %d on new nodes", c.NeedNodes)
		}
	}
	for _, g := range gaps {
		lines = append(lines, fmt.Sprintf("%s %s, %d: %s", g.Kind, g.Name, g.Pods, g.Reason))
	}
	return lines
}

func TestAssess(t *testing.T) {
	type balancers = []fixture.BalancerBuilder
	plain := func() fixture.BalancerBuilder { return fixture.Balancer("web", "a", "b", "c").Replicas(9) }
	fallback := v1alpha1.Fallback{StartupTimeoutSeconds: 60}
	web := func() fixture.BalancerBuilder { return plain().Fallback(fallback) }
	outer := fixture.Balancer("outer", "web", "d").Replicas(18).Fallback(fallback).Kind("web", v1alpha1.SchemeGroupVersion.String(), v1alpha1.BalancerKind)
	bFailed := web().Max("c", 7)
	bFailed.Status.Targets = []v1alpha1.TargetStatus{{Name: "b", History: v1alpha1.TargetHistory{Fault: &v1alpha1.Fault{}}}}
	anywhere := func(name string) fixture.BalancerBuilder {
		return fixture.Balancer(name, name+"-pods", name+"-idle").Max(name+"-idle", 0).Replicas(3).Fallback(fallback)
	}
	even := slices.Concat(podsOf("a", "a", 3), podsOf("b", "b", 3), podsOf("c", "c", 3))

	for name, test := range map[string]struct {
		balancers balancers
		pods      []*corev1.Pod
		zones     zones
		want      []string
	}{
		"room elsewhere":     {balancers{web()}, even, roomy, []string{"web covers 3"}},
		"untouched":          {balancers{web()}, podsOf("db", "a", 2), roomy, []string{"Deployment db, 2: It has no Spread or Balancer."}},
		"no fallback":        {balancers{plain()}, even, roomy, []string{"Balancer web, 3: It has no policy.fallback."}},
		"suspended":          {balancers{web().Suspend(true)}, even, roomy, []string{"Balancer web, 3: It is suspended."}},
		"others nearly full": {balancers{web().Max("b", 4).Max("c", 3)}, even, roomy, []string{"Balancer web, 3: Its other targets have room for 1 of 3 stand-ins."}},
		"another has failed": {
			balancers{bFailed}, slices.Concat(podsOf("a", "a", 3), podsOf("c", "c", 3)), roomy, []string{"Balancer web, 3: Its other targets have room for 4 of 6 stand-ins."},
		},
		"one by one":             {balancers{web().Strategy("1", "0")}, even, roomy, []string{"web covers 3"}},
		"small surge":            {balancers{anywhere("x").Strategy("1", "0")}, podsOf("x-pods", "a", 3), roomy, []string{"Balancer x, 3: Its maxSurge allows 1 of 3 stand-ins at once."}},
		"inner covers itself":    {balancers{outer, web()}, even, roomy, []string{"web covers 3"}},
		"outer covers inner":     {balancers{outer, plain()}, even, roomy, []string{"outer covers 3"}},
		"one zone takes all":     {balancers{web()}, even, zones{"a": 9, "b": 3, "c": 6}, []string{"web covers 3"}},
		"too few nodes":          {balancers{web()}, even, zones{"a": 9, "b": 3, "c": 4, "d": 99}, []string{"web covers 3, 2 on new nodes"}},
		"in its own target":      {balancers{anywhere("x")}, podsOf("x-pods", "a", 3), roomy, []string{"x covers 3"}},
		"room is used only once": {balancers{anywhere("x"), anywhere("y")}, slices.Concat(podsOf("x-pods", "a", 3), podsOf("y-pods", "a", 3)), zones{"a": 9, "b": 4}, []string{"x covers 3", "y covers 3, 2 on new nodes"}},
	} {
		cluster := cover.Cluster{Pods: test.pods}
		for _, builder := range test.balancers {
			cluster.Balancers = append(cluster.Balancers, builder.Balancer)
		}
		if diff := cmp.Diff(test.want, leave(t, "=a", test.zones, cluster)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAssessASpread(t *testing.T) {
	recreate := func(s *v1alpha1.Spread) {
		s.Status.Conditions[0] = metav1.Condition{Type: v1alpha1.ConditionMovable, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonRecreateStrategy, Message: "Recreate"}
	}
	bFailed := func(s *v1alpha1.Spread) {
		s.Status.Targets = []v1alpha1.SpreadTargetStatus{{TargetStatus: v1alpha1.TargetStatus{Name: "p.b", History: v1alpha1.TargetHistory{Fault: &v1alpha1.Fault{}}}}}
	}
	outer := []*v1alpha1.Balancer{fixture.Balancer("outer", "web", "d").Replicas(8).Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: 60}).Balancer}
	for name, test := range map[string]struct {
		change    func(*v1alpha1.Spread)
		selector  string
		zones     zones
		balancers []*v1alpha1.Balancer
		want      string
	}{
		"another zone":         {nil, "=a", roomy, nil, "web covers 2"},
		"which is small":       {nil, "=a", zones{"a": 9, "b": 3}, nil, "web covers 2, 1 on new nodes"},
		"its status is behind": {func(s *v1alpha1.Spread) { s.Status.DesiredReplicas = 0 }, "=a", zones{"a": 9, "b": 3}, nil, "web covers 2, 1 on new nodes"},
		"outside its pools":    {nil, " in (a,b)", roomy, nil, "web covers 4"},
		"nowhere":              {nil, " in (a,b)", zones{"a": 9, "b": 9, "c": 1}, nil, "Spread web, 4: Its pools have room for 1 of 4 replicas on other nodes."},
		"the other has failed": {bFailed, "=a", zones{"a": 9, "b": 2}, nil, "Spread web, 2: Its pools have room for 2 of 4 replicas on other nodes."},
		"not movable":          {recreate, "=a", roomy, nil, "Spread web, 2: It does not move running pods: Recreate"},
		"below a Balancer":     {nil, "=a", roomy, outer, "web covers 2"},
		"the Balancer covers":  {recreate, "=a", roomy, outer, "outer covers 2"},
	} {
		spread := fixture.Spread("web", fixture.ZonalPool("p", "a", "b"))
		spread.Spec.WorkloadRef.APIVersion, spread.Spec.WorkloadRef.Kind = v1alpha1.DeploymentAPIVersion, v1alpha1.DeploymentKind
		spread.Status.DesiredReplicas, spread.Status.Conditions = 4, []metav1.Condition{{Type: v1alpha1.ConditionMovable, Status: metav1.ConditionTrue}}
		// A policy's Spread is older, but does not act.
		superseded := spread.DeepCopy()
		superseded.Name, spread.CreationTimestamp = "web.deployment", metav1.Now()
		superseded.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.SpreadPolicyKind, Controller: new(true)}}
		if test.change != nil {
			test.change(spread)
		}
		cluster := cover.Cluster{Pods: slices.Concat(podsOf("web", "a", 2), podsOf("web", "b", 2)), Spreads: []*v1alpha1.Spread{superseded, spread}, Balancers: test.balancers}
		if diff := cmp.Diff([]string{test.want}, leave(t, test.selector, test.zones, cluster)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestOnlyNodesThatTakePodsAreRefuges(t *testing.T) {
	node := func(name, taint string, cordoned bool) *corev1.Node {
		return &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Set{"name": name}},
			Spec:       corev1.NodeSpec{Unschedulable: cordoned, Taints: []corev1.Taint{{Key: taint}}},
		}
	}
	named := func(name string) labels.Selector { return labels.SelectorFromSet(labels.Set{"name": name}) }
	all := []*corev1.Node{
		node("selected", "", false), node("tainted", v1alpha1.EvacuateTaint, false), node("evacuated", "", false), node("cordoned", "", true),
		node("down", corev1.TaintNodeUnreachable, false), node("control", controlPlaneTaint, false), node("spot", "spot", false),
	}
	evacuated := evacuation.Set{}.With(named("evacuated"))
	got := selectNodes(all, named("selected"), evacuated)
	want := nodeSelection{all: all, selected: []string{"selected"}, leaving: sets.New("selected", "tainted", "evacuated"), refuges: all[5:]}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(want)); diff != "" {
		t.Error(diff)
	}
	if !got.leavesWorkers() || selectNodes(all[:6], named("selected"), evacuated).leavesWorkers() {
		t.Error("only the spot node is a worker that takes pods")
	}
}

func TestEvacuationsAreNamedByWhatTheySelect(t *testing.T) {
	names := sets.New[string]()
	spellings := [][]string{
		{"a.io/zone=A_1", "a.io/zone==A_1", "a.io/zone in (A_1)"}, {"b.io/zone=A_1"}, {"zone!=a", "zone notin (a)"}, {"zone"}, {"!zone"}, {"zone="},
		{"zone in (a,b),pool=spot", "pool=spot,zone in (b,a)"}, {"zone=a,zone=b"},
	}
	for _, same := range spellings {
		for _, text := range same {
			selector, _ := labels.Parse(text)
			e, err := newEvacuation(selector)
			if err != nil || len(validation.IsDNS1123Label(e.Name)) > 0 || !selectsAs(e, e) {
				t.Fatalf("%s gives %+v, %v", text, e, err)
			}
			names.Insert(e.Name)
		}
	}
	if names.Len() != len(spellings) {
		t.Errorf("%d selectors have the names %v", len(spellings), sets.List(names))
	}
	selector, _ := labels.Parse("rack>3")
	if _, err := newEvacuation(selector); err == nil {
		t.Error("a label selector cannot compare numbers")
	}
}
