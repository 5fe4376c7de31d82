package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

var (
	seeds     = flag.Uint64("seeds", 40, "How many seeds each simulation runs.")
	firstSeed = flag.Uint64("first-seed", 0, "The first of those seeds.")
)

const (
	start = 1_800_000_000
	// The timeouts of every simulated Spread, in seconds.
	startupTimeout, unschedulableTimeout, unreadyTimeout, stabilization = 20, 8, 4, 3
	// quietSeconds without a write, or a new pod, show that nothing more is to come.
	quietSeconds = 2 * startupTimeout
	// recoverySeconds allows for the longest backoff of a target that has failed again and again.
	recoverySeconds = 900
	plenty          = 1000
)

// world is one run.
type world struct {
	manager
	t *testing.T
	// lastChange is when the Spread last wrote, or a pod was last created.
	lastChange int64
	// slowness multiplies how long it is given to recover, and must then be quiet.
	slowness int64
}

// eachSeed also runs the seeds in found, which once showed a fault.
func eachSeed(t *testing.T, run func(w *world), found ...uint64) {
	for i := range *seeds {
		found = append(found, *firstSeed+i)
	}
	for _, seed := range found {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, rand.New(rand.NewPCG(seed, 0)))
			if seed%2 == 1 {
				w.pacer = pace.New(intstr.FromInt32(1), func(string) {})
			}
			run(w)
		})
	}
}

func randomSpread(random *rand.Rand) *v1alpha1.Spread {
	regular, spot := v1alpha1.Pool{Name: "regular"}, fixture.ZonalPool("spot", []v1alpha1.LabelValue{"a", "b", "c"}[:1+random.IntN(3)]...)
	spread := fixture.BuildSpread(fmt.Sprint("web-", random.Int()), regular, spot).Fallback(v1alpha1.Fallback{
		StartupTimeoutSeconds: startupTimeout, UnschedulableTimeoutSeconds: new(int32(unschedulableTimeout)),
		UnreadyTimeoutSeconds: new(int32(unreadyTimeout)), StabilizationSeconds: new(int32(stabilization)),
	})
	switch policy := spread.Spec.Policy; random.IntN(3) {
	case 0:
		spread.Spec.Pools = spread.Spec.Pools[1:]
	case 1:
		spread.Weights(v1alpha1.Weight(1+random.IntN(3)), v1alpha1.Weight(1+random.IntN(9)))
	case 2:
		only := func(pool string) map[string]v1alpha1.Weight { return map[string]v1alpha1.Weight{pool: 1} }
		policy.PolicyName, policy.Tiers = v1alpha1.TieredPolicy, []v1alpha1.Tier{
			{TargetProportions: only("regular"), MaxReplicas: new(random.Int32N(4))}, {TargetProportions: only("spot")}, {TargetProportions: only("regular")},
		}
	}
	if random.IntN(4) == 0 {
		spread.Spec.Strategy = &v1alpha1.Strategy{MaxSurge: new(intstr.FromInt32(1 + random.Int32N(3)))}
	}
	return spread.Spread
}

// newWorld returns a workload that has settled at its split.
func newWorld(t *testing.T, random *rand.Rand) *world {
	w := &world{t: t, slowness: 1, manager: manager{spread: randomSpread(random), refusing: seating.Anywhere, autoscaled: random.IntN(3) == 0, cluster: &cluster{
		random: random, now: start, sets: []replicaSet{{}},
		replicas: 1 + random.Int64N(14), minReady: 2 * random.Int64N(2), startSeconds: random.Int64N(4),
		rollSurge: 1 + random.Int64N(3), rollUnavailable: random.Int64N(2),
	}}}
	w.split, w.admit = split.New(w.spread, nil), w.admitPod
	for target := range w.split.Targets {
		for i := range 1 + random.IntN(3) {
			w.nodes = append(w.nodes, &node{name: fmt.Sprintf("%s-%d", w.split.Targets[target].Name, i), target: target, room: plenty})
		}
	}
	w.settle()
	return w
}

func (w *world) failf(format string, args ...any) {
	w.t.Helper()
	var state []string
	for _, n := range w.nodes {
		state = append(state, fmt.Sprintf("%+v", *n))
	}
	for _, p := range w.pods {
		state = append(state, fmt.Sprintf("%s set=%d target=%d node=%s phase=%d extra=%t cost=%d", p.Name, p.set, p.Target, p.Node, p.Phase, p.Extra, p.Cost))
	}
	w.t.Fatalf("at %d: %s\nstrategy=%v minReady=%d lag=%d\n%s\n%s\n%s", w.now-start, fmt.Sprintf(format, args...), w.spread.Spec.Strategy, w.minReady, w.lag,
		strings.Join(w.log[max(0, len(w.log)-40):], "\n"), strings.Join(state, "\n"), w.stored)
}

