package place

import "slices"

// Split places one replica count under one policy, with and without faults.
type Split struct {
	policy Policy
	limits []Target
	// shares is the placement while all targets work, and total its sum.
	shares []int64
	total  int64
}

// NewSplit works out the shares.
func NewSplit(policy Policy, limits []Target, replicas int64) Split {
	s := Split{policy: policy, limits: limits, shares: Place(policy, limits, replicas).Replicas}
	for _, share := range s.shares {
		s.total += share
	}
	return s
}

// Within places the shares again, and counts on no target for more than its cap. What it returns for
// a target may include replicas beyond the cap, which have stand-ins elsewhere.
func (s Split) Within(caps []int64) []int64 {
	if !slices.ContainsFunc(caps, func(n int64) bool { return n < Unlimited }) {
		return s.shares
	}
	targets := slices.Clone(s.limits)
	for i, n := range caps {
		if n >= s.shares[i] {
			// It fails only as a stand-in, so it is full: the stand-ins that work stay on it.
			targets[i].Max = min(targets[i].Max, n)
		} else {
			targets[i].Blocked, targets[i].Working = true, n
		}
	}
	result := Place(s.policy, targets, s.total)

	// Stand-ins only go down the tiers. A failed minimum in the last tier, or in none, is covered
	// by letting those replicas start from the top.
	var failedMinimum, unnamed bool
	for i := range targets {
		if t := &targets[i]; t.Blocked && t.Min > t.Working {
			t.Min = t.Working
			failedMinimum, unnamed = true, unnamed || !s.policy.names(i)
		}
	}
	if unnamed || failedMinimum && result.Unplaced > 0 {
		return Place(s.policy, targets, s.total).Replicas
	}
	return result.Replicas
}

func (p Policy) names(target int) bool {
	return slices.ContainsFunc(p.Tiers, func(tier Tier) bool {
		return slices.ContainsFunc(tier.Members, func(member Member) bool { return member.Target == target })
	})
}
