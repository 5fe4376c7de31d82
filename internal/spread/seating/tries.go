package seating

import (
	"math"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// keepTries keeps the extra pods by which a target shows that it has recovered, and withdraws all
// others that have no seat. They are extra so that the workload is whole, and no budget counts them.
func (d *decider) keepTries(r *revision) {
	wanted := make([]int64, len(d.Targets))
	if d.addsPods() && !d.refused() {
		if !d.settled && !d.rolling {
			// The ReplicaSet is about to get a new size, which under an autoscaler may be every few seconds.
			return
		}
		for t := range wanted {
			wanted[t] = d.triesFor(r, t)
		}
		if t := d.untried(r); t != Anywhere && !slices.ContainsFunc(r.successors, func(p *pod) bool { return p.Target == t }) {
			wanted[t] = 1
		}
	}
	leaving := slices.ContainsFunc(r.unseated, (*pod).leaving)
	for _, p := range r.tries {
		switch {
		case p.acted:
			if p.Target != Anywhere {
				wanted[p.Target]--
			}
		case d.room.wanted > 0 && p.holdsNode() && !p.ready():
			d.room.wanted--
			d.withdraw(r, p, "a replacement pod needs its room under maxSurge")
		case p.Target != Anywhere && wanted[p.Target] > 0 && (p.ready() || !p.Outdated):
			wanted[p.Target]--
			if !p.lost {
				d.room.pace--
			}
		case leaving && p.going() && p.node != facts.NodeDown:
			// The scheduler put it on a node that is going, and might do the same with the next.
		default:
			d.withdraw(r, p, "it is no longer needed")
		}
	}
	if d.refused() {
		for _, p := range r.successors {
			if !p.ready() {
				d.withdraw(r, p, "the workload's own pods are refused")
			}
		}
	}
	for t, n := range wanted {
		seated := r.seats[t] + count(r.tries, func(p *pod) bool { return p.Target == t })
		for i := range n {
			if d.room.surge <= 0 || d.Targets[t].Refused || d.room.pace <= 0 && d.phaseOf(t) != core.Failed {
				break
			}
			d.create(r, Seat{t, d.costOf(t, seated+i)}, d.purposeOfTry(t), "it shows whether the pods work in its target")
		}
	}
}

// triesFor returns how many extra pods a target is to have beyond its seats.
func (d *decider) triesFor(r *revision, t int) int64 {
	outcome := &d.outcomes[t]
	if outcome.Phase == core.Healthy || d.rolling || d.restsProbe(t) {
		return 0
	}
	tries := min(int64(outcome.Status.DesiredReplicas), outcome.Size) - r.seats[t]
	if outcome.Trusted > 0 || outcome.Phase == core.Impaired {
		// The core's sizes include the pods that are leaving.
		tries -= outcome.Leaving
	}
	// The workload's own pods beyond the seats are tries already.
	tries -= count(r.pods, func(p *pod) bool { return p.Target == t && !p.Extra && !p.seated && !p.leaving() })
	tries -= count(r.successors, func(p *pod) bool { return p.Target == t && p.spare })
	if outcome.Phase == core.Failed {
		if outcome.ProbePaused {
			// Not even as a last resort: the workload's own pods already ask for room.
			return min(tries, count(r.tries, func(p *pod) bool { return p.Target == t && p.ready() }))
		}
		if d.counts.Unplaced > 0 && slices.ContainsFunc(r.tries, func(p *pod) bool { return p.Target == t && !p.going() }) {
			// As a last resort, the core would ask for it again as soon as it had gone.
			tries = max(tries, 1)
		}
		return min(tries, v1alpha1.Amount(d.Fallback.MaxProbes, 1, max(1, int64(outcome.Status.ShareReplicas)-outcome.Trusted), true))
	}
	return tries
}

const (
	// vanishedTimeouts is how many unschedulable timeouts a target without nodes is waited for.
	vanishedTimeouts = 5
	// minProbePeriod gives a node autoscaler the time to act on a probe, however short the timeouts.
	minProbePeriod = 10 * time.Minute
)

// VanishedTime is how long a target may fail without nodes before they are taken to be gone for good.
func VanishedTime(fallback *v1alpha1.Fallback) time.Duration {
	seconds := min(fallback.StartupTimeoutSeconds, ptr.Deref(fallback.UnschedulableTimeoutSeconds, v1alpha1.DefaultUnschedulableTimeoutSeconds))
	return max(time.Minute, min(time.Duration(seconds)*time.Second, math.MaxInt64/vanishedTimeouts)*vanishedTimeouts)
}

// restsProbe reports whether a target whose nodes seem gone for good does without its probe for now.
// That waits for two minutes in ten by default, which is enough to have a node autoscaler try again.
func (d *decider) restsProbe(t int) bool {
	if d.Targets[t].HasNodes || d.phaseOf(t) != core.Failed {
		return false
	}
	since, period := d.outcomes[t].Status.History.Fault.Since, max(minProbePeriod, VanishedTime(d.Fallback))
	elapsed := d.Now.Sub(since.Time)
	end := since.Add(elapsed.Truncate(period)).Add(period)
	d.clock.Reached(end)
	return elapsed >= period && !d.clock.Reached(end.Add(-period/vanishedTimeouts))
}

// untried returns a target in which to try a revision whose pods crash, and work in no other, or
// Anywhere if there is none. Only a pod that works there can show that their target is to blame.
func (d *decider) untried(r *revision) int {
	// In a rollout, it must not take the room that another revision is waiting for.
	waiting := slices.ContainsFunc(d.revisions, func(other *revision) bool {
		return other != r && slices.ContainsFunc(other.pods, func(p *pod) bool { return p.Node == "" })
	})
	if r.crashing == 0 || waiting {
		return Anywhere
	}
	// Another pool is likelier to differ than another zone of the same.
	inPool := func(a, b int) bool { return a != Anywhere && d.Split.Targets[a].Pool == d.Split.Targets[b].Pool }
	for _, same := range []func(a, b int) bool{inPool, func(a, b int) bool { return a == b }} {
		caps := make([]int64, len(d.Targets))
		for t := range caps {
			if d.phaseOf(t) == core.Healthy && !slices.ContainsFunc(r.pods, func(p *pod) bool { return !p.Extra && same(p.Target, t) }) {
				caps[t] = split.Unlimited
			}
		}
		if t := slices.IndexFunc(d.place(caps), func(seats int64) bool { return seats > 0 }); t >= 0 {
			return t
		}
	}
	return Anywhere
}

func (d *decider) withdraw(r *revision, p *pod, why string) {
	if d.spendAvailability(p) {
		d.act(Action{Verb: Delete, Why: why}, r, p)
	}
}
