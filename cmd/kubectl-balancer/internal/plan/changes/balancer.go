package changes

import (
	"cmp"
	"slices"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// balancerChange compares the sizes of a Balancer's targets with its split.
func (c *Cluster) balancerChange(balancer *v1alpha1.Balancer) (Change, error) {
	change := Change{Workload: Workload{v1alpha1.BalancerKind, balancer.Namespace, balancer.Name}, By: v1alpha1.BalancerKind + " " + balancer.Name}
	var present int64
	for _, target := range balancer.Spec.Targets {
		ref := live.Ref{Namespace: balancer.Namespace, WorkloadID: target.ScaleTargetRef.ID()}
		size, exists := c.sizes[ref]
		if key, isDeployment := deploymentKey(ref); !exists && isDeployment && c.workloads[key] != nil {
			present += c.workloads[key].size() // It is in the files.
		} else if !exists {
			change.hold("Target %s: %s %s does not exist, or cannot be scaled.", target.Name, target.ScaleTargetRef.Kind, ref.Name)
		}
		present += size
		change.Targets = append(change.Targets, Target{Name: target.Name, Now: size})
	}
	replicas := balancer.Spec.Replicas
	if i := slices.IndexFunc(c.Balancers, func(b *v1alpha1.Balancer) bool { return b.Namespace == balancer.Namespace && b.Name == balancer.Name }); i >= 0 {
		replicas = cmp.Or(replicas, c.Balancers[i].Spec.Replicas)
	}
	preview, err := plan.Preview(balancer, *cmp.Or(replicas, new(core.Clamp(present))), nil)
	if err != nil {
		return change, err
	}
	var surplus, lacking int64
	for i, target := range preview.Targets {
		t := &change.Targets[i]
		t.After = target.Share
		surplus, lacking = surplus+max(0, t.Now-t.After), lacking+max(0, t.After-t.Now)
	}
	change.Moves = min(surplus, lacking)
	if preview.Unplaced > 0 {
		change.hold("No target has room for %s.", core.Count(preview.Unplaced, "replica"))
	}
	if balancer.Spec.Suspend && surplus+lacking > 0 {
		change.hold("It is suspended.")
	}
	return change, nil
}
