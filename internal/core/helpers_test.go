package core

import (
	"slices"
	"time"

	"github.com/balancermanager/balancer-manager/internal/core/place"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const now = 10_000

var (
	testNodes    = facts.Nodes{"dead": facts.NodeDown, "noticed": facts.NodeNotice, "cordoned": facts.NodeDrain, "silent": facts.NodeSilent}
	testFallback = &v1alpha1.Fallback{StartupTimeoutSeconds: 100, UnschedulableTimeoutSeconds: new(int32(10))}
)

// pod has been in its phase for age seconds, and is no older unless it has been Ready.
func pod(phase facts.PodPhase, node string, age int64) *facts.Pod {
	p := &facts.Pod{Phase: phase, Node: node, Created: now - age, Since: now - age}
	if phase == facts.Ready || phase == facts.Unready {
		p.Created = 0
	}
	return p
}

func pods(n int, phase facts.PodPhase, node string, age int64) []*facts.Pod {
	return slices.Repeat([]*facts.Pod{pod(phase, node, age)}, n)
}

func working(n int) []*facts.Pod { return pods(n, facts.Ready, "up", 500) }
func crashed(n int) []*facts.Pod { return pods(n, facts.Unready, "up", 500) }
func pending(n int) []*facts.Pod { return pods(n, facts.Unschedulable, "", 500) }
func noticed(n int) []*facts.Pod { return pods(n, facts.Ready, "noticed", 500) }
func young(n int) []*facts.Pod   { return pods(n, facts.Starting, "up", 1) }

// running is a target with one replica for each pod, which removes its unready pods first.
func running(groups ...[]*facts.Pod) Target {
	all := slices.Concat(groups...)
	return Target{Max: place.Unlimited, Workload: facts.Workload{Replicas: int64(len(all)), Pods: all, Removal: facts.UnreadyFirst}}
}

func (t Target) with(change func(*Target)) Target {
	change(&t)
	return t
}

func (t Target) failed(cause v1alpha1.TargetReason, trusted int32) Target {
	t.Previous.History.Fault = &v1alpha1.Fault{Cause: cause, WorkingReplicas: trusted}
	t.Previous.History.Fault.Since.Time = time.Unix(now, 0)
	return t
}

// returning is on its way back to a size, with none of it trusted yet.
func (t Target) returning(size int32) Target {
	t = t.failed(v1alpha1.TargetUnschedulable, 0)
	t.Previous.DesiredReplicas, t.Previous.History.Fault.Recovering = size, true
	return t
}

// even divides the replicas evenly, and inOrder fills one target after the other.
func even(replicas int64, targets ...Target) Input {
	tier := place.Tier{Max: place.Unlimited}
	for i := range targets {
		tier.Members = append(tier.Members, place.Member{Target: i, Weight: 1})
	}
	return input([]place.Tier{tier}, replicas, targets)
}

func inOrder(replicas int64, targets ...Target) Input {
	var tiers []place.Tier
	for i := range targets {
		tiers = append(tiers, place.Tier{Members: []place.Member{{Target: i, Weight: 1}}, Max: place.Unlimited})
	}
	return input(tiers, replicas, targets)
}

func input(tiers []place.Tier, replicas int64, targets []Target) Input {
	var limits []place.Target
	for _, t := range targets {
		limits = append(limits, place.Target{Min: t.Min, Max: t.Max})
	}
	return Input{
		Now: time.Unix(now, 0), Replicas: replicas, Fallback: testFallback, Nodes: testNodes, Targets: targets,
		Place: place.NewSplit(place.Policy{Tiers: tiers, Rounding: place.DHondt}, limits, replicas).Within,
	}
}

func (in Input) with(change func(*Input)) Input {
	change(&in)
	return in
}

// decideAt decides about one target, and returns the seconds to the next deadline, or 0.
func decideAt(second int64, previous Outcome, replicas int64, pods ...*facts.Pod) (Outcome, int64) {
	in := even(replicas, running(pods).with(func(t *Target) { t.Replicas, t.Previous = replicas, previous.Status }))
	in.Now = time.Unix(second, 0)
	decision := Decide(in)
	if decision.Next.IsZero() {
		return decision.Targets[0], 0
	}
	return decision.Targets[0], decision.Next.Unix() - second
}
