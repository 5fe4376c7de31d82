package core

import (
	"slices"
	"time"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// census counts a target's pods by what each shows by itself.
type census struct {
	// Every live pod is in one of these five. Starting pods have never been Ready and unready ones
	// have, and both are within their timeouts.
	working, leaving, starting, unready, blocked int64
	// lost are the blocked and the leaving pods.
	lost []*Pod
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

	// cause is the most telling reason why a pod is blocked. Full is set if one is for lack of room,
	// and timedOut if one is because time has passed.
	cause          v1alpha1.TargetReason
	full, timedOut bool
}

// podCauses are the ways in which pods fail, from the vaguest to the most telling.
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
	for _, pod := range t.pods() {
		node := d.Nodes[pod.Node]
		if node != NodeUp && pod.Phase != Finished {
			c.displaced++
		}
		switch {
		case node == NodeDown:
			t.countOnDeadNode(pod)
		case pod.Phase == Ready:
			c.served++
			c.draining, c.silent = c.draining || node != NodeUp, c.silent || node == NodeSilent
			d.countReady(t, pod, node >= leavingFrom)
		case pod.Live():
			d.countNotReady(t, pod)
		case pod.Phase == Retiring && !t.ReplacesAtOnce && d.Fallback != nil && !d.clock.Reached(pod.since()):
			c.retiring = true
		}
	}
}

// leavingFrom returns the least state of a node at which a target's Ready pods need stand-ins.
//
// A drain alone is not enough: consolidation drains nodes too, and would only remove the nodes
// that stand-ins ask for. But once the scheduler refuses a pod that is no part of a scale-up, those
// that are still to be evicted have nowhere to go. That is how a spot reclaim shows.
func (d *decider) leavingFrom(t *target) NodeState {
	switch {
	case d.Fallback == nil:
		return NodeDown
	case d.Fallback.OnDrain, t.before.phase == Failed,
		!t.history.Growing && slices.ContainsFunc(t.pods(), func(pod *Pod) bool { return pod.Phase == Unschedulable }):
		return NodeDrain
	}
	return NodeNotice
}

func (t *target) countOnDeadNode(pod *Pod) {
	// A StatefulSet cannot replace a pod until it has gone.
	irreplaceable := pod.Deleted() && t.Removal == HighestOrdinalFirst && int64(pod.Ordinal)-t.FirstOrdinal < t.Replicas
	if c := &t.census; pod.Live() || irreplaceable {
		c.blocked, c.lost = c.blocked+1, append(c.lost, pod)
		c.dead++
		c.nodeless++
	}
	if pod.Live() || irreplaceable || pod.Deleted() && t.before.cause == v1alpha1.TargetNodeDown {
		t.census.blame(v1alpha1.TargetNodeDown)
	}
}

func (d *decider) countReady(t *target, pod *Pod, leaving bool) {
	c := &t.census
	if leaving {
		c.leaving, c.lost = c.leaving+1, append(c.lost, pod)
		return
	}
	c.working++
	if t.before.phase != Healthy && t.Source != Unconfirmed && d.clock.readyFor(pod, max(d.timeouts.stabilization, t.MinReady)) {
		c.stable++
	}
	if pod.since().Sub(pod.created()) <= d.timeouts.startup && pod.Lapsed == 0 {
		c.lastReady = later(c.lastReady, pod.since())
	}
}

func (d *decider) countNotReady(t *target, pod *Pod) {
	c := &t.census
	switch pod.Phase {
	case Unschedulable:
		c.nodeless++
	case Starting:
		c.lastStart = later(c.lastStart, pod.since())
	case Unready:
		c.served++
	}
	switch cause := d.podTimedOut(t, pod); {
	case cause != "":
		c.blocked, c.lost = c.blocked+1, append(c.lost, pod)
		c.blame(cause)
		c.full, c.timedOut = c.full || pod.Phase == Unschedulable, true
	case pod.Phase == Unready:
		c.unready++
	default:
		c.starting++
		switch pod.Phase {
		case Starting:
			c.scheduled++
		case Unschedulable:
			c.refused++
		}
	}
}

// podTimedOut returns why a pod that is not Ready is blocked, or "" if it still has time.
func (d *decider) podTimedOut(t *target, pod *Pod) v1alpha1.TargetReason {
	startup := pod.created().Add(d.timeouts.startup)
	switch {
	case d.Fallback == nil || t.CoversItself:
	case pod.Phase == Unready:
		if d.clock.Reached(pod.since().Add(d.timeouts.unready - time.Duration(pod.Lapsed)*time.Second)) {
			return v1alpha1.TargetPodsUnready
		}
	case pod.Phase == Unschedulable:
		if d.clock.Reached(pod.since().Add(min(d.timeouts.unschedulable, startup.Sub(pod.since())))) {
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
