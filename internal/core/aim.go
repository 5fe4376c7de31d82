package core

import (
	"fmt"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// aimHealthy returns a Healthy target's desired size: its goal.
func (d *decider) aimHealthy(t *target) (int64, why) {
	switch {
	case t.goal > t.share:
		return t.goal, why{v1alpha1.TargetStandingIn, fmt.Sprintf("has its share of %d, plus %s for %s",
			t.share, Count(t.goal-t.share, "stand-in"), d.names(faulty))}
	case t.share == t.Max:
		return t.goal, why{v1alpha1.TargetAtMaximum, fmt.Sprintf("has its maximum of %d", t.share)}
	case t.share == t.Min && t.share > 0:
		return t.goal, why{v1alpha1.TargetAtMinimum, fmt.Sprintf("has its minimum of %d", t.share)}
	}
	return t.goal, why{v1alpha1.TargetShare, fmt.Sprintf("has its share of %d", t.share)}
}

// aimImpaired returns an Impaired target's desired size: its goal plus the lost replicas, which may yet work.
func (d *decider) aimImpaired(t *target) (int64, why) {
	size := max(min(t.goalIfHealthy, t.trusted+t.lost), t.withLeaving(t.goal+t.dead()))
	if failing := t.Blocked + t.Leaving; failing > 0 {
		return size, why{t.cause, fmt.Sprintf("needs stand-ins for %d of %s, because %s", failing, Count(t.Replicas, "replica"), t.describeCause())}
	}
	return size, why{v1alpha1.TargetRecovering, fmt.Sprintf("has recovered and gets %s again; the stand-ins are removed once its pods have stayed Ready", Count(size, "replica"))}
}

// aimFailed returns a Failed target's desired size: its working replicas plus the probes. Pause, if
// set, is why it may have no probe now.
func (d *decider) aimFailed(t *target, pause string) (int64, why) {
	ready := t.Working + t.Leaving
	because := why{t.cause, fmt.Sprintf("has failed because %s; %d of %d pods are working", t.describeCause(), ready, max(ready, t.share, t.goalIfHealthy))}
	probes := v1alpha1.Amount(d.Fallback.MaxProbes, 1, max(0, t.goalIfHealthy-t.goal), true)
	switch failures := t.history.Failures; {
	case t.Closed:
		// Neither a probe nor its minimum can start there.
		return t.withLeaving(t.goal), why{t.cause, "gets no new pods, because " + t.describeCause()}
	case pause != "":
		probes = 0
		because.message += "; its probe pod is paused, because " + pause
	case t.goal == 0 && t.census.leaving > 0, t.Replicas == 0 && t.needsProbe() && !d.mayRetry(t):
		// A leaving pod cannot serve as the probe, so scale to 0 first. That also removes a probe that
		// was scheduled on a node that is going away.
		probes = 0
	case t.returning() > 0 && Backoff(failures, freeFailures, failureBackoff) > 0:
		because.message += fmt.Sprintf("; after %d failures in a row, it waits longer to get its share back", failures.Count)
	}
	size := t.withLeaving(t.goal) + probes
	if t.Working > 0 {
		// Removing blocked replicas is not worth a Ready pod, which it would cost a StatefulSet.
		size = max(size, min(t.Replicas, t.survivors.SizeFor(t.survivors.Ready)))
	}
	return max(t.Min, min(size, t.withLeaving(t.goalIfHealthy))), because
}

// withLeaving adds the leaving pods to a size. A scale-down cannot choose which pods go, so leaving
// pods can be removed only by scaling to 0.
func (t *target) withLeaving(size int64) int64 {
	if t.goal > 0 || t.census.silent {
		size += t.Leaving
	}
	return min(size, t.Max)
}
