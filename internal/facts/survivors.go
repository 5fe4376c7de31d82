package facts

import (
	"math"
	"slices"
	"time"
)

// Survivors says how many available pods a workload keeps at each size, at worst.
type Survivors struct {
	// Ready counts the pods that may be Ready, and so must not be removed lightly. Of those, notYetAvailable
	// are not available yet, and Certain are available and not about to go.
	Ready, notYetAvailable, Certain int64
	// ahead is how many other replicas the workload may keep in preference to the Ready ones.
	ahead int64
	// ranks, if set, has each Ready pod's exact place in that order, from 0 and ascending.
	ranks []int64
	// RolloutSize, if set, is the size of a Deployment in the middle of a rollout. Each replica less
	// can cost it two Ready pods: it shrinks every revision in proportion, and then the old ones
	// again for the new pods that its status still counts. Rounding can cost one more.
	RolloutSize int64
}

// SurvivorsOf works out the worst that a shrink from replicas can do. Pods on nodes in the state
// unsure, or a higher one, are not counted on.
func SurvivorsOf(w *Workload, replicas int64, nodes Nodes, unsure NodeState, shrink *Shrink, reached func(time.Time) bool) (s Survivors) {
	if w.NoSelector {
		return Survivors{Ready: w.ReportedReplicas, Certain: w.ReportedReplicas}
	}
	var pods, falselyReady, suspects int64
	for _, pod := range w.BestPods() {
		if !pod.Live() {
			continue
		}
		pods++
		rank := int64(pod.Ordinal) - w.FirstOrdinal
		switch {
		case pod.Phase != Ready && w.Source != Unconfirmed, w.Removal == HighestOrdinalFirst && rank < 0:
			continue
		case nodes[pod.Node] == NodeDown:
			// The workload still takes this pod for Ready, and may keep it over one that is.
			falselyReady++
			continue
		case w.Removal == HighestOrdinalFirst:
			s.ranks = append(s.ranks, rank)
		}
		s.Ready++
		if pod.Phase != Ready || nodes[pod.Node] >= unsure || !reached(pod.ReadyFor(w.MinReady)) {
			s.notYetAvailable++
		} else if shrink.mayHaveRemoved(pod) {
			suspects++
		}
	}

	s.Certain = s.Available()
	if shrink != nil {
		s.Certain -= max(0, suspects-shrink.survivors)
	}
	switch {
	case w.Removal == HighestOrdinalFirst:
		slices.Sort(s.ranks)
	case w.Removal == AnyOrder:
		s.ahead = max(replicas, pods) - s.Certain - s.notYetAvailable
	case w.RollingOut():
		// Ready pods beyond the replicas may be those of a shrink that is still to be carried out.
		s.RolloutSize = max(replicas, s.Ready)
		s.ahead = s.RolloutSize - s.Ready
	default:
		s.ahead = falselyReady
	}
	return s
}

// Available counts the pods that have been Ready for long enough.
func (s Survivors) Available() int64 { return s.Ready - s.notYetAvailable }

// At is the number of available pods that a size is sure to keep.
func (s Survivors) At(replicas int64) int64 {
	kept := replicas - s.ahead
	if s.ranks != nil {
		below, _ := slices.BinarySearch(s.ranks, replicas)
		kept = int64(below)
	} else if cut := s.RolloutSize - replicas; cut > 0 {
		kept -= cut + 1
	}
	return min(max(0, kept-s.notYetAvailable), s.Certain)
}

// SizeFor is the least size that keeps n of the pods that may be Ready.
func (s Survivors) SizeFor(n int64) int64 {
	switch {
	case n <= 0:
		return 0
	case n > s.Ready:
		return math.MaxInt64
	case s.ranks != nil:
		return s.ranks[n-1] + 1
	case s.ahead+n < s.RolloutSize:
		return s.RolloutSize - (s.RolloutSize-s.ahead-n-1)/2
	}
	return s.ahead + n
}

// LeastSafeSize is the least size that is sure to keep needed available pods, or else loses no Ready one.
func (s Survivors) LeastSafeSize(needed int64) int64 {
	switch {
	case needed <= 0:
		return 0
	case needed > s.Certain:
		return s.SizeFor(s.Ready)
	}
	return s.SizeFor(needed + s.notYetAvailable)
}
