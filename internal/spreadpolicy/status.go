package spreadpolicy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/internal/conditions"
	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
)

// Obstacles are what has kept a [Result] from being whole, or from being carried out.
type Obstacles struct {
	// Refused has the API server's answer for each workload whose Spread it refuses to write.
	Refused map[Key]string
	// Unlisted is a kind of workload that was left out of the input, along with its Spreads.
	Unlisted string
}

// Status returns a policy's status. Its size does not grow with the number of workloads.
func Status(policy *v1alpha1.SpreadPolicy, result *Result, obstacles Obstacles, now time.Time) v1alpha1.SpreadPolicyStatus {
	t := tally{policy: policy, obstacles: obstacles, groups: map[v1alpha1.LeftOutReason]v1alpha1.LeftOutGroup{}, won: map[string]int64{}, lost: map[string]int64{}}
	for i := range result.Assignments {
		t.add(&result.Assignments[i])
	}
	status := v1alpha1.SpreadPolicyStatus{ObservedGeneration: policy.Generation, BalancedWorkloads: core.Clamp(t.balanced), DegradedWorkloads: core.Clamp(t.degraded.count)}
	for _, reason := range slices.Sorted(maps.Keys(t.groups)) {
		status.LeftOut = append(status.LeftOut, t.groups[reason])
		status.LeftOutWorkloads += t.groups[reason].Count
	}
	status.MatchedWorkloads = core.Clamp(t.taken) + status.LeftOutWorkloads

	ready, stalled := t.ready(), quiet(v1alpha1.ConditionStalled)
	if ready.Reason == v1alpha1.ReasonInvalidSpec {
		stalled = conditions.New(v1alpha1.ConditionStalled, true, ready.Reason, ready.Message)
	}
	degraded := quiet(v1alpha1.ConditionDegraded)
	if t.degraded.count > 0 {
		degraded = conditions.New(v1alpha1.ConditionDegraded, true, v1alpha1.ReasonWorkloadsDegraded, t.degraded.describe("degraded"))
	}
	status.Conditions = conditions.Update(policy.Status.Conditions, policy.Generation, now, ready, stalled, degraded, t.overlapping())
	return status
}

func quiet(kind string) metav1.Condition {
	return conditions.New(kind, false, v1alpha1.ReasonCompleted, "")
}

// tally counts one policy's workloads.
type tally struct {
	policy    *v1alpha1.SpreadPolicy
	obstacles Obstacles

	taken, balanced                        int64
	refused, unready, unbalanced, degraded sample
	groups                                 map[v1alpha1.LeftOutReason]v1alpha1.LeftOutGroup
	// won and lost count, for each other policy, the workloads that both could take.
	won, lost map[string]int64
}

// sample counts workloads, and describes the first.
type sample struct {
	count int64
	first string
}

func (s *sample) add(w *Workload, message string) {
	if s.count++; s.count == 1 {
		s.first = fmt.Sprintf("%s %s/%s: %s", w.Kind, w.Namespace, w.Name, message)
	}
}

func (s *sample) describe(state string) string {
	if s.count == 1 {
		return fmt.Sprintf("1 workload is %s, %s", state, s.first)
	}
	return fmt.Sprintf("%d workloads are %s, such as %s", s.count, state, s.first)
}

func (t *tally) add(a *Assignment) {
	for _, out := range a.LeftOut {
		if out.Winner == t.policy.Name {
			t.won[out.Policy]++
		}
		if out.Policy == t.policy.Name {
			t.leaveOut(a.Workload, out.Reason, out.Message)
			if out.Winner != "" {
				t.lost[out.Winner]++
			}
		}
	}
	if a.Want == nil || a.Want.PolicyRef().Name != t.policy.Name {
		return
	}
	if refusal, refused := t.obstacles.Refused[a.Workload.Key()]; refused {
		t.refused.add(a.Workload, refusal)
		if a.Have == nil {
			t.leaveOut(a.Workload, v1alpha1.LeftOutSpreadRefused, refusal)
			return
		}
	}
	t.taken++
	t.addSpread(a)
}

