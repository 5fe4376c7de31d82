package split

import (
	"cmp"
	"slices"

	"github.com/balancermanager/balancer-manager/internal/core/place"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// Unlimited is the cap of a target that has none.
	Unlimited = place.Unlimited
	// MaxSeats is how many replicas have a fixed order. Any beyond them are divided in bulk.
	MaxSeats = 1 << 15
)

// Split gives a Spread's replicas a fixed order. Seat k is where the k-th replica goes, so no share
// shrinks as the total grows. A Split is not safe for concurrent use.
type Split struct {
	// Targets are in the order of the pools, and then of the values.
	Targets []Target

	policy, inTurns place.Policy
	limits          []place.Target
	// members has each pool's targets, in the order in which they win ties.
	members [][]int
	// zone numbers each target's label and value. Targets of different pools may share one.
	zone []int

	// seats has the numbers of each target's seats, as far as they have been asked for.
	seats  [][]int32
	seated int64
	tally  tally
}

// New returns the split of a valid Spread. Found maps the name of each pool that lists no values to
// those that its nodes have.
func New(spread *v1alpha1.Spread, found map[string][]string) *Split {
	s, owner := &Split{}, spread.Namespace+"/"+spread.Name
	var pools []string
	for p := range spread.Spec.Pools {
		pool, first := &spread.Spec.Pools[p], len(s.Targets)
		pools, s.limits = append(pools, pool.Name), append(s.limits, place.Limits(pool.MinReplicas, pool.MaxReplicas))
		var values []string
		for _, target := range targetsOf(pool, found[pool.Name]) {
			values, s.Targets = append(values, target.Value), append(s.Targets, target)
			s.zone = append(s.zone, slices.IndexFunc(s.Targets, func(other Target) bool {
				return other.Pool.SpreadBy == pool.SpreadBy && other.Value == target.Value
			}))
		}
		members := place.TieOrder(values, owner)
		for i := range members {
			members[i] += first
		}
		if p%2 == 1 {
			// Pools that start from opposite ends keep their zones when the weights change.
			slices.Reverse(members)
		}
		s.members = append(s.members, members)
	}
	s.policy, s.inTurns = policyOf(spread.Spec.Policy, pools, owner), policyOf(nil, pools, owner)
	s.seats, s.tally = make([][]int32, len(s.Targets)), s.newTally()
	return s
}

// Place divides replicas among the targets, with none above its cap. Caps is nil if there are none.
// What a target cannot take goes to the other zones of its pool, and then to other pools. The sum is
// less than replicas if some find no room.
func (s *Split) Place(caps []int64, replicas int64) []int64 {
	capOf := func(t int) int64 {
		if caps == nil {
			return Unlimited
		}
		return min(caps[t], Unlimited)
	}
	limits := slices.Clone(s.limits)
	for p, members := range s.members {
		var room int64
		for _, t := range members {
			room += capOf(t)
		}
		limits[p] = place.Target{Min: min(limits[p].Min, room), Max: min(limits[p].Max, room)}
	}
	pools := s.amongPools(limits, replicas)

	// Starting from the seats means that one target's failure moves no other target's pods.
	s.seatUpTo(replicas)
	placed := s.newTally()
	for p, members := range s.members {
		for _, t := range members {
			taken, _ := slices.BinarySearch(s.seats[t], int32(min(replicas, MaxSeats))+1)
			s.add(&placed, p, t, min(int64(taken), capOf(t), pools[p]-placed.pools[p]))
		}
	}
	for p, members := range s.members {
		for placed.pools[p] < pools[p] {
			t := s.emptiest(&placed, p, capOf)
			// The emptiest zone lacks at least an even part of what is left.
			s.add(&placed, p, t, min(max(1, (pools[p]-placed.pools[p])/int64(len(members))), capOf(t)-placed.targets[t]))
		}
	}
	return placed.targets
}

// Seat returns the number, from 1, of a target's n-th replica, from 0, among the given replicas. It
// returns 0 if the target's share of them is too small to have one.
func (s *Split) Seat(target int, n, replicas int64) int64 {
	s.seatUpTo(replicas)
	if seats := s.seats[target]; n < int64(len(seats)) && int64(seats[n]) <= replicas {
		return int64(seats[n])
	}
	return 0
}

// seatUpTo gives each further replica to the pool that the policy names, and there to the emptiest zone.
func (s *Split) seatUpTo(replicas int64) {
	for s.seated < min(replicas, MaxSeats) {
		s.seated++
		for p, share := range s.amongPools(s.limits, s.seated) {
			if share > s.tally.pools[p] {
				t := s.emptiest(&s.tally, p, func(int) int64 { return Unlimited })
				s.add(&s.tally, p, t, 1)
				s.seats[t] = append(s.seats[t], int32(s.seated))
			}
		}
	}
}

// tally counts the replicas that have been placed.
type tally struct {
	pools, zones, targets []int64
}

func (s *Split) newTally() tally {
	return tally{pools: make([]int64, len(s.members)), zones: make([]int64, len(s.Targets)), targets: make([]int64, len(s.Targets))}
}

func (s *Split) add(placed *tally, pool, target int, replicas int64) {
	placed.pools[pool] += replicas
	placed.zones[s.zone[target]] += replicas
	placed.targets[target] += replicas
}

// emptiest returns the target, of those of a pool that have room, whose zone has the fewest replicas
// over all pools, and then the fewest in this pool.
func (s *Split) emptiest(placed *tally, pool int, capOf func(int) int64) int {
	best := -1
	for _, t := range s.members[pool] {
		if placed.targets[t] < capOf(t) && (best < 0 || cmp.Or(
			cmp.Compare(placed.zones[s.zone[t]], placed.zones[s.zone[best]]),
			cmp.Compare(placed.targets[t], placed.targets[best])) < 0) {
			best = t
		}
	}
	return best
}