// step lets a second pass, and checks each write against the invariants.
func (w *world) step() {
	created := w.created
	w.tick()
	if w.created > created {
		w.lastChange = w.now
	}
	if w.down {
		w.cached = nil
		return
	}
	decision := w.sync(func(action seating.Action, subject, victim *pod) {
		w.lastChange = w.now
		available, protected := w.count(w.available), w.count(isProtected)
		w.carryOut(action, subject, victim)
		w.checkNoDip(action, available)
		w.checkBounded(action)
		if w.lag == 0 && w.count(isProtected) < protected && !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.state != facts.NodeUp }) {
			w.failf("a protected pod has gone")
		}
	})
	for _, status := range decision.Targets {
		if status.Reason == "" || status.Message == "" {
			w.failf("not explained: %+v", status)
		}
	}
}

func isProtected(p *pod) bool { return p.Protected && p.Phase == facts.Ready }

func (w *world) checkNoDip(action seating.Action, before int64) {
	_, unavailable := core.Bounds(w.spread.Spec.Strategy, w.replicas)
	// An extra pod goes with its revision, as it would if it had been handed over.
	if now := w.count(w.available); now < min(before, w.replicas-unavailable) && w.sets[action.Revision].size > 0 {
		w.failf("a dip from %d to %d available pods", before, now)
	}
}

// checkBounded goes by what the manager could know: a pod that it saw without a node may since have got one.
func (w *world) checkBounded(action seating.Action) {
	surge, _ := core.Bounds(w.spread.Spec.Strategy, w.replicas)
	holding := w.count(func(p *pod) bool {
		return p.Node != "" && w.nodeOf(p).state != facts.NodeDown || p.Extra && p.Phase == facts.Unscheduled
	})
	largest := slices.MaxFunc(w.sets, func(a, b replicaSet) int { return int(a.size - b.size) }).size
	if action.Verb == seating.Create && w.lag == 0 && holding > max(w.replicas, largest)+surge {
		w.failf("%d pods hold a node", holding)
	}
}

// runUntil fails unless a condition comes to hold, with nothing written or created for a while.
func (w *world) runUntil(what string, holds func() bool) {
	w.t.Helper()
	w.lastChange = w.now
	for deadline := w.now + w.slowness*recoverySeconds; !holds() || w.now-w.lastChange < w.slowness*quietSeconds; w.step() {
		if w.now > deadline {
			w.failf("not %s and quiet (the last change was at %d)", what, w.lastChange-start)
		}
	}
}

// whole reports whether the Deployment has all its replicas, new and available.
func (w *world) whole() bool {
	return w.availableIn(len(w.sets)-1) == w.replicas && w.count(func(p *pod) bool { return !p.Extra }) == w.replicas
}

func (w *world) settle() {
	w.t.Helper()
	w.runUntil("at the policy's split", func() bool {
		placed := make([]int64, len(w.split.Targets))
		for target := range placed {
			placed[target] = w.count(func(p *pod) bool { return p.Target == target && p.Labelled })
		}
		return w.whole() && int64(len(w.pods)) == w.replicas && slices.Equal(placed, w.split.Place(nil, w.replicas)) &&
			!strings.Contains(string(w.stored), "fault")
	})
}

func (w *world) release(bad bool) {
	w.sets = append(w.sets, replicaSet{created: w.now, bad: bad})
}

// breakSomething gives one node, or all of a target's, a fault.
func (w *world) breakSomething() {
	chosen, whole := w.nodes[w.random.IntN(len(w.nodes))], w.random.IntN(3) > 0
	fault := w.random.IntN(5)
	for _, n := range w.nodes {
		switch {
		case n.target != chosen.target:
		case fault == 0:
			// The scheduler cannot tell such nodes from the others of their target.
			n.crashes = true
		case !whole && n != chosen:
		case fault == 1:
			n.room = w.random.IntN(2)
		default:
			n.state = facts.NodeState(fault - 1)
		}
		w.note(fmt.Sprintf("EVENT %+v", *n))
	}
}

func (w *world) heal() {
	w.note("EVENT all is healed")
	for _, n := range w.nodes {
		n.state, n.room, n.crashes = facts.NodeUp, plenty, false
	}
}

// disturb does something at random.
func (w *world) disturb() {
	switch w.random.IntN(10) {
	case 0, 1, 2:
		w.breakSomething()
	case 3:
		w.heal()
	case 4:
		w.replicas = w.random.Int64N(16)
	case 5:
		w.release(w.random.IntN(3) == 0)
	case 6:
		w.down = !w.down
	case 7:
		w.lag = w.random.IntN(4)
	case 8:
		if len(w.pods) > 0 {
			w.remove(w.pods[w.random.IntN(len(w.pods))])
		}
	case 9:
		// A leader may end before it has written its status.
		w.stored = nil
	}
}

func (n *node) works() bool { return n.state == facts.NodeUp && !n.crashes && n.room == plenty }

