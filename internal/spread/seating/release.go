package seating

import (
	"slices"

	"github.com/balancermanager/balancer-manager/internal/facts"
)

// Release returns what is left to do for a revision that has no Spread. Ready extra pods are handed over
// if it is short of Ready pods. Other extra pods are deleted, as are steered pods that have no node.
func Release(index int, r *Revision) (actions []Action) {
	lacking := r.Size - count(r.Pods, func(p *Pod) bool { return !p.Extra && p.Phase == facts.Ready })
	for _, p := range r.Pods {
		if p.Extra && p.Phase == facts.Ready && lacking > 0 {
			lacking--
			actions = append(actions, Action{Verb: HandOver, Revision: index, Pod: p, Why: "the Spread has gone, and the workload is short of pods"})
		}
	}
	handedOver := slices.Clone(actions)
	for _, p := range r.Pods {
		stuck := p.Live() && p.Node == "" && p.Outdated
		if (p.Extra && !p.Deleted() || stuck) && !slices.ContainsFunc(handedOver, func(a Action) bool { return a.Pod == p }) {
			actions = append(actions, Action{Verb: Delete, Revision: index, Pod: p, Why: "the Spread has gone"})
		}
	}
	return actions
}
