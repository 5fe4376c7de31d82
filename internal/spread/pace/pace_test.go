package pace

import (
	"math/rand/v2"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
)

func newPacer(limit string) *Pacer[string] { return New(intstr.Parse(limit), func(string) {}) }

func requireTurn(t *testing.T, p *Pacer[string], key string, start Pods, yield int64) {
	t.Helper()
	if got := p.Turn(key); got.Start != start || got.Yield != yield {
		t.Fatalf("the turn of %s is %+v, want to start %+v and yield %d", key, got, start, yield)
	}
}

func TestTheLimitRoundsDownAndIsAtLeastOne(t *testing.T) {
	for _, test := range []struct {
		limit          string
		replicas, want int64
	}{{"10%", 2, 1}, {"10%", 19, 1}, {"10%", 20, 2}, {"10%", 1200, 120}, {"5", 1200, 5}} {
		p := newPacer(test.limit)
		p.Claim("at rest", Claim{Replicas: test.replicas - 1})
		p.Claim("gone", Claim{Replicas: 1000})
		p.Claim("gone", Claim{})
		p.Claim("a", Claim{Replicas: 1, Wanted: Pods{Moves: 1000}})
		requireTurn(t, p, "a", Pods{Moves: test.want}, 0)
	}
}

func TestANewLeaderHearsEveryWorkloadFirst(t *testing.T) {
	p := newPacer("2")
	p.Expect("a", "b", "gone")
	p.Claim("a", Claim{Wanted: Pods{Moves: 2}})
	p.Claim("b", Claim{Held: Pods{Moves: 1}})
	requireTurn(t, p, "a", Pods{}, 0)
	p.Claim("gone", Claim{})
	requireTurn(t, p, "a", Pods{Moves: 1}, 0)
}

func TestAWorkloadThatCannotDecideHoldsUpNoOther(t *testing.T) {
	p := newPacer("3")
	p.Expect("never decides")
	p.Claim("stops deciding", Claim{Held: Pods{Probes: 1}, Wanted: Pods{Moves: 2}})
	p.Claim("a", Claim{Wanted: Pods{Moves: 3}})
	p.Pass("never decides")
	requireTurn(t, p, "stops deciding", Pods{Moves: 2}, 1)
	p.Pass("stops deciding")
	requireTurn(t, p, "stops deciding", Pods{}, 0)
	requireTurn(t, p, "a", Pods{Moves: 2}, 0)
}

func TestAProbeGivesWayToAMoveAtOnceAndToAProbeWhenOverdue(t *testing.T) {
	p := newPacer("2")
	p.Claim("a", Claim{Held: Pods{Probes: 1}})
	p.Claim("b", Claim{Held: Pods{Probes: 1}})
	p.Claim("prober", Claim{Wanted: Pods{Probes: 1}})
	requireTurn(t, p, "a", Pods{}, 0)
	p.Claim("b", Claim{Held: Pods{Probes: 1}, Overdue: 1})
	requireTurn(t, p, "b", Pods{}, 1)
	p.Claim("b", Claim{Leaving: 1})
	requireTurn(t, p, "prober", Pods{}, 0)

	// The move takes the place that is about to be free, so no other probe has to go.
	p.Claim("mover", Claim{Wanted: Pods{Moves: 1}})
	requireTurn(t, p, "a", Pods{}, 0)
	p.Claim("b", Claim{Wanted: Pods{Probes: 1}})
	requireTurn(t, p, "mover", Pods{Moves: 1}, 0)
	p.Claim("mover", Claim{Held: Pods{Moves: 1}, Wanted: Pods{Moves: 1}, Started: true})
	requireTurn(t, p, "a", Pods{}, 1)
}

func TestAnExpiredMoveGoesBehindTheProbes(t *testing.T) {
	p := newPacer("1")
	p.Claim("stuck", Claim{Held: Pods{Moves: 1}})
	p.Claim("prober", Claim{Wanted: Pods{Probes: 1}})
	p.Claim("stuck", Claim{Leaving: 1, Expired: true})
	p.Claim("stuck", Claim{Wanted: Pods{Moves: 1}})
	requireTurn(t, p, "prober", Pods{Probes: 1}, 0)
	requireTurn(t, p, "stuck", Pods{}, 0)
}

