package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
)

// evictionSeconds is how long Kubernetes leaves a pod on a node that is down.
const evictionSeconds = 300

type node struct {
	name   string
	target int
	state  facts.NodeState
	room   int
	// crashes is set if no pod turns Ready on it.
	crashes bool
}

type replicaSet struct {
	size, created int64
	bad           bool
	// crashesIn has the targets in which its pods do not turn Ready.
	crashesIn []int
}

type pod struct {
	seating.Pod
	set int
	// pinnedTo is the target that its node selector names.
	pinnedTo int
	// version counts its changes, as a resourceVersion does.
	version int
}

// cluster plays Kubernetes: a Deployment, its ReplicaSets, the scheduler and the kubelets.
type cluster struct {
	random *rand.Rand
	// now is in Unix seconds.
	now   int64
	nodes []*node
	pods  []*pod
	// terminating pods have been deleted, and are within their grace period.
	terminating []*pod
	// sets has the newest last.
	sets []replicaSet

	replicas, minReady, startSeconds int64
	// nodeSeconds is how long the scheduler refuses each new pod, while a node autoscaler adds a node.
	nodeSeconds, graceSeconds int64
	// behind is set while the Deployment's controller has yet to act.
	behind bool
	// budget is how many pods must stay Ready in a drain. Without one, nothing is evicted.
	budget *int64
	// rollSurge and rollUnavailable are the Deployment's own strategy.
	rollSurge, rollUnavailable int64
	// admit returns a seat for a ReplicaSet's next pod, or false if it is not steered.
	admit   func(set int) (seating.Seat, bool)
	created int
}

func (c *cluster) tick() {
	c.now++
	c.terminating = slices.DeleteFunc(c.terminating, func(p *pod) bool { return p.Since <= c.now })
	if !c.behind {
		c.rollOut()
	}
	c.drain()
	c.runReplicaSets()
	for _, p := range slices.Clone(c.pods) {
		c.runPod(p)
	}
}

func (c *cluster) nodeOf(p *pod) *node {
	if i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == p.Node }); i >= 0 {
		return c.nodes[i]
	}
	return nil
}

func (c *cluster) available(p *pod) bool {
	return p.Phase == facts.Ready && (c.minReady == 0 || c.now > p.Since+c.minReady)
}

func (c *cluster) count(match func(*pod) bool) (n int64) {
	for _, p := range c.pods {
		if match(p) {
			n++
		}
	}
	return n
}

func (c *cluster) availableIn(set int) int64 {
	return c.count(func(p *pod) bool { return p.set == set && !p.Extra && c.available(p) })
}

// rollOut scales the ReplicaSets as a rolling update does.
func (c *cluster) rollOut() {
	newest := len(c.sets) - 1
	var total, available int64
	for i, set := range c.sets {
		total, available = total+set.size, available+c.availableIn(i)
	}
	current := &c.sets[newest]
	if total == current.size {
		current.size = c.replicas
		return
	}
	added := min(c.replicas-current.size, max(0, c.replicas+c.rollSurge-total))
	current.size += added
	least := c.replicas - c.rollUnavailable
	spare := total + added - least - (current.size - min(current.size, c.availableIn(newest)))
	for i := range newest {
		unhealthy := max(0, min(spare, c.sets[i].size-c.availableIn(i)))
		c.sets[i].size, spare = c.sets[i].size-unhealthy, spare-unhealthy
	}
	for i := range newest {
		healthy := max(0, min(spare, available-least, c.sets[i].size))
		c.sets[i].size, spare, available = c.sets[i].size-healthy, spare-healthy, available-healthy
	}
}

// drain evicts pods from the nodes that are going, as far as the budget allows.
func (c *cluster) drain() {
	for _, p := range slices.Clone(c.pods) {
		if n := c.nodeOf(p); c.budget != nil && n != nil && (n.state == facts.NodeDrain || n.state == facts.NodeNotice) &&
			(p.Phase != facts.Ready || c.count(func(p *pod) bool { return p.Phase == facts.Ready }) > *c.budget) {
			c.remove(p)
		}
	}
}

