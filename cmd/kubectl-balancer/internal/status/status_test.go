package status

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

func condition(name string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: name, Status: status, Reason: reason, Message: message}
}

var balanced = condition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonBalanced, "")

// balancer returns one that has settled. A target written "Kind/name" is of this project's group.
func balancer(name string, targets ...string) *v1alpha1.Balancer {
	b := &v1alpha1.Balancer{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	b.Spec.Replicas, b.Status.ReadyReplicas, b.Status.Conditions = new(int32(6)), 6, []metav1.Condition{balanced}
	for _, target := range targets {
		ref := v1alpha1.WorkloadReference{APIVersion: "apps/v1", Kind: "Deployment", Name: target}
		if kind, name, ours := strings.Cut(target, "/"); ours {
			ref = v1alpha1.WorkloadReference{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind, Name: name}
		}
		b.Spec.Targets = append(b.Spec.Targets, v1alpha1.BalancerTarget{Name: ref.Name, ScaleTargetRef: ref})
	}
	return b
}

// spread returns one that has settled, over the Deployment of its name.
func spread(name string) *v1alpha1.Spread {
	s := &v1alpha1.Spread{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	s.Spec.WorkloadRef = v1alpha1.SpreadWorkloadReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name}
	s.Status.DesiredReplicas, s.Status.ReadyReplicas = 3, 3
	s.Status.Conditions = []metav1.Condition{balanced, condition(v1alpha1.ConditionRolledOut, metav1.ConditionTrue, "", "")}
	return s
}

func TestTree(t *testing.T) {
	web := balancer("web", "a", "b", "Balancer/inner")
	web.Spec.Targets[1].ScaleTargetRef.Name = "web-b"
	web.Status.ReadyReplicas = 5
	web.Status.Conditions = []metav1.Condition{condition(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonProgressing, "One is starting.")}
	web.Status.Targets = []v1alpha1.TargetStatus{
		{Name: "b", ReadyReplicas: 1, LeavingReplicas: 1, BlockedReplicas: 2, Message: "Gone.\x1b[2J\nForged"},
		{Name: "a", DesiredReplicas: 5, StandInReplicas: 3, ReadyReplicas: 4, StartingReplicas: 1, Message: "stands in for b"},
	}
	web.Generation = 1
	crashing := spread("api")
	crashing.Status.ReadyReplicas = 1
	crashing.Status.Conditions[0] = condition(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonPodsCrashing, "2 pods are crashing")
	crashing.Status.Targets = []v1alpha1.SpreadTargetStatus{
		{Pool: "base", TargetStatus: v1alpha1.TargetStatus{Name: "base", DesiredReplicas: 1, ReadyReplicas: 1, Message: "has its share of 1"}},
		{Pool: "spot", Value: "east", TargetStatus: v1alpha1.TargetStatus{Name: "spot.east", StartingReplicas: 2, Message: "has its share of 2"}},
	}
	inner := balancer("inner", "c")
	inner.Status.Targets = []v1alpha1.TargetStatus{{Name: "c", Message: "Its share is 0."}}

	var page terminal.Page
	newView(newForest(live.Snapshot{Balancers: []*v1alpha1.Balancer{inner, web}, Spreads: []*v1alpha1.Spread{crashing}}, selection{namespace: "shop"}), false).Draw(&page)
	want := `Spread shop/api  1/3 ready  PodsCrashing
│  PodsCrashing: 2 pods are crashing
├─ base       █   1 ready
│     Has its share of 1.
└─ spot/east  ░░  2 starting
      Has its share of 2.

Balancer shop/web  5/6 ready  Progressing
│  The controller has not seen the latest spec yet.
│  Progressing: One is starting.
├─ a      ██▓▓░  2 ready, 2 stand-in, 1 starting
│     Stands in for b.
├─ b      ▒××    1 leaving, 2 blocked  (Deployment web-b)
│     Gone.\u001b[2J\u000aForged.
└─ inner
   │  The controller has not reported on this target yet.
   └─ Balancer shop/inner  6/6 ready  Balanced
      └─ c    no replicas
            Its share is 0.

█ ready  ▓ stand-in  ▒ leaving  ░ starting  × blocked
`
	if diff := cmp.Diff(want, page.Render(false)); diff != "" {
		t.Error(diff)
	}
}

func TestTotalsIncludeWhatIsNotShown(t *testing.T) {
	target := func(pool, zone string, share, ready int32) v1alpha1.SpreadTargetStatus {
		return v1alpha1.SpreadTargetStatus{Pool: pool, Value: zone, TargetStatus: v1alpha1.TargetStatus{ShareReplicas: share, ReadyReplicas: ready}}
	}
	web, api := spread("web"), spread("api")
	web.Status.Targets = []v1alpha1.SpreadTargetStatus{target("base", "", 1, 2), target("spot", "a", 2, 1)}
	api.Status.Targets = []v1alpha1.SpreadTargetStatus{target("spot", "a", 1, 1), target("spot", "b", 2, 2)}
	api.Status.ReadyReplicas += 2 // These run outside its pool.
	var page terminal.Page
	newView(newForest(live.Snapshot{Spreads: []*v1alpha1.Spread{api, web}}, selection{}), true).Draw(&page)
	want := `Nothing needs attention.

POOL        SHARE   READY   OF ALL READY
(no pool)   0       2       25%
base        1       2       25%
spot        5       4       50%

ZONE    SHARE   READY   OF ALL READY
(any)   1       4       50%
a       3       2       25%
b       2       2       25%
`
	if diff := cmp.Diff(want, page.Render(false)); diff != "" {
		t.Error(diff)
	}
}

func TestManyWaitingSpreadsShareOneListOfPods(t *testing.T) {
	alone := spread("alone")
	alone.Namespace = "other"
	snapshot := live.Snapshot{Spreads: []*v1alpha1.Spread{alone}}
	for i := range 100 {
		snapshot.Spreads = append(snapshot.Spreads, spread(fmt.Sprint("web-", i)))
	}
	queries := queriesFor(newForest(snapshot, selection{}).nodes)
	shop := queries[query{namespace: "shop"}]
	if len(queries) != 2 || len(shop) != 100 || len(queries[query{"other", v1alpha1.SpreadLabel + "=alone"}]) != 1 {
		t.Fatalf("the queries are %v", queries)
	}

	pod := func(name string, exitCode int32) corev1.Pod {
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.SpreadLabel: "web-7"}},
			Status:     corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: exitCode}}}}},
		}
	}
	markCrashing(shop, []corev1.Pod{pod("works", 0), pod("crashes", 1)})
	for _, n := range shop {
		if slices.Equal(n.crashing, []string{"crashes"}) != (n.object.GetName() == "web-7") {
			t.Errorf("%v has the crashing pods %v", n, n.crashing)
		}
	}
}

