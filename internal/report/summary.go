package report

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Summary is the part of a status that Events and metrics follow from.
type Summary struct {
	ObservedGeneration int64
	// Halted means that no decision can be made, so the counts and Targets are out of date.
	Halted                                           bool
	DesiredReplicas, ReadyReplicas, UnplacedReplicas int32
	Targets                                          []v1alpha1.TargetStatus
	Conditions                                       []metav1.Condition
	// Places has an entry for each of a Spread's Targets, and none for a Balancer's.
	Places []Place
	// Warnings are the types of the Conditions that need a user's attention. Each makes an Event
	// when it changes.
	Warnings []string
}

// Place is a target's pool, and its value of the pool's spreadBy label.
type Place struct{ Pool, Zone string }

func (s *Summary) ready() bool {
	return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady)
}

// isNews reports whether a status has changed by more than a rollout would change it.
func isNews(before, after *Summary) bool {
	return before.ObservedGeneration != after.ObservedGeneration || before.UnplacedReplicas != after.UnplacedReplicas ||
		!slices.EqualFunc(before.Conditions, after.Conditions, func(a, b metav1.Condition) bool {
			return a.Type == v1alpha1.ConditionReady || sameState(&a, &b)
		})
}

func sameState(a, b *metav1.Condition) bool { return a.Status == b.Status && a.Reason == b.Reason }

// changes returns the Events that tell of a change of status, and the cause of each new failure.
func changes(before, after *Summary) (events []Event, failures []v1alpha1.TargetReason) {
	for _, is := range after.Conditions {
		was := meta.FindStatusCondition(before.Conditions, is.Type)
		if slices.Contains(after.Warnings, is.Type) && (was == nil || !sameState(was, &is)) {
			events = append(events, Event{corev1.EventTypeWarning, is.Reason, is.Message})
		}
	}

	faults := map[string]*v1alpha1.Fault{}
	for _, target := range before.Targets {
		if target.History.Fault != nil {
			faults[target.Name] = target.History.Fault
		}
	}
	for _, target := range after.Targets {
		switch was, is := faults[target.Name], target.History.Fault; {
		case is != nil && (was == nil || was.Recovering && !is.Recovering && (!leaving(was) || !leaving(is))):
			failures = append(failures, is.Cause)
			events = append(events, Event{corev1.EventTypeWarning, "FallingBack", fmt.Sprintf("Target %s (%s): %s", target.Name, is.Cause, target.Message)})
		case is == nil && was != nil:
			events = append(events, Event{corev1.EventTypeNormal, "Recovered", fmt.Sprintf("Target %s no longer needs stand-ins", target.Name)})
		}
	}
	return events, failures
}

// leaving tells a notice, which is one fault though its target fails only once it is covered.
func leaving(fault *v1alpha1.Fault) bool { return fault.Cause == v1alpha1.TargetNodeLeaving }
