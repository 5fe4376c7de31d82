package report

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

func TestWhatAChangeOfStatusCallsFor(t *testing.T) {
	target := func(fault *v1alpha1.Fault) Summary {
		return Summary{Targets: []v1alpha1.TargetStatus{{Name: "a", Message: "no room", History: v1alpha1.TargetHistory{Fault: fault}}}}
	}
	balancing := func(reason, message string, warnings ...string) Summary {
		condition := metav1.Condition{Type: v1alpha1.ConditionBalancing, Status: metav1.ConditionFalse, Reason: reason, Message: message}
		return Summary{Conditions: []metav1.Condition{condition}, Warnings: warnings}
	}
	healthy, failed := target(nil), target(&v1alpha1.Fault{Cause: v1alpha1.TargetUnschedulable})

	for name, test := range map[string]struct {
		before, after Summary
		events        []Event
		delay         time.Duration
	}{
		"only counts change": {Summary{ReadyReplicas: 1}, Summary{ReadyReplicas: 2}, nil, countDelay},
		"a new generation":   {Summary{ObservedGeneration: 1}, Summary{ObservedGeneration: 2}, nil, newsDelay},
		"a target fails":     {healthy, failed, []Event{{"Warning", "FallingBack", "Target a (Unschedulable): no room"}}, newsDelay},
		"it stays failed":    {failed, failed, nil, countDelay},
		"it recovers":        {failed, healthy, []Event{{"Normal", "Recovered", "Target a no longer needs stand-ins"}}, newsDelay},
		"it is removed":      {failed, Summary{}, nil, countDelay},
		"a warning begins":   {Summary{}, balancing("Cycle", "x", "Balancing"), []Event{{"Warning", "Cycle", "x"}}, newsDelay},
		"it is reworded":     {balancing("Cycle", "x", "Balancing"), balancing("Cycle", "y", "Balancing"), nil, countDelay},
		"no warning is due":  {Summary{}, balancing("Suspended", "x"), nil, newsDelay},
	} {
		t.Run(name, func(t *testing.T) {
			e := entry[int]{summary: test.before}
			delay := e.update(0, test.after, nil, time.Unix(1, 0))
			var events []Event
			for _, event := range e.events {
				events = append(events, event.Event)
			}
			if diff := cmp.Diff(test.events, events); diff != "" || delay != test.delay {
				t.Errorf("written after %s, want %s; Events -want +got:\n%s", delay, test.delay, diff)
			}
		})
	}
}

func TestEventsOfOneInstantAreBoundedAndHaveDistinctNames(t *testing.T) {
	var e entry[int]
	e.update(0, Summary{}, make([]Event, maxPendingEvents+5), time.Unix(1, 0))
	names := map[string]bool{}
	var w Writer[*metav1.ObjectMeta, int]
	for _, event := range e.events {
		names[w.eventAbout(&metav1.ObjectMeta{Name: "web"}, event).Name] = true
	}
	if len(names) != maxPendingEvents {
		t.Errorf("got %d names, want %d", len(names), maxPendingEvents)
	}
}
