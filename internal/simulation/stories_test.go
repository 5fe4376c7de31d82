package simulation

import (
	"slices"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// These stories each ask for more than the invariants that every write keeps, so they run on a
// service that has the means: a fallback, no limits, and workloads that remove unready pods first.

// settleOrdinary makes such a service, and returns a target that has pods and can be covered.
func (w *world) settleOrdinary() *workload {
	for _, workload := range w.workloads {
		workload.order, workload.nested = facts.UnreadyFirstInRevision, false
	}
	for {
		w.edit(func(spec *v1alpha1.BalancerSpec) {
			*spec = randomSpec(w.random, w.names())
			spec.Strategy = nil
			for i := range spec.Targets {
				spec.Targets[i].MinReplicas, spec.Targets[i].MaxReplicas = nil, nil
			}
		})
		i := w.random.IntN(len(w.workloads))
		split, err := plan.Preview(w.balancer, *w.balancer.Spec.Replicas, []string{w.workloads[i].name})
		if fallback := w.balancer.Spec.Policy.Fallback; err == nil && fallback != nil && split.Unplaced == 0 && split.Targets[i].Share > 0 {
			fallback.MaxProbes = nil
			w.settle()
			return w.workloads[i]
		}
	}
}

// reclaim drains a zone under a disruption budget, with no node to replace those that go. An HPA may
// have just scaled up. The timeouts are the defaults, so none of them can be what starts the stand-ins.
func reclaim(w *world) {
	spot := w.settleOrdinary()
	quick := w.balancer.Spec.Policy.Fallback
	// Once an only pod has been evicted, no pod is left to show the drain.
	if spot.replicas > 1 {
		w.edit(func(spec *v1alpha1.BalancerSpec) {
			spec.Policy.Fallback = &v1alpha1.Fallback{StartupTimeoutSeconds: 600}
			spec.Replicas = new(*spec.Replicas + pick[int32](w.random, 0, 3))
		})
	}
	w.budget = true
	w.inject(spot, zoneDrained)
	w.run(60)
	if slices.ContainsFunc(spot.pods, func(pod *facts.Pod) bool { return pod.Node != "" }) {
		w.fail("never worse: the drain of %s has not ended", spot.name)
	}
	w.checkWhole(spot)
	w.edit(func(spec *v1alpha1.BalancerSpec) { spec.Policy.Fallback = quick })
	w.inject(spot, none)
	w.settle()
}

// longOutage keeps a target out under a disruption budget.
func longOutage(w *world) {
	failed := w.settleOrdinary()
	w.budget = true
	w.inject(failed, pick(w.random, zoneDead, crashing))
	w.run(90)
	const seconds = 240
	var open int
	for range seconds {
		if w.run(1); w.budgetIsOpen() {
			open++
		}
	}
	if open < seconds*2/3 {
		w.fail("never worse: the budget was open for %d of %d seconds", open, seconds)
	}
	w.inject(failed, none)
	w.settle()
}

// exactQuota takes a zone's nodes away, under a quota with no pod to spare.
func exactQuota(w *world) {
	failed := w.settleOrdinary()
	for _, workload := range w.workloads {
		// Only a Deployment says that it is refused its pods.
		workload.order = pick(w.random, facts.UnreadyFirst, facts.UnreadyFirstInRevision)
	}
	w.quota = w.pods()
	w.inject(failed, zoneFull)
	failed.pods, failed.room = nil, 0
	w.run(150)
	w.checkWhole(failed)
}

// oneBadPod scales up beside a stuck pod.
func oneBadPod(w *world) {
	failed := w.settleOrdinary()
	if failed.replicas < 2 {
		return
	}
	w.inject(failed, stuckPod)
	w.run(90)
	w.edit(func(spec *v1alpha1.BalancerSpec) { spec.Replicas = new(3 * *spec.Replicas) })
	for range 90 {
		w.run(1)
		var standIns int64
		for i, target := range w.memory.Status.Targets {
			standIns += max(0, w.workloads[i].replicas-int64(target.ShareReplicas))
		}
		if standIns > 1 {
			w.fail("bounded: one bad pod costs %d stand-ins", standIns)
		}
	}
	w.checkWhole(failed)
}

// outageBesideAFullZone has a dependency go down everywhere while a zone is full.
func outageBesideAFullZone(w *world) {
	full := w.settleOrdinary()
	w.inject(full, zoneFull)
	full.pods, full.room = nil, 0
	w.quieten()
	start, before := len(w.writes), w.pods()
	others := slices.DeleteFunc(slices.Clone(w.workloads), func(other *workload) bool { return other == full })
	for _, workload := range others {
		w.inject(workload, crashing)
	}
	for range 120 {
		// A target with no pod may try one.
		if w.run(1); w.pods() > before+len(others) {
			w.fail("bounded: %d pods have become %d", before, w.pods())
		}
	}
	for _, workload := range others {
		w.inject(workload, none)
	}
	w.quieten()
	w.checkCalm(w.writes[start:])
	for _, target := range w.memory.Status.Targets {
		if target.History.Fault != nil && target.Name != full.name {
			w.fail("calm: %s has not recovered", target.Name)
		}
	}
}

// slowNodes has every new pod wait for a node. It scales up beside a notice, and then gives a second one.
func slowNodes(w *world) {
	noticed := w.settleOrdinary()
	w.edit(func(spec *v1alpha1.BalancerSpec) {
		spec.Policy.Fallback = &v1alpha1.Fallback{StartupTimeoutSeconds: 60, StabilizationSeconds: new(int32(5))}
	})
	w.inject(noticed, nodeNoticed)
	w.quieten()
	for _, workload := range w.workloads {
		workload.nodeDelay = 20
	}
	w.edit(func(spec *v1alpha1.BalancerSpec) { spec.Replicas = new(*spec.Replicas + 4) })
	for range 40 {
		w.run(1)
		for i, target := range w.memory.Status.Targets {
			if w.workloads[i] != noticed && target.StandInReplicas == 0 && target.BlockedReplicas > 0 {
				w.fail("calm: a scale-up has blocked pods of %s early", target.Name)
			}
		}
	}
	w.quieten()
	w.inject(noticed, zoneNoticed)
	// The watch may lag, and one node and one pod must start.
	w.run(50)
	w.checkWhole(noticed)
	w.inject(noticed, none)
	w.run(longestBackoff)
	w.settle()
}