func TestProblems(t *testing.T) {
	with := func(name string, status metav1.ConditionStatus, reason string) func(*v1alpha1.Spread) {
		return func(s *v1alpha1.Spread) {
			meta.SetStatusCondition(&s.Status.Conditions, condition(name, status, reason, ""))
		}
	}
	for name, test := range map[string]struct {
		change func(*v1alpha1.Spread)
		want   bool
	}{
		"balanced":           {func(*v1alpha1.Spread) {}, false},
		"rolling out":        {with(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonRollingOut), false},
		"nothing to move":    {with(v1alpha1.ConditionMovable, metav1.ConditionFalse, v1alpha1.ReasonRecreateStrategy), false},
		"misplaced for good": {with(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonMisplaced), true},
		"degraded":           {with(v1alpha1.ConditionDegraded, metav1.ConditionTrue, ""), true},
		"not steering":       {with(v1alpha1.ConditionSteering, metav1.ConditionFalse, ""), true},
		"short of pods":      {func(s *v1alpha1.Spread) { s.Status.ReadyReplicas-- }, true},
		"not seen yet":       {func(s *v1alpha1.Spread) { s.Generation++ }, true},
	} {
		// A problem below shows the whole tree.
		web := spread("web")
		test.change(web)
		trees := newForest(live.Snapshot{Spreads: []*v1alpha1.Spread{web}, Balancers: []*v1alpha1.Balancer{balancer("outer", "web")}}, selection{})
		if shown := newView(trees, true).shown; (len(shown) == 1) != test.want {
			t.Errorf("%s: %v are shown", name, shown)
		}
	}
}

func TestSelection(t *testing.T) {
	web := balancer("web", "a")
	snapshot := live.Snapshot{
		Spreads:   []*v1alpha1.Spread{spread("web")},
		Balancers: []*v1alpha1.Balancer{balancer("outer", "web"), balancer("ping", "Balancer/pong"), balancer("pong", "Balancer/ping"), web},
	}
	for argument, want := range map[string][]string{
		"outer":                          {"Balancer shop/outer", "Spread shop/web"},
		"web":                            {"Spread shop/web", "Balancer shop/web"},
		"Spreads/web":                    {"Spread shop/web"},
		"balancer.balancer.x-k8s.io/web": {"Balancer shop/web"},
		"pong":                           {"Balancer shop/pong", "Balancer shop/ping"},
		"spread/outer":                   nil,
	} {
		s, err := parseSelection(argument)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, n := range newForest(snapshot, s).nodes {
			got = append(got, n.String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s selects %v, want %v", argument, got, want)
		}
	}
	if got := len(newForest(snapshot, selection{}).nodes); got != 5 {
		t.Errorf("with a cycle among them, %d of 5 objects are shown", got)
	}
	for _, argument := range []string{"", "deployment/web", "spread/"} {
		if _, err := parseSelection(argument); err == nil {
			t.Errorf("%q was taken", argument)
		}
	}
}

func TestSettled(t *testing.T) {
	for want, change := range map[string]func(*v1alpha1.Spread, *v1alpha1.Balancer){
		"": func(*v1alpha1.Spread, *v1alpha1.Balancer) {},
		"Balancer shop/web: the controller has not seen its latest spec": func(_ *v1alpha1.Spread, b *v1alpha1.Balancer) { b.Generation++ },
		"Balancer shop/web: it has no Ready condition":                   func(_ *v1alpha1.Spread, b *v1alpha1.Balancer) { b.Status.Conditions = nil },
		"Spread shop/web: it is being deleted":                           func(s *v1alpha1.Spread, _ *v1alpha1.Balancer) { s.DeletionTimestamp = &metav1.Time{} },
		"Spread shop/web: RollingOut: 1 of 3": func(s *v1alpha1.Spread, _ *v1alpha1.Balancer) {
			s.Status.Conditions[1] = condition(v1alpha1.ConditionRolledOut, metav1.ConditionFalse, v1alpha1.ReasonRollingOut, "1 of 3")
		},
	} {
		b := balancer("web", "a")
		s := spread("web")
		change(s, b)
		var got string
		if err := errors.Join(newForest(live.Snapshot{Balancers: []*v1alpha1.Balancer{b}, Spreads: []*v1alpha1.Spread{s}}, selection{}).unsettled()...); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
