package changes

import (
	"cmp"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/nodes"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/internal/spreadpolicy"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// spreadChange compares a workload's pods with a Spread's split. Old is the Spread that it has, if any.
func (c *Cluster) spreadChange(spread, old *v1alpha1.Spread, by string) Change {
	key := spreadpolicy.KeyOf(spread)
	change, w := Change{Workload: nameOf(key), By: by}, c.workloads[key]
	if w == nil {
		return change.stopped("It does not exist.")
	}
	template := cmp.Or(c.workloads[spreadpolicy.Key{Namespace: key.Namespace, Kind: v1alpha1.DeploymentKind, Name: w.TemplateOf}], w).template
	order := split.New(spread, c.discover(spread, old, &template.Spec))
	after := order.Place(nil, w.size())

	located, astray := c.locate(order.Targets, c.pods[key])
	unplaced, lacking := w.size(), int64(0)
	for _, replicas := range after {
		unplaced -= replicas
	}
	// Replicas that no pool has room for may run anywhere.
	surplus := astray[min(unplaced, int64(len(astray))):]
	for i, target := range order.Targets {
		now := int64(len(located[i]))
		change.Targets = append(change.Targets, Target{Name: path.Join(target.Pool.Name, target.Value), Pool: target.Pool.Name, Now: now, After: after[i]})
		surplus, lacking = append(surplus, located[i][min(now, after[i]):]...), lacking+max(0, after[i]-now)
	}
	if len(astray) > 0 || unplaced > 0 {
		change.Targets = append(change.Targets, Target{Name: noPool, Pool: noPool, Now: int64(len(astray)), After: unplaced})
	}
	change.Moves = min(int64(len(surplus)), lacking)
	if unplaced > 0 {
		change.hold("No pool has room for %s, which may run on any node.", core.Count(unplaced, "replica"))
	}
	if change.Moves > 0 {
		c.checkFreedom(&change, spread, w, template, surplus)
	}
	for i := range order.Targets {
		if wanted := after[i] - int64(len(located[i])); wanted > 0 {
			c.checkRoom(&change, spread, template, &order.Targets[i], wanted)
		}
	}
	if len(change.Obstacles) == 0 {
		for _, p := range surplus {
			c.room.Free(p.tenant)
		}
	}
	return change
}

// discover returns the values of the pools that list none: those with a node that takes the pods, and
// those that the Spread has now.
func (c *Cluster) discover(spread, old *v1alpha1.Spread, template *corev1.PodSpec) map[string][]string {
	found := map[string][]string{}
	for i := range spread.Spec.Pools {
		pool := &spread.Spec.Pools[i]
		if !split.Discovers(pool) {
			continue
		}
		values, fit := sets.New[string](), steer.NewFit(template, &split.Target{Pool: pool})
		for _, node := range c.nodes {
			value := node.Labels[pool.SpreadBy]
			if value == "" || values.Has(value) || !fit.Selects(node) {
				continue
			}
			if isUp(node) && fit.Tolerates(node) || old != nil && slices.ContainsFunc(old.Status.Targets, func(t v1alpha1.SpreadTargetStatus) bool { return t.Pool == pool.Name && t.Value == value }) {
				values.Insert(value)
			}
		}
		found[pool.Name] = sets.List(values)[:min(values.Len(), v1alpha1.MaxSpreadTargets)]
	}
	return found
}

var signals = nodes.DefaultSignals()

func isUp(node *corev1.Node) bool { return nodes.StateOf(node, signals) == facts.NodeUp }

// locate sorts pods into the targets, the protected ones first, since those keep their seats.
func (c *Cluster) locate(targets []split.Target, pods []pod) (located [][]pod, astray []pod) {
	located = make([][]pod, len(targets))
	for _, protected := range []bool{true, false} {
		for _, p := range pods {
			if p.protected != protected {
				continue
			}
			index := slices.IndexFunc(targets, func(target split.Target) bool { return target.Name == p.target })
			if node := c.nodesByName[p.tenant.Spec.NodeName]; node != nil {
				index = steer.Locate(targets, node, index)
			}
			if index < 0 {
				astray = append(astray, p)
			} else {
				located[index] = append(located[index], p)
			}
		}
	}
	return located, astray
}

// checkFreedom finds what keeps running pods from being replaced.
func (c *Cluster) checkFreedom(change *Change, spread *v1alpha1.Spread, w *workload, template *corev1.PodTemplateSpec, surplus []pod) {
	const stay = ", so running pods stay where they are."
	for _, volume := range template.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			if claim := c.claims[types.NamespacedName{Namespace: w.Namespace, Name: source.ClaimName}]; claim != nil && steer.Exclusive(claim, source) {
				change.hold("Only one node can mount the claim %s"+stay, claim.Name)
			}
		}
	}
	_, unavailable := core.Bounds(spread.Spec.Strategy, w.size())
	switch {
	case w.recreates:
		change.hold("Its strategy is Recreate" + stay)
	case w.rollingOut:
		change.hold("Its rollout has not finished, and no pod is moved until it has.")
	case unavailable > 0:
	case w.Kind == v1alpha1.RolloutKind:
		change.hold("A Rollout's running pods move at its next release.")
	default:
		if quota, resource := c.fullQuota(w.Namespace, &corev1.Pod{Spec: template.Spec}); quota != "" {
			change.hold("ResourceQuota %s has no %s left for an extra pod.", quota, resource)
		}
	}
	movable := int64(len(slices.DeleteFunc(slices.Clone(surplus), func(p pod) bool { return p.protected })))
	if stuck := change.Moves - movable; stuck > 0 {
		change.hold("The application protects %s from being moved.", core.Count(stuck, "pod"))
	}
}

// checkRoom books room for a target's new pods.
func (c *Cluster) checkRoom(change *Change, spread *v1alpha1.Spread, template *corev1.PodTemplateSpec, target *split.Target, wanted int64) {
	name := path.Join(target.Pool.Name, target.Value)
	steered, err := steer.Pod(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, spread, target, 1)
	if err != nil {
		change.hold("Target %s: %v.", name, err)
		return
	}
	booked, fit := c.room.Take(steered, wanted), steer.NewFit(&steered.Spec, target)
	switch {
	case booked == wanted:
	case slices.ContainsFunc(c.nodes, func(node *corev1.Node) bool { return fit.Selects(node) && fit.Tolerates(node) && isUp(node) }):
		change.hold("Target %s has free room for %d of %s, and needs new nodes.", name, booked, core.Count(wanted, "new pod"))
	default:
		change.hold("Target %s has no node that takes these pods.", name)
	}
}
