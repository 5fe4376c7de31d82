package simulation

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

var (
	steps        = flag.Int("steps", 200_000, "How many simulated seconds to run.")
	firstSeed    = flag.Uint64("seed", 1, "The seed of the first world. Each further world has the next.")
	journalLines = flag.Int("journal", 16, "How many of the last events a breach shows.")
)

const (
	// quietTime is more than a timeout and a stabilization together.
	quietTime = 70
	// longestBackoff is the most that a repair or a target's next chance is delayed.
	longestBackoff = 300
	// settleLimit covers a recovery of one replica at a time.
	settleLimit = 1500
)

// lastingFault picks a fault. With no time to stabilize, each flap is a recovery and a new fault.
func (w *world) lastingFault(from fault) fault {
	f := from + fault(w.random.IntN(int(faultKinds-from)))
	if fallback := w.balancer.Spec.Policy.Fallback; f == flapping && fallback != nil && ptr.Equal(fallback.StabilizationSeconds, new(int32(0))) {
		return crashing
	}
	return f
}

// oneFault has a settled Balancer go through one fault, perhaps with a scale-up in the middle.
func oneFault(w *world) {
	w.settle()
	start := len(w.writes)

	failed := pick(w.random, w.workloads...)
	w.inject(failed, w.lastingFault(1))
	if w.random.IntN(2) == 0 {
		w.edit(func(spec *v1alpha1.BalancerSpec) { spec.Replicas = new(*spec.Replicas + 1 + w.random.Int32N(6)) })
	}
	w.run(90)
	if failed.fault != zoneDrained {
		w.checkWhole(failed)
	}
	others := w.writes[start:]

	w.inject(failed, none)
	w.settle()
	// The failed target may grow with a scale-up before its fault shows, and that is no part of it.
	var writes []plan.Write
	for i, write := range w.writes[start:] {
		if i >= len(others) || w.workloads[write.Target] != failed || write.To < write.From {
			writes = append(writes, write)
		}
	}
	w.checkCalm(writes)
}

// chaos heaps up faults and edits, and then lets the Balancer settle.
func chaos(w *world) {
	for range 40 {
		workload := pick(w.random, w.workloads...)
		switch w.random.IntN(12) {
		case 0, 1, 2:
			w.inject(workload, fault(w.random.IntN(int(faultKinds))))
		case 3, 4:
			w.inject(workload, none)
		case 5, 6:
			w.edit(func(spec *v1alpha1.BalancerSpec) { spec.Replicas = new(w.random.Int32N(mostReplicas + 1)) })
		case 7:
			w.edit(func(spec *v1alpha1.BalancerSpec) {
				fallback := spec.Policy.Fallback
				spec.Policy = randomPolicy(w.random, w.names())
				spec.Policy.Fallback = fallback
			})
		case 8:
			w.edit(func(spec *v1alpha1.BalancerSpec) {
				*spec = randomSpec(w.random, w.names())
				spec.Suspend = w.random.IntN(8) == 0
			})
		case 9:
			workload.replicas, workload.shrunkByUs, w.changed = w.random.Int64N(mostReplicas), false, true
			w.log("hand edit of %s to %d", workload.name, workload.replicas)
		default:
			w.rollOut(workload)
		}
		w.run(pick[int64](w.random, 1, 2, 3, 10, 30))
	}
	for _, workload := range w.workloads {
		w.inject(workload, none)
	}
	w.edit(func(spec *v1alpha1.BalancerSpec) { spec.Suspend = false })
	w.run(longestBackoff)
	w.settle()
}

// lastingFaults gives several targets faults that stay.
func lastingFaults(w *world) {
	w.settle()
	common := w.lastingFault(0)
	for _, workload := range w.workloads {
		w.inject(workload, pick(w.random, none, common, common, w.lastingFault(0)))
		w.run(pick[int64](w.random, 0, 0, 5, 40))
	}
	w.quieten()
}

// rollouts updates every workload, which moves nothing. It then scales down in the middle of more.
func rollouts(w *world) {
	w.settle()
	before := len(w.writes)
	for _, workload := range w.workloads {
		w.rollOut(workload)
	}
	if w.settle(); len(w.writes) > before {
		w.fail("calm: a rollout has moved replicas")
	}

	for range 10 {
		w.edit(func(spec *v1alpha1.BalancerSpec) { spec.Replicas = new(w.random.Int32N(2 * mostReplicas)) })
		w.run(pick[int64](w.random, 2, 10, 30))
		w.rollOut(pick(w.random, w.workloads...))
		w.run(w.random.Int64N(8))
	}
	w.settle()
}

// crashesEverywhere has the application fail in every target, though not at the same time.
func crashesEverywhere(w *world) {
	w.settle()
	for _, workload := range w.workloads {
		w.inject(workload, crashing)
		w.run(pick[int64](w.random, 0, 0, 5, 40))
	}
	w.quieten()
	w.checkNotMultiplied()
	for _, workload := range w.workloads {
		w.inject(workload, none)
	}
	w.run(longestBackoff)
	w.settle()
}

