package split

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/core/place"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// tiersOf expresses any policy as tiers of pools.
func tiersOf(spec *v1alpha1.SpreadSpec) []v1alpha1.Tier {
	policy := ptr.Deref(spec.Policy, v1alpha1.PoolPolicy{})
	switch policy.PolicyName {
	case v1alpha1.TieredPolicy:
		return policy.Tiers
	case v1alpha1.ProportionalPolicy:
		return []v1alpha1.Tier{{TargetProportions: policy.Proportions.TargetProportions}}
	case v1alpha1.PriorityPolicy:
		var tiers []v1alpha1.Tier
		for _, name := range policy.Priorities.TargetOrder {
			tiers = append(tiers, v1alpha1.Tier{TargetProportions: map[string]v1alpha1.Weight{name: 1}})
		}
		return tiers
	}
	equal := map[string]v1alpha1.Weight{}
	for _, pool := range spec.Pools {
		equal[pool.Name] = 1
	}
	return []v1alpha1.Tier{{TargetProportions: equal}}
}

// policyOf returns a policy over the indexes of the pools, which win ties in the given order.
func policyOf(spec *v1alpha1.SpreadSpec, tiers []v1alpha1.Tier, order []int) place.Policy {
	policy := place.Policy{Rounding: place.Webster}
	for _, stated := range tiers {
		tier := place.Tier{Max: int64(ptr.Deref(stated.MaxReplicas, place.Unlimited))}
		for _, p := range order {
			if weight, named := stated.TargetProportions[spec.Pools[p].Name]; named {
				tier.Members = append(tier.Members, place.Member{Target: p, Weight: int64(weight)})
			}
		}
		policy.Tiers = append(policy.Tiers, tier)
	}
	return policy
}

// amongPools divides replicas among pools with these limits. A Spread cannot add replicas, so
// minimums that pass the total are filled in turns.
func (s *Split) amongPools(limits []place.Target, replicas int64) []int64 {
	var minimums int64
	for _, limit := range limits {
		minimums += limit.Min
	}
	if replicas >= minimums {
		return place.Place(s.policy, limits, replicas).Replicas
	}
	limits = slices.Clone(limits)
	for p := range limits {
		limits[p] = place.Target{Max: limits[p].Min}
	}
	return place.Place(s.inTurns, limits, replicas).Replicas
}
