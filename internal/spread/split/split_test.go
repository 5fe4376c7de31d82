package split_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

const open = split.Unlimited

func weighted(first, second v1alpha1.Weight, pools ...v1alpha1.Pool) *v1alpha1.Spread {
	spread := fixture.Spread("web", pools...)
	spread.Spec.Policy = &v1alpha1.PoolPolicy{PolicyName: v1alpha1.ProportionalPolicy, Proportions: &v1alpha1.Proportions{
		TargetProportions: map[string]v1alpha1.Weight{pools[0].Name: first, pools[1].Name: second},
	}}
	return spread
}

func TestPools(t *testing.T) {
	spot, regular := fixture.ZonalPool("spot", "a", "b", "c"), v1alpha1.Pool{Name: "regular"}
	limited := func(pool v1alpha1.Pool, least, most int32) v1alpha1.Pool {
		pool.MinReplicas, pool.MaxReplicas = &least, &most
		return pool
	}
	for name, c := range map[string]struct {
		spread   *v1alpha1.Spread
		caps     []int64
		replicas int64
		want     [2]int64
	}{
		"90:10":                          {weighted(90, 10, spot, regular), nil, 10, [2]int64{9, 1}},
		"70:30":                          {weighted(70, 30, spot, regular), nil, 6, [2]int64{4, 2}},
		"no policy":                      {fixture.Spread("web", spot, regular), nil, 6, [2]int64{3, 3}},
		"a failed zone stays in a pool":  {weighted(3, 1, spot, regular), []int64{0, open, open, open}, 12, [2]int64{9, 3}},
		"a failed pool":                  {weighted(3, 1, spot, regular), []int64{0, 1, 0, open}, 12, [2]int64{1, 11}},
		"a maximum":                      {weighted(3, 1, limited(spot, 0, 4), regular), nil, 12, [2]int64{4, 8}},
		"a minimum":                      {weighted(3, 1, spot, limited(regular, 3, 9)), nil, 4, [2]int64{1, 3}},
		"minimums above the total":       {weighted(3, 1, limited(spot, 5, 9), limited(regular, 5, 9)), nil, 4, [2]int64{2, 2}},
		"a failed pool's minimum":        {weighted(3, 1, spot, limited(regular, 3, 9)), []int64{open, open, open, 0}, 4, [2]int64{4, 0}},
		"no room":                        {weighted(3, 1, limited(spot, 0, 2), limited(regular, 0, 1)), nil, 9, [2]int64{2, 1}},
		"as many as a workload can have": {weighted(1, 0, spot, regular), nil, math.MaxInt32, [2]int64{math.MaxInt32, 0}},
	} {
		placed := split.New(c.spread, nil).Place(c.caps, c.replicas)
		if got := [2]int64{placed[0] + placed[1] + placed[2], placed[3]}; got != c.want {
			t.Errorf("%s: the pools get %v (%v), want %v", name, got, placed, c.want)
		}
	}
}

func randomSpread(random *rand.Rand) *v1alpha1.Spread {
	spread := fixture.Spread(fmt.Sprint("web-", random.Int()))
	zones := []v1alpha1.LabelValue{"a", "b", "c", "d"}[:2+random.IntN(3)]
	for p := range 1 + random.IntN(3) {
		pool := fixture.ZonalPool(fmt.Sprint("pool-", p), zones...)
		pool.MinReplicas = new(random.Int32N(3))
		spread.Spec.Pools = append(spread.Spec.Pools, pool)
	}
	spread.Spec.Policy = &v1alpha1.PoolPolicy{PolicyName: v1alpha1.TieredPolicy}
	for left := random.IntN(3); left >= 0; left-- {
		tier := v1alpha1.Tier{TargetProportions: map[string]v1alpha1.Weight{}}
		for _, pool := range spread.Spec.Pools {
			tier.TargetProportions[pool.Name] = v1alpha1.Weight(1 + random.IntN(9))
		}
		if left > 0 {
			tier.MaxReplicas = new(random.Int32N(8))
		}
		spread.Spec.Policy.Tiers = append(spread.Spec.Policy.Tiers, tier)
	}
	return spread
}

func TestEachReplicaTakesOneSeatAndZonesStayLevel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		spread := randomSpread(random)
		s := split.New(spread, nil)
		seated := make([]int64, len(s.Targets))
		for replicas := int64(1); replicas <= 40; replicas++ {
			zones := make([]int64, len(spread.Spec.Pools[0].Values))
			for target := range seated {
				if s.Seat(target, seated[target], replicas) == replicas {
					seated[target]++
				}
				zones[target%len(zones)] += seated[target]
			}
			if placed := s.Place(nil, replicas); !slices.Equal(placed, seated) || sum(placed) != replicas {
				t.Fatalf("%d replicas of %+v are placed as %v, and seated as %v", replicas, spread.Spec, placed, seated)
			}
			if slices.Max(zones)-slices.Min(zones) > 1 {
				t.Fatalf("%d replicas of %+v give the zones %v", replicas, spread.Spec, zones)
			}
		}
	}
}

func TestAFailureTakesNothingFromOtherTargets(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 1000 {
		s, replicas := split.New(randomSpread(random), nil), random.Int64N(40)
		caps := slices.Repeat([]int64{open}, len(s.Targets))
		for range len(caps) - 1 {
			caps[random.IntN(len(caps))] = random.Int64N(4)
		}
		shares, placed := s.Place(nil, replicas), s.Place(caps, replicas)
		for target := range caps {
			if placed[target] > caps[target] || placed[target] < min(shares[target], caps[target]) || sum(placed) != replicas {
				t.Fatalf("the shares %v become %v under the caps %v", shares, placed, caps)
			}
		}
	}
}

func TestLongNamesMakeDistinctLabels(t *testing.T) {
	pool := &v1alpha1.Pool{Name: strings.Repeat("p", 63)}
	first, second := split.NewTarget(pool, "a").Name, split.NewTarget(pool, "b").Name
	if problems := validation.IsValidLabelValue(first); first == second || len(problems) > 0 {
		t.Errorf("the names are %q and %q: %v", first, second, problems)
	}
}

func sum(counts []int64) (total int64) {
	for _, count := range counts {
		total += count
	}
	return total
}

func TestChangedWeightsMoveOnlyWhatThePoolsNeed(t *testing.T) {
	spot, regular := fixture.ZonalPool("spot", "a", "b", "c"), fixture.ZonalPool("regular", "a", "b", "c")
	before, after := split.New(weighted(70, 30, spot, regular), nil).Place(nil, 3), split.New(weighted(30, 70, spot, regular), nil).Place(nil, 3)
	var moved int64
	for target := range before {
		moved += max(0, after[target]-before[target])
	}
	if moved != 1 {
		t.Errorf("from %v to %v, %d pods move, want 1", before, after, moved)
	}
}
