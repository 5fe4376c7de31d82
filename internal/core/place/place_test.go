package place

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

func evenTier(limit int64, targets ...int) Tier {
	tier := Tier{Max: limit}
	for _, target := range targets {
		tier.Members = append(tier.Members, Member{Target: target, Weight: 1})
	}
	return tier
}

func TestPlace(t *testing.T) {
	free, dead := Target{Max: Unlimited}, Target{Max: Unlimited, Blocked: true}
	spotWithFallback := []Tier{evenTier(3, 0), evenTier(Unlimited, 1, 2), evenTier(Unlimited, 0)}
	for name, test := range map[string]struct {
		tiers    []Tier
		targets  []Target
		replicas int64
		want     []int64
		unplaced int64
	}{
		"ties go to the first member":      {[]Tier{evenTier(Unlimited, 1, 0)}, []Target{free, free}, 3, []int64{1, 2}, 0},
		"minimums hold above the total":    {[]Tier{evenTier(Unlimited, 0, 1)}, []Target{{Min: 2, Max: 9}, {Min: 3, Max: 9}}, 1, []int64{2, 3}, 0},
		"what fits nowhere is unplaced":    {[]Tier{evenTier(Unlimited, 0, 1)}, []Target{{Max: 2}, {Max: 3}}, 9, []int64{2, 3}, 4},
		"a minimum counts in a tier's cap": {spotWithFallback, []Target{{Min: 2, Max: 9}, free, free}, 7, []int64{3, 2, 2}, 0},
		"stand-ins stay in their tier":     {spotWithFallback, []Target{free, dead, free}, 9, []int64{3, 3, 6}, 0},
		"and then go to a later one":       {spotWithFallback, []Target{free, dead, dead}, 9, []int64{9, 3, 3}, 0},
		"or are unplaced":                  {[]Tier{evenTier(Unlimited, 0, 1)}, []Target{dead, {Max: 4}}, 6, []int64{3, 4}, 2},
		"working replicas need none": {
			[]Tier{evenTier(Unlimited, 0, 1)}, []Target{{Max: 9, Blocked: true, Working: 2}, free}, 6, []int64{3, 4}, 0,
		},
		"the largest numbers do not overflow": {
			[]Tier{{Max: Unlimited, Members: []Member{{0, Unlimited}, {1, Unlimited - 1}, {2, 1}}}},
			[]Target{dead, {Max: 5}, free},
			Unlimited,
			[]int64{Unlimited - 6, 5, Unlimited - 5},
			0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := Place(Policy{Tiers: test.tiers, Rounding: Webster}, test.targets, test.replicas)
			if !slices.Equal(got.Replicas, test.want) || got.Unplaced != test.unplaced {
				t.Errorf("got %v with %d unplaced, want %v with %d", got.Replicas, got.Unplaced, test.want, test.unplaced)
			}
		})
	}
}

// handOutOneByOne is the definition that handOut must agree with.
func handOutOneByOne(r Rounding, seats []seat, n int64) {
	quotient := func(s seat) *big.Rat { return big.NewRat(s.weight, int64(r)*s.held+1) }
	for range n {
		best := -1
		for i, s := range seats {
			if s.weight > 0 && s.held < s.limit && (best < 0 || quotient(s).Cmp(quotient(seats[best])) > 0) {
				best = i
			}
		}
		if best >= 0 {
			seats[best].held++
		}
	}
}

func TestHandOutAgreesWithItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 3000 {
		rounding, n := DHondt+Rounding(random.IntN(2)), random.Int64N(40)
		offset, heaviest := random.Int64N(2)*(Unlimited-100), []int64{3, 100, Unlimited}[random.IntN(3)]
		seats := make([]seat, 1+random.IntN(6))
		for i := range seats {
			held := offset + random.Int64N(10)
			seats[i] = seat{weight: random.Int64N(heaviest + 1), held: held, limit: held + random.Int64N(30)}
		}
		got, want := slices.Clone(seats), slices.Clone(seats)
		rounding.handOut(got, n)
		handOutOneByOne(rounding, want, n)
		if !slices.Equal(got, want) {
			t.Fatalf("%d over %v by rounding %d: got %v, want %v", n, seats, rounding, got, want)
		}
	}
}

func randomProblem(random *rand.Rand, largest int64) (Policy, []Target) {
	targets := make([]Target, 1+random.IntN(6))
	for i := range targets {
		minimum := random.Int64N(2) * random.Int64N(largest/8+1)
		targets[i] = Target{Min: minimum, Max: []int64{Unlimited, minimum + random.Int64N(largest/2+1)}[random.IntN(2)]}
	}
	policy := Policy{Rounding: DHondt + Rounding(random.IntN(2))}
	for range 1 + random.IntN(3) {
		tier := Tier{Max: []int64{Unlimited, random.Int64N(largest/2 + 1)}[random.IntN(2)]}
		for _, target := range random.Perm(len(targets))[:1+random.IntN(len(targets))] {
			tier.Members = append(tier.Members, Member{Target: target, Weight: random.Int64N(largest + 1)})
		}
		policy.Tiers = append(policy.Tiers, tier)
	}
	return policy, targets
}

// FuzzPlace checks that limits hold, that no replica is lost, and that no target shrinks as the
// total grows.
func FuzzPlace(f *testing.F) {
	for seed := range uint64(200) {
		f.Add(seed, []int32{7, 40, Unlimited}[seed%3])
	}
	f.Fuzz(func(t *testing.T, seed uint64, size int32) {
		random, largest := rand.New(rand.NewPCG(seed, 0)), max(1, int64(size))
		policy, targets := randomProblem(random, largest)
		replicas := random.Int64N(largest)
		fewer, more := Place(policy, targets, replicas), Place(policy, targets, replicas+1)
		sum, minimums := fewer.Unplaced, int64(0)
		for i, target := range targets {
			if n := fewer.Replicas[i]; n < target.Min || n > target.Max || n > more.Replicas[i] {
				t.Fatalf("%+v over %+v: %d gives %v, and one more %v", policy, targets, replicas, fewer, more)
			}
			sum, minimums = sum+fewer.Replicas[i], minimums+target.Min
		}
		if sum != max(replicas, minimums) {
			t.Fatalf("%+v over %+v: %d gives %v", policy, targets, replicas, fewer)
		}
	})
}

func BenchmarkPlace(b *testing.B) {
	for _, count := range []int{3, 128} {
		tier, targets := Tier{Max: Unlimited}, make([]Target, count)
		for i := range targets {
			tier.Members = append(tier.Members, Member{Target: i, Weight: int64(i + 1)})
			targets[i].Max = Unlimited
		}
		for _, replicas := range []int64{30, Unlimited} {
			b.Run(fmt.Sprintf("targets=%d/replicas=%d", count, replicas), func(b *testing.B) {
				for b.Loop() {
					Place(Policy{Tiers: []Tier{tier}, Rounding: DHondt}, targets, replicas)
				}
			})
		}
	}
}
