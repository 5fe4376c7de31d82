package simulation

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/balancermanager/balancer-manager/internal/facts"
)

// Only Deployments roll out, with maxSurge: 25% and maxUnavailable: 0. So a rollout costs no Ready
// pod by itself.

func rolloutSurge(replicas int64) int64 { return (replicas + 3) / 4 }

func (w *workload) owner() facts.Owner {
	return facts.Owner{Kind: "ReplicaSet", Name: fmt.Sprintf("%s-%04d", w.name, w.revision)}
}

// outdated counts the pods that a rollout is still to replace.
func (w *workload) outdated(pods []*facts.Pod) (n int64) {
	for _, pod := range pods {
		if w.order == facts.UnreadyFirstInRevision && pod.Owner != w.owner() {
			n++
		}
	}
	return n
}

// replicaSet is one revision of a Deployment.
type replicaSet struct {
	owner facts.Owner
	// pods are in the order in which they are kept.
	pods        []*facts.Pod
	size, ready int64
}

// keepInRollout follows the Deployment controller, at its worst: the new revision's status is not
// updated between a scaling and the next step of the rollout.
func (w *workload) keepInRollout(bestFirst []*facts.Pod, replicas int64) (kept []*facts.Pod) {
	sets := w.replicaSets(bestFirst)
	shrinkInProportion(sets, int64(len(bestFirst)), replicas+rolloutSurge(replicas))

	old, latest := sets[:len(sets)-1], sets[len(sets)-1]
	latest.size = min(latest.size, replicas)
	// The old revisions keep what the new one's Ready pods leave of the replicas, and give up their
	// pods that are not Ready first.
	spare := latest.ready - replicas
	for _, set := range old {
		spare += set.size
	}
	for _, readyToo := range []bool{false, true} {
		for _, set := range old {
			cut := set.size
			if !readyToo {
				cut -= set.ready
			}
			cut = max(0, min(cut, spare))
			set.size -= cut
			spare -= cut
		}
	}
	for _, set := range sets {
		kept = append(kept, set.pods[:set.size]...)
	}
	return kept
}

// replicaSets groups pods by revision, from the oldest to the present one.
func (w *workload) replicaSets(pods []*facts.Pod) []*replicaSet {
	sets := []*replicaSet{{owner: w.owner()}}
	for _, pod := range pods {
		i := slices.IndexFunc(sets, func(set *replicaSet) bool { return set.owner == pod.Owner })
		if i < 0 {
			i, sets = len(sets), append(sets, &replicaSet{owner: pod.Owner})
		}
		sets[i].pods = append(sets[i].pods, pod)
		sets[i].size++
		if pod.Phase == facts.Ready {
			sets[i].ready++
		}
	}
	slices.SortFunc(sets, func(a, b *replicaSet) int { return cmp.Compare(a.owner.Name, b.owner.Name) })
	return sets
}

// shrinkInProportion rounds each revision's part, and takes what is left over from the largest.
func shrinkInProportion(sets []*replicaSet, total, allowed int64) {
	if total <= allowed {
		return
	}
	excess := total - allowed
	sets = slices.SortedStableFunc(slices.Values(sets), func(a, b *replicaSet) int { return cmp.Compare(b.size, a.size) })
	for _, set := range sets {
		cut := min(excess, set.size-int64(math.Round(float64(set.size*allowed)/float64(total))))
		set.size -= cut
		excess -= cut
	}
	sets[0].size = max(0, sets[0].size-excess)
}