func TestALateMoveGivesWayAfterTheProbesAndOnlyToPromptWorkloads(t *testing.T) {
	p := newPacer("2")
	p.Expect("late", "prober")
	p.Claim("late", Claim{Held: Pods{Moves: 1}, Late: 1, Wanted: Pods{Moves: 1}})
	p.Claim("prober", Claim{Held: Pods{Probes: 1}, Wanted: Pods{Probes: 1}})
	p.Claim("expired", Claim{Wanted: Pods{Moves: 1}, Expired: true})
	requireTurn(t, p, "late", Pods{}, 0)
	p.Claim("prompt", Claim{Wanted: Pods{Moves: 1}})
	requireTurn(t, p, "prober", Pods{}, 1)
	requireTurn(t, p, "late", Pods{}, 0)
	p.Claim("prompt", Claim{Wanted: Pods{Moves: 2}})
	requireTurn(t, p, "late", Pods{}, 1)
}

func TestAWorkloadThatIsAloneKeepsAllItsProbes(t *testing.T) {
	p := newPacer("1")
	p.Claim("a", Claim{Held: Pods{Probes: 1}, Overdue: 1, Wanted: Pods{Moves: 2, Probes: 2}})
	requireTurn(t, p, "a", Pods{Moves: 1, Probes: 2}, 0)
	p.Claim("a", Claim{Held: Pods{Probes: 3}, Started: true})
	p.Claim("b", Claim{Wanted: Pods{Moves: 1}})
	requireTurn(t, p, "a", Pods{}, 3)
}

// Workloads decide only when woken or when their own pods change, in any order. The probes never succeed.
func TestEveryMoveEndsAndEveryWorkloadProbesWithinTheLimit(t *testing.T) {
	type workload struct {
		Claim
		toMove, toProbe, probed int64
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit, due := 1+random.Int64N(5), sets.New[int]()
		p := New(intstr.FromInt(int(limit)), func(key int) { due.Insert(key) })
		fleet := make([]workload, 2+random.IntN(10))
		for key := range fleet {
			// Two always want probes, so that none is ever alone.
			fleet[key] = workload{toMove: random.Int64N(6), toProbe: max(random.Int64N(3), int64(2-key))}
			p.Expect(key)
			due.Insert(key)
		}
		for range 5000 {
			key := random.IntN(len(fleet))
			w := &fleet[key]
			switch event := random.IntN(8); {
			case event == 0 && w.Held.Moves > 0:
				w.Held.Moves, w.toMove = w.Held.Moves-1, w.toMove-1
			case event == 1 && w.Overdue < w.Held.Probes:
				w.Overdue++
			case !due.Has(key) && w.Leaving == 0:
				continue
			}
			due.Delete(key)
			turn := p.Turn(key)
			w.Leaving = min(turn.Yield, w.Held.Probes)
			start := Pods{min(turn.Start.Moves, w.toMove-w.Held.Moves), min(turn.Start.Probes, w.toProbe-w.Held.Probes)}
			w.Held, w.Overdue = Pods{w.Held.Moves + start.Moves, w.Held.Probes + start.Probes - w.Leaving}, max(0, w.Overdue-w.Leaving)
			w.Wanted, w.Started = Pods{w.toMove - w.Held.Moves, w.toProbe - w.Held.Probes - w.Leaving}, start.sum() > 0
			w.probed += start.Probes
			p.Claim(key, w.Claim)

			var pods int64
			for _, w := range fleet {
				pods += w.Held.sum() + w.Leaving
			}
			if pods > limit {
				t.Fatalf("seed %d: %d pods under a limit of %d", seed, pods, limit)
			}
		}
		for key, w := range fleet {
			if w.toMove > 0 || w.toProbe > 0 && w.probed == 0 {
				t.Fatalf("seed %d: workload %d is left at %+v", seed, key, w)
			}
		}
	}
}
