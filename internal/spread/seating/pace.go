package seating

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// minProbeTime keeps probes from taking turns ever faster under short timeouts.
	minProbeTime = 10 * time.Second
	// moveGrace gives the core time to fail a move's target before the move is abandoned.
	moveGrace = 30 * time.Second
	// pullTime is for a move's node to pull images that the nodes of the other pods may have had.
	pullTime = 2 * time.Minute
)

// purpose is what an extra pod is for.
type purpose uint8

const (
	// cover makes up for a failure, and never waits for its turn.
	cover purpose = iota
	move
	probe
)

// purposeOfSuccessor returns what a pod's successor is for.
func purposeOfSuccessor(p *pod) purpose {
	if p.failing() {
		return cover
	}
	return move
}

// purposeOfTry returns what a try in a target is for. In a healthy one, it looks for a place where
// crashing pods work.
func (d *decider) purposeOfTry(target int) purpose {
	switch d.phaseOf(target) {
	case core.Failed:
		return probe
	case core.Impaired:
		return move
	}
	return cover
}

// keepPace fits a step to the workload's turn, and returns its claim to the next.
func (d *decider) keepPace() pace.Claim {
	claim := pace.Claim{Replicas: d.Replicas}
	if d.Turn == nil {
		return claim
	}
	yield := d.Turn.Yield
	for _, r := range d.revisions {
		moves, probes := d.pacedPods(r)
		// After a hand-over, the ReplicaSet has a pod too many until it deletes one.
		claim.Held.Moves += r.Own() - r.own
		slices.SortStableFunc(probes, func(a, b *pod) int { return first(d.overdue(a), d.overdue(b)) })
		for _, p := range probes {
			if yield > 0 {
				d.giveUp(r, p, "it is not Ready, and another workload waits for its turn")
			}
			if d.acts(Delete, p) {
				claim.Leaving, yield = claim.Leaving+1, yield-1
				continue
			}
			if claim.Held.Probes++; d.overdue(p) {
				claim.Overdue++
			}
		}
		lateAfter := d.lateAfter(r)
		for _, p := range moves {
			late := p.Node != "" && !p.ready() && d.clock.Reached(p.PhaseBegan().Add(lateAfter))
			if (d.expired(p) || late && yield > 0) && d.giveUp(r, p, "its move has not finished in time, and goes to the back of the line") {
				claim.Expired, yield = true, yield-1
			}
			if d.acts(Delete, p) {
				claim.Leaving++
				continue
			}
			if claim.Held.Moves++; late {
				claim.Late++
			}
		}
	}

	started := pace.Pods{}
	started.Moves, claim.Wanted.Moves = d.holdBack(move, d.Turn.Start.Moves, 0)
	started.Probes, claim.Wanted.Probes = d.holdBack(probe, d.Turn.Start.Probes, d.Turn.Round)
	claim.Held.Moves, claim.Held.Probes = claim.Held.Moves+started.Moves, claim.Held.Probes+started.Probes
	claim.Started = started != pace.Pods{}
	return claim
}

// pacedPods returns a revision's extra pods that do not cover a failure. A Ready probe counts as a move.
func (d *decider) pacedPods(r *revision) (moves, probes []*pod) {
	uncovered := count(r.unseated, (*pod).failing) + r.Size - r.own
	moves = slices.Clone(r.successors[min(uncovered, int64(len(r.successors))):])
	for _, p := range r.tries {
		switch purpose := d.purposeOfTry(p.Target); {
		case purpose == cover && r.crashing > 0, uncovered > 0 && p.going() && p.node != facts.NodeDown:
		case !p.ready() && (purpose == probe || p.lost):
			probes = append(probes, p)
		default:
			moves = append(moves, p)
		}
	}
	return moves, probes
}

// holdBack keeps only the allowed number of creates for a purpose, starting at offset and wrapping around.
func (d *decider) holdBack(purpose purpose, allowed, offset int64) (started, waiting int64) {
	matches := func(a Action) bool { return a.Verb == Create && a.purpose == purpose }
	wanted := count(d.actions, matches)
	if wanted <= allowed {
		return wanted, 0
	}
	place := wanted - offset%wanted - 1
	d.actions = slices.DeleteFunc(d.actions, func(a Action) bool {
		if !matches(a) {
			return false
		}
		place++
		return place%wanted >= allowed
	})
	return allowed, wanted - allowed
}

func (d *decider) acts(verb Verb, p *pod) bool {
	return p.acted && slices.ContainsFunc(d.actions, func(a Action) bool { return a.Pod == p.Pod && a.Verb == verb })
}

// giveUp deletes an extra pod, unless the step has another use for it, and reports whether it did.
func (d *decider) giveUp(r *revision, p *pod, why string) bool {
	if d.acts(Mark, p) {
		d.actions, p.acted = slices.DeleteFunc(d.actions, func(a Action) bool { return a.Pod == p.Pod }), false
	}
	if p.acted {
		return false
	}
	d.withdraw(r, p, why)
	return p.acted
}

// expired reports whether a move has outlasted all that it may wait for. Most that fail are blamed
// on their target before that, and become probes.
func (d *decider) expired(p *pod) bool {
	stabilization := time.Duration(ptr.Deref(d.Fallback.StabilizationSeconds, v1alpha1.DefaultStabilizationSeconds)) * time.Second
	began := p.Created
	if p.ready() {
		// It may have been a probe for as long as its target was down.
		began = p.Since
	}
	return d.clock.Reached(time.Unix(began, 0).Add(d.startupTimeout() + d.MinReady + stabilization + moveGrace))
}

// lateAfter returns how long a move's pod may have a node and not be Ready, before it is late. It goes
// by the quickest of the revision's pods, since the others may have restarted.
func (d *decider) lateAfter(r *revision) time.Duration {
	quickest := d.startupTimeout()
	for _, p := range r.pods {
		if p.ready() {
			quickest = min(quickest, p.PhaseBegan().Sub(p.CreatedAt()))
		}
	}
	return 2*quickest + pullTime
}

// overdue reports whether a probe has had the time in which it should get a node, or turn Ready on it.
func (d *decider) overdue(p *pod) bool {
	timeout := d.startupTimeout()
	if p.Node == "" {
		timeout = min(timeout, time.Duration(ptr.Deref(d.Fallback.UnschedulableTimeoutSeconds, v1alpha1.DefaultUnschedulableTimeoutSeconds))*time.Second)
	}
	return d.clock.Reached(time.Unix(p.Created, 0).Add(max(timeout, minProbeTime)))
}
