package spread

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/balancermanager/balancer-manager/internal/conditions"
	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/nodes"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// layout is a Spread's targets, and what the nodes say of each.
type layout struct {
	spread *v1alpha1.Spread
	// pod is the template that it was made for.
	pod   *corev1.PodSpec
	split *split.Split
	// sites and digests are in the order of the targets.
	sites   []site
	digests []string
	// anywhere is for the pods that are in no target.
	anywhere avoidance
	// warning is set if a pool is not spread as asked.
	warning *metav1.Condition
}

// site is what the nodes say of one target.
type site struct {
	// hasNodes is set if some node has the labels that its pods ask for, and mountable if one of
	// those can mount their volumes.
	hasNodes, mountable bool
	// open names one of those that is up, and whose taints its pods tolerate.
	open      string
	avoidance avoidance
}

// surveyor looks at the nodes for the pods of one template.
type surveyor struct {
	*topology
	pod       *corev1.PodSpec
	mounts    mounts
	evacuated evacuation.Set
}

// layOut finds a Spread's targets. Remembered has the values that pools keep without an open node.
func (s surveyor) layOut(spread *v1alpha1.Spread, remembered func(target split.Target, hasNodes bool) bool, before []v1alpha1.SpreadTargetStatus) *layout {
	l := &layout{spread: spread, pod: s.pod, anywhere: s.avoidanceOf(nil)}
	found, room := map[string][]string{}, v1alpha1.MaxSpreadTargets
	for i := range spread.Spec.Pools {
		pool := &spread.Spec.Pools[i]
		for _, status := range before {
			if target := split.NewTarget(pool, status.Value); split.Discovers(pool) && status.Pool == pool.Name && status.Value != "" &&
				remembered(target, s.survey(&target).hasNodes) {
				found[pool.Name] = append(found[pool.Name], status.Value)
			}
		}
		room -= max(1, len(pool.Values), len(found[pool.Name]))
	}
	for i := range spread.Spec.Pools {
		if pool := &spread.Spec.Pools[i]; split.Discovers(pool) {
			found[pool.Name] = s.discover(l, pool, found[pool.Name], &room)
		}
	}
	l.split = split.New(spread, found)
	for i := range l.split.Targets {
		l.sites, l.digests = append(l.sites, s.survey(&l.split.Targets[i])), append(l.digests, steer.Digest(&l.split.Targets[i]))
	}
	return l
}

// discover adds to a pool's values those that have an open node, as far as there is room for targets.
func (s surveyor) discover(l *layout, pool *v1alpha1.Pool, values []string, room *int) []string {
	warn := func(reason, format string, args ...any) {
		l.warning = new(conditions.New(v1alpha1.ConditionDegraded, true, reason, fmt.Sprintf(format, args...)))
	}
	for _, value := range slices.Sorted(maps.Keys(s.nodesBy(pool.SpreadBy))) {
		if value == "" || slices.Contains(values, value) || s.survey(&split.Target{Pool: pool, Value: value}).open == "" {
			continue
		}
		// A pool's first value takes the place of its target without one.
		if len(values) > 0 {
			if *room <= 0 {
				warn(v1alpha1.ReasonTooManyTargets, "the nodes of pool %s have more values of %s than fit in %d targets; list the values to use, or spread by a coarser label",
					pool.Name, pool.SpreadBy, v1alpha1.MaxSpreadTargets)
				break
			}
			*room--
		}
		values = append(values, value)
	}
	if len(values) == 0 {
		warn(v1alpha1.ReasonNoTopologyValues, "no node that pool %s can use has the label %s, so the pool is not spread; check its nodeSelector, tolerations and spreadBy, or list its values",
			pool.Name, pool.SpreadBy)
	}
	return values
}

func (s surveyor) survey(target *split.Target) (found site) {
	found.avoidance = s.avoidanceOf(target)
	candidates := s.nodesBy("")[""]
	if target.Value != "" {
		candidates = s.nodesBy(target.Pool.SpreadBy)[target.Value]
	}
	fit := steer.NewFit(s.pod, target)
	for _, node := range candidates {
		if !fit.Selects(node) {
			continue
		}
		found.hasNodes = true
		if slices.ContainsFunc(s.mounts.selectors, func(selector *corev1.NodeSelector) bool {
			matches, _ := scheduling.MatchNodeSelectorTerms(node, selector)
			return !matches
		}) {
			continue
		}
		found.mountable = true
		if fit.Tolerates(node) && nodes.StateOf(node, s.signals) == facts.NodeUp {
			found.open = node.Name
			break
		}
	}
	return found
}

// indexOf returns the target of this name, or -1.
func (l *layout) indexOf(name string) int {
	return slices.IndexFunc(l.split.Targets, func(target split.Target) bool { return target.Name == name })
}

// target returns the target at an index, or nil for a negative one.
func (l *layout) target(index int) *split.Target {
	if index < 0 {
		return nil
	}
	return &l.split.Targets[index]
}

// mayOpen reports whether a node may give a pool a new value, or open one of its targets.
func (l *layout) mayOpen(node *corev1.Node) bool {
	for i := range l.spread.Spec.Pools {
		pool := &l.spread.Spec.Pools[i]
		known := l.indexOf(split.NewTarget(pool, node.Labels[pool.SpreadBy]).Name)
		if steer.Includes(&split.Target{Pool: pool}, node) && (known < 0 && split.Discovers(pool) || known >= 0 && l.sites[known].open == "") {
			return true
		}
	}
	return false
}

// witnesses returns the nodes that show the targets to be open.
func (l *layout) witnesses() sets.Set[string] {
	names := sets.New[string]()
	for _, s := range l.sites {
		names.Insert(s.open)
	}
	return names
}
