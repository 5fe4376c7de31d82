package core

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

func strategy(surge, unavailable int32) func(*Input) {
	return func(in *Input) {
		in.Strategy = &v1alpha1.Strategy{MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable))}
	}
}

// statefulSet has a pod for each ordinal, of which those named are Ready.
func statefulSet(replicas int32, others facts.PodPhase, ready ...int32) Target {
	t := running()
	for ordinal := range replicas {
		p := pod(others, "up", 500)
		if p.Ordinal = ordinal; slices.Contains(ready, ordinal) {
			p.Phase = facts.Ready
		}
		t.Pods = append(t.Pods, p)
	}
	t.Replicas, t.Removal = int64(replicas), facts.HighestOrdinalFirst
	return t
}

func TestSizes(t *testing.T) {
	const full, unready, slow = v1alpha1.TargetUnschedulable, v1alpha1.TargetPodsUnready, v1alpha1.TargetStartupTimeout
	noFallback := func(in *Input) { in.Fallback = nil }
	budgetAfter := func(seconds int64) func(*Input) {
		return func(in *Input) { in.Budgeted, in.Now = true, time.Unix(now+seconds, 0) }
	}
	overloadedAfter := func(seconds int64) func(*Input) {
		return func(in *Input) { in.Overloaded, in.Now = true, time.Unix(now+seconds, 0) }
	}
	for name, test := range map[string]struct {
		in   Input
		want []int64
	}{
		"a swap grows first":             {inOrder(100, running(), running(working(100))), []int64{100, 100}},
		"and shrinks as pods turn Ready": {inOrder(100, running(working(30), young(70)), running(working(100))), []int64{100, 70}},
		"and are available": {
			inOrder(6, running(working(2), pods(4, facts.Ready, "up", 19)).with(func(t *Target) { t.MinReady = 20 * time.Second }), running(working(6))),
			[]int64{6, 4},
		},
		"a scale-down keeps what works": {even(6, running(working(5)), running(working(2), young(3))), []int64{4, 3}},
		"the strategy paces a move":     {inOrder(10, running(), running(working(10))).with(strategy(1, 2)), []int64{1, 8}},
		"growth waits for a shrink to end": {
			inOrder(6, running(), running(working(6)).with(func(t *Target) { t.Replicas = 4 })).with(strategy(0, 2)), []int64{0, 4},
		},
		"a maximum applies at once":                     {inOrder(10, running(working(10)).with(func(t *Target) { t.Max = 4 }), running()), []int64{4, 6}},
		"a StatefulSet keeps its highest Ready ordinal": {even(4, statefulSet(5, facts.Starting, 0, 3), running(working(2))).with(noFallback), []int64{4, 2}},
		"a restarting pod costs a carrying target nothing": {
			inOrder(10, running(young(10)), running(working(9), pods(1, facts.Unready, "up", 1)).with(func(t *Target) { t.Previous.History.Carrying = true })),
			[]int64{10, 10},
		},
		"a rollout gives up half of what it could spare": {
			inOrder(16, running(working(15)).with(func(t *Target) { t.Max = 15 }), running(working(8)).with(func(t *Target) { t.Outdated = true })),
			[]int64{15, 5},
		},
		"pods that cannot be confirmed are not taken for unready": {
			inOrder(4, running(young(4)), running(young(4)).with(func(t *Target) { t.Source = facts.Unconfirmed })), []int64{4, 4},
		},

		"blocked replicas wait for cover":            {even(6, running(pending(3)), running(working(3))), []int64{3, 6}},
		"and then leave a probe":                     {even(6, running(pending(3)), running(working(6))), []int64{1, 6}},
		"a release costs a StatefulSet no Ready pod": {even(10, statefulSet(5, facts.Unready, 3, 4), running(working(8))).with(strategy(10, 1)), []int64{5, 8}},
		"one bad pod costs one stand-in":             {inOrder(30, running(working(9), crashed(1)), running(working(1))), []int64{30, 1}},
		"a full target takes no new replicas":        {inOrder(30, running(working(9), pending(1)), running(working(1))), []int64{10, 21}},
		"a stuck pod does not keep a target from covering a dead zone": {
			even(20, running(working(9), crashed(1)), running(pods(10, facts.Ready, "dead", 500))), []int64{20, 10},
		},
		"failed stand-ins make room for the next target": {
			inOrder(10, running(crashed(10)), running(pods(10, facts.Starting, "up", 500)), running()), []int64{10, 1, 0},
		},
		"targets that all fail still follow a scale-up": {even(20, running(working(2), pending(1)), running(working(2), pending(1))), []int64{10, 10}},

		"a target that ails too gets no stand-ins": {even(6, running(crashed(3)), running(pods(3, facts.Unready, "up", 1))), []int64{3, 3}},
		"an empty one tries a single pod":          {inOrder(6, running(crashed(6)), running()), []int64{6, 1}},
		"and then all":                             {inOrder(6, running(crashed(6)), running(working(1))), []int64{5, 6}},
		"stand-ins go where the application works in no pod": {
			even(6, running(crashed(3)), running(crashed(3), pods(3, facts.Starting, "up", 500))), []int64{3, 3},
		},
		"but not those that have served": {even(6, running(crashed(3)), running(crashed(5), pods(1, facts.Starting, "up", 500))), []int64{3, 5}},

		"the first to recover does not stand in for the rest": {
			even(6, running(working(3)).failed(unready, 0), running(pods(3, facts.Ready, "up", 1)).failed(unready, 0)), []int64{3, 3},
		},
		"pods that may come back do not cover another fault": {
			even(9, running(working(5)), running(pending(4)), running(young(3)).returning(3)), []int64{9, 4, 3},
		},
		"a moment out of reach on its way back starts no stand-in": {
			even(3, running(working(1)).returning(2).with(func(t *Target) { t.Problem = v1alpha1.TargetUnreadable }), running(working(1))).with(strategy(0, 1)),
			[]int64{1, 1},
		},
		"a probe must stay Ready": {inOrder(4, running(pods(1, facts.Ready, "up", 5)).failed(slow, 0), running(working(4))), []int64{1, 4}},
		"no refused stand-in holds up the last leaving pod": {
			inOrder(11, running(noticed(1)).failed(v1alpha1.TargetNodeLeaving, 0), running(pods(2, facts.Unschedulable, "", 1)).failed(full, 1), running(working(10))),
			[]int64{1, 1, 11},
		},
		"a probe gives way to an autoscaler": {inOrder(4, running(pending(1)).failed(full, 0), running(working(4))).with(overloadedAfter(10)), []int64{0, 4}},
		"but gets every fourth turn":         {inOrder(4, running().failed(full, 0), running(working(4))).with(overloadedAfter(40)), []int64{1, 4}},
		"and stays once it has a node":       {inOrder(4, running(young(1)).failed(full, 0), running(working(4))).with(overloadedAfter(10)), []int64{1, 4}},
		"or is Ready": {
			inOrder(4, running(pods(1, facts.Ready, "up", 5)).failed(full, 0), running(working(4))).with(overloadedAfter(10)), []int64{1, 4},
		},
		"a probe that has stayed Ready brings its target back": {inOrder(4, running(working(1)).failed(slow, 0), running(working(4))), []int64{4, 3}},
		"a target that loses nodes takes no stand-ins":         {even(3, running(noticed(1)), running(pending(1)), running(working(1))), []int64{1, 1, 3}},
		"unless no other has room":                             {even(3, running(noticed(1)), running(noticed(1)), running(noticed(1))), []int64{2, 2, 2}},
		"leaving pods go once they are covered":                {even(4, running(noticed(2)), running(working(4))), []int64{0, 4}},
		"unless others would go in their place":                {even(4, running(noticed(1), working(1)), running(working(3))), []int64{2, 3}},
		"no pod that stays goes for the sake of leaving ones": {
			inOrder(4, running(working(2), noticed(2), young(2)), running(working(2))), []int64{6, 2},
		},
		"a drain alone starts no stand-in": {inOrder(4, running(pods(4, facts.Ready, "cordoned", 500)), running()), []int64{4, 0}},
		"but one whose pod is refused does": {
			inOrder(4, running(pods(3, facts.Ready, "cordoned", 500), pods(1, facts.Unschedulable, "", 0)), running()), []int64{4, 4},
		},
		"a refused stand-in for a leaving pod moves on": {
			inOrder(2, running(noticed(2)), running(pods(2, facts.Unschedulable, "", 0)), running()), []int64{2, 2, 2},
		},

		"a silent zone is covered":          {even(4, running(pods(2, facts.Ready, "silent", 500)), running(working(2))), []int64{2, 4}},
		"and keeps its pods":                {even(4, running(pods(2, facts.Ready, "silent", 500)), running(working(4))), []int64{2, 4}},
		"also if it had failed before":      {even(6, running(pods(2, facts.Ready, "silent", 500)).failed(full, 2), running(working(6))), []int64{2, 6}},
		"but no other pod goes on its word": {inOrder(2, running(pods(2, facts.Ready, "silent", 500)), running(young(2)), running(working(2))), []int64{2, 2, 2}},

		"a scale-up beside a cordon may wait for a node": {
			inOrder(4, running(pods(1, facts.Ready, "cordoned", 500), working(2), pods(1, facts.Unschedulable, "", 0)).with(func(t *Target) {
				t.Previous.Name, t.Previous.ShareReplicas = "a", 3
			}), running()), []int64{4, 0},
		},
		"but not beside a reclaim, whose refused stand-ins move on too": {
			inOrder(4, running(pods(3, facts.Ready, "cordoned", 500), pods(1, facts.Unschedulable, "", 0)).with(func(t *Target) {
				t.Previous.Name, t.Previous.ShareReplicas = "a", 3
			}), running(pods(1, facts.Unschedulable, "", 0)), running()), []int64{4, 1, 4},
		},
		"stand-ins that wait for a node do not hold up the next": {
			inOrder(10, running(noticed(10)).failed(full, 0), running(pending(2)).failed(full, 0)), []int64{10, 10},
		},
		"dead pods of failed targets get stand-ins at home": {
			even(6, running(working(1), pods(2, facts.Ready, "dead", 500)), running(working(1), pods(2, facts.Ready, "dead", 500))), []int64{5, 5},
		},
		"a failed target that mostly works takes new replicas": {
			inOrder(12, running(working(9), crashed(1)).failed(unready, 9), running(working(1))), []int64{12, 3},
		},
		"a probe that lands beside leaving pods goes": {inOrder(2, running(noticed(1)).failed(v1alpha1.TargetNodeLeaving, 0), running(working(2))), []int64{0, 2}},
		"and the next one waits": {
			inOrder(2, running().failed(v1alpha1.TargetNodeLeaving, 0).with(func(t *Target) {
				t.Previous.History.Failures = &v1alpha1.Streak{Count: 2, Last: metav1.Unix(now-9, 0)}
			}), running(working(2))), []int64{0, 2},
		},

		"a drain pauses a probe in its turn": {
			inOrder(4, running(pending(1)).failed(full, 0), running(working(3), pods(1, facts.Ready, "cordoned", 500))).with(budgetAfter(45)), []int64{0, 4},
		},
		"a probe leaves a quota to a rollout": {
			inOrder(4, running(pending(1)).failed(full, 0), running(working(4)).with(func(t *Target) { t.Outdated, t.PodsRefused = true, true })), []int64{0, 4},
		},
		"a probe leaves a budget open": {inOrder(4, running(pending(1)).failed(full, 0), running(working(4))).with(budgetAfter(39)), []int64{0, 4}},
		"until its turn":               {inOrder(4, running().failed(full, 0), running(working(4))).with(budgetAfter(40)), []int64{1, 4}},
		"pending pods leave a quota to their stand-ins": {
			even(4, running(pending(2)), running(working(2)).with(func(t *Target) { t.Replicas, t.PodsRefused = 4, true })), []int64{0, 4},
		},
		"but not while a budget holds up a drain": {
			inOrder(4, running(pods(3, facts.Ready, "cordoned", 500), pending(1)), running().with(func(t *Target) { t.Replicas, t.PodsRefused = 4, true })).with(budgetAfter(0)),
			[]int64{4, 4},
		},
		"nor to a workload that is only slow": {
			even(4, running(pending(2)), running(working(2)).with(func(t *Target) { t.Replicas = 4 })), []int64{2, 4},
		},
	} {
		t.Run(name, func(t *testing.T) {
			decision := Decide(test.in)
			var got []int64
			for _, outcome := range decision.Targets {
				got = append(got, outcome.Size)
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v: %s", got, test.want, Describe(&test.in, &decision))
			}
		})
	}
}
