// Package room counts how many more pods fit on the nodes that exist. It is pure.
//
// It goes by requests, node selectors, node affinity and taints. It knows nothing of pod affinity,
// topology spread constraints, host ports, volumes, quotas or preemption.
package room

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/evacuation/cover"
)

// Room is what is free on some nodes.
type Room struct {
	nodes  []*node
	byName map[string]*node
}

type node struct {
	*corev1.Node
	free amounts
}

// amounts are in thousandths for CPU, and otherwise in whole units, as the scheduler counts.
type amounts map[corev1.ResourceName]int64

func amountsOf(resources corev1.ResourceList) amounts {
	a := make(amounts, len(resources)+1)
	for name, quantity := range resources {
		if a[name] = quantity.Value(); name == corev1.ResourceCPU {
			a[name] = quantity.MilliValue()
		}
	}
	return a
}

func requestsOf(pod *corev1.Pod) amounts {
	requests := amountsOf(resource.PodRequests(pod, resource.PodResourcesOptions{UseStatusResources: true}))
	requests[corev1.ResourcePods] = 1
	return requests
}

// New returns the room that the pods leave on the nodes, which must all take new pods.
func New(nodes []*corev1.Node, pods []*corev1.Pod) *Room {
	r := &Room{byName: make(map[string]*node, len(nodes))}
	for _, object := range nodes {
		r.byName[object.Name] = &node{object, amountsOf(object.Status.Allocatable)}
		r.nodes = append(r.nodes, r.byName[object.Name])
	}
	for _, pod := range pods {
		if n := r.byName[pod.Spec.NodeName]; n != nil && cover.Runs(pod) {
			n.take(requestsOf(pod), 1)
		}
	}
	return r
}

// Take uses up the room for as many as count copies of a pod, and returns how many fit.
func (r *Room) Take(pod *corev1.Pod, count int64) (taken int64) {
	requests, affinity := requestsOf(pod), nodeaffinity.GetRequiredNodeAffinity(pod)
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	for _, n := range r.nodes {
		if taken == count {
			break
		}
		// Like the scheduler, take a selector that does not parse as no match.
		if matches, _ := affinity.Match(n.Node); !matches {
			continue
		}
		if _, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), n.Spec.Taints, pod.Spec.Tolerations, repels, true); repelled {
			continue
		}
		fit := count - taken
		for name, amount := range requests {
			if amount > 0 {
				fit = min(fit, max(0, n.free[name]/amount))
			}
		}
		n.take(requests, fit)
		taken += fit
	}
	return taken
}

// Free gives back the room of a pod that goes.
func (r *Room) Free(pod *corev1.Pod) {
	if n := r.byName[pod.Spec.NodeName]; n != nil {
		n.take(requestsOf(pod), -1)
	}
}

func (n *node) take(requests amounts, count int64) {
	for name, amount := range requests {
		n.free[name] -= amount * count
	}
}
