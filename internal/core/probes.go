package core

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// While they are in the way, probes run in the last of every four turns.
	turns   = 4
	minTurn = 5 * time.Second
	// minQuotaTime gives a workload's controller, which backs off after each refusal, time to try again.
	minQuotaTime = 30 * time.Second
)

// pauseProbes returns why a Failed target withdraws its probe for now, or "". A budget of
// maxUnavailable: 1 counts a probe as its one pod that may be down, which stops every drain. An HPA
// counts it as idle: beside it, 2 pods must be 65% above their target before a third is added.
//
// All probes share one schedule: three turns paused, then one running. A turn is as long as a probe
// may take to time out. A new drain restarts the schedule at the pause, which frees the budget at once.
func (d *decider) pauseProbes() func(*target) string {
	because := "it would keep an autoscaler from adding replicas"
	if d.Budgeted {
		because = "it would use up a disruption budget"
	}
	if !d.Budgeted && !d.Overloaded || !d.any(probing) {
		d.DrainingSince = nil
		return func(*target) string { return "" }
	}
	start, turn := d.lastFailure(), minTurn
	if !d.Budgeted || !d.any(draining) {
		d.DrainingSince = nil
	} else if d.DrainingSince == nil || d.DrainingSince.After(d.Now) {
		d.DrainingSince = &metav1.Time{Time: d.Now}
	}
	for _, t := range d.targets {
		if probing(t) && t.applicationFailed() {
			turn = max(turn, d.timeouts.startup)
		} else if probing(t) {
			turn = max(turn, min(d.timeouts.startup, d.timeouts.unschedulable))
		}
	}
	if d.DrainingSince != nil {
		start = later(start, d.DrainingSince.Time)
	} else {
		// Most failures are short, so the probes have the first turn unless a drain is waiting.
		start = start.Add(-(turns - 1) * turn)
	}
	elapsed := int64(d.Now.Sub(start) / turn)
	d.clock.Reached(start.Add(time.Duration(elapsed+1) * turn))
	return func(t *target) string {
		// A probe that found a node in its turn may take its time to start.
		startsUp := elapsed >= turns && t.census.scheduled > 0
		if probing(t) && elapsed%turns < turns-1 && !startsUp {
			return because
		}
		return ""
	}
}

// yieldToQuota returns how many replicas cannot get their pods created. A quota counts pods that do not
// work, so those of Failed targets go to make room, the probes too.
//
// The cause may not be a quota, so this ends one timeout after the refused target has failed. It also
// waits during a drain under a disruption budget, where each replica removed would allow another eviction.
func (d *decider) yieldToQuota() int64 {
	if !d.any(probing) || d.Budgeted && d.any(draining) {
		return 0
	}
	return d.sum(func(t *target) int64 {
		refused := t.PodsRefused
		if t.phase == Failed {
			refused = t.cause == v1alpha1.TargetPodsMissing && !d.clock.Reached(d.lastFailure().Add(max(d.timeouts.startup, minQuotaTime)))
		}
		switch {
		case refused && t.RollingOut():
			return max(1, t.Replicas-t.LivePods)
		case refused:
			return max(0, t.Replicas-t.LivePods)
		}
		return 0
	})
}

func (d *decider) lastFailure() (last time.Time) {
	for _, t := range d.targets {
		if t.phase == Failed {
			last = later(last, t.since)
		}
	}
	return last
}

func draining(t *target) bool { return t.census.draining }

func probing(t *target) bool { return t.phase == Failed && t.needsProbe() }
