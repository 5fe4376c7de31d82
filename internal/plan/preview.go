package plan

import (
	"fmt"
	"slices"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
)

// Split is where a Balancer settles.
type Split struct {
	// Targets are in the order of the spec.
	Targets []TargetSplit
	// Unplaced counts the replicas and stand-ins for which no working target has room.
	Unplaced int64
}

// TargetSplit is one target's part of a [Split].
type TargetSplit struct {
	Name string
	// Share is what the policy gives the target while all targets work.
	Share int64
	// Replicas is what the target is scaled to, StandIns included. Those of a Failed one are probes.
	Replicas int64
	StandIns int64
	Failed   bool
}

// Preview returns the split that a Balancer settles at, with no pod of the failed targets
// working. It is for planning without a cluster.
func Preview(balancer *v1alpha1.Balancer, replicas int32, failed []string) (Split, error) {
	if errs := validation.Validate(balancer); len(errs) > 0 {
		return Split{}, errs.ToAggregate()
	}
	if replicas < 0 {
		return Split{}, fmt.Errorf("replicas is %d, and must not be negative", replicas)
	}
	for _, name := range failed {
		if !slices.ContainsFunc(balancer.Spec.Targets, func(t v1alpha1.BalancerTarget) bool { return t.Name == name }) {
			return Split{}, fmt.Errorf("no target is named %q", name)
		}
	}

	// Where a target is heading does not depend on its pods, only on its fault.
	in := Input{Balancer: balancer.DeepCopy(), Workloads: make([]Workload, len(balancer.Spec.Targets))}
	in.Balancer.Spec.Replicas = &replicas
	for _, target := range balancer.Spec.Targets {
		if slices.Contains(failed, target.Name) {
			in.Memory.Status.Targets = append(in.Memory.Status.Targets, v1alpha1.TargetStatus{
				Name:    target.Name,
				History: v1alpha1.TargetHistory{Fault: &v1alpha1.Fault{Cause: v1alpha1.TargetNodeDown}},
			})
		}
	}
	status := Decide(core.Decide, in).Memory.Status

	split := Split{Unplaced: int64(status.UnplacedReplicas)}
	for _, target := range status.Targets {
		t := TargetSplit{Name: target.Name, Share: int64(target.ShareReplicas), Replicas: int64(target.DesiredReplicas), Failed: slices.Contains(failed, target.Name)}
		if !t.Failed {
			t.StandIns = int64(target.StandInReplicas)
		}
		split.Targets = append(split.Targets, t)
	}
	return split, nil
}
