package core

import (
	"slices"
	"time"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// census counts a target's pods, each by its own phase, age and node.
type census struct {
	// Every live pod is in one of these five. Starting pods have never been Ready and unready ones
	// have, and both are within their timeouts.
	working, leaving, starting, unready, blocked int64
	// lost are the blocked and the leaving pods.
	lost []*facts.Pod
	// stable counts the working pods that have been so for the stabilization time.
	stable int64
	// Of the starting pods, scheduled have a node, and refused were turned down by the scheduler.
	scheduled, refused int64
	// dead counts the blocked pods whose nodes are down.
	dead int64
	// nodeless counts the pods that hold no node that works.
	nodeless int64
	// served counts the pods that are or have been Ready, on nodes that work.
	served int64
	// displaced counts the pods, terminating ones too, on nodes that are going or down.
	displaced int64

	// draining is set if a Ready pod is on a node that is going, and silent if it is only suspected of that.
	draining, silent bool
	// retiring is set while a pod that has served is within its grace period, and holds up its successor.
	retiring bool
	// lastStart and lastReady are when a new pod last started on a node, and last turned Ready.
	lastStart, lastReady time.Time

	// cause is the most specific reason why a pod is blocked. Full is set if one is for lack of room,
	// and timedOut if one is because time has passed.
	cause          v1alpha1.TargetReason
	full, timedOut bool
}

// podCauses are the ways in which pods fail, from the least specific to the most.
var podCauses = []v1alpha1.TargetReason{
	v1alpha1.TargetPodsMissing, v1alpha1.TargetStartupTimeout, v1alpha1.TargetPodsUnready, v1alpha1.TargetUnschedulable,
	v1alpha1.TargetNodeLeaving, v1alpha1.TargetNodeDown, v1alpha1.TargetExhausted,
}

func (c *census) blame(cause v1alpha1.TargetReason) {
	if slices.Index(podCauses, cause) > slices.Index(podCauses, c.cause) {
		c.cause = cause
	}
}

func (c *census) pods() int64 { return c.working + c.leaving + c.starting + c.unready + c.blocked }

func (d *decider) takeCensus(t *target) {
	c := &t.census
	if t.NoSelector {
		c.working, c.stable = t.ReportedReplicas, t.ReportedReplicas
		return
	}
	leavingFrom := d.leavingFrom(t)
	for _, pod := range t.BestPods() {
		node := d.Nodes[pod.Node]
		if node != facts.NodeUp && pod.Phase != facts.Finished {
			c.displaced++
		}
		switch {
		case node == facts.NodeDown:
			t.countOnDeadNode(pod)
		case pod.Phase == facts.Ready:
			c.served++
			c.draining, c.silent = c.draining || node != facts.NodeUp, c.silent || node == facts.NodeSilent
			d.countReady(t, pod, node >= leavingFrom)
		case pod.Live():
			d.countNotReady(t, pod)
		case pod.Phase == facts.Retiring && !t.ReplacesAtOnce && d.Fallback != nil && !d.clock.Reached(pod.PhaseBegan()):
			c.retiring = true
		}
	}
}

// leavingFrom returns the least state of a node at which a target's Ready pods need stand-ins.
//
// A drain alone is not enough: consolidation drains nodes too, and would only remove the nodes
// that stand-ins ask for. But once a pod is unschedulable outside a scale-up, the pods that are still
// to be evicted have nowhere to go. That is what a spot reclaim looks like.
func (d *decider) leavingFrom(t *target) facts.NodeState {
	switch {
	case d.Fallback == nil:
		return facts.NodeDown
	case d.Fallback.OnDrain, t.before.phase == Failed,
		!t.history.Growing && slices.ContainsFunc(t.BestPods(), func(pod *facts.Pod) bool { return pod.Phase == facts.Unschedulable }):
		return facts.NodeDrain
	}
	return facts.NodeNotice
}

func (t *target) countOnDeadNode(pod *facts.Pod) {
	// A StatefulSet cannot replace a pod until it has gone.
	irreplaceable := pod.Deleted() && t.Removal == facts.HighestOrdinalFirst && int64(pod.Ordinal)-t.FirstOrdinal < t.Replicas
	if c := &t.census; pod.Live() || irreplaceable {
		c.blocked, c.lost = c.blocked+1, append(c.lost, pod)
		c.dead++
		c.nodeless++
	}
	if pod.Live() || irreplaceable || pod.Deleted() && t.before.cause == v1alpha1.TargetNodeDown {
		t.census.blame(v1alpha1.TargetNodeDown)
	}
}

func (d *decider) countReady(t *target, pod *facts.Pod, leaving bool) {
	c := &t.census
	if leaving {
		c.leaving, c.lost = c.leaving+1, append(c.lost, pod)
		return
	}
	c.working++
	if t.before.phase != Healthy && t.Source != facts.Unconfirmed && d.clock.Reached(pod.ReadyFor(max(d.timeouts.stabilization, t.MinReady))) {
		c.stable++
	}
	if pod.PhaseBegan().Sub(pod.CreatedAt()) <= d.timeouts.startup && pod.Lapsed == 0 {
		c.lastReady = later(c.lastReady, pod.PhaseBegan())
	}
}

func (d *decider) countNotReady(t *target, pod *facts.Pod) {
	c := &t.census
	switch pod.Phase {
	case facts.Unschedulable:
		c.nodeless++
	case facts.Starting:
		c.lastStart = later(c.lastStart, pod.PhaseBegan())
	case facts.Unready:
		c.served++
	}
	switch cause := d.podTimedOut(t, pod); {
	case cause != "":
		c.blocked, c.lost = c.blocked+1, append(c.lost, pod)
		c.blame(cause)
		c.full, c.timedOut = c.full || pod.Phase == facts.Unschedulable, true
	case pod.Phase == facts.Unready:
		c.unready++
	default:
		c.starting++
		switch pod.Phase {
		case facts.Starting:
			c.scheduled++
		case facts.Unschedulable:
			c.refused++
		}
	}
}

// podTimedOut returns why a pod that is not Ready is blocked, or "" if it still has time.
func (d *decider) podTimedOut(t *target, pod *facts.Pod) v1alpha1.TargetReason {
	startup := pod.CreatedAt().Add(d.timeouts.startup)
	switch {
	case d.Fallback == nil || t.CoversItself:
	case pod.Phase == facts.Unready:
		if d.clock.Reached(pod.PhaseBegan().Add(d.timeouts.unready - time.Duration(pod.Lapsed)*time.Second)) {
			return v1alpha1.TargetPodsUnready
		}
	case pod.Phase == facts.Unschedulable:
		if d.clock.Reached(pod.PhaseBegan().Add(min(d.timeouts.unschedulable, startup.Sub(pod.PhaseBegan())))) {
			return v1alpha1.TargetUnschedulable
		}
	case d.clock.Reached(startup):
		return v1alpha1.TargetStartupTimeout
	}
	return ""
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
