package core

import (
	"testing"
	"time"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

func TestCounts(t *testing.T) {
	type counts struct{ ready, leaving, starting, blocked int64 }
	for name, test := range map[string]struct {
		pods     []*facts.Pod
		want     counts
		cause    v1alpha1.TargetReason
		deadline int64
	}{
		"ready":                          {[]*facts.Pod{pod(facts.Ready, "up", 5)}, counts{ready: 1}, "", 0},
		"no pod":                         {nil, counts{starting: 1}, "", 100},
		"slow start":                     {[]*facts.Pod{pod(facts.Starting, "up", 99)}, counts{starting: 1}, "", 1},
		"never ready":                    {[]*facts.Pod{pod(facts.Starting, "up", 100)}, counts{blocked: 1}, v1alpha1.TargetStartupTimeout, 0},
		"just refused":                   {[]*facts.Pod{pod(facts.Unschedulable, "", 4)}, counts{starting: 1}, "", 6},
		"refused":                        {[]*facts.Pod{pod(facts.Unschedulable, "", 10)}, counts{blocked: 1}, v1alpha1.TargetUnschedulable, 0},
		"briefly unready":                {[]*facts.Pod{pod(facts.Unready, "up", 20)}, counts{starting: 1}, "", 10},
		"unready":                        {[]*facts.Pod{pod(facts.Unready, "up", 30)}, counts{blocked: 1}, v1alpha1.TargetPodsUnready, 0},
		"ready on a dead node":           {[]*facts.Pod{pod(facts.Ready, "dead", 5)}, counts{blocked: 1}, v1alpha1.TargetNodeDown, 0},
		"replacing one on a dead node":   {[]*facts.Pod{pod(facts.Terminating, "dead", 0), pod(facts.Unschedulable, "", 0)}, counts{blocked: 1}, v1alpha1.TargetUnschedulable, 10},
		"on a node with notice":          {[]*facts.Pod{pod(facts.Ready, "noticed", 5)}, counts{leaving: 1}, v1alpha1.TargetNodeLeaving, 0},
		"on a cordoned node":             {[]*facts.Pod{pod(facts.Ready, "cordoned", 5)}, counts{ready: 1}, "", 0},
		"beside a rollout's stuck pod":   {[]*facts.Pod{pod(facts.Ready, "up", 5), pod(facts.Starting, "up", 500)}, counts{ready: 1}, "", 0},
		"while its predecessor retires":  {[]*facts.Pod{pod(facts.Retiring, "up", -30)}, counts{starting: 1}, "", 30},
		"after a predecessor that hangs": {[]*facts.Pod{pod(facts.Retiring, "up", 1)}, counts{starting: 1}, "", 100},
		"finished and terminating pods":  {[]*facts.Pod{pod(facts.Finished, "up", 500), pod(facts.Terminating, "up", 500)}, counts{starting: 1}, "", 100},
	} {
		t.Run(name, func(t *testing.T) {
			o, deadline := decideAt(now, Outcome{}, 1, test.pods...)
			var cause v1alpha1.TargetReason
			if o.Status.History.Fault != nil {
				cause = o.Status.History.Fault.Cause
			}
			if got := (counts{o.Working, o.Leaving, o.Starting, o.Blocked}); got != test.want || cause != test.cause || deadline != test.deadline {
				t.Errorf("got %+v, cause %q, deadline in %d s; want %+v, %q, %d", got, cause, deadline, test.want, test.cause, test.deadline)
			}
		})
	}
}

func TestRefusedPodsAreBlockedAtOnceOnlyInPlaceOfLeavingOnes(t *testing.T) {
	for node, want := range map[string]int64{"noticed": 2, "up": 1} {
		o, _ := decideAt(now, Outcome{}, 4, pod(facts.Ready, "noticed", 5), pod(facts.Ready, node, 5), pod(facts.Unschedulable, "", 0), pod(facts.Unschedulable, "", 0))
		if o.Blocked != want {
			t.Errorf("with a second pod on the node %q, %d are blocked, want %d", node, o.Blocked, want)
		}
	}
}

func TestSecondRefusedPodGetsItsOwnTimeout(t *testing.T) {
	var o Outcome
	for second := range int64(20) {
		all := append(working(4), pod(facts.Unschedulable, "", 0))
		if second >= 7 {
			all = append(all, pod(facts.Unschedulable, "", -7))
		}
		want := min(1, second/10) + min(1, second/17)
		if o, _ = decideAt(now+second, o, int64(len(all)), all...); o.Blocked != want {
			t.Fatalf("after %d s, %d are blocked, want %d", second, o.Blocked, want)
		}
	}
}

func TestFlappingPodRunsOutOfTime(t *testing.T) {
	var o Outcome
	flapping := *pod(facts.Ready, "up", 500)
	for second := range int64(120) {
		next := facts.Pod{Node: "up", Phase: facts.Unready, Since: now + second - second%12}
		if second%12 >= 10 {
			next.Phase, next.Since = facts.Ready, next.Since+10
		}
		flapping = next.After(&flapping)
		// Three spells of 10 seconds use up its 30, and the fourth begins at 36.
		if o, _ = decideAt(now+second, o, 1, &flapping); (o.Phase == Failed) != (second >= 36) {
			t.Fatalf("after %d s it is %v", second, o.Phase)
		}
	}
}

func TestNoDefaultDependsOnAnotherField(t *testing.T) {
	got := timeoutsOf(&v1alpha1.Fallback{StartupTimeoutSeconds: 7})
	if want := (timeouts{7 * time.Second, 2 * time.Minute, 30 * time.Second, 30 * time.Second}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRecreatedPendingPodKeepsTheClock(t *testing.T) {
	var o Outcome
	for second := int64(0); second <= 10; second += 2 {
		if o, _ = decideAt(now+second, o, 1, pod(facts.Unschedulable, "", -second)); (o.Blocked == 1) != (second == 10) {
			t.Fatalf("after %d s, %d are blocked", second, o.Blocked)
		}
	}
}

func TestRecreatedPodKeepsTheClock(t *testing.T) {
	var o Outcome
	for second := int64(0); second <= 100; second += 5 {
		if o, _ = decideAt(now+second, o, 1, pod(facts.Starting, "up", -second)); (o.Blocked == 1) != (second == 100) {
			t.Fatalf("after %d s, %d are blocked", second, o.Blocked)
		}
	}
}

func TestProgressRestartsTheClock(t *testing.T) {
	var o Outcome
	for second := int64(0); second <= 500; second += 50 {
		justReady := &facts.Pod{Phase: facts.Ready, Node: "up", Created: now + second - 50, Since: now + second}
		if o, _ = decideAt(now+second, o, 2, justReady, pod(facts.Starting, "up", -second)); o.Status.History.Fault != nil {
			t.Fatalf("a rollout has failed after %d s", second)
		}
	}
}

func TestTerminationIsNotStartup(t *testing.T) {
	o, _ := decideAt(now, Outcome{}, 1, pod(facts.Retiring, "up", -90))
	if o, _ = decideAt(now+150, o, 1, pod(facts.Starting, "up", -90)); o.Status.History.Fault != nil {
		t.Error("a pod has failed 60 s into a timeout of 100 s")
	}
}

func TestTerminationHidesNoMissingPodWhereItIsReplacedAtOnce(t *testing.T) {
	in := even(1, running(pods(1, facts.Retiring, "up", -3600)).with(func(t *Target) { t.ReplacesAtOnce = true }))
	in.Targets[0].Previous, in.Now = Decide(in).Targets[0].Status, time.Unix(now+100, 0)
	if o := Decide(in).Targets[0]; o.Blocked != 1 {
		t.Errorf("a replica has had no pod for the whole timeout, and is not blocked: %+v", o.Counts)
	}
}

func TestRecoveryBacksOff(t *testing.T) {
	var o Outcome
	second := int64(now)
	for _, backoff := range []int64{0, 10, 20, 40, 80, 160, 300, 300} {
		o, _ = decideAt(second, o, 1, pod(facts.Unready, "up", 500))
		failed := second
		for ; ; second++ {
			if o, _ = decideAt(second, o, 1, pod(facts.Ready, "up", 500)); o.Phase != Failed {
				break
			}
		}
		if second-failed != backoff {
			t.Fatalf("failure %d was retried after %d s, want %d", o.Status.History.Failures.Count, second-failed, backoff)
		}
	}
}
