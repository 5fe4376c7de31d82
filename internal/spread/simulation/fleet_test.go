package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

// fleet is workloads over the same three zones, with the default timeouts and the default pace.
type fleet []*world

func newFleet(t *testing.T, workloads, replicas int64) (f fleet) {
	for i := range workloads {
		spread := fixture.BuildSpread(fmt.Sprint("web-", i), fixture.ZonalPool("all", "a", "b", "c")).
			Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: v1alpha1.DefaultStartupTimeoutSeconds}).Spread
		w := &world{t: t, manager: manager{spread: spread, split: split.New(spread, nil), refusing: seating.Anywhere, cluster: &cluster{
			random: rand.New(rand.NewPCG(uint64(i), 0)), now: start, sets: []replicaSet{{}}, replicas: replicas, startSeconds: 5 + 10*(i%3),
		}}}
		for target, name := range []string{"a", "b", "c"} {
			w.nodes = append(w.nodes, &node{name: name, target: target, room: plenty})
		}
		w.admit, f = w.admitPod, append(f, w)
	}
	f.changeLeader()
	return f
}

func (f fleet) changeLeader() {
	pacer := pace.New(intstr.Parse("10%"), func(string) {})
	for _, w := range f {
		w.pacer = pacer
		pacer.Expect(w.spread.Name)
	}
}

func (f fleet) setFirstZone(state facts.NodeState) {
	for _, w := range f {
		w.nodes[0].state = state
	}
}

// run lets time pass until done holds for each workload, and returns how many seconds that took.
func (f fleet) run(seconds int64, what string, done func(*world) bool) int64 {
	var replicas int64
	for _, w := range f {
		replicas += w.replicas
	}
	for elapsed := int64(0); ; elapsed++ {
		behind := slices.IndexFunc(f, func(w *world) bool { return !done(w) })
		if behind < 0 {
			return elapsed
		} else if elapsed == seconds {
			f[behind].failf("not %s after %d seconds", what, seconds)
		}
		var extra int64
		for _, w := range f {
			before := slices.Clone(w.pods)
			if w.step(); slices.ContainsFunc(before, func(p *pod) bool { return p.Extra && p.Phase == facts.Ready && !slices.Contains(w.pods, p) }) {
				w.failf("an extra pod was withdrawn after it had turned Ready")
			}
			extra += w.count(func(p *pod) bool { return p.Extra })
		}
		if extra > max(1, replicas/10) {
			f[0].failf("%d extra pods beside %d replicas", extra, replicas)
		}
	}
}

func TestAFleetComesBackAfterALongOutage(t *testing.T) {
	const minute = 60
	balanced := func(w *world) bool {
		return w.whole() && w.count(func(p *pod) bool { return p.Target == 0 && !p.Extra }) == w.replicas/3 && !strings.Contains(string(w.stored), "fault")
	}
	for name, test := range map[string]struct{ workloads, replicas, within int64 }{
		"one pod at a time":     {4, 3, 5 * minute},
		"probes take turns":     {12, 3, 5 * minute},
		"each can keep a probe": {4, 12, 5 * minute},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, test.workloads, test.replicas)
			f.run(minute, "balanced", balanced)
			f.setFirstZone(facts.NodeDown)
			f.run(minute, "covered", func(w *world) bool {
				return w.whole() && w.count(func(p *pod) bool { return p.Node == "a" }) == 0
			})
			// The outage is longer than any move may take.
			f.run(15*minute, "later", func(w *world) bool { return w.now >= start+15*minute })
			f.setFirstZone(facts.NodeUp)
			back := f[0].now
			f.run(minute, "later", func(w *world) bool { return w.now >= back+minute })
			f.changeLeader()
			t.Logf("back after %d seconds", minute+f.run(test.within-minute, "back", balanced))
		})
	}
}

// The pace allows one extra pod. The first workload gets the turn, and its pods need one time to start
// before that, and another after.
func TestAMoveThatIsLateGivesWay(t *testing.T) {
	const minute, never = 60, 1 << 30
	moved := func(w *world) bool {
		return w.whole() && w.count(func(p *pod) bool { return p.Target == 0 && !p.Extra }) == 1
	}
	for name, test := range map[string]struct{ before, after, othersWithin, withdrawn int64 }{
		"its new pods never turn Ready": {10, never, 4 * minute, 1},
		"its new pods are slower":       {10, 8 * minute, 4 * minute, 1},
		"its pods are always slow":      {8 * minute, 8 * minute, 10 * minute, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 3, 3)
			first, others := f[0], func(w *world) bool { return w == f[0] || moved(w) }
			first.startSeconds = test.before
			for _, w := range f {
				w.admit = func(int) (seating.Seat, bool) { return seating.Seat{Target: 1 + w.created%2}, true }
				w.down = true
			}
			f.run(10*minute, "started", (*world).whole)
			first.startSeconds, first.down = test.after, false
			f[1].pacer.Pass(f[1].spread.Name)
			f[2].pacer.Pass(f[2].spread.Name)
			f.run(minute, "moving", func(*world) bool { return first.created > 3 })
			f[1].down, f[2].down = false, false
			t.Logf("the others have moved after %d seconds", f.run(test.othersWithin, "moved", others))
			if test.after != never {
				f.run(9*minute, "moved", moved)
				if withdrawn := int64(first.created) - 4; withdrawn != test.withdrawn {
					t.Errorf("%d of its pods were withdrawn, want %d", withdrawn, test.withdrawn)
				}
			}
		})
	}
}
