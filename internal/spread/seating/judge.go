package seating

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// judge has the core judge each target by the pods that it has, of all revisions.
func (d *decider) judge() {
	in := core.Input{
		Now: d.Now, Replicas: d.total, Fallback: d.Fallback, Strategy: d.Strategy, Place: d.place,
		Nodes: d.nodesToLeave(), Overloaded: d.Overloaded, Targets: make([]core.Target, len(d.Targets)),
	}
	judged := map[types.UID]*pod{}
	for _, r := range d.revisions {
		proven := provenIn(r)
		for _, p := range r.pods {
			switch {
			case p.Target == Anywhere:
			case speaksForTarget(p, proven):
				t := &in.Targets[p.Target]
				t.Pods, t.Replicas, judged[p.UID] = append(t.Pods, &p.Pod.Pod), t.Replicas+1, p
			case !p.Extra && d.crashing(p):
				r.crashing++
			}
		}
		d.counts.Crashing += r.crashing
		// An evicted pod shows that its replacement has no time to wait for a new node.
		for _, p := range r.Pods {
			if node := d.Nodes[p.Node]; p.Deleted() && p.Target != Anywhere && node != facts.NodeUp && node != facts.NodeDown {
				in.Targets[p.Target].Pods = append(in.Targets[p.Target].Pods, &p.Pod)
			}
		}
	}
	for i := range in.Targets {
		t := &in.Targets[i]
		t.Name, t.Max, t.Previous = d.Split.Targets[i].Name, split.Unlimited, d.recall(i)
		t.MinReady, t.Removal, t.ReplacesAtOnce, t.NeedsSpareRoom = d.MinReady, facts.UnreadyFirst, true, d.rolling
		t.Closed = d.Targets[i].Closed
		t.Source, t.FreshPods = d.Source, t.Pods
	}

	decision := core.Decide(in)
	d.outcomes = decision.Targets
	d.clock.Reached(decision.Next)
	for _, outcome := range d.outcomes {
		d.doubted = d.doubted || outcome.Doubted
		for _, lost := range outcome.Lost {
			judged[lost.UID].lost = true
		}
	}
}

// place divides the replicas, and gives none to a target that their volumes cannot reach.
func (d *decider) place(caps []int64) []int64 {
	allowed := slices.Repeat([]int64{split.Unlimited}, len(d.Targets))
	copy(allowed, caps)
	for i, t := range d.Targets {
		if t.Barred {
			allowed[i] = 0
		}
	}
	return d.Split.Place(allowed, d.total)
}

// nodesToLeave treats a drain as a notice if a disruption budget would block the drain forever.
func (d *decider) nodesToLeave() facts.Nodes {
	if !d.TightBudget {
		return d.Nodes
	}
	nodes := maps.Clone(d.Nodes)
	for name, state := range nodes {
		if state == facts.NodeDrain {
			nodes[name] = facts.NodeNotice
		}
	}
	return nodes
}

// provenIn returns up to two targets in which a revision has an available pod.
func provenIn(r *revision) (targets []int) {
	for _, p := range r.pods {
		if p.available && len(targets) < 2 && !slices.Contains(targets, p.Target) {
			targets = append(targets, p.Target)
		}
	}
	return targets
}

// speaksForTarget reports whether a pod says anything about its target. One that is not Ready does
// only if the same revision is available in another: a bad image's first pods may all be in one.
func speaksForTarget(p *pod, proven []int) bool {
	if p.Node == "" && p.Outdated {
		return false
	}
	return p.ready() || p.node == facts.NodeDown || p.Phase == facts.Unschedulable ||
		slices.ContainsFunc(proven, func(target int) bool { return target != p.Target })
}

// crashing reports whether a pod that has a node has run out of time to be Ready.
func (d *decider) crashing(p *pod) bool {
	unready := int64(ptr.Deref(d.Fallback.UnreadyTimeoutSeconds, v1alpha1.DefaultUnreadyTimeoutSeconds))
	return p.Phase == facts.Unready && d.clock.Reached(time.Unix(p.Since+unready-int64(p.Lapsed), 0)) ||
		p.Phase == facts.Starting && d.clock.Reached(time.Unix(p.Created, 0).Add(d.startupTimeout()))
}

func (d *decider) startupTimeout() time.Duration {
	return time.Duration(d.Fallback.StartupTimeoutSeconds) * time.Second
}

// recall returns a target's last status. Without extra pods, nothing shows that a target has
// recovered. So its fault is forgotten, and the next new pod tries it again: once its pods have left
// the nodes that were to blame, at the next release, or after the startup timeout.
func (d *decider) recall(target int) v1alpha1.TargetStatus {
	t := &d.Targets[target]
	previous, fault := t.Previous, t.Previous.History.Fault
	if fault == nil || d.addsPods() || t.HasNodes && !t.Open ||
		d.anyPod(func(p *pod) bool { return p.Target == target && p.node != facts.NodeUp }) {
		return previous
	}
	released := slices.ContainsFunc(d.Revisions, func(r Revision) bool { return r.Created.After(fault.Since.Time) })
	if t.Open && ofNodes(fault) || released || !d.rolling && d.clock.Reached(fault.Since.Add(d.startupTimeout())) {
		previous.History.Fault = nil
	}
	return previous
}

func ofNodes(fault *v1alpha1.Fault) bool {
	return fault.Cause == v1alpha1.TargetNodeDown || fault.Cause == v1alpha1.TargetNodeLeaving
}

func (d *decider) anyPod(match func(*pod) bool) bool {
	return slices.ContainsFunc(d.revisions, func(r *revision) bool { return slices.ContainsFunc(r.pods, match) })
}

// statuses returns the core's status of each target, with the counts of all its pods.
func (d *decider) statuses() []v1alpha1.TargetStatus {
	statuses := make([]v1alpha1.TargetStatus, len(d.outcomes))
	pods := d.podsByTarget()
	for i, outcome := range d.outcomes {
		status := outcome.Status
		status.StartingReplicas += core.Clamp(pods[i]) - status.Replicas
		status.Replicas = core.Clamp(pods[i])
		if outcome.Waits && d.counts.Moving == 0 {
			// The core expects a move, but these pods stay, or go with their rollout.
			status.Reason, status.Message = outcome.Reason, outcome.Why
		}
		statuses[i] = status
	}
	return statuses
}

func (d *decider) podsByTarget() []int64 {
	pods := make([]int64, len(d.Targets))
	for _, r := range d.revisions {
		for _, p := range r.pods {
			if p.Target != Anywhere {
				pods[p.Target]++
			}
		}
	}
	return pods
}
