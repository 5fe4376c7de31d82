// Package plan makes one decision for a Balancer: it puts the Balancer to package core, and words
// the answer as writes and a status. It does no I/O and is told the time, so the controller, the
// simulator and the plugin share it.
package plan

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/core/place"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Input is all that a decision depends on.
type Input struct {
	// Balancer is valid, and has spec.replicas.
	Balancer *v1alpha1.Balancer
	// Workloads are in the order of spec.targets.
	Workloads []Workload
	Nodes     facts.Nodes
	// Budgeted is set if a disruption budget counts a probe as a pod that is down.
	Budgeted bool
	// Overloaded is set while an autoscaler has cause to add replicas.
	Overloaded bool
	// OutdatedCRD is set when the API server cannot store the whole status.
	OutdatedCRD bool
	Memory      Memory
	Now         time.Time
}

// Workload is a target's workload, with what is needed to explain it.
type Workload struct {
	// Target has what was observed. Decide adds what the spec and the memory say.
	core.Target
	UID types.UID
	// ListError says why its pods are unconfirmed.
	ListError string
	// Written is set when Replicas is the result of our own write.
	Written bool
	// Autoscaler names an HPA that scales the workload, and OtherWriter whoever last did.
	Autoscaler, OtherWriter string
	// Unselected is set when spec.selector misses some of its pods.
	Unselected bool
}

// Decision is what to do now.
type Decision struct {
	// Doubts lists the targets whose pods must be read from the API server first. If there are
	// any, the rest is void: decide again with those pods.
	Doubts []int
	Writes []Write
	// Memory holds the status to report.
	Memory Memory
	// Contested lists the targets that a competing writer keeps resetting.
	Contested []int
	// Next is when to decide again if no event comes first, or zero.
	Next time.Time
}

// Write is a change of one target's replicas.
type Write struct {
	Target   int
	From, To int32
	// Why completes the sentence "Scaled from ... to ...: ".
	Why string
}

// Core has the shape of [core.Decide].
type Core func(core.Input) core.Decision

// Decide makes one decision. It is given the core, so that the controller can log what that is
// asked, and the simulator can show that it catches a broken one.
func Decide(decide Core, in Input) Decision {
	spec := &in.Balancer.Spec
	d := decider{Input: in, spec: spec, clock: core.Clock{Now: in.Now}, targets: make([]target, len(spec.Targets))}
	split, limits := splitOf(in.Balancer, int64(*spec.Replicas))
	question := core.Input{
		Now: in.Now, Replicas: int64(*spec.Replicas), Fallback: spec.Policy.Fallback, Strategy: spec.Strategy, Place: split.Within,
		Targets: make([]core.Target, len(spec.Targets)), Nodes: in.Nodes,
		Budgeted: in.Budgeted, Overloaded: in.Overloaded, DrainingSince: in.Memory.Status.DrainingSince,
	}
	for i := range d.targets {
		t := &question.Targets[i]
		*t = in.Workloads[i].Target
		t.Name, t.Min, t.Max = spec.Targets[i].Name, limits[i].Min, limits[i].Max
		t.Previous = TargetStatus(in.Memory.Status.Targets, i, t.Name)
		d.targets[i] = target{Target: t, workload: &in.Workloads[i]}
		d.noteResize(&d.targets[i])
	}
	d.answer = decide(question)

	decision := Decision{Memory: Memory{seen: make(map[string]sighting, len(d.targets))}}
	for i := range d.targets {
		t := &d.targets[i]
		t.Outcome = &d.answer.Targets[i]
		decision.Memory.seen[t.Name] = sighting{uid: t.workload.UID, replicas: t.Replicas, shrink: t.Shrink}
		if t.Doubted {
			decision.Doubts = append(decision.Doubts, i)
		}
		if t.contested {
			decision.Contested = append(decision.Contested, i)
		}
		if t.Size != t.Replicas && !spec.Suspend {
			decision.Writes = append(decision.Writes, Write{Target: i, From: int32(t.Replicas), To: int32(t.Size), Why: t.whyWrite()})
		}
	}
	decision.Memory.Status = d.status()
	if !d.answer.Next.IsZero() {
		d.clock.Reached(d.answer.Next)
	}
	decision.Next = d.clock.Next
	return decision
}

// decider holds one decision while it is made.
type decider struct {
	Input
	spec    *v1alpha1.BalancerSpec
	clock   core.Clock
	targets []target
	answer  core.Decision
}

type target struct {
	*core.Target
	*core.Outcome
	workload *Workload
	// edited is set if something else has just scaled it, and contested while that keeps happening.
	edited, contested bool
}

func (t *target) whyWrite() string {
	if t.edited && t.Status.DesiredReplicas == t.Previous.DesiredReplicas {
		return "reverting a change that something else made"
	}
	return "it " + t.Why
}

// Placer returns a valid Balancer's core.Input.Place. It is for planning without a controller.
func Placer(balancer *v1alpha1.Balancer, replicas int64) func(caps []int64) []int64 {
	split, _ := splitOf(balancer, replicas)
	return split.Within
}

func splitOf(balancer *v1alpha1.Balancer, replicas int64) (place.Split, []place.Target) {
	policy, limits := policyOf(balancer)
	return place.NewSplit(policy, limits, replicas), limits
}

func policyOf(balancer *v1alpha1.Balancer) (place.Policy, []place.Target) {
	names, limits := make([]string, len(balancer.Spec.Targets)), make([]place.Target, len(balancer.Spec.Targets))
	for i, target := range balancer.Spec.Targets {
		names[i], limits[i] = target.Name, place.Limits(target.MinReplicas, target.MaxReplicas)
	}
	return place.PolicyOf(&balancer.Spec.Policy, names, balancer.Namespace+"/"+balancer.Name), limits
}
