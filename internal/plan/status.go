package plan

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/internal/conditions"
	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

func (d *decider) status() v1alpha1.BalancerStatus {
	status := v1alpha1.BalancerStatus{
		ObservedGeneration: d.Balancer.Generation,
		DesiredReplicas:    *d.spec.Replicas,
		UnplacedReplicas:   core.Clamp(d.answer.Unplaced),
		Selector:           d.Memory.Status.Selector,
		Targets:            make([]v1alpha1.TargetStatus, len(d.targets)),
		DrainingSince:      d.answer.DrainingSince,
	}
	var pods, ready, covered, standIns int64
	for i, t := range d.targets {
		status.Targets[i] = t.Status
		pods += t.LivePods
		ready += t.ReadyPods
		if t.Phase != core.Healthy {
			covered += max(0, t.LivePods-t.Trusted)
		}
		standIns += max(0, min(t.LivePods, t.Trusted)-int64(t.Status.ShareReplicas))
	}
	// An HPA divides by this, and takes it for the size to keep. So a pod counts as one with its
	// stand-in, and with its successor in a move or a rollout.
	status.Replicas = core.Clamp(min(pods-min(covered, standIns), max(int64(*d.spec.Replicas), d.answer.Total)))
	status.ReadyReplicas = core.Clamp(ready)
	status.Conditions = conditions.Update(d.Memory.Status.Conditions, status.ObservedGeneration, d.Now,
		d.balancing(), d.ready(), conditions.Degraded(status.Targets), d.contested())
	return status
}

// Halted returns the memory of a Balancer for which no decision can be made, for the given reason.
func (m Memory) Halted(balancer *v1alpha1.Balancer, reason, message string, now time.Time) Memory {
	m.Status.ObservedGeneration, m.Status.Halted = balancer.Generation, true
	m.Status.Conditions = conditions.Update(m.Status.Conditions, balancer.Generation, now,
		conditions.New(v1alpha1.ConditionBalancing, false, reason, message),
		conditions.New(v1alpha1.ConditionReady, false, reason, message))
	return m
}

func (d *decider) balancing() metav1.Condition {
	const kind = v1alpha1.ConditionBalancing
	if d.spec.Suspend {
		return conditions.New(kind, false, v1alpha1.ReasonSuspended, "spec.suspend is set, so no target is scaled")
	}
	for _, t := range d.targets {
		if t.workload.Problem != "" {
			return conditions.New(kind, false, string(t.Problem), "target "+t.Name+": "+t.ProblemDetail)
		}
		if t.Source == facts.Unconfirmed {
			return conditions.New(kind, false, v1alpha1.ReasonPodsUnreadable, "target "+t.Name+": stand-ins stay until its pods can be listed: "+t.workload.ListError)
		}
	}
	if names := d.names(func(t target) bool { return t.workload.Unselected }); names != "" {
		return conditions.New(kind, false, v1alpha1.ReasonSelectorMismatch, "spec.selector does not match all pods of "+names+", so an HPA does not see them")
	}
	if d.OutdatedCRD {
		return conditions.New(kind, true, v1alpha1.ReasonOutdatedCRD, "the installed CRD is outdated and cannot store the full status, so a restart resets the timeouts; apply this release's CRD")
	}
	if names := d.names(func(t target) bool { return t.NoSelector }); names != "" {
		return conditions.New(kind, true, v1alpha1.ReasonCompleted, "the scale of "+names+" has no selector, so its pods are not watched")
	}
	return conditions.New(kind, true, v1alpha1.ReasonCompleted, "every target can be scaled")
}

func (d *decider) ready() metav1.Condition {
	const kind = v1alpha1.ConditionReady
	var ready int64
	for _, t := range d.targets {
		ready += min(t.ReadyPods, t.Replicas)
	}
	failing := d.names(func(t target) bool { return t.Phase != core.Healthy })
	// A target that cannot be scaled does not matter while stand-ins make up for it.
	covered := failing != "" && ready >= d.answer.Total
	moving := slices.IndexFunc(d.targets, func(t target) bool {
		return t.Replicas != int64(t.Status.DesiredReplicas) && (t.Problem == "" || !covered)
	})
	switch {
	case d.answer.Unplaced > 0:
		return conditions.New(kind, false, v1alpha1.ReasonUnplaced, "no working target has room for "+core.Count(d.answer.Unplaced, "replica"))
	case moving >= 0 && d.spec.Suspend:
		return conditions.New(kind, false, v1alpha1.ReasonSuspended, "targets would be scaled if spec.suspend were not set")
	case moving >= 0:
		t, reason := d.targets[moving], v1alpha1.ReasonProgressing
		if t.Problem != "" {
			reason = string(t.Problem)
		}
		return conditions.New(kind, false, reason, "target "+t.Name+": "+t.Status.Message)
	case ready < d.answer.Total:
		return conditions.New(kind, false, v1alpha1.ReasonProgressing, "waiting for pods to be Ready in "+
			d.names(func(t target) bool { return t.ReadyPods < int64(t.Status.DesiredReplicas) }))
	}
	if names := d.names(target.hasSurplus); names != "" {
		return conditions.New(kind, false, v1alpha1.ReasonProgressing, "waiting for surplus pods to be deleted in "+names)
	}
	if d.spec.Suspend {
		return conditions.New(kind, true, v1alpha1.ReasonSuspended, "spec.suspend is set, and no target would be scaled")
	}
	if failing != "" {
		return conditions.New(kind, true, v1alpha1.ReasonCovered, "all replicas are Ready, with stand-ins for "+failing)
	}
	return conditions.New(kind, true, v1alpha1.ReasonBalanced, "every target has its share")
}

// hasSurplus reports whether a workload's controller is still to remove pods. Only of these kinds
// is it known that pods beyond the replicas do not stay.
func (t target) hasSurplus() bool {
	return t.Phase == core.Healthy && t.LivePods > t.Replicas && !t.RollingOut() &&
		(t.Removal == facts.UnreadyFirstInRevision || t.Removal == facts.HighestOrdinalFirst)
}

func (d *decider) contested() metav1.Condition {
	const kind = v1alpha1.ConditionContested
	for _, t := range d.targets {
		if t.workload.Autoscaler != "" {
			return conditions.New(kind, true, v1alpha1.ReasonAutoscalerOnTarget,
				fmt.Sprintf("target %s: the HorizontalPodAutoscaler %q scales it too; point it at this Balancer instead", t.Name, t.workload.Autoscaler))
		}
	}
	for _, t := range d.targets {
		if t.contested {
			return conditions.New(kind, true, string(v1alpha1.TargetCompetingWriter), "target "+t.Name+": "+t.contest()+"; remove replicas from the manifest that it applies")
		}
	}
	return conditions.New(kind, false, v1alpha1.ReasonCompleted, "")
}

func (d *decider) names(match func(target) bool) string {
	var names []string
	for _, t := range d.targets {
		if match(t) {
			names = append(names, t.Name)
		}
	}
	return core.List(names)
}
