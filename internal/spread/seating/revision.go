package seating

import (
	"cmp"
	"slices"

	"github.com/balancermanager/balancer-manager/internal/facts"
)

// revision gathers what the steps find out about one ReplicaSet.
type revision struct {
	*Revision
	index int
	// pods are the live ones, extra ones included, less those that the ReplicaSet is about to delete.
	pods []*pod
	own  int64
	// shrinking is set while the ReplicaSet has pods to delete.
	shrinking bool
	// works is set if one of the pods is available.
	works bool

	// Set by judge. Crashing counts its own pods that do not work, and say nothing about their targets.
	crashing int64

	// Set by arrange. Seats has each target's count, and spare is how many may be anywhere.
	seats []int64
	spare int64
	// unseated are its own pods that have no seat, the most urgent first. Successors are the extra
	// pods that have one, and tries those that have none. Both are sorted best first.
	unseated, successors, tries []*pod
}

// pod gathers what the steps find out about one pod.
type pod struct {
	*Pod
	node      facts.NodeState
	available bool
	// lost is set if it is blocked or leaving.
	lost bool
	// seated is set if it has a seat in its target, and spare if it has one that is anywhere.
	seated, spare bool
	// acted is set once an action names it.
	acted bool
}

func (d *decider) newRevision(index int) *revision {
	r := &revision{Revision: &d.Revisions[index], index: index}
	var own []*pod
	for _, p := range r.Pods {
		if !p.Live() {
			continue
		}
		live := &pod{Pod: p, node: d.Nodes[p.Node]}
		live.available = p.Phase == facts.Ready && live.node != facts.NodeSilent && d.clock.Reached(p.ReadyFor(d.MinReady))
		if p.Extra {
			r.pods = append(r.pods, live)
		} else {
			own = append(own, live)
		}
	}
	if excess := int64(len(own)) - r.Size; excess > 0 {
		slices.SortStableFunc(own, inRemovalOrder)
		own, r.shrinking = own[excess:], true
	}
	r.pods, r.own = append(r.pods, own...), int64(len(own))
	r.works = slices.ContainsFunc(r.pods, func(p *pod) bool { return p.available })
	return r
}

// inRemovalOrder sorts pods as a ReplicaSet does to scale in.
func inRemovalOrder(a, b *pod) int {
	return cmp.Or(first(a.Node == "", b.Node == ""), first(!a.ready(), !b.ready()), cmp.Compare(a.Cost, b.Cost), cmp.Compare(b.Created, a.Created))
}

// bestFirst sorts pods by their claim to a seat.
func bestFirst(a, b *pod) int {
	return cmp.Or(first(!a.lost, !b.lost), first(a.available, b.available), first(a.ready(), b.ready()), first(a.Node != "", b.Node != ""),
		first(!a.Extra, !b.Extra), first(a.pinned(), b.pinned()), cmp.Compare(b.Cost, a.Cost), cmp.Compare(a.Name, b.Name))
}

// first sorts what is true before what is false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// short is how many pods the ReplicaSet is still to create.
func (r *revision) short() int64 { return max(0, r.Size-r.own-int64(len(r.Held))) }

func (p *pod) ready() bool { return p.Phase == facts.Ready }

// going reports whether the pod needs a successor because of its node.
func (p *pod) going() bool {
	return p.node >= facts.NodeNotice || p.lost && p.node == facts.NodeDrain && p.ready()
}

func (p *pod) leaving() bool { return p.going() && p.ready() }

// failing reports whether the pod does not work, or soon will not.
func (p *pod) failing() bool { return p.lost || p.going() }

// pinned reports whether the pod must not be removed while it is Ready: the application forbids it,
// or its node is silent and may still work.
func (p *pod) pinned() bool {
	return p.OwnCost || p.Protected && p.node < facts.NodeNotice || p.node == facts.NodeSilent
}

func count[T any](items []T, match func(T) bool) (n int64) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
