package core

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Bounds resolves a strategy, which may be nil, for a number of replicas.
func Bounds(stated *v1alpha1.Strategy, replicas int64) (maxSurge, maxUnavailable int64) {
	strategy := ptr.Deref(stated, v1alpha1.Strategy{})
	maxSurge = v1alpha1.Amount(strategy.MaxSurge, replicas, replicas, true)
	maxUnavailable = v1alpha1.Amount(strategy.MaxUnavailable, 0, replicas, false)
	if maxSurge == 0 && maxUnavailable == 0 {
		// Both percentages rounded to 0, which would allow no move. A Deployment does the same.
		maxUnavailable = 1
	}
	return maxSurge, maxUnavailable
}

// strategy returns the most pods that may hold a node, and how far a move may take the available
// ones below the replicas.
func (d *decider) strategy() (maxHolding, maxUnavailable int64) {
	maxSurge, maxUnavailable := Bounds(d.Strategy, d.Replicas)
	return max(d.Replicas+maxSurge, d.total), maxUnavailable
}

// shareSurge makes the sizes fit under maxSurge together. Committed replicas come first. What is left
// goes to "tries": probes, and other replicas that may not work. A target needs one try to show that
// it has recovered, so that one may take a stand-in's room, as far as maxUnavailable allows.
//
// With 4 replicas that all crash and a maxSurge of 1, 3 of them go to make room for 4 stand-ins.
func (d *decider) shareSurge() {
	trying := slices.DeleteFunc(slices.Clone(d.targets), func(t *target) bool { return t.size <= t.committed() })
	slices.SortStableFunc(trying, func(a, b *target) int { return cmp.Compare(b.surgePriority(), a.surgePriority()) })
	maxHolding, maxUnavailable := d.strategy()
	room := max(0, maxHolding-d.sum((*target).committed))

	firstTries, furtherTries := int64(0), max(0, room-int64(len(trying)))
	for _, t := range trying {
		granted := t.committed() + 1
		switch {
		case t.Replicas >= granted && probing(t) && !t.applicationFailed():
			// Unschedulable pods use no node, so they do not count against maxSurge.
			granted = t.Replicas
		case firstTries < room+maxUnavailable:
			firstTries++
		default:
			t.limitToSurge(t.committed())
			continue
		}
		further := max(0, min(t.size-granted, furtherTries))
		furtherTries -= further
		t.limitToSurge(granted + further)
	}
	// Stand-ins that have yet to start count too, or others would take their room only to give it back.
	overdrawn := min(firstTries, maxUnavailable, firstTries+d.sum(func(t *target) int64 { return max(t.goal, t.committed()) })-maxHolding)
	for _, t := range d.targets {
		if standIns := min(t.goal-t.share, overdrawn); standIns > 0 && t.phase == Healthy {
			t.limitToSurge(t.goal - standIns)
			overdrawn -= standIns
		}
	}
}

// surgePriority orders the targets that compete for room under maxSurge. An existing probe comes before
// a new one, so that scarce room does not pass back and forth.
func (t *target) surgePriority() int {
	switch {
	case !probing(t):
		return 3
	case t.census.served > t.committed():
		return 2
	case t.Replicas > t.committed():
		return 1
	}
	return 0
}

// committed counts the replicas that the service needs from a target: its goal and its leaving pods,
// or its minimum.
func (t *target) committed() int64 {
	return min(t.size, max(t.Min, t.goal+t.Leaving))
}

// bounded limits growth to the room under maxSurge that is free now, counting pods that are still to be removed.
func (d *decider) bounded() {
	maxHolding, _ := d.strategy()
	// Growth up to the total is neither a stand-in nor a move, so a rollout's surge does not hold it up.
	room := max(maxHolding-d.sum((*target).holding), d.total-d.sum(func(t *target) int64 { return t.Replicas + t.lingering() }))
	least := func(t *target) int64 { return max(t.Replicas, min(t.Min, t.reachable())) }
	room -= d.sum(func(t *target) int64 { return least(t) - t.Replicas })
	for _, t := range d.targets {
		t.size = t.reachable()
		more := max(0, min(t.size-least(t), room))
		t.limitToSurge(least(t) + more)
		room -= more
	}
}

func (t *target) limitToSurge(size int64) {
	if size < t.size {
		t.size = size
		t.hold = why{v1alpha1.TargetWaitingForSurge, fmt.Sprintf("has %s, and will grow to %d when maxSurge allows", Count(t.size, "replica"), t.desired)}
	}
}

// holding counts the pods that hold a node, and the replicas that may get one.
func (t *target) holding() int64 { return max(t.Replicas, t.LivePods) - t.nodeless() }

func (t *target) nodeless() int64 {
	if t.phase == Failed && t.cause == v1alpha1.TargetPodsMissing {
		return t.census.nodeless + min(t.Blocked, max(0, t.Replicas-t.LivePods))
	}
	return t.census.nodeless
}

// lingering counts the pods that hold a node, and that a shrink has yet to remove.
func (t *target) lingering() int64 {
	if extra := t.holding() - t.Replicas; extra > 0 && (!t.CoversItself && !t.RollingOut() || t.Shrink != nil) {
		return extra
	}
	return 0
}

// noDip limits each shrink, so that it either leaves enough pods available or removes no Ready pod.
func (d *decider) noDip() {
	_, maxUnavailable := d.strategy()
	available := d.sum(func(t *target) int64 { return t.staying(t.Replicas) })
	for _, t := range d.targets {
		carried := t.history.Carrying && t.phase != Failed
		if t.history.Carrying = false; t.size >= t.Replicas {
			continue
		}
		available -= t.staying(t.Replicas)
		needed := d.Replicas - maxUnavailable - available
		safe := t.survivors.LeastSafeSize(needed)
		if carried {
			// The service still depends on these replicas, so keep one even while its pod restarts.
			safe = max(safe, needed)
		}
		if safe = min(safe, t.Replicas, t.Max); safe > t.size {
			t.size, t.history.Carrying = safe, true
			t.hold = why{v1alpha1.TargetWaitingForReady, fmt.Sprintf("keeps %s, and will shrink to %d when %s", Count(t.size, "replica"), t.desired, d.awaited(t))}
		}
		available += t.staying(t.size)
	}
}

// staying is how many available pods a target is sure to keep at a size, on nodes that are not going.
// A lowered maximum applies whatever it costs.
func (t *target) staying(size int64) int64 { return min(t.Working, t.survivors.At(min(size, t.Max))) }

// awaited says what a target that cannot shrink is waiting for.
func (d *decider) awaited(t *target) string {
	if short := d.names(func(other *target) bool { return other != t && other.survivors.Available() < other.desired }); short != "" {
		return "more pods are Ready in " + short
	}
	if t.survivors.RolloutSize > 0 {
		return "its rollout has finished, because scaling down now could remove too many Ready pods"
	}
	return "enough other pods are available"
}
