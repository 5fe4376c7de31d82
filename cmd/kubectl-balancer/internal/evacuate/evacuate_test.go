package evacuate

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

// podsOf returns pods of a Deployment.
func podsOf(deployment string, count int) []lineage {
	var line lineage
	for _, owner := range []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Pod", Name: deployment + "-1-x"},
		{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment + "-1"},
		{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment},
	} {
		line = append(line, workload{live.OwnerRef("", &owner), owner.Kind})
	}
	return slices.Repeat([]lineage{line}, count)
}

func TestAssess(t *testing.T) {
	plain := func() fixture.BalancerBuilder { return fixture.Balancer("web", "a", "b", "c").Replicas(9) }
	web := func() fixture.BalancerBuilder { return plain().Fallback(v1alpha1.Fallback{}) }
	outer := fixture.Balancer("outer", "web", "d").Replicas(18).Fallback(v1alpha1.Fallback{}).Kind("web", v1alpha1.SchemeGroupVersion.String(), v1alpha1.BalancerKind)
	bFailed := web().Max("c", 7)
	bFailed.Status.Targets = []v1alpha1.TargetStatus{{Name: "b", History: v1alpha1.TargetHistory{Fault: &v1alpha1.Fault{}}}}

	for name, test := range map[string]struct {
		balancers []fixture.BalancerBuilder
		residents []lineage
		want      []string
	}{
		"room elsewhere":       {[]fixture.BalancerBuilder{web()}, podsOf("a", 3), []string{"web covers 3"}},
		"untouched":            {[]fixture.BalancerBuilder{web()}, podsOf("db", 2), []string{"Deployment db, 2: It has no Spread or Balancer."}},
		"no fallback":          {[]fixture.BalancerBuilder{plain()}, podsOf("a", 3), []string{"Balancer web, 3: It has no policy.fallback."}},
		"suspended":            {[]fixture.BalancerBuilder{web().Suspend(true)}, podsOf("a", 3), []string{"Balancer web, 3: It is suspended."}},
		"others nearly full":   {[]fixture.BalancerBuilder{web().Max("b", 4).Max("c", 3)}, podsOf("a", 3), []string{"Balancer web, 3: Its other targets have room for 1 of 3 stand-ins."}},
		"room for the one pod": {[]fixture.BalancerBuilder{web().Max("b", 4).Max("c", 3)}, podsOf("a", 1), []string{"web covers 1"}},
		"another has failed":   {[]fixture.BalancerBuilder{bFailed}, podsOf("a", 3), []string{"Balancer web, 3: Its other targets have room for 4 of 6 stand-ins."}},
		"small surge":          {[]fixture.BalancerBuilder{web().Strategy("1", "0")}, podsOf("a", 3), []string{"Balancer web, 3: Its maxSurge allows 1 of 3 stand-ins at once."}},
		"inner covers itself":  {[]fixture.BalancerBuilder{outer, web()}, podsOf("a", 3), []string{"web covers 3"}},
		"outer covers inner":   {[]fixture.BalancerBuilder{outer, plain()}, podsOf("a", 3), []string{"outer covers 3"}},
	} {
		var balancers []*v1alpha1.Balancer
		for _, builder := range test.balancers {
			balancers = append(balancers, builder.Balancer)
		}
		if diff := cmp.Diff(test.want, describe(assess(test.residents, live.Snapshot{Balancers: balancers}, nodeSelection{}))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func describe(covers []cover, gaps []gap) (lines []string) {
	for _, c := range covers {
		lines = append(lines, fmt.Sprintf("%s covers %d", c.Name, c.Pods))
	}
	for _, g := range gaps {
		lines = append(lines, fmt.Sprintf("%s %s, %d: %s", g.Kind, g.Name, g.Pods, g.Reason))
	}
	return lines
}

func TestAssessASpread(t *testing.T) {
	zones := func(names ...string) (nodes []labels.Set) {
		for _, name := range names {
			nodes = append(nodes, labels.Set{corev1.LabelTopologyZone: name})
		}
		return nodes
	}
	recreate := func(s *v1alpha1.Spread) {
		s.Status.Conditions[0] = metav1.Condition{Type: v1alpha1.ConditionMovable, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonRecreateStrategy, Message: "Recreate"}
	}
	bFailed := func(s *v1alpha1.Spread) {
		s.Status.Targets = []v1alpha1.SpreadTargetStatus{{TargetStatus: v1alpha1.TargetStatus{Name: "p.b", ReadyReplicas: 1, History: v1alpha1.TargetHistory{Fault: &v1alpha1.Fault{}}}}}
	}
	outer := fixture.Balancer("outer", "web", "d").Replicas(8).Fallback(v1alpha1.Fallback{}).Balancer
	for name, test := range map[string]struct {
		change           func(*v1alpha1.Spread)
		leaving, refuges []labels.Set
		balancers        []*v1alpha1.Balancer
		want             string
	}{
		"another zone":         {nil, zones("a"), zones("b"), nil, "web covers 2"},
		"another node":         {nil, zones("a", "b"), zones("a"), nil, "web covers 2"},
		"no listed zone":       {nil, zones("a", "b"), zones("c"), nil, "Spread web, 2: Its pools have room for 0 of 4 replicas on other nodes."},
		"the other has failed": {bFailed, zones("a"), zones("b"), nil, "Spread web, 2: Its pools have room for 1 of 4 replicas on other nodes."},
		"not movable":          {recreate, zones("a"), zones("b"), nil, "Spread web, 2: It does not move running pods: Recreate"},
		"below a Balancer":     {nil, zones("a"), zones("b"), []*v1alpha1.Balancer{outer}, "web covers 2"},
		"the Balancer covers":  {recreate, zones("a"), zones("b"), []*v1alpha1.Balancer{outer}, "outer covers 2"},
	} {
		spread := fixture.Spread("web", fixture.ZonalPool("p", "a", "b"))
		spread.Spec.WorkloadRef.APIVersion, spread.Spec.WorkloadRef.Kind = v1alpha1.DeploymentAPIVersion, v1alpha1.DeploymentKind
		spread.Status.DesiredReplicas, spread.Status.Conditions = 4, []metav1.Condition{{Type: v1alpha1.ConditionMovable, Status: metav1.ConditionTrue}}
		if test.change != nil {
			test.change(spread)
		}
		snapshot := live.Snapshot{Spreads: []*v1alpha1.Spread{spread}, Balancers: test.balancers}
		got := describe(assess(podsOf("web", 2), snapshot, nodeSelection{leavingLabels: test.leaving, refuges: test.refuges}))
		if diff := cmp.Diff([]string{test.want}, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestOnlyNodesThatTakePodsAreRefuges(t *testing.T) {
	node := func(name, taint string, cordoned bool) corev1.Node {
		return corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Set{"name": name}},
			Spec:       corev1.NodeSpec{Unschedulable: cordoned, Taints: []corev1.Taint{{Key: taint}}},
		}
	}
	got := selectNodes([]corev1.Node{
		node("selected", "", false), node("evacuated", v1alpha1.EvacuateTaint, false), node("cordoned", "", true),
		node("control", controlPlaneTaint, false), node("down", corev1.TaintNodeUnreachable, false), node("spot", "spot", false),
	}, labels.SelectorFromSet(labels.Set{"name": "selected"}))
	want := nodeSelection{
		selected: []string{"selected"}, tainted: []string{}, leaving: sets.New("selected", "evacuated"),
		leavingLabels: []labels.Set{{"name": "selected"}, {"name": "evacuated"}}, refuges: []labels.Set{{"name": "spot"}},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(want)); diff != "" {
		t.Error(diff)
	}
}
