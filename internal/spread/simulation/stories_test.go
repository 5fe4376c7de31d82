package simulation

import (
	"slices"
	"testing"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// The times of a cluster in a cloud, in seconds.
const cloudNode, cloudStart, cloudGrace = 60, 30, 30

// inCloud gives each world the default timeouts, a node autoscaler, and pods that are slow to start and to stop.
func inCloud(t *testing.T, run func(w *world), found ...uint64) {
	eachSeed(t, func(w *world) {
		w.spread.Spec.Policy.Fallback = &v1alpha1.Fallback{StartupTimeoutSeconds: v1alpha1.DefaultStartupTimeoutSeconds}
		w.spread.Spec.Strategy = nil
		w.nodeSeconds, w.startSeconds, w.graceSeconds, w.slowness = cloudNode, cloudStart, cloudGrace, 5
		run(w)
	}, found...)
}

// within fails unless a condition comes to hold in time.
func (w *world) within(seconds int64, what string, holds func() bool) {
	w.t.Helper()
	for deadline := w.now + seconds; !holds(); w.step() {
		if w.now > deadline {
			w.failf("not %s within %d seconds", what, seconds)
		}
	}
}

// busyNode returns a node that has a pod, and gives its target another.
func (w *world) busyNode() *node {
	busy := w.nodeOf(w.pods[w.random.IntN(len(w.pods))])
	w.nodes = append(w.nodes, &node{name: "new", target: busy.target, room: plenty})
	return busy
}

func (w *world) podsOn(n *node) int64 { return w.count(func(p *pod) bool { return p.Node == n.name }) }

// A plain Deployment needs a new node and a start for each eviction that the budget allows.
func TestANodeThatGoesIsCoveredWhileEveryNewPodWaitsForANode(t *testing.T) {
	inCloud(t, func(w *world) {
		going, created := w.busyNode(), w.created
		if w.random.IntN(2) == 0 {
			w.nodes = append(w.nodes, &node{name: "outside", target: seating.Anywhere, room: plenty})
		}
		displaced, targets := w.podsOn(going), int64(len(w.split.Targets))
		rounds := int64(1)
		switch going.state = facts.NodeDrain; w.random.IntN(3) {
		case 0:
			going.state = facts.NodeNotice
		case 1:
			w.budget = new(w.replicas)
		case 2:
			w.budget, rounds = new(w.replicas-1), displaced
		}
		w.within(rounds*(cloudNode+cloudStart+15), "covered", func() bool { return w.whole() && w.podsOn(going) == 0 })
		// A pod may be refused in each target, and again in its own. Each target may then have a probe.
		if made := int64(w.created - created); made > (displaced+1)*(targets+3) {
			w.failf("%d pods were created to cover %d", made, displaced)
		}
		w.settle()
	})
}

// fillATarget leaves the workload whole, with no pod in a target that is to have some.
func (w *world) fillATarget() (target int) {
	target = w.pods[w.random.IntN(len(w.pods))].Target
	for _, n := range w.nodes {
		if n.target == target {
			n.room = 0
		}
	}
	w.nodes = append(w.nodes, &node{name: "outside", target: seating.Anywhere, room: plenty})
	w.pods = slices.DeleteFunc(w.pods, func(p *pod) bool { return p.Target == target })
	w.within(v1alpha1.DefaultStartupTimeoutSeconds, "covered", w.whole)
	return target
}

func TestATargetReturnsWhileAnAutoscalerKeepsChangingTheSize(t *testing.T) {
	inCloud(t, func(w *world) {
		w.autoscaled = true
		target, least := w.fillATarget(), w.replicas
		w.heal()
		share := w.split.Place(nil, least)[target]
		w.within((share+2)*2*(cloudNode+cloudStart), "back", func() bool {
			// The Spread sees each new size before the ReplicaSet has it.
			if w.behind = w.now%45 == 0; w.behind {
				w.replicas = least + w.now/45%2
			}
			return w.count(func(p *pod) bool { return p.Target == target && !p.Extra && w.available(p) }) >= share
		})
		w.behind = false
		w.settle()
	})
}

func TestFailuresAreCoveredWhilePodsCannotBeListed(t *testing.T) {
	eachSeed(t, func(w *world) {
		w.cannotList, w.lag = true, w.random.IntN(3)
		w.fillATarget()
		w.heal()
		for range quietSeconds {
			w.step()
		}
		w.cannotList = false
		w.settle()
	})
}

func TestARolloutEndsWhenItsImageCrashesInOnePool(t *testing.T) {
	inCloud(t, func(w *world) {
		// The pod that tries another pool needs room under the Spread's maxSurge, beside the rollout's.
		if len(w.spread.Spec.Pools) == 1 || w.replicas <= w.rollSurge {
			return
		}
		broken := w.split.Targets[w.pods[w.random.IntN(len(w.pods))].Target].Pool
		w.nodeSeconds = 0
		w.release(false)
		for target := range w.split.Targets {
			if w.split.Targets[target].Pool == broken {
				w.sets[1].crashesIn = append(w.sets[1].crashesIn, target)
			}
		}
		// A pod that was still starting when its target failed may pass its place to a probe, for one more timeout.
		timeouts := int64(len(w.sets[1].crashesIn)+1) * (v1alpha1.DefaultStartupTimeoutSeconds + 2*cloudStart)
		w.within(timeouts+w.replicas*(cloudStart+5), "rolled out", w.whole)
	})
}

func TestAValueWithoutNodesKeepsNoPodWaitingAndMayStillReturn(t *testing.T) {
	inCloud(t, func(w *world) {
		target, nodes := w.fillATarget(), slices.Clone(w.nodes)
		w.nodes = slices.DeleteFunc(w.nodes, func(n *node) bool { return n.target == target })
		const hour, patience = 3600, 15 * 60
		for range hour {
			if w.step(); w.count(func(p *pod) bool { return p.Node == "" && w.now-p.Created > patience }) > 0 {
				w.failf("a pod has waited for %d seconds", patience)
			}
		}
		// Only a pod that waits there makes a node autoscaler add a node.
		w.within(patience, "probing", func() bool { return w.count(func(p *pod) bool { return p.Target == target }) > 0 })
		w.nodes = nodes
		w.heal()
		w.settle()
	})
}

func TestNoSequenceOfFaultsHasPodsReplacedInALoop(t *testing.T) {
	inCloud(t, func(w *world) {
		w.budget, w.freedom = new(w.replicas-1), seating.Freedom(max(0, w.random.IntN(5)-2))
		// A loop makes a pod every second or two.
		for range 8 {
			w.disturb()
			*w.budget = min(*w.budget, w.replicas)
			busy, window := 0, 2*cloudNode
			for range window {
				created := w.created
				if w.step(); w.created > created {
					busy++
				}
			}
			if busy > window/6 {
				w.failf("pods were created in %d of %d seconds", busy, window)
			}
		}
	}, 280, 386)
}
