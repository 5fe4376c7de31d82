package simulation

import (
	"math"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// The checks use the simulated workloads' own removal, not the controller's model of it. They
// excuse what a lagging cache hides of faults, which could as well have come just after a write,
// but not what it hides of the controller's own writes.

func (w *world) strategy() (surge, unavailable int64) {
	replicas, strategy := int64(*w.balancer.Spec.Replicas), ptr.Deref(w.balancer.Spec.Strategy, v1alpha1.Strategy{})
	return v1alpha1.Amount(strategy.MaxSurge, replicas, replicas, true), v1alpha1.Amount(strategy.MaxUnavailable, 0, replicas, false)
}

// known returns a workload's pods as a decision knew them, less those that its own writes removed.
func (w *world) known(in *plan.Input, i int) []*facts.Pod {
	pods := in.Workloads[i].Pods
	if in.Workloads[i].Source == facts.Fresh {
		pods = in.Workloads[i].FreshPods
	}
	return slices.DeleteFunc(slices.Clone(pods), func(pod *facts.Pod) bool { return w.workloads[i].removedByUs[pod.UID] })
}

// availableAfter counts the available pods that are left once every workload has its size.
func (w *world) availableAfter(in *plan.Input, target int, replicas int32) (ready int64) {
	for i, workload := range w.workloads {
		size := in.Workloads[i].Replicas
		if i == target {
			size = int64(replicas)
		}
		for _, pod := range workload.keep(w.known(in, i), size) {
			if pod.Phase == facts.Ready && w.now-pod.Since >= w.minReady && in.Nodes[pod.Node] != facts.NodeDown {
				ready++
			}
		}
	}
	return ready
}

// checkWrite checks a write that is about to land. Grown is its decision's growth so far.
func (w *world) checkWrite(in *plan.Input, write plan.Write, grown int64) {
	spec := &w.balancer.Spec
	target, replicas := spec.Targets[write.Target], int64(*spec.Replicas)
	minimum, maximum := ptr.Deref(target.MinReplicas, 0), ptr.Deref(target.MaxReplicas, math.MaxInt32)
	surge, unavailable := w.strategy()
	if spec.Suspend || write.To < minimum || write.To > maximum {
		w.fail("limits: wrote %d to %s", write.To, target.Name)
	}

	if write.To < write.From {
		before, after := w.availableAfter(in, write.Target, min(write.From, maximum)), w.availableAfter(in, write.Target, write.To)
		if after < min(before, replicas-unavailable) {
			w.fail("no dip: shrinking %s takes the available pods from %d to %d, of %d", target.Name, before, after, replicas)
		}
		return
	}

	holding, minimums := grown, int64(0)
	for i := range w.workloads {
		minimums += int64(ptr.Deref(spec.Targets[i].MinReplicas, 0))
		pods := w.known(in, i)
		// The surge of a rollout is the workload's own.
		holding -= min(w.workloads[i].outdated(pods), rolloutSurge(int64(len(pods))))
		for _, pod := range pods {
			if pod.Node != "" && in.Nodes[pod.Node] != facts.NodeDown {
				holding++
			}
		}
	}
	if write.To > minimum && holding > replicas+surge+minimums {
		w.fail("bounded: growing %s makes %d pods hold a node, for %d replicas and a surge of %d", target.Name, holding, replicas, surge)
	}
}

func (w *world) checkStatus(status *v1alpha1.BalancerStatus) {
	var shares int32
	for _, target := range status.Targets {
		shares += target.ShareReplicas
		if target.Reason == "" || target.Message == "" {
			w.fail("explained: %s has no reason", target.Name)
		}
	}
	if len(status.Targets) != len(w.workloads) || status.Replicas > max(shares, *w.balancer.Spec.Replicas) {
		w.fail("explained: status has %d targets and %d replicas", len(status.Targets), status.Replicas)
	}
}

// checkCalm checks that no target went up, down and up again.
func (w *world) checkCalm(writes []plan.Write) {
	turns := make([]int, len(w.workloads))
	for _, write := range writes {
		if up := write.To > write.From; up == (turns[write.Target]%2 == 0) {
			turns[write.Target]++
		}
		if turns[write.Target] == 3 {
			w.fail("calm: %s went up, down and up again", w.workloads[write.Target].name)
		}
	}
}

// quieten checks that the writes stop while nothing changes.
func (w *world) quieten() {
	for start, writes := w.now, -1; writes < len(w.writes); w.run(quietTime) {
		writes = len(w.writes)
		if w.now-start > settleLimit {
			w.fail("calm: still writing, long after the last change")
		}
	}
}

// settle checks that the writes stop, and that the split is then the policy's.
func (w *world) settle() {
	w.quieten()
	split, err := plan.Preview(w.balancer, *w.balancer.Spec.Replicas, nil)
	if err != nil {
		w.fail("previewing: %v", err)
	}
	for i, target := range split.Targets {
		// Replicas that the policy has no room for stay where they are, rather than dip.
		if got := w.workloads[i].replicas; got < target.Share || got > target.Share && split.Unplaced == 0 || w.memory.Status.Targets[i].History.Fault != nil {
			w.fail("calm: %s has settled at %d, and its share is %d", target.Name, got, target.Share)
		}
	}
}

// checkNotMultiplied checks that, while nothing works, no target has more than its share, its
// probe, or its pods that have served.
func (w *world) checkNotMultiplied() {
	if fallback := w.balancer.Spec.Policy.Fallback; fallback == nil || fallback.MaxProbes != nil || w.memory.Status.UnplacedReplicas == 0 {
		return
	}
	for i, target := range w.memory.Status.Targets {
		var served int32
		for _, pod := range w.workloads[i].pods {
			if pod.Phase == facts.Unready {
				served++
			}
		}
		if replicas := w.workloads[i].replicas; replicas > int64(max(1, target.ShareReplicas, served)) {
			w.fail("bounded: %s keeps %d replicas that do not work, for a share of %d", target.Name, replicas, target.ShareReplicas)
		}
	}
}

// checkWhole checks that the others have made up for a failed target, if they have the room.
func (w *world) checkWhole(failed *workload) {
	split, err := plan.Preview(w.balancer, *w.balancer.Spec.Replicas, []string{failed.name})
	if err != nil {
		w.fail("previewing: %v", err)
	}
	if w.balancer.Spec.Policy.Fallback == nil || w.balancer.Spec.Strategy != nil || split.Unplaced > 0 || *w.balancer.Spec.Replicas == 0 {
		return
	}
	var ready int64
	for _, workload := range w.workloads {
		ready += workload.ready()
	}
	var minimums int32
	for _, target := range w.balancer.Spec.Targets {
		minimums += ptr.Deref(target.MinReplicas, 0)
	}
	if replicas := *w.balancer.Spec.Replicas; ready < int64(replicas) && minimums <= replicas {
		w.fail("contained: %d of %d pods are Ready while %s fails", ready, replicas, failed.name)
	}
}
