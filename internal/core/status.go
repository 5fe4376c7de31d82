package core

import (
	"fmt"
	"math"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// stateOf reads the state that status wrote. Lost is stored as the desired minus the working replicas.
func stateOf(status *v1alpha1.TargetStatus) state {
	fault := status.History.Fault
	if fault == nil {
		return state{}
	}
	s := state{phase: Failed, cause: fault.Cause, since: fault.Since.Time, trusted: max(0, int64(fault.WorkingReplicas))}
	if fault.Recovering {
		s.phase, s.lost = Impaired, max(0, int64(status.DesiredReplicas)-s.trusted)
	}
	return s
}

func (t *target) status() v1alpha1.TargetStatus {
	status := v1alpha1.TargetStatus{
		Name:             t.Name,
		Replicas:         Clamp(t.Replicas),
		DesiredReplicas:  Clamp(t.desired),
		ShareReplicas:    Clamp(t.share),
		ReadyReplicas:    Clamp(t.ReadyPods),
		StartingReplicas: Clamp(t.Starting),
		BlockedReplicas:  Clamp(t.Blocked),
		LeavingReplicas:  Clamp(t.Leaving),
		StandInReplicas:  Clamp(t.desired - t.share),
		History:          t.history,
	}
	status.History.Fault = nil
	status.History.Growing = t.history.Growing && (t.Starting > 0 || t.Replicas < t.desired)
	if faulty(t) {
		fault := &v1alpha1.Fault{Cause: t.cause, Since: metav1.NewTime(t.since), WorkingReplicas: Clamp(t.trusted), Silent: t.census.silent}
		if t.phase == Impaired {
			fault.Recovering, fault.WorkingReplicas = true, Clamp(t.desired-t.lost)
		}
		status.History.Fault = fault
	}

	// Report a problem that someone can fix before a wait that ends by itself.
	because := t.aim
	switch {
	case t.Problem != "":
		because = why{t.Problem, t.ProblemDetail}
	case t.waits():
		because = t.hold
	}
	status.Reason, status.Message = because.reason, because.message
	return status
}

// waits reports whether all there is to say of a target is what keeps it from its desired size.
func (t *target) waits() bool {
	return t.hold != why{} && t.Problem == "" && t.phase != Failed && (t.phase == Healthy || t.Blocked+t.Leaving == 0)
}

var causeDescriptions = map[v1alpha1.TargetReason]string{
	v1alpha1.TargetUnschedulable:  "the scheduler finds no node for its pods",
	v1alpha1.TargetStartupTimeout: "its pods do not become Ready within the startup timeout",
	v1alpha1.TargetPodsUnready:    "its pods are no longer Ready",
	v1alpha1.TargetPodsMissing:    "its pods are not being created (see the workload's Events)",
	v1alpha1.TargetNodeDown:       "its nodes are down",
	v1alpha1.TargetNodeLeaving:    "its nodes are going away",
	v1alpha1.TargetEvacuated:      "its nodes are being evacuated",
	v1alpha1.TargetExhausted:      "that Balancer has no working target with room",
}

func (t *target) describeCause() string {
	if t.cause == v1alpha1.TargetNodeLeaving && t.census.silent {
		return "all nodes in their zone have stopped sending heartbeats"
	}
	if description, known := causeDescriptions[t.cause]; known {
		return description
	}
	return "it could not be scaled"
}

func (d *decider) names(match func(*target) bool) string {
	var names []string
	for _, t := range d.targets {
		if match(t) {
			names = append(names, t.Name)
		}
	}
	return List(names)
}

// List joins the first few names, and counts the rest.
func List(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + ", " + Count(int64(len(names)-most), "other")
}

// Count puts a number before a noun, in the plural if it needs that.
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Clamp fits a count into a field of the API.
func Clamp(n int64) int32 { return int32(min(max(0, n), math.MaxInt32)) }
