package core

import (
	"slices"

	"github.com/balancermanager/balancer-manager/internal/core/place"
)

// place sets the goals. Stand-ins are not placed separately: the policy runs with the faulty targets
// capped, and whatever a target then gets above its share is a stand-in.
func (d *decider) place() {
	for _, t := range d.targets {
		t.goal, t.goalIfHealthy, t.goalIfAppWorked = t.share, t.share, t.share
	}
	if !d.any(faulty) {
		return
	}
	// An Impaired target still takes new replicas, so first find how many, and derive its cap from that.
	for i, replicas := range d.cover(func(t *target) bool { return t.phase == Failed }) {
		if t := d.targets[i]; t.phase == Impaired {
			t.recount(replicas)
		}
	}
	goals := d.cover(faulty)
	sure := d.cover(func(t *target) bool { return faulty(t) && !t.applicationFailed() })
	d.uncovered = d.total
	for i, t := range d.targets {
		t.goal, t.goalIfHealthy, t.goalIfAppWorked = goals[i], goals[i], max(sure[i], t.share)
		if faulty(t) {
			t.goalIfHealthy = d.cover(func(other *target) bool { return faulty(other) && other != t })[i]
		}
		d.uncovered -= t.goal
	}
	for _, t := range d.targets {
		d.standInAtHome(t)
		if faulty(t) && t.recovered() {
			t.state = state{}
		}
	}
}

// cover places the replicas, giving each capped target at most its trusted replicas.
func (d *decider) cover(capped func(*target) bool) []int64 {
	caps := slices.Repeat([]int64{place.Unlimited}, len(d.targets))
	for i, t := range d.targets {
		if capped(t) {
			caps[i] = t.trusted
		}
	}
	for i, replicas := range d.Place(caps) {
		caps[i] = min(caps[i], replicas)
	}
	return caps
}

// standInAtHome lets a pod whose node is going or down have its stand-in in its own target, when no
// other target has room. The fault is the node's, and the target may have more nodes.
func (d *decider) standInAtHome(t *target) {
	if t.phase == Impaired {
		n := max(0, min(d.uncovered, t.Leaving+t.dead(), t.Max-t.goal-t.Leaving-t.dead()))
		t.goal += n
		d.uncovered -= n
	}
}

// unplaced counts the replicas that have no place. One that is starting in a recovering target has
// a place, even if nothing stands in for it meanwhile.
func (d *decider) unplaced() int64 {
	return max(0, d.Replicas-d.total) + max(0, d.uncovered-d.sum((*target).returning))
}

// returning counts a faulty target's working and starting replicas beyond trusted.
func (t *target) returning() int64 {
	if t.phase == Healthy {
		return 0
	}
	return max(0, t.Working+t.Starting-t.trusted)
}

func (t *target) dead() int64 { return min(t.Blocked, t.census.dead) }

func faulty(t *target) bool { return t.phase != Healthy }
