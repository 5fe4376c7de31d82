package evacuate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/room"
	"github.com/balancermanager/balancer-manager/internal/core/place"
	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/evacuation/cover"
	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// forecaster tries the stand-ins of one Spread or Balancer after another in the same free room.
type forecaster struct {
	nodes []*corev1.Node
	// evacuated has the nodes in question, and those of all other Evacuations.
	evacuated evacuation.Set
	room      *room.Room
	// newPod returns a pod of a workload's template, or nil if that is not known.
	newPod func(cover.Workload) *corev1.Pod

	prospects map[*cover.Dependent]prospect
}

// prospect is how the stand-ins of one Spread or Balancer fare.
type prospect struct {
	// withoutRoom counts those that need new nodes.
	withoutRoom int64
	// unchecked is set if some were taken to fit, as their template is not known.
	unchecked bool
}

// site is a target, as a place for stand-ins.
type site struct {
	cover.Pods
	// pod is what a stand-in there would be, or nil if that is not known.
	pod *corev1.Pod
	// closed is set if its pods can use only evacuated nodes, and failed if it has a fault already.
	closed, failed bool
	max            int64
}

// forecast says what keeps a Spread or a Balancer from covering its pods, if anything does. A lack
// of nodes does not: an autoscaler may add them.
func (f *forecaster) forecast(d *cover.Dependent) (obstacle string) {
	if d.Spread != nil {
		return f.forecastSpread(d)
	}
	return f.forecastBalancer(d)
}

func (f *forecaster) forecastBalancer(d *cover.Dependent) string {
	spec := &d.Balancer.Spec
	sites := make([]site, len(spec.Targets))
	// Pods in a target that has other nodes stay beside their stand-ins. The others go one by one.
	var kept int64
	for i, target := range spec.Targets {
		s := &sites[i]
		s.Pods, s.max = ptr.Deref(d.Targets[target.Name], cover.Pods{}), place.Limits(nil, target.MaxReplicas).Max
		s.failed = plan.TargetStatus(d.Balancer.Status.Targets, i, target.Name).History.Fault != nil
		if s.pod = f.newPod(cover.Workload{Namespace: d.Namespace, WorkloadReference: target.ScaleTargetRef}); s.pod != nil {
			s.closed = f.evacuated.OutlookOf(evacuation.PlacementOf(&s.pod.Spec), f.nodes) == evacuation.Closed
			sizeLike(s.pod, s.Sample)
		}
		if !s.closed {
			kept += s.There
		}
	}
	replicas := int64(ptr.Deref(spec.Replicas, d.Balancer.Status.Replicas))
	needed := needOf(d)
	if needed == 0 {
		return ""
	}
	if strategy := spec.Strategy; strategy != nil {
		if surge, atOnce := v1alpha1.Amount(strategy.MaxSurge, replicas, replicas, true), max(1, min(needed, kept)); surge < atOnce {
			return fmt.Sprintf("Its maxSurge allows %d of %d stand-ins at once.", surge, atOnce)
		}
	}
	if allowed := f.try(d, sites, plan.Placer(d.Balancer, replicas)); allowed < needed {
		return fmt.Sprintf("Its other targets have room for %d of %d stand-ins.", allowed, needed)
	}
	return ""
}

func (f *forecaster) forecastSpread(d *cover.Dependent) string {
	spread, found, failed := d.Spread, map[string][]string{}, map[string]bool{}
	for _, target := range spread.Status.Targets {
		found[target.Pool], failed[target.Name] = append(found[target.Pool], target.Value), target.History.Fault != nil
	}
	template, order := f.newPod(cover.WorkloadOf(spread)), split.New(spread, found)
	if template != nil && !slices.ContainsFunc(spread.Spec.Pools, func(pool v1alpha1.Pool) bool { return pool.Patch != nil }) {
		for _, target := range order.Targets {
			sizeLike(template, ptr.Deref(d.Targets[target.Name], cover.Pods{}).Sample)
		}
	}
	sites := make([]site, len(order.Targets))
	for i := range order.Targets {
		s, target := &sites[i], &order.Targets[i]
		s.Pods, s.failed, s.max = ptr.Deref(d.Targets[target.Name], cover.Pods{}), failed[target.Name], place.Unlimited
		placement := evacuation.Placement{NodeSelector: steer.NodeSelector(nil, target)}
		if template != nil {
			// The Spread reports a patch that does not apply.
			if s.pod, _ = steer.Pod(template, spread, target, 0); s.pod != nil {
				placement = evacuation.PlacementOf(&s.pod.Spec)
				sizeLike(s.pod, s.Sample)
			}
		}
		s.closed = f.evacuated.Confines(placement)
	}
	needed, replicas := needOf(d), d.Wanted()
	allowed := f.try(d, sites, func(caps []int64) []int64 { return order.Place(caps, replicas) })
	if allowed < needed && template != nil {
		// What no pool can take may run on any node.
		allowed += f.room.Take(template, needed-allowed)
	}
	if allowed < needed {
		return fmt.Sprintf("Its pools have room for %d of %d replicas on other nodes.", replicas-needed+allowed, replicas)
	}
	return ""
}

// needOf returns how many stand-ins a dependent needs.
func needOf(d *cover.Dependent) int64 {
	needed := d.Wanted()
	for _, pods := range d.Targets {
		needed -= pods.Staying
	}
	return max(0, needed)
}

// try returns how many of the needed stand-ins the policy allows, and notes how many of those fit.
//
// It does as the controllers do. Stand-ins go to the targets with no pod on the nodes, by the
// policy, and on to the next when one is full. The rest go to other nodes of their own targets.
func (f *forecaster) try(d *cover.Dependent, sites []site, divide func(caps []int64) []int64) (allowed int64) {
	caps := make([]int64, len(sites))
	for i, s := range sites {
		if caps[i] = place.Unlimited; s.There > 0 || s.closed || s.failed {
			caps[i] = s.Staying
		}
	}
	for i, goal := range divide(caps) {
		allowed += max(0, min(goal, caps[i])-sites[i].Staying) + sites[i].atHome()
	}
	allowed = min(allowed, needOf(d))

	p := prospect{withoutRoom: allowed}
	fill := func(s *site, count int64) (full bool) {
		count = max(0, min(count, p.withoutRoom))
		taken := count
		if s.pod != nil {
			taken = f.room.Take(s.pod, count)
		}
		s.Staying, p.withoutRoom, p.unchecked = s.Staying+taken, p.withoutRoom-taken, p.unchecked || s.pod == nil && count > 0
		return taken < count
	}
	for again := true; again; {
		again = false
		for i, goal := range divide(caps) {
			if fill(&sites[i], min(goal, caps[i])-sites[i].Staying) {
				caps[i], again = sites[i].Staying, true
			}
		}
	}
	for i := range sites {
		fill(&sites[i], sites[i].atHome())
	}
	f.prospects[d] = p
	return allowed
}

// atHome is how many of a target's pods may have their stand-ins on its other nodes.
func (s *site) atHome() int64 {
	if s.closed || s.pod == nil {
		return 0
	}
	return max(0, min(s.There, s.max-s.There-s.Staying))
}

// sizeLike gives a new pod the requests of a running one, if there is one. Those include what
// admission adds, such as sidecars.
func sizeLike(pod, running *corev1.Pod) {
	if running != nil {
		to, from := &pod.Spec, &running.Spec
		to.Containers, to.InitContainers, to.Overhead, to.Resources = from.Containers, from.InitContainers, from.Overhead, from.Resources
	}
}
