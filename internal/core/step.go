package core

import (
	"fmt"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// slowStartFactor is how many replicas a target may have for each one that works.
const slowStartFactor = 3

// step sets each target's desired size, and then lets each rule in turn adjust the size to write now.
// Each write is safe even if the writes to other targets fail.
func (d *decider) step() {
	shortage := d.shortage()
	refused, paused := d.yieldToQuota(), d.pauseProbes()
	for _, t := range d.targets {
		switch {
		case t.phase == Healthy:
			t.desired, t.aim = d.aimHealthy(t)
			t.size = t.desired
		case t.phase == Impaired:
			t.desired, t.aim = d.aimImpaired(t)
			t.size = t.desired
		case refused > 0 && probing(t) && t.cause != v1alpha1.TargetPodsMissing:
			t.desired, t.aim = d.aimFailed(t, "another target's pods cannot be created, and may need its quota")
			t.keepUntilCovered(max(0, shortage-refused))
		default:
			t.pause = paused(t)
			t.desired, t.aim = d.aimFailed(t, t.pause)
			t.keepUntilCovered(shortage)
		}
	}
	if refused == 0 {
		d.lastResort()
	}
	d.awaitReturn()
	d.slowStart()
	d.shareSurge()
	d.bounded()
	d.noDip()
}

// shortage is how many more pods must be available, on nodes that stay, to reach the total.
func (d *decider) shortage() int64 {
	return max(0, d.total-d.sum(func(t *target) int64 { return t.staying(t.Replicas) }))
}

// keepUntilCovered keeps a Failed target's blocked replicas while too few pods are available: they may
// become Ready before their stand-ins do. If the application itself may be broken, it drops the
// stand-ins that were never Ready, which would only multiply the failing pods.
func (t *target) keepUntilCovered(shortage int64) {
	kept := min(t.Replicas, t.withLeaving(t.goalIfHealthy), t.withLeaving(max(t.trusted, t.Working))+shortage)
	if t.applicationFailed() {
		kept = min(kept, max(t.goalIfAppWorked, t.census.served))
	}
	t.size = max(t.desired, kept)
	t.size = t.reachable()
}

// lastResort lets Failed targets grow to their shares while no other has room. The service then
// asks for as many pods as a plain Deployment would. A target whose stand-ins are unschedulable also
// gets the stand-ins that fit nowhere else, so that a node autoscaler starts all their nodes now.
func (d *decider) lastResort() {
	for _, t := range d.targets {
		if t.phase == Failed && t.cause == v1alpha1.TargetUnschedulable && t.Replicas-t.Leaving > t.share && !t.frozen() {
			t.size = max(t.size, t.withLeaving(min(t.goalIfHealthy, t.goal+d.uncovered)))
		}
	}
	lacking := min(d.uncovered, d.total-d.sum(func(t *target) int64 { return max(0, t.reachable()-t.Leaving-t.dead()) }))
	for _, t := range d.targets {
		if more := min(lacking, min(t.share+t.Leaving+t.dead(), t.Max)-t.size); more > 0 && t.phase == Failed && !t.frozen() && !t.Closed {
			t.size += more
			t.desired = t.size
			lacking -= more
		}
	}
}

// awaitReturn limits new stand-ins to the replicas that are really missing, while targets are
// recovering. Otherwise the first target to recover would stand in for the rest, only to shrink again.
func (d *decider) awaitReturn() {
	if d.sum((*target).returning) == 0 {
		return
	}
	lacking := d.total - d.sum(func(t *target) int64 { return max(t.Working, min(t.goal, max(t.Replicas, t.share)-t.lost)) })
	for _, t := range d.targets {
		if present := max(t.Replicas, t.share); t.size > present && t.phase != Failed {
			standIns := max(0, min(t.size-present, lacking))
			t.size, t.desired = present+standIns, present+standIns
			lacking -= standIns
		}
	}
}

// slowStart lets a target stand in for a failing application only as its own pods turn Ready: with
// 4 that work it may have 12 replicas, and with none, one. So an application that is broken
// everywhere does not multiply. Where nothing suggests that, a target grows in one step.
func (d *decider) slowStart() {
	if !d.any((*target).applicationFailed) {
		return
	}
	worksSomewhere := d.any(func(t *target) bool { return t.Working > 0 && (t.phase == Healthy || t.trusted > 0) })
	for _, t := range d.targets {
		limit := max(t.Replicas, t.goalIfAppWorked+t.Leaving+t.dead(), 1, slowStartFactor*t.Working)
		if t.size > limit && (t.Starting+t.Blocked > 0 || !worksSomewhere) {
			t.size = limit
			t.hold = why{v1alpha1.TargetWaitingForReady, fmt.Sprintf("has %s, and will grow to %d as its pods become Ready", Count(t.size, "replica"), t.desired)}
		}
	}
}

// frozen reports whether a target must not be scaled. A refused write is retried, since only a
// retry can show that writes work again.
func (t *target) frozen() bool { return t.Problem != "" && t.Problem != v1alpha1.TargetWriteRefused }

// reachable is the size that a target will have if its write goes through.
func (t *target) reachable() int64 {
	if t.frozen() {
		return t.Replicas
	}
	return t.size
}
