package facts

import (
	"testing"
	"time"
)

const now = 10_000

func TestShrinkIsRememberedWhileTheWorkloadIsBehind(t *testing.T) {
	pods := []*Pod{{UID: "1", Phase: Ready}, {UID: "2", Phase: Ready}}
	w := &Workload{Replicas: 1, Pods: pods, FreshPods: pods, Source: Fresh, Removal: UnreadyFirstInRevision}
	start := time.Unix(now, 0)
	shrink := (*Shrink)(nil).Resized(w, 2, nil, start)
	if shrink.Outstanding(w, start.Add(time.Minute)) == nil {
		t.Fatal("a shrink is forgotten before it has been carried out")
	}
	w.Replicas = 2
	shrink = shrink.Resized(w, 1, nil, start.Add(time.Minute))
	if shrink.Outstanding(w, start.Add(time.Minute)) == nil || shrink.Outstanding(w, start.Add(time.Minute+shrinkPatience)) != nil {
		t.Error("after growing again, a shrink must be remembered for a while, and no longer")
	}
}

func TestShrinkOfTheLastLeaderIsRemembered(t *testing.T) {
	w := &Workload{Replicas: 1, Pods: []*Pod{{UID: "1", Phase: Ready}, {UID: "2", Phase: Ready}}, Removal: UnreadyFirst}
	shrink := InheritedShrink(w, nil, time.Unix(now, 0))
	w.Replicas = 2
	if got := SurvivorsOf(w, 2, nil, NodeSilent, shrink, time.Unix(now, 0).After).Certain; got != 1 {
		t.Errorf("after growing again, %d pods are relied on, want 1", got)
	}
}

func TestGrowthDoesNotSaveTheLastOldPodOfARollout(t *testing.T) {
	pods := []*Pod{{UID: "1", Phase: Ready, Owner: Owner{Name: "new"}}, {UID: "2", Phase: Ready, Owner: Owner{Name: "old"}}}
	w, at := &Workload{Replicas: 2, Pods: pods, Removal: UnreadyFirstInRevision}, time.Unix(now, 0)
	shrink := (*Shrink)(nil).Resized(w, 1, nil, at).Outstanding(w, at)
	if got := SurvivorsOf(w, 2, nil, NodeSilent, shrink, at.After).At(2); got > 1 {
		t.Errorf("%d pods are counted on, though the Deployment may be deleting the old one", got)
	}
}