// quietZone has a zone fall silent for a while. That may only add pods.
func quietZone(w *world) {
	w.settle()
	quiet, start := pick(w.random, w.workloads...), len(w.writes)
	var before []*facts.Pod
	for _, workload := range w.workloads {
		before = append(before, workload.pods...)
	}
	w.inject(quiet, zoneSilent)
	w.run(30)
	for _, workload := range w.workloads {
		for _, pod := range before {
			if workload.removedByUs[pod.UID] {
				w.fail("no dip: a suspicion has cost the pod %s", pod.UID)
			}
		}
	}
	w.inject(quiet, none)
	w.settle()
	w.checkCalm(w.writes[start:])
}

var stories = []func(*world){
	oneFault, chaos, lastingFaults, rollouts, crashesEverywhere, quietZone,
	reclaim, longOutage, exactQuota, oneBadPod, outageBesideAFullZone, slowNodes,
}

// simulate runs worlds until they have taken the steps, or one has broken an invariant whose name
// has the prefix.
func simulate(decide plan.Core, steps int, prefix string) (summary string, err error) {
	var taken, writes int
	seed := *firstSeed
	for ; taken < steps; seed++ {
		w := newWorld(seed, decide)
		stories[seed%uint64(len(stories))](w)
		if w.broken != nil && strings.HasPrefix(w.broken.Error(), prefix) {
			return "", fmt.Errorf("%w\nreplay with -seed %d -steps 1", w.broken, seed)
		}
		taken, writes = taken+w.steps, writes+len(w.writes)
	}
	return fmt.Sprintf("%d steps in %d worlds, with %d writes checked", taken, seed-*firstSeed, writes), nil
}

func TestInvariantsHold(t *testing.T) {
	summary, err := simulate(core.Decide, *steps, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Log(summary)
}

func TestBrokenCoreIsCaught(t *testing.T) {
	misinformed := func(change func(*core.Input, *core.Target)) plan.Core {
		return func(in core.Input) core.Decision {
			in.Targets = slices.Clone(in.Targets)
			for i := range in.Targets {
				change(&in, &in.Targets[i])
			}
			return core.Decide(in)
		}
	}
	overruled := func(size func(*core.Target, *core.Outcome) int64) plan.Core {
		return func(in core.Input) core.Decision {
			decision := core.Decide(in)
			for i := range decision.Targets {
				decision.Targets[i].Size = size(&in.Targets[i], &decision.Targets[i])
			}
			return decision
		}
	}
	withStrategy := func(strategy v1alpha1.Strategy) plan.Core {
		return misinformed(func(in *core.Input, _ *core.Target) {
			if in.Strategy == nil {
				in.Strategy = &strategy
			}
		})
	}
	mistaking := func(order facts.RemovalOrder) plan.Core {
		return misinformed(func(_ *core.Input, t *core.Target) {
			if t.Removal == order {
				t.Removal, t.Outdated = facts.UnreadyFirst, false
			}
		})
	}
	for name, broken := range map[string]struct {
		core      plan.Core
		invariant string
	}{
		"one available pod too few":  {withStrategy(v1alpha1.Strategy{MaxUnavailable: new(intstr.FromInt32(1))}), "no dip"},
		"any kind is a ReplicaSet":   {mistaking(facts.AnyOrder), "no dip"},
		"a rollout shrinks exactly":  {mistaking(facts.UnreadyFirstInRevision), "no dip"},
		"trusts a stale cache":       {misinformed(func(_ *core.Input, t *core.Target) { t.Shrink = nil }), "no dip"},
		"Ready is available":         {misinformed(func(_ *core.Input, t *core.Target) { t.MinReady = 0 }), "no dip"},
		"no stand-ins":               {misinformed(func(in *core.Input, _ *core.Target) { in.Fallback = nil }), "contained"},
		"probes hold up every drain": {misinformed(func(in *core.Input, _ *core.Target) { in.Budgeted = false }), "never worse"},
		"no limit on the surge": {misinformed(func(in *core.Input, _ *core.Target) {
			in.Strategy = &v1alpha1.Strategy{MaxSurge: new(intstr.FromInt32(100))}
		}), "bounded"},
		"keeps futile stand-ins": {overruled(func(t *core.Target, o *core.Outcome) int64 {
			if o.Phase == core.Failed && o.Size > int64(o.Status.DesiredReplicas) {
				return min(t.Replicas, t.Max)
			}
			return o.Size
		}), "bounded"},
		"never gives up a replica": {overruled(func(t *core.Target, o *core.Outcome) int64 { return max(o.Size, min(t.Replicas, t.Max)) }), "calm"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := simulate(broken.core, 1_000_000, broken.invariant); err == nil {
				t.Errorf("want a breach of %q", broken.invariant)
			}
		})
	}
}
