package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/internal/facts"
)

// fault is what is wrong with a workload or its zone.
type fault int

const (
	none fault = iota
	zoneFull
	zoneDead
	zoneNoticed
	nodeDead
	nodeNoticed
	crashing
	// recreated is crashing, with something that deletes the pods before they time out.
	recreated
	// badImage is a rollout whose pods never turn Ready.
	badImage
	overQuota
	refusing
	missing
	// flapping pods are Ready for 2 seconds in every 12.
	flapping
	// stuckPod is one pod that is not Ready, for as long as it exists.
	stuckPod
	// zoneDrained is a drain of all nodes, with no new node to be had.
	zoneDrained
	// zoneSilent is a zone whose kubelets have stopped reporting, so its pods stay as they are.
	zoneSilent
	faultKinds
)

func (f fault) String() string {
	return [...]string{"none", "zoneFull", "zoneDead", "zoneNoticed", "nodeDead", "nodeNoticed", "crashing", "recreated", "badImage", "overQuota", "refusing", "missing", "flapping", "stuckPod", "zoneDrained", "zoneSilent"}[f]
}

// slowestStart is the most seconds that a healthy pod takes from its creation to Ready.
const slowestStart = 3

// workload is a target's workload, its controller, and its zone, which has two nodes.
type workload struct {
	name     string
	uid      types.UID
	order    facts.RemovalOrder
	replicas int64
	// revision counts its rollouts, and reconciled is the replicas that its controller last saw.
	revision, reconciled int64
	// pods is replaced, never changed, so that a cache can hold an old one.
	pods []*facts.Pod

	// nodeDelay is how long a new pod is refused before the autoscaler has a node for it.
	nodeDelay int64
	// podsRefused is its ReplicaFailure condition.
	podsRefused bool
	// nested makes it a Balancer with a fallback, which reports only what it cannot cover.
	nested bool

	fault      fault
	faultSince int64
	stuck      types.UID
	// room is how many pods fit under zoneFull and overQuota.
	room int
	// shrunkByUs is set while the Balancer made the last change of replicas.
	shrunkByUs bool
	// removedByUs has the pods that such a change has cost.
	removedByUs map[types.UID]bool
	created     int
}

// tick lets a second pass for the workload's controller, the scheduler and the kubelet.
// Quota is how many more pods may be created.
func (w *workload) tick(now int64, quota int, random *rand.Rand) {
	if w.fault == missing {
		w.pods = nil
		return
	}
	pods := slices.Clone(w.pods)
	// Now and then the workload's controller is late.
	if random.IntN(4) > 0 || now%2 == 0 {
		pods = w.reconcile(pods, now, quota)
	}
	var onNode int
	for _, pod := range pods {
		if pod.Node != "" {
			onNode++
		}
	}
	for i, before := range pods {
		pod := *before
		switch age := now - pod.Created; {
		case pod.Node == "" && (age < w.nodeDelay || w.fault == zoneDead || w.fault == zoneNoticed || w.fault == zoneDrained || w.fault == zoneFull && onNode >= w.room):
			pod.Phase = facts.Unschedulable
		case pod.Node == "":
			pod.Node, pod.Phase = w.node(random.IntN(2)), facts.Starting
			if w.nodeState(pod.Node) != facts.NodeUp {
				pod.Node = w.node(1)
			}
			onNode++
		case w.fault == zoneSilent:
		case w.ails(&pod, now):
			if pod.Phase == facts.Ready {
				pod.Phase = facts.Unready
			}
		case age >= slowestStart || random.IntN(2) == 0:
			pod.Phase = facts.Ready
		}
		if pod != *before {
			pod.Since = now
			pods[i] = new(pod.After(before))
		}
	}
	if w.fault == recreated {
		pods = slices.DeleteFunc(pods, func(pod *facts.Pod) bool { return now-pod.Created >= 2 })
	}
	w.pods = pods
}

func (w *workload) ails(pod *facts.Pod, now int64) bool {
	switch w.fault {
	case crashing, recreated:
		return true
	case badImage:
		return pod.Owner == w.owner()
	case flapping:
		return (now+int64(pod.Ordinal)*int64(w.room))%12 >= 2
	case stuckPod:
		return pod.UID == w.stuck
	default:
		return w.nodeState(pod.Node) == facts.NodeDown
	}
}

