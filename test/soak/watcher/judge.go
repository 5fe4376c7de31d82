package watcher

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// DownTaint is how a cloud says that a node has been shut down.
const DownTaint = "node.cloudprovider.kubernetes.io/shutdown"

// judge replays changes, and has each checked against the state that it met.
type judge struct {
	Findings
	services map[string]*service
	nodes    map[string]node
	policies map[string]*v1alpha1.SpreadPolicy
	// nodeFaults counts the times that a node has gone wrong since the cluster last settled.
	nodeFaults int
	// sighted is set while the state is known in full.
	sighted bool
}

// node is marked if anything is wrong with it, and down if its pods do not work.
type node struct {
	zone         string
	marked, down bool
}

func newJudge() *judge {
	return &judge{services: map[string]*service{}, nodes: map[string]node{}, policies: map[string]*v1alpha1.SpreadPolicy{}}
}

func (j *judge) breach(invariant, format string, args ...any) {
	j.Breaches = append(j.Breaches, invariant+": "+fmt.Sprintf(format, args...))
}

// replay checks the changes of one period, which ends with the cluster settled.
func (j *judge) replay(changes []change, gaps []gap) {
	for _, c := range changes {
		j.sighted = !slices.ContainsFunc(gaps, func(g gap) bool { return g.after < c.version && c.version <= g.until })
		j.apply(c)
	}
	for _, s := range j.services {
		j.checkCalm(s)
		s.forget()
	}
	j.nodeFaults = 0
}

func (j *judge) apply(c change) {
	switch o := c.object.(type) {
	case *corev1.Node:
		j.applyNode(c, o)
	case *v1alpha1.SpreadPolicy:
		j.applyPolicy(o)
	default:
		j.applyToService(c)
	}
}

func (j *judge) applyToService(c change) {
	s := j.services[c.object.GetNamespace()]
	if s == nil {
		s = &service{name: c.object.GetNamespace(), workloads: map[string]*workload{}, pods: map[types.UID]*pod{}}
		j.services[s.name] = s
	}
	s.troubled = s.troubled || c.relisted
	s.noteSlowness(c.arrived)
	switch o := c.object.(type) {
	case *corev1.Pod:
		j.applyPod(s, c, o)
	case *appsv1.Deployment:
		if j.applyDeployment(s, c, o); s.spread == nil {
			j.applyWorkload(s, c, *o.Spec.Replicas)
		}
	case *appsv1.StatefulSet:
		j.applyWorkload(s, c, *o.Spec.Replicas)
	case *v1alpha1.Balancer:
		j.applyBalancer(s, c, o)
	case *v1alpha1.Spread:
		j.applySpread(s, c, o)
	}
	s.noteSlowness(c.arrived)
}

func (j *judge) applyNode(c change, n *corev1.Node) {
	down := c.deleted || !harness.NodeReady(n) || slices.ContainsFunc(n.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable || taint.Key == DownTaint
	})
	state := node{zone: n.Labels[corev1.LabelTopologyZone], down: down, marked: down || n.Spec.Unschedulable || len(n.Spec.Taints) > 0}
	if c.relisted || state.marked && !j.nodes[n.Name].marked {
		j.nodeFaults++
	}
	j.nodes[n.Name] = state
	if c.relisted {
		state.marked, state.down = true, true // It may have been.
	}
	for _, s := range j.services {
		if s.spread != nil && state.marked && state.zone != "" {
			s.zone(state.zone).hit = true
		}
		for _, p := range s.pods {
			if p.Spec.NodeName == n.Name {
				p.zone = j.zoneOf(p.Pod)
				s.touch(p, state)
			}
		}
	}
}

func (j *judge) applyPod(s *service, c change, next *corev1.Pod) {
	p := s.pods[next.UID]
	if p == nil {
		p = &pod{}
		s.pods[next.UID] = p
	}
	before := *p
	p.Pod, p.zone, p.ready = next, j.zoneOf(next), harness.PodReady(next) && !c.deleted
	p.wasReady = p.wasReady || p.ready || c.relisted
	removed := c.deleted || !p.live()
	refused := slices.ContainsFunc(next.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Reason == corev1.PodReasonUnschedulable
	})
	if s.touch(p, j.nodes[next.Spec.NodeName]); c.relisted || refused || before.ready && !p.ready && !removed {
		s.touch(p, node{marked: true, down: true})
	}
	if c.deleted {
		delete(s.pods, next.UID)
	}
	if p.ready != before.ready {
		s.tell(c.arrived, "pod %s: Ready is %t, removed is %t", next.Name, p.ready, removed)
	}
	if s.spread != nil {
		j.applySpreadPod(s, c, &before, p)
	}
	if removed && surelyReady(&before) && j.sighted {
		j.checkRemoval(s, next.Name)
	}
}

// touch notes what the state of its node means for a pod.
func (s *service) touch(p *pod, state node) {
	if w := s.workloadOf(p); w != nil && state.marked {
		w.hit = true
	}
	if state.down && !p.failed {
		p.failed = true
		s.lost++
	}
}

func (j *judge) applyWorkload(s *service, c change, replicas int32) {
	name, size := c.object.GetName(), int64(replicas)
	w := s.workloads[name]
	if w == nil {
		w = &workload{size: size, sizes: []int64{size}}
		s.workloads[name] = w
	}
	from := w.size
	w.size = size
	if c.deleted {
		delete(s.workloads, name)
	}
	if size == from {
		return
	}
	w.sizes = append(w.sizes, size)
	s.tell(c.arrived, "%s is scaled from %d to %d", name, from, size)
	switch {
	case !j.sighted || s.balancer == nil:
		j.Unseen++
		return
	case size < from:
		j.checkShrink(s, name, from)
	default:
		j.checkGrowth(s, name, from)
	}
	j.Writes++
}

func (j *judge) applyBalancer(s *service, c change, next *v1alpha1.Balancer) {
	before := s.balancer
	s.balancer = next
	if before == nil || before.Generation != next.Generation {
		s.noteSpec(c.arrived, spec{next.Spec, next.Generation}, before != nil && next.Generation > before.Generation+1)
	} else if j.sighted {
		j.checkStatus(s, before, c.arrived)
	}
}

func (s *service) noteSpec(at time.Time, now spec, afterMissed bool) {
	if afterMissed {
		// A spec that was missed could have allowed anything.
		s.specs = append(s.specs, unknownSpec(now.generation-1))
	}
	s.specs = append(s.specs, now)
	s.tell(at, "the spec has %d replicas, from %d Ready to %d on nodes", now.replicas(), now.floor(), now.ceiling())
}

// noteSlowness finds the workloads that are short of pods for so long, as on a starved machine,
// that the manager is right to give up on them.
func (s *service) noteSlowness(now time.Time) {
	if len(s.specs) == 0 || s.spec().Policy.Fallback == nil || now.IsZero() {
		return
	}
	timeout := time.Duration(s.spec().Policy.Fallback.StartupTimeoutSeconds) * time.Second
	for _, w := range s.workloads {
		if !w.shortSince.IsZero() && now.Sub(w.shortSince) > timeout/2 && !w.hit {
			w.slow, s.troubled = true, true
		}
		if ready := s.count(w, isReady); ready >= w.size && ready == s.count(w, (*pod).live) {
			w.shortSince = time.Time{}
		} else if w.shortSince.IsZero() {
			w.shortSince = now
		}
	}
}
