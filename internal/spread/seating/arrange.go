package seating

import (
	"cmp"
	"slices"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// arrange gives each revision all the seats, as if it were to replace the others, and seats its pods.
func (d *decider) arrange() {
	d.seats = d.seatsBeside(func(*revision) bool { return false })
	d.counts.Unplaced = d.total - sum(d.seats)
	for _, r := range d.revisions {
		if r.seats = d.seats; d.rolling {
			r.seats = d.seatsBeside(func(other *revision) bool { return other != r })
		}
		r.spare = d.total - sum(r.seats)
		r.seat()
	}
}

// seatsBeside returns each target's seats. A Failed target has room for only its trusted replicas,
// so the available pods of other revisions there reduce this revision's seats.
func (d *decider) seatsBeside(other func(*revision) bool) []int64 {
	caps := slices.Repeat([]int64{split.Unlimited}, len(d.Targets))
	for t, outcome := range d.outcomes {
		if outcome.Phase != core.Healthy {
			caps[t] = outcome.Trusted
		}
	}
	for _, r := range d.revisions {
		for _, p := range r.pods {
			if other(r) && p.available && !p.lost && d.phaseOf(p.Target) == core.Failed {
				caps[p.Target] = max(0, caps[p.Target]-1)
			}
		}
	}
	seats := d.place(caps)
	if sum(seats) == d.total || d.anyPod(d.fillsSpareSeat) {
		return seats
	}
	for t := range caps {
		if d.onlyLostNodes(t) {
			caps[t] = split.Unlimited
		}
	}
	return d.place(caps)
}

// fillsSpareSeat reports whether a pod is on its way to be a replica that no target has room for: it was
// left to the scheduler, or has got a node in a full target. Starting again in a target that has only
// lost nodes would get its replacement refused too, while a node autoscaler is adding a node.
func (d *decider) fillsSpareSeat(p *pod) bool {
	if p.failing() || p.available && !p.Extra {
		return false
	}
	return p.Unpinned || p.Extra && p.Node != "" && d.phaseOf(p.Target) == core.Failed &&
		d.outcomes[p.Target].Status.History.Fault.Cause == v1alpha1.TargetUnschedulable
}

// onlyLostNodes reports whether a target's fault is that of some nodes, while others may have room.
// A replica that no other target can take then goes there, rather than to any node.
func (d *decider) onlyLostNodes(t int) bool {
	fault := d.outcomes[t].Status.History.Fault
	return fault != nil && ofNodes(fault) && d.Targets[t].Open &&
		!d.anyPod(func(p *pod) bool { return p.Extra && p.Target == t && p.Phase == facts.Unschedulable })
}

func (d *decider) phaseOf(target int) core.Phase {
	if target == Anywhere {
		return core.Healthy
	}
	return d.outcomes[target].Phase
}

// seat gives each target's seats to its best pods, and the spare ones to the best of the rest.
func (r *revision) seat() {
	slices.SortFunc(r.pods, bestFirst)
	free, spare := slices.Clone(r.seats), r.spare
	for _, p := range r.pods {
		if p.Target != Anywhere && free[p.Target] > 0 && !p.failing() && (p.Node != "" || !p.Outdated) {
			p.seated = true
			free[p.Target]--
		}
	}
	for _, p := range r.pods {
		// A pod that waits for a node of one target would do better without our selector.
		if !p.seated && spare > 0 && !p.going() && (p.Node != "" || p.Target == Anywhere && !p.Outdated) {
			p.spare = true
			spare--
		}
		switch hasSeat := p.seated || p.spare; {
		case p.Extra && hasSeat:
			r.successors = append(r.successors, p)
		case p.Extra:
			r.tries = append(r.tries, p)
		case !hasSeat:
			r.unseated = append(r.unseated, p)
		}
	}
	slices.Reverse(r.unseated)
	slices.SortStableFunc(r.unseated, func(a, b *pod) int {
		// A pod that can simply be deleted comes last, and so leaves a successor to one that needs it.
		return cmp.Or(first(!a.idle(), !b.idle()), first(a.failing(), b.failing()))
	})
}

// proving reports whether a pod works, and lacks a seat only until its target has recovered.
func (d *decider) proving(p *pod) bool {
	return p.available && !p.failing() && d.phaseOf(p.Target) != core.Healthy
}

// idle reports whether a pod has no node that works, and so serves nobody.
func (p *pod) idle() bool { return p.Node == "" || p.node == facts.NodeDown && !p.ready() }

// vacancies returns up to n of a revision's free seats, in the order in which to fill them.
//
// That is the policy's order, except in a rollout. There the old revision frees its last seats
// first. So the new one fills the target that is furthest below its share over all revisions, and
// otherwise starts from its own last seat. Starting from the first would deadlock a workload that
// allows one pod per node, and would double the pods in the first tier.
func (d *decider) vacancies(r *revision, n int64) []Seat {
	// A ReplicaSet creates no more pods at once.
	const burst = 500
	n = min(n, burst)
	free, lacking := make([][]int32, len(d.Targets)), slices.Clone(d.seats)
	for t := range free {
		free[t] = d.freeCosts(r, t)
		if d.rolling {
			slices.Reverse(free[t])
		}
		taken := count(r.pods, func(p *pod) bool { return p.seated && p.Target == t }) + heldIn(r, t)
		free[t] = free[t][:min(max(0, r.seats[t]-taken), int64(len(free[t])))]
		for _, other := range d.revisions {
			lacking[t] -= count(other.pods, func(p *pod) bool { return p.Target == t && !p.failing() }) + heldIn(other, t)
		}
	}
	before := func(a, b int) bool {
		if d.rolling {
			return cmp.Or(cmp.Compare(max(0, lacking[b]), max(0, lacking[a])), cmp.Compare(free[a][0], free[b][0])) < 0
		}
		return free[a][0] > free[b][0]
	}

	var seats []Seat
	spare := r.spare - count(r.pods, func(p *pod) bool { return p.spare }) - heldIn(r, Anywhere)
	for int64(len(seats)) < n {
		best := Anywhere
		for t := range free {
			if len(free[t]) > 0 && (best == Anywhere || before(t, best)) {
				best = t
			}
		}
		switch {
		case best != Anywhere:
			seats = append(seats, Seat{best, free[best][0]})
			free[best] = free[best][1:]
			lacking[best]--
		case spare > 0:
			seats = append(seats, Seat{Anywhere, lowestCost})
			spare--
		default:
			return seats
		}
	}
	return seats
}

func heldIn(r *revision, target int) int64 {
	return count(r.Held, func(seat Seat) bool { return seat.Target == target })
}

func sum(counts []int64) (total int64) {
	for _, n := range counts {
		total += n
	}
	return total
}
