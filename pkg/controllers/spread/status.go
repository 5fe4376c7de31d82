package spread

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/internal/conditions"
	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
)

// haltedStatus returns the status of a Spread that does not act. Acting is the one that does, if any.
func (c *controller) haltedStatus(spread, acting *v1alpha1.Spread, overrides []metav1.Condition) v1alpha1.SpreadStatus {
	ref := spread.Spec.WorkloadRef
	reason, message := v1alpha1.ReasonWorkloadNotFound, fmt.Sprintf("%s %s does not exist", ref.Kind, ref.Name)
	if errs := validation.ValidateSpread(spread); len(errs) > 0 {
		reason, message = v1alpha1.ReasonInvalidSpec, errs.ToAggregate().Error()
	} else if spread.DeletionTimestamp != nil {
		reason, message = v1alpha1.ReasonProgressing, "the Spread is being deleted"
	} else if acting != nil && acting != spread {
		reason, message = v1alpha1.ReasonWorkloadTaken, fmt.Sprintf("the older Spread %s has %s %s; delete one of the two", acting.Name, ref.Kind, ref.Name)
	}
	// A workload that is applied together with its Spread may be only a moment late.
	stalled := reason == v1alpha1.ReasonInvalidSpec || reason == v1alpha1.ReasonWorkloadTaken
	all := []metav1.Condition{
		conditions.New(v1alpha1.ConditionReady, false, reason, message),
		conditions.New(v1alpha1.ConditionRolledOut, false, reason, message),
		conditions.New(v1alpha1.ConditionStalled, stalled, reason, message),
		quiet(v1alpha1.ConditionDegraded, false),
		quiet(v1alpha1.ConditionContested, false),
		conditions.New(v1alpha1.ConditionSteering, false, reason, message),
		conditions.New(v1alpha1.ConditionMovable, false, reason, message),
	}
	return v1alpha1.SpreadStatus{
		ObservedGeneration: spread.Generation,
		Conditions:         conditions.Update(spread.Status.Conditions, spread.Generation, c.clock.Now(), override(all, overrides)...),
	}
}

// quiet returns a condition that has nothing to report.
func quiet(kind string, holds bool) metav1.Condition {
	return conditions.New(kind, holds, v1alpha1.ReasonCompleted, "")
}

func override(all, overrides []metav1.Condition) []metav1.Condition {
	for i := range all {
		if other := meta.FindStatusCondition(overrides, all[i].Type); other != nil {
			all[i] = *other
		}
	}
	return all
}

// statusOf returns the status after a decision. The state must be locked.
func (s *state) statusOf(spread *v1alpha1.Spread, v *view, decision *seating.Decision, overrides []metav1.Condition) v1alpha1.SpreadStatus {
	status := v1alpha1.SpreadStatus{
		ObservedGeneration: spread.Generation,
		DesiredReplicas:    core.Clamp(v.input.Replicas),
		Replicas:           core.Clamp(decision.Own),
		ReadyReplicas:      core.Clamp(decision.Ready),
		UpdatedReplicas:    core.Clamp(v.input.Revisions[0].Own()),
		ExtraReplicas:      core.Clamp(decision.Extra),
		MisplacedReplicas:  core.Clamp(decision.Misplaced),
		UnplacedReplicas:   core.Clamp(decision.Unplaced),
		Targets:            s.status.Targets,
	}
	if v.deployment != nil {
		status.ObservedWorkloadGeneration = v.deployment.Generation
	}
	r := standing{view: v, Decision: decision, rolledOut: v.rolledOut(), steering: s.steering(v), movable: s.movable(v, decision)}
	if r.degraded = conditions.Degraded(decision.Targets); r.degraded.Status == metav1.ConditionFalse && v.layout.warning != nil {
		r.degraded = *v.layout.warning
	}
	// A failed rollout does not stall the Spread. Its fix changes only the Deployment's generation, so Flux
	// could not tell that the Spread's status is older than the fix, and would fail that too.
	stalled := quiet(v1alpha1.ConditionStalled, false)
	all := []metav1.Condition{r.ready(), r.rolledOut, stalled, r.degraded, quiet(v1alpha1.ConditionContested, false), r.steering, r.movable}
	status.Conditions = conditions.Update(s.status.Conditions, spread.Generation, v.clock.Now, override(all, overrides)...)
	return status
}

