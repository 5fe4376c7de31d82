package balancer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
)

// adopt gives a Balancer without spec.replicas its targets' present total. It goes into the spec
// because the scale subresource, and so an HPA, cannot do without it.
func (p *pass) adopt(ctx context.Context) error {
	total, err := p.presentTotal(ctx)
	if problem, ok := errors.AsType[*workloads.Problem](err); ok {
		// Adopting less than there is would shrink the missing target when it turns up.
		p.halt(v1alpha1.ReasonAdopting, "spec.replicas is not set, and the current total is unknown: "+err.Error())
		if problem.Reason != v1alpha1.TargetUnreadable {
			return nil
		}
	}
	if err != nil {
		return err
	}
	if err := p.balancers.WriteReplicas(ctx, p.balancer, total); err != nil {
		return err
	}
	p.note(corev1.EventTypeNormal, "Adopted", fmt.Sprintf("Set spec.replicas to %d, the current total of the targets", total))
	return nil
}

func (p *pass) presentTotal(ctx context.Context) (int32, error) {
	// During a fallback or a move the targets add up to more than the service needs.
	status := &p.memory.Status
	if !p.balancer.Spec.Suspend && slices.ContainsFunc(status.Targets, func(t v1alpha1.TargetStatus) bool { return t.Replicas != t.ShareReplicas }) {
		return status.DesiredReplicas, nil
	}

	var total int64
	for i, t := range p.targets {
		scale, err := p.workloads.Read(ctx, t.key)
		if err == nil {
			err = p.checkOwner(t.key)
		}
		if err != nil {
			return 0, fmt.Errorf("target %s: %w", p.balancer.Spec.Targets[i].Name, err)
		}
		total += int64(scale.Replicas)
	}
	return int32(min(total, math.MaxInt32)), nil
}
