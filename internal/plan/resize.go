package plan

import (
	"fmt"
	"time"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// A few edits in a row are someone at a keyboard. More are another controller.
const (
	freeEdits   = 3
	editBackoff = 5 * time.Second
)

// noteResize compares a workload's replicas with those of the last decision. A shrink is remembered
// until its pods have gone, and a workload that another writer keeps resetting is left alone for a while.
func (d *decider) noteResize(t *target) {
	w, history := &t.Workload, &t.Previous.History
	if last, seen := d.Memory.seen[t.Name]; seen {
		// A shrink outlasts its workload, as the cache may credit the same pods to one that replaces it.
		t.Shrink = last.shrink
		if last.replicas != w.Replicas {
			t.Shrink = last.shrink.Resized(w, last.replicas, d.Nodes, d.Now)
			t.edited = last.uid == t.workload.UID && !t.workload.Written && !d.spec.Suspend && w.Replicas != int64(t.Previous.DesiredReplicas)
		}
		t.Shrink = t.Shrink.Outstanding(w, d.Now)
	} else {
		t.Shrink = facts.InheritedShrink(w, d.Nodes, d.Now)
	}

	if t.edited {
		history.Edits = core.Extend(history.Edits, d.Now)
	}
	delay := core.Backoff(history.Edits, freeEdits, editBackoff)
	t.contested = delay > 0 && !d.clock.Reached(history.Edits.Last.Add(core.StreakWindow))
	if t.contested && !d.clock.Reached(history.Edits.Last.Add(delay)) && t.Problem == "" {
		t.Problem, t.ProblemDetail = v1alpha1.TargetCompetingWriter, t.contest()+", so the Balancer waits before it reverts that again"
	}
}

func (t *target) contest() string {
	writer := "another writer"
	if t.workload.OtherWriter != "" {
		writer = fmt.Sprintf("the field manager %q", t.workload.OtherWriter)
	}
	return writer + " keeps resetting its replicas"
}