func (c *cluster) own(set int) []*pod {
	return slices.DeleteFunc(slices.Clone(c.pods), func(p *pod) bool { return p.set != set || p.Extra })
}

// runReplicaSets creates before it deletes, which is the harder order for admission.
func (c *cluster) runReplicaSets() {
	for i, set := range c.sets {
		for range set.size - int64(len(c.own(i))) {
			seat, steered := c.admit(i)
			c.create(i, seat, steered)
		}
	}
	for i := range c.sets {
		c.scaleIn(i)
	}
}

// scaleIn deletes a ReplicaSet's excess in its order, and takes any pod where that has a tie.
func (c *cluster) scaleIn(set int) {
	own := c.own(set)
	excess := int64(len(own)) - c.sets[set].size
	if excess <= 0 {
		return
	}
	c.random.Shuffle(len(own), func(i, j int) { own[i], own[j] = own[j], own[i] })
	rank := map[facts.PodPhase]int{facts.Starting: 1, facts.Unready: 2, facts.Ready: 3}
	slices.SortStableFunc(own, func(a, b *pod) int {
		return cmp.Or(cmp.Compare(rank[a.Phase], rank[b.Phase]), cmp.Compare(a.Cost, b.Cost))
	})
	for _, p := range own[:excess] {
		c.remove(p)
	}
}

func (c *cluster) create(set int, seat seating.Seat, steered bool) *pod {
	if !steered {
		seat = seating.Seat{Target: seating.Anywhere}
	}
	c.created++
	name := fmt.Sprint("pod-", c.created)
	p := &pod{set: set, pinnedTo: seat.Target, Pod: seating.Pod{
		Pod:  facts.Pod{UID: types.UID(name), Created: c.now, Since: c.now},
		Name: name, Target: seat.Target, Cost: seat.Cost, Steered: steered, Unpinned: steered && seat.Target == seating.Anywhere, Labelled: steered,
	}}
	c.pods = append(c.pods, p)
	return p
}

func (c *cluster) remove(p *pod) {
	c.pods = slices.DeleteFunc(c.pods, func(other *pod) bool { return other == p })
	if p.Node != "" && c.graceSeconds > 0 {
		p.Phase, p.Since = facts.Retiring, c.now+c.graceSeconds
		c.terminating = append(c.terminating, p)
	}
}

func (c *cluster) setPhase(p *pod, phase facts.PodPhase) {
	if p.Phase != phase {
		before := p.Pod.Pod
		p.Phase, p.Since, p.version = phase, c.now, p.version+1
		p.Pod.Pod = p.After(&before)
	}
}

func (c *cluster) runPod(p *pod) {
	switch n := c.nodeOf(p); {
	case n == nil:
		c.schedule(p)
	case n.state == facts.NodeDown && p.Phase != facts.Ready && c.now-p.Since >= evictionSeconds:
		c.remove(p)
	case n.state == facts.NodeDown || n.crashes || c.sets[p.set].bad || slices.Contains(c.sets[p.set].crashesIn, n.target):
		if p.Phase == facts.Ready {
			c.setPhase(p, facts.Unready)
		}
	case p.Phase == facts.Unready || c.now-p.Since >= c.startSeconds:
		c.setPhase(p, facts.Ready)
	}
}

func (c *cluster) free(n *node) int64 {
	return int64(n.room) - c.count(func(p *pod) bool { return p.Node == n.name })
}

func (c *cluster) schedule(p *pod) {
	fitting := slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool {
		return n.state != facts.NodeUp || p.pinnedTo != seating.Anywhere && p.pinnedTo != n.target || c.free(n) <= 0
	})
	if len(fitting) == 0 || c.now-p.Created < c.nodeSeconds {
		c.setPhase(p, facts.Unschedulable)
		return
	}
	n := fitting[c.random.IntN(len(fitting))]
	p.Node, p.Target, p.Labelled = n.name, n.target, p.Labelled && p.Target == n.target
	c.setPhase(p, facts.Starting)
}