func (w *workload) reconcile(pods []*facts.Pod, now int64, quota int) []*facts.Pod {
	kept := w.keep(pods, w.replicas)
	for _, pod := range pods {
		if w.shrunkByUs && w.replicas < w.reconciled && !slices.Contains(kept, pod) {
			w.removedByUs[pod.UID] = true
		}
	}
	w.reconciled = w.replicas
	size := w.replicas + min(w.outdated(kept), rolloutSurge(w.replicas))
	for ordinal := int32(0); int64(len(kept)) < size && quota > 0 && (w.fault != overQuota || len(kept) < w.room); ordinal++ {
		if !slices.ContainsFunc(kept, func(pod *facts.Pod) bool { return pod.Ordinal == ordinal }) {
			w.created++
			quota--
			kept = append(kept, &facts.Pod{UID: types.UID(fmt.Sprint(w.name, "-", w.created)), Owner: w.owner(), Ordinal: ordinal, Created: now, Since: now})
		}
	}
	w.podsRefused = int64(len(kept)) < size
	return kept
}

// keep returns the pods that the workload's controller keeps at a size.
func (w *workload) keep(pods []*facts.Pod, replicas int64) []*facts.Pod {
	pods = slices.Clone(pods)
	if w.order == facts.HighestOrdinalFirst {
		return slices.DeleteFunc(pods, func(pod *facts.Pod) bool { return int64(pod.Ordinal) >= replicas })
	}
	worth := func(pod *facts.Pod) int {
		switch {
		case pod.Phase == facts.Ready:
			return 2
		case pod.Node != "":
			return 1
		}
		return 0
	}
	slices.SortStableFunc(pods, func(a, b *facts.Pod) int {
		if w.order == facts.AnyOrder {
			// An unknown kind is as unkind as it can be.
			a, b = b, a
		}
		return cmp.Or(cmp.Compare(worth(b), worth(a)), cmp.Compare(a.Since, b.Since))
	})
	if w.outdated(pods) > 0 {
		return w.keepInRollout(pods, replicas)
	}
	return pods[:min(int64(len(pods)), replicas)]
}

func (w *workload) setFault(f fault, now int64, random *rand.Rand) {
	if w.fault == missing && f != missing {
		w.uid += "'"
	}
	if (w.fault == badImage) != (f == badImage) {
		w.revision++
	}
	w.fault, w.faultSince, w.room = f, now, random.IntN(4)
	if len(w.pods) > 0 {
		w.stuck = pick(random, w.pods...).UID
	}
}

func (w *workload) node(i int) string { return w.name + "01"[i:i+1] }

func (w *workload) nodeState(node string) facts.NodeState {
	switch {
	case w.fault == zoneDead, w.fault == nodeDead && node == w.node(0):
		return facts.NodeDown
	case w.fault == zoneNoticed, w.fault == nodeNoticed && node == w.node(0):
		return facts.NodeNotice
	case w.fault == zoneDrained:
		return facts.NodeDrain
	case w.fault == zoneSilent:
		return facts.NodeSilent
	default:
		return facts.NodeUp
	}
}

// ready counts the Ready pods that are not about to go.
func (w *workload) ready() (n int64) {
	for _, pod := range w.pods {
		if pod.Phase == facts.Ready && w.nodeState(pod.Node) == facts.NodeUp {
			n++
		}
	}
	return n
}

// uncovered is what a nested Balancer reports, once its own timeouts have passed.
func (w *workload) uncovered(now int64) int64 {
	if w.fault == none || w.fault == refusing || now < w.faultSince+2*slowestStart {
		return 0
	}
	var working int64
	for _, pod := range w.pods {
		starts := pod.Phase == facts.Starting && !w.ails(pod, now) && w.fault != flapping
		if (starts || pod.Phase == facts.Ready && w.fault != flapping) && w.nodeState(pod.Node) == facts.NodeUp {
			working++
		}
	}
	return max(0, w.reconciled-working)
}
