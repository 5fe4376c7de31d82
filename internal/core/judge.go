package core

import (
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Phase is a target's place in the state machine.
//
//	Healthy ◄─► Impaired ◄─► Failed
//	   ▲                        ▲
//	   └────────────────────────┘
type Phase uint8

const (
	// Healthy targets get all that the policy gives them.
	Healthy Phase = iota
	// Impaired targets get that too, but some of their replicas are lost, and each of those has a stand-in.
	Impaired
	// Failed targets get only the replicas that work, plus a probe.
	Failed
)

// state is what is remembered of a target from one decision to the next.
type state struct {
	phase Phase
	cause v1alpha1.TargetReason
	since time.Time
	// trusted caps the goal of a target that is not Healthy.
	// It falls at once, and rises only with pods that have stayed Ready.
	trusted int64
	// lost is how many replicas of an Impaired target have stand-ins. It rises at once, and falls
	// only with pods that have stayed Ready.
	lost int64
}

// A target may return at once after one failure, and later after each further one.
const (
	freeFailures   = 1
	failureBackoff = 10 * time.Second
)

// failures are the rules that make a target Failed. Each returns its cause, or "" if it does not apply.
var failures = []func(*decider, *target) v1alpha1.TargetReason{
	(*decider).outOfReach,
	(*decider).closed,
	(*decider).full,
	(*decider).mostlyBlocked,
	(*decider).startsNoPod,
	(*decider).allLeaving,
}

func (d *decider) judge() {
	for _, t := range d.targets {
		if d.Fallback == nil {
			t.history = v1alpha1.TargetHistory{Edits: t.history.Edits, Carrying: t.history.Carrying}
			continue
		}
		t.state = t.before
		var failure v1alpha1.TargetReason
		for _, rule := range failures {
			if failure = rule(d, t); failure != "" {
				break
			}
		}
		switch {
		case t.phase == Failed:
			d.stayFailedOrReturn(t, failure)
		case failure != "":
			d.fail(t, failure)
		case t.Blocked+t.Leaving > 0:
			d.impair(t)
		}
	}
}

// outOfReach applies to a workload that has been missing, or could not be scaled, for outOfReachTimeout.
func (d *decider) outOfReach(t *target) v1alpha1.TargetReason {
	h := &t.history
	if t.Problem == "" {
		h.UnavailableSince = nil
		return ""
	}
	if h.UnavailableSince == nil {
		h.UnavailableSince = &metav1.Time{Time: d.Now}
	}
	if t.Problem == v1alpha1.TargetDeleting || d.clock.Reached(h.UnavailableSince.Add(min(outOfReachTimeout, d.timeouts.startup))) {
		return t.Problem
	}
	return ""
}

// closed applies while no pod may start there. No probe is needed to tell when that has ended.
func (*decider) closed(t *target) v1alpha1.TargetReason {
	if t.Closed {
		return v1alpha1.TargetEvacuated
	}
	return ""
}

// full applies when a replica is blocked for lack of room. Any further one would be too.
func (*decider) full(t *target) v1alpha1.TargetReason {
	if t.Blocked > 0 && t.census.full {
		return t.census.cause
	}
	return ""
}

// mostlyBlocked applies when more replicas are blocked than not. Fewer say nothing about the
// target: they may be on one bad node.
func (*decider) mostlyBlocked(t *target) v1alpha1.TargetReason {
	if t.Blocked > t.Working+t.Starting {
		return t.census.cause
	}
	return ""
}

// startsNoPod applies in a rollout when a pod has run out of time to start, and none has turned Ready
// meanwhile. The pods that work there are of an earlier template, so they say nothing about the next.
func (d *decider) startsNoPod(t *target) v1alpha1.TargetReason {
	if t.NeedsSpareRoom && t.Blocked > 0 && t.census.cause == v1alpha1.TargetStartupTimeout && d.Now.Sub(t.census.lastReady) >= d.timeouts.startup {
		return t.census.cause
	}
	return ""
}

// allLeaving applies when all of a target's pods are leaving, and the service no longer needs them.
// Keeping them would make an HPA count each beside its stand-in.
func (d *decider) allLeaving(t *target) v1alpha1.TargetReason {
	if t.Leaving > 0 && t.Leaving == t.Replicas && !t.census.silent && d.shortage() == 0 {
		return v1alpha1.TargetNodeLeaving
	}
	return ""
}

func (d *decider) impair(t *target) {
	if t.phase == Healthy {
		t.phase, t.since = Impaired, d.Now
	}
	if t.cause = t.census.cause; t.Blocked == 0 {
		t.cause = v1alpha1.TargetNodeLeaving
	}
}

func (d *decider) fail(t *target, cause v1alpha1.TargetReason) {
	trusted := t.Working + t.Starting
	if t.phase == Impaired {
		trusted = min(trusted, t.trusted)
	}
	t.state = state{phase: Failed, cause: cause, since: d.Now, trusted: trusted}
	if cause != v1alpha1.TargetNodeLeaving && cause != v1alpha1.TargetEvacuated {
		t.history.Failures = Extend(t.history.Failures, d.Now)
	}
}

// stayFailedOrReturn moves a Failed target to Impaired once its probe has stayed Ready, that is, once
// it has more stable pods than trusted. A workload that only could not be scaled needs no probe. Nor
// does one whose pods mostly work, since its probe may be the one bad pod.
func (d *decider) stayFailedOrReturn(t *target, failure v1alpha1.TargetReason) {
	t.trusted = min(t.trusted, t.Working+t.Starting)
	if failure != "" {
		t.cause = failure
	}
	if t.Leaving > 0 && t.Previous.LeavingReplicas == 0 && t.trusted == 0 && !t.Closed {
		// Its probe has landed on a node that is going, and the next would too.
		t.history.Failures = Extend(t.history.Failures, d.Now)
	}
	if !d.mayRetry(t) {
		return
	}
	stable := min(t.Working, t.census.stable)
	mostlyWorks := t.applicationFailed() && t.census.blocked > 0 && 2*stable > max(t.share, t.Replicas)
	if (stable > t.trusted || !t.needsProbe() || mostlyWorks) && failure == "" && t.Problem == "" {
		// recount lowers lost to the replicas that are not stable yet.
		t.phase, t.lost = Impaired, math.MaxInt32
	}
	t.trusted = max(t.trusted, stable)
}

func (d *decider) mayRetry(t *target) bool {
	failures := t.history.Failures
	return failures == nil || d.clock.Reached(failures.Last.Add(Backoff(failures, freeFailures, failureBackoff)))
}

// recount brings an Impaired target's lost replicas up to date, given how many the policy gives it.
//
// With 10 replicas and one stuck pod, 1 is lost and 9 are trusted. After a scale-up to 30, still 1
// is lost, and 29 are trusted. On its way back from Failed with one stable pod, 29 are lost.
func (t *target) recount(replicas int64) {
	if t.Leaving > t.Working+t.Starting {
		// Most of its nodes are going, so it is no place for the stand-ins of others.
		replicas = min(replicas, t.share)
	}
	replicas = max(replicas, t.Replicas)
	wary := t.lost > t.trusted || t.Previous.BlockedReplicas > 1 && t.cause == v1alpha1.TargetStartupTimeout
	if unproven := replicas - t.census.stable; wary && t.Source != facts.Unconfirmed {
		// While most of it is lost, or several pods have failed to start, new replicas count as lost until they are stable.
		t.lost = unproven
	} else {
		t.lost = min(t.lost, unproven)
	}
	t.lost = max(t.lost, t.Blocked+t.Leaving)
	t.trusted = replicas - t.lost
}

// recovered reports whether a target needs no stand-in any more.
func (t *target) recovered() bool {
	if t.phase == Failed && (t.NeedsSpareRoom || t.Closed) {
		return false
	}
	return t.trusted >= t.goalIfHealthy && t.lost+t.Blocked+t.Leaving == 0 && t.Problem == "" || t.phase == Impaired && t.lost == 0
}

func (s *state) needsProbe() bool { return slices.Contains(podCauses, s.cause) }

// applicationFailed reports whether the fault may be the application's own, as with a bad image or
// a dependency that is down. It would then follow the stand-ins to any other target. An inner
// Balancer does not say why it has no room.
func (s *state) applicationFailed() bool {
	return s.phase != Healthy &&
		(s.cause == v1alpha1.TargetStartupTimeout || s.cause == v1alpha1.TargetPodsUnready || s.cause == v1alpha1.TargetExhausted)
}