// pastDeadline returns the condition by which a Deployment says that its rollout has failed, or nil.
func (w *workload) pastDeadline() *appsv1.DeploymentCondition {
	if d := w.deployment; d != nil && d.Status.ObservedGeneration >= d.Generation {
		for i, condition := range d.Status.Conditions {
			if condition.Type == appsv1.DeploymentProgressing && condition.Reason == "ProgressDeadlineExceeded" {
				return &d.Status.Conditions[i]
			}
		}
	}
	return nil
}

func (w *workload) rolledOut() metav1.Condition {
	const kind = v1alpha1.ConditionRolledOut
	switch failure := w.pastDeadline(); {
	case failure != nil:
		return conditions.New(kind, false, v1alpha1.ReasonRolloutFailed, failure.Message)
	case !w.rollingOut():
		return quiet(kind, true)
	case w.deployment != nil && w.deployment.Spec.Paused:
		return conditions.New(kind, false, v1alpha1.ReasonRolloutPaused, "the rollout is paused; to go on, run: kubectl rollout resume deployment/"+w.key.name)
	}
	return conditions.New(kind, false, v1alpha1.ReasonRollingOut, "a rollout is under way: some pods still have an earlier template")
}

func (s *state) steering(v *view) metav1.Condition {
	const kind = v1alpha1.ConditionSteering
	if refusal, found := s.refusals[write{}]; found {
		return conditions.New(kind, false, v1alpha1.ReasonPodRefused, explainRefusal(v.layout.spread, refusal.message))
	}
	before := meta.FindStatusCondition(s.status.Conditions, kind)
	if before != nil && before.Reason == v1alpha1.ReasonPodRefused && before.ObservedGeneration == v.layout.spread.Generation && v.lacksPatch() > 0 {
		// Those pods are in the right place, so nothing else says what they lack.
		return *before
	}
	if !s.reach.doubtedSince.IsZero() {
		overdue := v.clock.Now.Sub(s.reach.doubtedSince) >= reachGrace || errors.Is(s.reach.problem, errNoWebhook)
		if s.reach.problem != nil && overdue {
			return conditions.New(kind, false, v1alpha1.ReasonAdmissionNotReached, "new pods are not steered, and are moved afterwards: "+s.reach.problem.Error())
		}
		if before != nil && len(v.sets) > 0 && (before.Status == metav1.ConditionTrue || before.Reason == v1alpha1.ReasonAdmissionNotReached) {
			return *before
		}
		return metav1.Condition{Type: kind, Status: metav1.ConditionUnknown, Reason: v1alpha1.ReasonProgressing, Message: "checking that the API server calls the webhook"}
	}
	for _, constraint := range v.template().TopologySpreadConstraints {
		if steer.TakesOver(v.layout.spread, &constraint) {
			return conditions.New(kind, true, v1alpha1.ReasonConstraintTakenOver,
				"the Spread spreads the pods by "+constraint.TopologyKey+", so the pod template's topology spread constraint on that label is not enforced")
		}
	}
	return quiet(kind, true)
}

// lacksPatch counts the pods that were created without the patch that their pool has now.
func (v *view) lacksPatch() (pods int64) {
	for _, revision := range v.input.Revisions {
		for _, p := range revision.Pods {
			if target := v.layout.target(p.Target); p.Live() && target != nil && target.Pool.Patch != nil &&
				v.objects[p.Name].Annotations[v1alpha1.SteeringAnnotation] != v.layout.digests[p.Target] {
				pods++
			}
		}
	}
	return pods
}

var refusedWrites = map[seating.Verb]string{
	seating.Create:   "start an extra pod",
	seating.HandOver: "hand an extra pod over to its ReplicaSet",
	seating.Delete:   "delete a pod",
	seating.Mark:     "set a pod's labels and deletion cost",
}

// explainRefusal says what follows from a refusal of the workload's own pods.
func explainRefusal(spread *v1alpha1.Spread, refusal string) string {
	switch {
	case !mayHaveCaused(spread, refusal):
		return "a quota refuses the workload's pods, so no extra pod is started: " + refusal
	case overQuota(refusal):
		return "a quota refused a pod, so new pods are created without the Spread's changes; " +
			"if the workload stays short, raise the quota, or delete pods to which a pool's patch gave more resources: " + refusal
	}
	return "a pod was refused, so new pods are created without the Spread's changes: " + refusal
}

