package core

import (
	"math"
	"slices"
)

// survivors says how many available pods a workload keeps at each size, at worst.
type survivors struct {
	// ready counts the pods that may be Ready, and so must not be removed lightly. Of those, notYetAvailable
	// are not available yet, and certain are available and not about to go.
	ready, notYetAvailable, certain int64
	// ahead is how many other replicas the workload may keep in preference to the Ready ones.
	ahead int64
	// ranks, if set, has each Ready pod's exact place in that order, from 0 and ascending.
	ranks []int64
	// rolloutSize, if set, is the size of a Deployment in the middle of a rollout. Each replica less
	// can cost it two Ready pods: it shrinks every revision in proportion, and then the old ones
	// again for the new pods that its status still counts. Rounding can cost one more.
	rolloutSize int64
}

// survivorsOf works out the worst that a shrink from replicas can do. Pods on nodes in the state
// unsure, or a higher one, are not counted on.
func survivorsOf(w *Workload, replicas int64, nodes Nodes, unsure NodeState, shrink *Shrink, clock *Clock) (s survivors) {
	if w.NoSelector {
		return survivors{ready: w.ReportedReplicas, certain: w.ReportedReplicas}
	}
	var pods, falselyReady, suspects int64
	for _, pod := range w.pods() {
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
		s.ready++
		if pod.Phase != Ready || nodes[pod.Node] >= unsure || !clock.readyFor(pod, w.MinReady) {
			s.notYetAvailable++
		} else if shrink.mayHaveRemoved(pod) {
			suspects++
		}
	}

	s.certain = s.available()
	if shrink != nil {
		s.certain -= max(0, suspects-shrink.survivors)
	}
	switch {
	case w.Removal == HighestOrdinalFirst:
		slices.Sort(s.ranks)
	case w.Removal == AnyOrder:
		s.ahead = max(replicas, pods) - s.certain - s.notYetAvailable
	case w.RollingOut():
		// Ready pods beyond the replicas may be those of a shrink that is still to be carried out.
		s.rolloutSize = max(replicas, s.ready)
		s.ahead = s.rolloutSize - s.ready
	default:
		s.ahead = falselyReady
	}
	return s
}

func (s survivors) available() int64 { return s.ready - s.notYetAvailable }

// at is the number of available pods that a size is sure to keep.
func (s survivors) at(replicas int64) int64 {
	kept := replicas - s.ahead
	if s.ranks != nil {
		below, _ := slices.BinarySearch(s.ranks, replicas)
		kept = int64(below)
	} else if cut := s.rolloutSize - replicas; cut > 0 {
		kept -= cut + 1
	}
	return min(max(0, kept-s.notYetAvailable), s.certain)
}

// sizeFor is the least size that keeps n of the pods that may be Ready.
func (s survivors) sizeFor(n int64) int64 {
	switch {
	case n <= 0:
		return 0
	case n > s.ready:
		return math.MaxInt64
	case s.ranks != nil:
		return s.ranks[n-1] + 1
	case s.ahead+n < s.rolloutSize:
		return s.rolloutSize - (s.rolloutSize-s.ahead-n-1)/2
	}
	return s.ahead + n
}

// leastSafeSize is the least size that is sure to keep needed available pods, or else loses no Ready one.
func (s survivors) leastSafeSize(needed int64) int64 {
	switch {
	case needed <= 0:
		return 0
	case needed > s.certain:
		return s.sizeFor(s.ready)
	}
	return s.sizeFor(needed + s.notYetAvailable)
}
