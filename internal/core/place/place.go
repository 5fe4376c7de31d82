// Package place divides replicas among targets. It is pure: it does no I/O and reads no clock.
package place

import "math"

// Unlimited is the Max of a target or a tier that has none.
const Unlimited = math.MaxInt32

// Policy is an ordered list of tiers. Each fills before the next gets any replica.
type Policy struct {
	Tiers    []Tier
	Rounding Rounding
}

// Tier divides its replicas by weight.
type Tier struct {
	// Members are in the order in which they win ties.
	Members []Member
	Max     int64
}

// Member is a target's place in a tier.
type Member struct {
	// Target indexes the targets.
	Target int
	Weight int64
}

// Target holds a target's limits and health. No number in it is above Unlimited.
type Target struct {
	Min, Max int64
	// Blocked makes others stand in for all that is placed on the target beyond Working.
	Blocked bool
	Working int64
}

// Result is a placement.
type Result struct {
	// Replicas has each target's count, stand-ins included.
	Replicas []int64
	// Unplaced counts the replicas and stand-ins that found no room.
	Unplaced int64
}

// Place divides replicas among targets. Its cost does not grow with replicas.
func Place(policy Policy, targets []Target, replicas int64) Result {
	placed := make([]int64, len(targets))
	for i, target := range targets {
		placed[i] = target.Min
		replicas -= target.Min
	}
	left := max(0, replicas)

	// counted is how much of placed an earlier tier has accounted for.
	counted := make([]int64, len(targets))
	covered := make([]int64, len(targets))
	seats := make([]seat, 0, len(targets))
	for _, tier := range policy.Tiers {
		seats = seats[:0]
		room := tier.Max
		for _, member := range tier.Members {
			i := member.Target
			seats = append(seats, seat{weight: member.Weight, held: placed[i] - counted[i], limit: targets[i].Max - counted[i]})
			room -= placed[i] - counted[i]
		}
		left -= policy.Rounding.handOut(seats, min(left, max(0, room)))

		var standIns int64
		for s, member := range tier.Members {
			if i := member.Target; targets[i].Blocked {
				failing := max(0, counted[i]+seats[s].held-targets[i].Working)
				standIns += failing - covered[i]
				covered[i] = failing
				seats[s].limit = seats[s].held
			}
		}
		left += standIns - policy.Rounding.handOut(seats, standIns)

		for s, member := range tier.Members {
			counted[member.Target] += seats[s].held
			placed[member.Target] = counted[member.Target]
		}
	}
	return Result{Replicas: placed, Unplaced: left}
}
