package split

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/core/place"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// policyOf returns a policy over the indexes of the pools. A proportional one becomes a tier, and so
// rounds to the nearest. Without one, the pools have equal weights.
func policyOf(stated *v1alpha1.PoolPolicy, pools []string, owner string) place.Policy {
	policy := v1alpha1.BalancerPolicy(ptr.Deref(stated, v1alpha1.PoolPolicy{}))
	weights := map[string]v1alpha1.Weight{}
	switch policy.PolicyName {
	case v1alpha1.PriorityPolicy, v1alpha1.TieredPolicy:
		return place.PolicyOf(&policy, pools, owner)
	case v1alpha1.ProportionalPolicy:
		weights = policy.Proportions.TargetProportions
	default:
		for _, pool := range pools {
			weights[pool] = 1
		}
	}
	return place.PolicyOf(&v1alpha1.BalancerPolicy{PolicyName: v1alpha1.TieredPolicy, Tiers: []v1alpha1.Tier{{TargetProportions: weights}}}, pools, owner)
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
