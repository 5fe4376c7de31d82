package seating

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
)

// handOver gives a ReplicaSet the available extra pods that are to stay. It then deletes a pod that
// is not Ready if it has one, and otherwise the one with the lowest cost.
func (d *decider) handOver(r *revision) {
	if !slices.ContainsFunc(r.pods, func(p *pod) bool { return p.Extra && p.available }) {
		return
	}
	// This many can be handed over without the ReplicaSet deleting a Ready pod.
	free := r.Size - count(r.pods, func(p *pod) bool { return !p.Extra && p.ready() })
	// The ReplicaSet ignores minReadySeconds: it could keep a pod that is not yet available, and delete one that is.
	ripening := slices.ContainsFunc(r.pods, func(p *pod) bool { return !p.Extra && p.ready() && !p.available })
	cost := int64(-1)
	for _, p := range r.pods {
		cost = min(cost, int64(p.Cost)-1)
	}
	// A ReplicaSet that has all the replicas keeps that many Ready pods, however wrong our cache is.
	// That is not enough if it has only some, or if a Ready pod need not be available.
	confirmed := func() bool { return r.Size >= d.total && d.MinReady == 0 || d.confirm() }

	give := func(extra *pod, victims []*pod, why string) {
		i := slices.IndexFunc(victims, func(p *pod) bool { return p.ready() && !p.acted && !p.pinned() && !d.proving(p) })
		switch {
		case !extra.available || extra.going():
		case free > 0 && confirmed():
			free--
			d.act(Action{Verb: HandOver, Why: why}, r, extra)
		case i >= 0 && !ripening && cost >= math.MinInt32 && d.room.unavailable > 0 && confirmed():
			d.room.unavailable--
			victims[i].acted = true
			d.act(Action{Verb: HandOver, Victim: victims[i].Pod, Seat: Seat{victims[i].Target, int32(cost)}, Why: why}, r, extra)
		}
	}
	successors, starting := r.successors, slices.ContainsFunc(r.pods, d.startsInSeat)
	if starting {
		// The ReplicaSet would delete that pod first, and its seat would need a new one.
		successors = successors[:min(r.Size-r.own, int64(len(successors)))]
	}
	for _, extra := range successors {
		give(extra, r.unseated, "it is available, and takes the place of a pod that is misplaced or failing")
	}
	standIns := sync.OnceValue(func() []*pod { return d.standIns(r) })
	for _, extra := range r.tries {
		switch {
		case d.Autoscaled && d.settled && !starting && d.phaseOf(extra.Target) != core.Healthy:
			give(extra, standIns(), "it is available, and an autoscaler would count it beside its stand-in")
		case d.room.unavailable <= 0 || r.Refused:
			give(extra, nil, "it is available, and the workload is short of pods")
		}
	}
}

// startsInSeat reports whether one of a ReplicaSet's own pods is to stay, and still has time to turn Ready.
func (d *decider) startsInSeat(p *pod) bool {
	return !p.Extra && p.seated && p.Phase < facts.Ready && !d.clock.Reached(time.Unix(p.Created, 0).Add(d.startupTimeout()))
}

// standIns returns a revision's own pods that healthy targets have beyond their shares, last seat first.
func (d *decider) standIns(r *revision) (pods []*pod) {
	had := map[int]int32{}
	for _, p := range r.pods {
		if p.Extra || d.phaseOf(p.Target) != core.Healthy {
			continue
		}
		if had[p.Target]++; p.Target == Anywhere || had[p.Target] > d.outcomes[p.Target].Status.ShareReplicas {
			pods = append(pods, p)
		}
	}
	slices.SortStableFunc(pods, inRemovalOrder)
	return pods
}