func (s *state) movable(v *view, decision *seating.Decision) metav1.Condition {
	const kind = v1alpha1.ConditionMovable
	if v.listErr != nil {
		return conditions.New(kind, false, v1alpha1.ReasonPodsUnreadable, "failures are covered, but stand-ins stay until the pods can be listed: "+v.listErr.Error())
	}
	if _, reason, message := v.freedom(); reason != "" {
		return conditions.New(kind, false, reason, message)
	}
	if v.yieldsTo != "" {
		return conditions.New(kind, false, v1alpha1.ReasonPodRefused, "a quota refuses the pods of ReplicaSet "+v.yieldsTo+", so extra pods give way to them for a minute")
	}
	for _, refused := range slices.SortedFunc(maps.Keys(s.refusals), func(a, b write) int {
		return cmp.Or(cmp.Compare(b.verb, a.verb), cmp.Compare(a.target, b.target))
	}) {
		if refused.verb != "" {
			return conditions.New(kind, false, v1alpha1.ReasonPodRefused, fmt.Sprintf("cannot %s: %s", refusedWrites[refused.verb], s.refusals[refused].message))
		}
	}
	if decision.Protected > 0 {
		return conditions.New(kind, false, v1alpha1.ReasonPodsProtected,
			"not moving "+core.Count(decision.Protected, "pod")+" that the application has marked not to be disrupted, or given a deletion cost")
	}
	return quiet(kind, true)
}

// standing is what the Ready condition follows from.
type standing struct {
	*view
	*seating.Decision
	rolledOut, degraded, steering, movable metav1.Condition
}

// ready is true when all replicas are available, and the Spread has nothing left that it can do.
func (r standing) ready() metav1.Condition {
	verdict := func(holds bool, reason, format string, args ...any) metav1.Condition {
		return conditions.New(v1alpha1.ConditionReady, holds, reason, fmt.Sprintf(format, args...))
	}
	replicas := r.input.Replicas
	whole := r.Available >= replicas
	switch {
	case r.Crashing > 0:
		return verdict(false, v1alpha1.ReasonPodsCrashing, "%d of %s are crashing or not Ready, and no pool is to blame; check the image and what it depends on", r.Crashing, core.Count(r.Own, "pod"))
	case r.rolledOut.Status == metav1.ConditionFalse:
		return verdict(false, r.rolledOut.Reason, "%s", r.rolledOut.Message)
	case !whole && r.steering.Reason == v1alpha1.ReasonPodRefused && r.Own < replicas:
		return verdict(false, r.steering.Reason, "%s", r.steering.Message)
	case r.Unplaced > 0:
		return verdict(whole && r.Moving == 0, v1alpha1.ReasonUnplaced, "no working target has room for %s, so the scheduler may use any node that the pod template allows", core.Count(r.Unplaced, "replica"))
	case !whole:
		return verdict(false, v1alpha1.ReasonProgressing, "%d of %s are available", r.Available, core.Count(replicas, "replica"))
	case r.Moving > 0 && r.Claim.Held.Moves == 0 && r.Claim.Wanted.Moves > 0:
		return verdict(false, v1alpha1.ReasonProgressing, "waiting for its turn to move %s, because --spread-max-moving limits the moves of all Spreads together", core.Count(r.Moving, "pod"))
	case r.Moving > 0:
		return verdict(false, v1alpha1.ReasonProgressing, "moving %s", core.Count(r.Moving, "pod"))
	case r.Own > replicas, len(r.Actions) > 0, r.deployment != nil && r.deployment.Status.ObservedGeneration < r.deployment.Generation:
		return verdict(false, v1alpha1.ReasonProgressing, "pods are being updated")
	case r.steering.Status == metav1.ConditionUnknown:
		return verdict(false, r.steering.Reason, "%s", r.steering.Message)
	case r.Misplaced > 0:
		return verdict(true, v1alpha1.ReasonMisplaced, "cannot move %s: %s", core.Count(r.Misplaced, "misplaced pod"),
			cmp.Or(r.movable.Message, r.steering.Message, "no other target can take them now"))
	case slices.ContainsFunc(r.Targets, func(t v1alpha1.TargetStatus) bool { return t.History.Fault != nil }):
		return verdict(true, v1alpha1.ReasonCovered, "all replicas are available, some as stand-ins; %s", r.degraded.Message)
	}
	if lacking := r.lacksPatch(); lacking > 0 {
		return verdict(true, v1alpha1.ReasonBalanced, "every target has its share; a pool's patch is only for new pods, and is missing from %s", core.Count(lacking, "pod"))
	}
	return verdict(true, v1alpha1.ReasonBalanced, "every target has its share")
}
