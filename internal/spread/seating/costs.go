package seating

import (
	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
)

const (
	// topCost minus a seat's number is its deletion cost. Costs are positive, since a pod that was
	// not steered has 0, and small, since Karpenter adds cost / 2^27 to its own.
	topCost = 100_000
	// lowestCost is for a seat that the policy does not foresee.
	lowestCost = 1
	// Seats are numbered up to foresight times the replicas, so that stand-ins have an order too.
	foresight = 4
)

// costOf returns the cost of a target's n-th seat, from 0.
func (d *decider) costOf(target int, n int64) int32 {
	if seat := d.Split.Seat(target, n, foresight*d.total); seat > 0 {
		return int32(topCost - seat)
	}
	return lowestCost
}

// freeCosts returns, highest first, the costs of a revision's seats in a target that no pod has or is to get.
func (d *decider) freeCosts(r *revision, target int) []int32 {
	free, unmatched := d.matchCosts(r, target)
	return free[min(len(free), len(unmatched)):]
}

// matchCosts compares a revision's seats in a target with its pods there. It returns the costs that
// no pod has, and the seated pods whose cost is no seat's or is taken.
func (d *decider) matchCosts(r *revision, target int) (free []int32, unmatched []*pod) {
	costs, left := make([]int32, min(r.seats[target], split.MaxSeats+r.own+int64(len(r.Held)))), map[int32]int{}
	for n := range costs {
		costs[n] = d.costOf(target, int64(n))
		left[costs[n]]++
	}
	for _, seat := range r.Held {
		if seat.Target == target {
			left[seat.Cost]--
		}
	}
	for _, p := range r.pods {
		switch {
		case !p.seated || p.Target != target || p.OwnCost:
		case left[p.Cost] > 0:
			left[p.Cost]--
		default:
			unmatched = append(unmatched, p)
		}
	}
	for _, cost := range costs {
		if left[cost] > 0 {
			left[cost]--
			free = append(free, cost)
		}
	}
	return free, unmatched
}

// markPods gives running pods the labels of their targets, and the costs of their seats.
func (d *decider) markPods(r *revision) {
	costs := map[*pod]int32{}
	for t := range d.Targets {
		free, unmatched := d.matchCosts(r, t)
		for i, p := range unmatched[:min(len(free), len(unmatched))] {
			costs[p] = free[i]
		}
	}
	for _, p := range r.pods {
		cost, renumbered := costs[p]
		if !renumbered {
			cost = p.Cost
		}
		// A scale-in is to take a misplaced pod before any that has a seat.
		if misplaced := !p.seated && !p.Extra && !p.OwnCost && d.phaseOf(p.Target) == core.Healthy; misplaced && int64(cost) >= topCost-d.total {
			cost = lowestCost
		}
		if p.Node != "" && !p.acted && !p.going() && (cost != p.Cost || !p.Labelled) {
			d.act(Action{Verb: Mark, Seat: Seat{p.Target, cost}, Why: "its labels or its deletion cost are out of date"}, r, p)
		}
	}
}
