package facts

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// shrinkPatience is how long a workload's controller is given to start on a shrink.
const shrinkPatience = 2 * time.Second

// Shrink remembers a shrink until the pods are seen to go. Without it, a workload that shrank
// and grew again would be credited with pods that exist only in a stale cache.
type Shrink struct {
	// pods were there before the shrink. No more than remaining of them will stay, and no more
	// than survivors of them are sure to be Ready.
	pods                 sets.Set[types.UID]
	remaining, survivors int64
	// unseen is set if the cache may have lacked some of those pods. It could then show any pod
	// that has gone, and only fresh pods can tell that it has caught up.
	unseen bool
	// resized is when the workload's replicas last changed.
	resized time.Time
}

// InheritedShrink returns the shrink that a workload seen for the first time may be in the middle
// of, such as the last leader's, or nil.
func InheritedShrink(w *Workload, nodes Nodes, now time.Time) *Shrink {
	if len(w.Pods) <= int(w.Replicas) || w.CoversItself {
		return nil
	}
	var none *Shrink
	before := max(w.Replicas, int64(len(liveUIDs(w.Pods))))
	return none.Resized(w, before, nodes, now).Outstanding(w, now)
}

// Resized returns what there is to remember after a workload's replicas changed from before.
func (s *Shrink) Resized(w *Workload, before int64, nodes Nodes, now time.Time) *Shrink {
	if w.Replicas > before {
		if s == nil {
			// Pods beyond its old size, such as the last of a rollout, may be on their way out all the same.
			old := *w
			old.Replicas = before
			return InheritedShrink(&old, nodes, now)
		}
		next := *s
		next.resized = now
		return &next
	}
	next := &Shrink{pods: liveUIDs(w.Pods), remaining: w.Replicas, survivors: SurvivorsOf(w, before, nodes, NodeSilent, s, now.After).At(w.Replicas), resized: now}
	pods := int64(len(next.pods))
	// In a rollout, the number of pods does not tell whether all have been seen.
	next.unseen = pods < before || w.RollingOut() || s != nil && s.unseen || w.Source == Fresh && !next.pods.Equal(liveUIDs(w.FreshPods))
	if s == nil && w.Removal != AnyOrder {
		// The surge of an inner Balancer, or of a rollout, stays.
		next.remaining += max(0, pods-before)
	}
	return next
}

// Outstanding returns s, or nil once the cache shows that the pods have gone, or fresh pods show
// that it hides nothing.
func (s *Shrink) Outstanding(w *Workload, now time.Time) *Shrink {
	if s == nil {
		return nil
	}
	left := s.left(w)
	if left <= s.remaining && !s.unseen {
		return nil
	}
	overdue := now.Sub(s.resized) >= shrinkPatience
	// Pods beyond the replicas show that the workload's controller is still to act, however late.
	behind := left > w.Replicas && w.Removal != AnyOrder && !w.CoversItself && !w.RollingOut()
	if !behind && w.Source == Fresh && overdue && liveUIDs(w.Pods).Equal(liveUIDs(w.FreshPods)) {
		return nil
	}
	return s
}

func (s *Shrink) mayHaveRemoved(pod *Pod) bool { return s != nil && (s.unseen || s.pods.Has(pod.UID)) }

// left counts the pods from before the shrink that the cache still shows.
func (s *Shrink) left(w *Workload) (n int64) {
	for _, pod := range w.Pods {
		if pod.Live() && s.pods.Has(pod.UID) {
			n++
		}
	}
	return n
}

// Overdue reports whether the pods should have gone by now, so that fresh ones can settle it.
func (s *Shrink) Overdue(reached func(time.Time) bool) bool {
	return s != nil && reached(s.resized.Add(shrinkPatience))
}

func liveUIDs(pods []*Pod) sets.Set[types.UID] {
	uids := make(sets.Set[types.UID], len(pods))
	for _, pod := range pods {
		if pod.Live() {
			uids.Insert(pod.UID)
		}
	}
	return uids
}