func (t *tally) addSpread(a *Assignment) {
	var ready *metav1.Condition
	if a.Have != nil {
		if degraded := meta.FindStatusCondition(a.Have.Status.Conditions, v1alpha1.ConditionDegraded); degraded != nil && degraded.Status == metav1.ConditionTrue {
			t.degraded.add(a.Workload, degraded.Message)
		}
		ready = meta.FindStatusCondition(a.Have.Status.Conditions, v1alpha1.ConditionReady)
	}
	switch {
	case ready == nil || !a.Current() || a.Have.Status.ObservedGeneration != a.Have.Generation:
		t.unready.add(a.Workload, "its Spread is being updated")
	case ready.Status != metav1.ConditionTrue:
		t.unready.add(a.Workload, ready.Message)
	case ready.Reason != v1alpha1.ReasonBalanced:
		t.unbalanced.add(a.Workload, ready.Message)
	default:
		t.balanced++
	}
}

func (t *tally) leaveOut(w *Workload, reason v1alpha1.LeftOutReason, message string) {
	group := t.groups[reason]
	group.Reason, group.Count = reason, group.Count+1
	if len(group.Workloads) < v1alpha1.MaxListedWorkloads {
		const longest = 512
		if len(message) > longest {
			message = strings.ToValidUTF8(message[:longest], "") + "..."
		}
		group.Workloads = append(group.Workloads, v1alpha1.LeftOutWorkload{Namespace: w.Namespace, Kind: w.Kind, Name: w.Name, Message: message})
	}
	t.groups[reason] = group
}

// ready is true when each workload that the policy takes has a Spread that is Ready.
func (t *tally) ready() metav1.Condition {
	const kind = v1alpha1.ConditionReady
	switch errs := validation.ValidateSpreadPolicy(t.policy); {
	case len(errs) > 0:
		return conditions.New(kind, false, v1alpha1.ReasonInvalidSpec, "its Spreads stay as they are until this is corrected: "+errs.ToAggregate().Error())
	case slices.Contains(t.policy.Spec.Kinds(), t.obstacles.Unlisted):
		return conditions.New(kind, false, v1alpha1.ReasonWorkloadsUnreadable,
			"the manager has not been able to list the kind "+t.obstacles.Unlisted+"; check that it is installed, or remove it from workloadKinds")
	case t.refused.count > 0:
		return conditions.New(kind, false, v1alpha1.ReasonSpreadRefused, t.refused.describe("refused a Spread"))
	case t.unready.count > 0:
		return conditions.New(kind, false, v1alpha1.ReasonProgressing, t.unready.describe("not Ready"))
	case t.unbalanced.count > 0:
		return conditions.New(kind, true, v1alpha1.ReasonNotBalanced, t.unbalanced.describe("not balanced"))
	case t.taken == 0:
		return conditions.New(kind, true, v1alpha1.ReasonNoWorkloads, "no workload matches, or all are left out")
	}
	return conditions.New(kind, true, v1alpha1.ReasonBalanced, "every workload that is not left out has the template's split")
}

func (t *tally) overlapping() metav1.Condition {
	var overlaps []string
	for _, other := range slices.Sorted(maps.Keys(t.lost)) {
		overlaps = append(overlaps, fmt.Sprintf("SpreadPolicy %s manages %s that this policy also matches", other, core.Count(t.lost[other], "workload")))
	}
	for _, other := range slices.Sorted(maps.Keys(t.won)) {
		overlaps = append(overlaps, fmt.Sprintf("this policy manages %s that SpreadPolicy %s also matches", core.Count(t.won[other], "workload"), other))
	}
	if len(overlaps) == 0 {
		return quiet(v1alpha1.ConditionOverlapping)
	}
	return conditions.New(v1alpha1.ConditionOverlapping, true, v1alpha1.ReasonOldestPolicyWins, strings.Join(overlaps, "; "))
}
