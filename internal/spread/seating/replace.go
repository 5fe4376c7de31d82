package seating

import (
	"slices"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
)

// A way replaces a pod that has no seat with one that has, if it applies. It returns true if no
// later way should be tried, which includes a pod that has to wait.
type way func(d *decider, r *revision, p *pod, seat Seat) bool

// ways are tried in order.
var ways = []way{
	(*decider).deleteUnscheduled,
	(*decider).deleteFromDeadNode,
	(*decider).startSuccessor,
	(*decider).deleteBlocked,
	(*decider).deleteWithinMaxUnavailable,
}

// replaceUnseated pairs each pod that has no seat, and no successor yet, with a free seat.
func (d *decider) replaceUnseated(r *revision) {
	// The ReplicaSet fills the first free seats by itself.
	short := r.short()
	succeeded := min(len(r.unseated), len(r.successors))
	d.counts.Moving += int64(succeeded)
	if len(r.unseated) == succeeded || slices.ContainsFunc(r.pods, func(p *pod) bool { return p.Extra && p.acted }) {
		// After a hand-over, see first which pods the ReplicaSet deletes.
		d.counts.Moving += int64(len(r.unseated) - succeeded)
		return
	}
	seats := d.vacancies(r, d.total)
	seats = seats[min(short, int64(len(seats))):]
	for _, p := range r.unseated[succeeded:] {
		if len(seats) == 0 || d.proving(p) {
			continue
		}
		// Fill a seat that the core lets grow now, if there is one.
		if i := slices.IndexFunc(seats, d.mayGrow); i > 0 {
			seats[0], seats[i] = seats[i], seats[0]
		}
		if slices.ContainsFunc(ways, func(replace way) bool { return replace(d, r, p, seats[0]) }) {
			d.counts.Moving++
			if p.acted {
				seats = seats[1:]
			}
		}
	}
}

func (d *decider) mayGrow(seat Seat) bool {
	return seat.Target == Anywhere || d.room.growth[seat.Target] > 0 && !d.Targets[seat.Target].Refused
}

func (d *decider) open(seat Seat) bool { return seat.Target != Anywhere && d.Targets[seat.Target].Open }

// deleteUnscheduled applies to a pod without a node. One that was not steered may yet get a node
// anywhere, so it goes only if the scheduler has refused it and its replacement will be steered.
func (d *decider) deleteUnscheduled(r *revision, p *pod, _ Seat) bool {
	switch {
	case p.Node != "":
		return false
	case d.phaseOf(p.Target) == core.Impaired && !p.lost && !p.Outdated:
		// What such a target is trusted with depends on its pods, so the replacement might be sent there too.
	case p.Steered && (p.Target != Anywhere || p.Outdated):
		d.act(Action{Verb: Delete, Why: "it is unscheduled, and belongs in another target"}, r, p)
	case p.Phase == facts.Unschedulable && d.Steering:
		d.act(Action{Verb: Delete, Why: "the scheduler finds no node for it, and its replacement will be steered to a pool"}, r, p)
	case p.Phase == facts.Unschedulable:
		return false
	}
	return true
}

// deleteFromDeadNode applies only if the seat has a node that is up. If all nodes seem dead, it is
// likelier that the control plane has lost sight of them.
func (d *decider) deleteFromDeadNode(r *revision, p *pod, seat Seat) bool {
	if p.Node == "" || !p.idle() || !d.open(seat) || d.Freedom == SteerOnly {
		return false
	}
	d.act(Action{Verb: Delete, Why: "its node is down"}, r, p)
	return true
}

// startSuccessor starts an extra pod. If the old pod's node is going away, it needs only room under
// maxSurge. Otherwise the core must also let the target grow. If the old pod works, it also waits
// for any rollout or scaling to end, and for its turn.
func (d *decider) startSuccessor(r *revision, p *pod, seat Seat) bool {
	if !d.addsPods() || d.refused() || d.Closed || seat.Target != Anywhere && d.Targets[seat.Target].Refused || !r.works && !p.going() {
		return false
	}
	why := "it takes the place of " + p.Name
	switch {
	case p.going():
		why += ", whose node is going or down"
	case !d.mayGrow(seat):
		// The core counts a rollout's surge as growth, and a pod that does not work holds the rollout up.
		return !d.rolling || !p.lost
	case p.lost:
		why += ", which does not work"
	case !d.settled || r.own < r.Size || d.room.pace <= 0:
		return true
	default:
		why += ", which is misplaced"
	}
	if d.room.surge <= 0 {
		d.room.wanted++
		return p.ready() || len(r.successors) > 0
	}
	p.acted = true
	d.create(r, seat, purposeOfSuccessor(p), why)
	return true
}

func (d *decider) create(r *revision, seat Seat, purpose purpose, why string) {
	d.room.surge--
	d.room.pace--
	if seat.Target != Anywhere {
		d.room.growth[seat.Target]--
	}
	d.act(Action{Verb: Create, Seat: seat, Why: why, purpose: purpose}, r, nil)
}

// refused reports whether a ReplicaSet cannot create its pods. Extra ones may be using up its quota.
func (d *decider) refused() bool {
	return slices.ContainsFunc(d.Revisions, func(r Revision) bool { return r.Refused })
}

// deleteBlocked applies to a pod that has run out of time to be Ready, when it can have no successor.
func (d *decider) deleteBlocked(r *revision, p *pod, seat Seat) bool {
	if !p.lost || p.ready() || !d.open(seat) || !d.Steering || d.Freedom == SteerOnly {
		return false
	}
	d.act(Action{Verb: Delete, Why: "it does not work, and a target can take its replacement"}, r, p)
	return true
}

// deleteWithinMaxUnavailable moves a workload that can have no extra pods, if its strategy allows that.
func (d *decider) deleteWithinMaxUnavailable(r *revision, p *pod, seat Seat) bool {
	_, unavailable := d.bounds()
	if d.addsPods() || d.Freedom == SteerOnly || unavailable == 0 || !d.Steering || !d.open(seat) || p.pinned() || !d.settled {
		return false
	}
	if d.spendAvailability(p) {
		d.act(Action{Verb: Delete, Why: "it is misplaced, and maxUnavailable allows it to go first"}, r, p)
	}
	return true
}

// spendAvailability reports whether a pod may be deleted without a dip. A cache that is behind may
// show pods as available that no longer are, so the decision is repeated on fresh pods.
func (d *decider) spendAvailability(p *pod) bool {
	if !p.available {
		return true
	}
	if d.room.unavailable <= 0 || !d.confirm() {
		return false
	}
	d.room.unavailable--
	return true
}

// confirm asks for fresh pods, and reports false if they cannot be had.
func (d *decider) confirm() bool {
	d.doubted = true
	return d.Source != facts.Unconfirmed
}
