package seating

import (
	"slices"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
)

// rules act on one revision each. Every rule runs for all revisions before the next, so an earlier
// one has the first claim on the room under maxSurge. No two act on one pod.
var rules = []func(*decider, *revision){
	(*decider).dismissSuccessors,
	(*decider).handOver,
	(*decider).replaceUnseated,
	(*decider).keepTries,
	(*decider).markPods,
}

// room is what the strategy still allows in this step.
type room struct {
	// surge is how many more pods may hold a node.
	surge int64
	// pace is how many more extra pods may be started for anything but a failure.
	pace int64
	// unavailable is how many available pods may go.
	unavailable int64
	// growth is how many more pods the core lets each target have now.
	growth []int64
	// wanted counts the successors that found no surge left.
	wanted int64
}

func (d *decider) step() {
	d.measureRoom()
	for _, r := range d.revisions {
		d.sweep(r)
	}
	for _, rule := range rules {
		for _, r := range d.revisions {
			// Which pods a ReplicaSet deletes is only a prediction, so wait and see.
			if r.Size > 0 && !r.shrinking {
				rule(d, r)
			}
		}
	}
}

func (d *decider) act(action Action, r *revision, p *pod) {
	action.Revision = r.index
	if p != nil {
		action.Pod, p.acted = p.Pod, true
	}
	d.actions = append(d.actions, action)
}

// bounds returns the strategy's maxSurge and maxUnavailable.
func (d *decider) bounds() (surge, unavailable int64) { return core.Bounds(d.Strategy, d.total) }

// addsPods reports whether the workload can have extra pods at all.
func (d *decider) addsPods() bool {
	surge, _ := d.bounds()
	return d.Freedom == AddFirst && surge > 0
}

// measureRoom counts the pods, and sets the room that they leave.
func (d *decider) measureRoom() {
	surge, unavailable := d.bounds()
	d.room = room{surge: d.total + surge, pace: d.total, unavailable: unavailable - d.total}
	if d.Autoscaled {
		// An HPA ignores a change of less than a tenth.
		d.room.pace = max(1, d.total/10)
	}
	for _, outcome := range d.outcomes {
		d.room.growth = append(d.room.growth, outcome.Size-outcome.LivePods)
	}
	for _, r := range d.revisions {
		d.room.surge -= r.Size - r.own + count(r.pods, (*pod).holdsNode)
		d.room.pace -= int64(len(r.successors))
		d.room.unavailable += count(r.pods, func(p *pod) bool { return p.available })

		d.counts.Own += r.Own()
		d.counts.Extra += int64(len(r.pods)) - r.own
		d.counts.Ready += count(r.Pods, func(p *Pod) bool { return p.Phase == facts.Ready })
		d.counts.Available += count(r.pods, func(p *pod) bool { return p.available && !p.Extra })
		d.counts.Crashing += count(r.pods, func(p *pod) bool { return p.spare && p.lost && !p.Extra })
	}
}

// holdsNode reports whether a pod has a node that works, or is counted on to get one.
func (p *pod) holdsNode() bool {
	return p.node != facts.NodeDown && (p.Phase != facts.Unschedulable || p.seated || p.spare)
}

// sweep deletes the extra pods that have ended, or whose revision has.
func (d *decider) sweep(r *revision) {
	for _, p := range r.Pods {
		if p.Extra && (p.Phase == facts.Finished || p.Live() && r.Size == 0) {
			d.act(Action{Verb: Delete, Why: "it has ended, or its revision has"}, r, &pod{Pod: p})
		}
	}
	if r.Size == 0 {
		d.room.unavailable -= count(r.pods, func(p *pod) bool { return p.available })
	}
}

// dismissSuccessors keeps only the unseated pods that should be replaced. A successor with no pod
// left to replace becomes a try.
func (d *decider) dismissSuccessors(r *revision) {
	r.unseated = slices.DeleteFunc(r.unseated, func(p *pod) bool {
		switch {
		case d.rolling:
			// A rollout replaces every pod anyway.
			return !p.failing() && !p.idle()
		case d.proving(p):
			return false
		}
		d.counts.Misplaced++
		if p.ready() && p.pinned() && !p.failing() {
			d.counts.Protected++
			return true
		}
		return false
	})
	needed := min(len(r.successors), len(r.unseated)+int(r.Size-r.own))
	if !d.addsPods() {
		needed = 0
	}
	r.successors, r.tries = r.successors[:needed], append(r.tries, r.successors[needed:]...)
}
