package spread

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// release does what deleting every Spread would do.
func (c *controller) release(ctx context.Context) error {
	if !c.working.Load() {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(c.concurrency)
	for _, key := range c.workloadsInUse() {
		group.Go(func() error { return c.releaseWorkload(ctx, c.workload(key)) })
	}
	return group.Wait()
}

// releaseWorkload leaves a workload with no pod that needs a Spread.
func (c *controller) releaseWorkload(ctx context.Context, w *workload) error {
	if !slices.ContainsFunc(c.podsOf(w), dependsOnUs) {
		return nil
	}
	// Whether an extra pod can go depends on the others, and there may be no second chance.
	fresh, err := c.readPods(ctx, w)
	if err != nil {
		return err
	}
	v := &view{workload: w}
	v.addPods(latest(append(c.podsOf(w), fresh...)), nil, func(p *seating.Pod, pod *corev1.Pod) {
		p.Target, p.Outdated = seating.Anywhere, p.Steered && (!p.Unpinned || pod.Annotations[v1alpha1.EvacuationsAnnotation] != "")
	})
	var actions []seating.Action
	for i := range v.input.Revisions {
		actions = append(actions, seating.Release(i, &v.input.Revisions[i])...)
	}
	return errors.Join(c.carryOut(ctx, v, actions)...)
}
