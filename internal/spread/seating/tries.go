package seating

import (
	"slices"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// keepTries keeps the extra pods by which a target shows that it has recovered, and withdraws all
// others that have no seat. They are extra so that the workload is whole, and no budget counts them.
func (d *decider) keepTries(r *revision) {
	wanted := make([]int64, len(d.Targets))
	if d.addsPods() && d.settled && !d.refused() {
		for t := range wanted {
			wanted[t] = d.triesFor(r, t)
		}
		if t := d.untried(r); t != Anywhere {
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
			d.withdraw(r, p, "a successor needs its room under maxSurge")
		case p.Target != Anywhere && wanted[p.Target] > 0 && (p.Node != "" || !p.Outdated):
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
	if outcome.Phase == core.Healthy {
		return 0
	}
	tries := min(int64(outcome.Status.DesiredReplicas), outcome.Size) - r.seats[t]
	if outcome.Trusted > 0 || outcome.Phase == core.Impaired {
		// The core's sizes include the pods that are leaving.
		tries -= outcome.Leaving
	}
	// The workload's own pods beyond the seats are tries already.
	tries -= count(r.pods, func(p *pod) bool { return p.Target == t && !p.Extra && !p.seated && !p.leaving() })
	if outcome.Phase == core.Failed {
		return min(tries, v1alpha1.Amount(d.Fallback.MaxProbes, 1, max(1, int64(outcome.Status.ShareReplicas)-outcome.Trusted), true))
	}
	return tries
}

// untried returns a target in which to try a revision whose pods crash, and work in no other, or
// Anywhere if there is none. Only a pod that works there can show that their target is to blame.
func (d *decider) untried(r *revision) int {
	if r.crashing == 0 {
		return Anywhere
	}
	caps := make([]int64, len(d.Targets))
	for t := range caps {
		if d.phaseOf(t) == core.Healthy && !slices.ContainsFunc(r.pods, func(p *pod) bool { return p.Target == t && !p.Extra }) {
			caps[t] = split.Unlimited
		}
	}
	return slices.IndexFunc(d.place(caps), func(seats int64) bool { return seats > 0 })
}

func (d *decider) withdraw(r *revision, p *pod, why string) {
	if d.spendAvailability(p) {
		d.act(Action{Verb: Delete, Why: why}, r, p)
	}
}