// mustBecomeWhole reports whether a plain Deployment would be sure to: some node works, and none
// lets pods crash.
func (w *world) mustBecomeWhole() bool {
	return slices.ContainsFunc(w.nodes, (*node).works) && !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.crashes })
}

func TestAnySequenceOfFaultsEndsWholeAndThenAtTheSplit(t *testing.T) {
	eachSeed(t, func(w *world) {
		for range 120 {
			if w.random.IntN(8) == 0 {
				w.disturb()
			}
			w.step()
		}
		if w.down = false; w.sets[len(w.sets)-1].bad {
			w.release(false)
		}
		if w.mustBecomeWhole() {
			w.runUntil("whole", w.whole)
		}
		w.heal()
		w.settle()
	}, 281)
}

func TestFaultsAmidDrainsAndSlowControllersEndWholeAndThenAtTheSplit(t *testing.T) {
	eachSeed(t, func(w *world) {
		w.nodeSeconds, w.graceSeconds = w.random.Int64N(unschedulableTimeout), w.random.Int64N(4)
		if w.random.IntN(2) == 0 {
			w.budget = new(w.replicas - w.random.Int64N(2))
		}
		for range 80 {
			if w.behind, w.cannotList = w.random.IntN(5) == 0, w.random.IntN(5) == 0; w.random.IntN(8) == 0 {
				w.disturb()
			}
			w.step()
		}
		w.down, w.behind, w.cannotList = false, false, false
		w.release(false)
		if w.mustBecomeWhole() {
			w.runUntil("whole", w.whole)
		}
		w.heal()
		w.settle()
	})
}

func TestOneFaultIsCoveredAndUndoneCalmly(t *testing.T) {
	eachSeed(t, func(w *world) {
		w.lag = w.random.IntN(3)
		created := w.created
		w.breakSomething()
		if slices.ContainsFunc(w.nodes, (*node).works) {
			w.runUntil("covered", func() bool {
				return w.whole() && w.count(func(p *pod) bool { return !p.Extra && w.nodeOf(p).state == facts.NodeNotice }) == 0
			})
		}
		affected := int64(w.created - created)
		w.heal()
		w.settle()
		// Each replica goes away and comes back once. A fault of some nodes also lets it come back in between.
		if made := int64(w.created - created); affected > 2*w.replicas+2 || made > 3*w.replicas+3 {
			w.failf("%d pods were created for the fault of %d replicas, %d of them to cover it", made, w.replicas, affected)
		}
	})
}

func TestScalingAndRolloutsReplaceNoPod(t *testing.T) {
	eachSeed(t, func(w *world) {
		if w.random.IntN(2) == 0 {
			w.rollSurge, w.rollUnavailable = 0, 1
		}
		for range 4 {
			created, before := w.created, w.replicas
			want := before
			if w.random.IntN(2) == 0 {
				w.release(false)
			} else {
				w.replicas = w.random.Int64N(40)
				want = max(0, w.replicas-before)
			}
			w.settle()
			if made := int64(w.created - created); made != want {
				w.failf("%d pods were created, want %d", made, want)
			}
		}
	})
}

func TestABadImageFailsNoTargetAndCostsNoPod(t *testing.T) {
	eachSeed(t, func(w *world) {
		w.release(true)
		w.runUntil("stuck", func() bool {
			if strings.Contains(string(w.stored), "fault") || w.count(w.available) < w.replicas-w.rollUnavailable {
				w.failf("the bad image has failed a target, or cost a pod")
			}
			return true
		})
	})
}

func TestARefusingTargetAndProtectedPodsHoldUpNoOther(t *testing.T) {
	eachSeed(t, func(w *world) {
		// All pods are on a node that is in no pool.
		w.nodes = append(w.nodes, &node{name: "outside", target: seating.Anywhere, room: plenty})
		for _, p := range w.pods {
			p.Node, p.Target, p.Labelled, p.Protected = "outside", seating.Anywhere, false, w.random.IntN(5) == 0
		}
		w.refusing = w.random.IntN(len(w.split.Targets))
		staying := max(w.count(isProtected), w.split.Place(nil, w.replicas)[w.refusing])
		w.runUntil("moved", func() bool { return w.whole() && w.count(func(p *pod) bool { return p.Node == "outside" }) == staying })
	})
}

func TestWorkloadsWithoutExtraPodsEndWholeAndSplitAtTheNextRelease(t *testing.T) {
	eachSeed(t, func(w *world) {
		w.freedom = []seating.Freedom{seating.DeleteFirst, seating.SteerOnly}[w.random.IntN(2)]
		w.breakSomething()
		w.release(false)
		if w.mustBecomeWhole() {
			w.runUntil("whole", w.whole)
		}
		w.heal()
		w.runUntil("whole", w.whole)
		w.release(false)
		w.settle()
	})
}
