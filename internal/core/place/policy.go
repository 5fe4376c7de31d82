package place

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// PolicyOf expresses a valid policy over the named targets as tiers. Owner is the namespace and name
// of the object that has the policy, as NAMESPACE/NAME.
func PolicyOf(spec *v1alpha1.BalancerPolicy, names []string, owner string) Policy {
	switch spec.PolicyName {
	case v1alpha1.PriorityPolicy:
		policy := Policy{Rounding: DHondt}
		for _, name := range spec.Priorities.TargetOrder {
			policy.Tiers = append(policy.Tiers, Tier{Members: []Member{{Target: slices.Index(names, name), Weight: 1}}, Max: Unlimited})
		}
		return policy

	case v1alpha1.ProportionalPolicy:
		tier := Tier{Max: Unlimited}
		for i, name := range names {
			tier.Members = append(tier.Members, Member{Target: i, Weight: int64(spec.Proportions.TargetProportions[name])})
		}
		slices.SortFunc(tier.Members, func(a, b Member) int { return strings.Compare(names[a.Target], names[b.Target]) })
		return Policy{Tiers: []Tier{tier}, Rounding: DHondt}
	}

	policy, order := Policy{Rounding: Webster}, TieOrder(names, owner)
	for _, spec := range spec.Tiers {
		tier := Tier{Max: int64(ptr.Deref(spec.MaxReplicas, Unlimited))}
		for _, i := range order {
			if weight, named := spec.TargetProportions[names[i]]; named {
				tier.Members = append(tier.Members, Member{Target: i, Weight: int64(weight)})
			}
		}
		policy.Tiers = append(policy.Tiers, tier)
	}
	return policy
}

// TieOrder shuffles the indexes of names by a hash, so that many small services do not all favour
// one zone, and each always favours the same. Changing the hash would move live pods.
func TieOrder(names []string, owner string) []int {
	order := make([]int, len(names))
	hashes := make([][sha256.Size]byte, len(names))
	for i, name := range names {
		order[i], hashes[i] = i, sha256.Sum256([]byte(owner+"/"+name))
	}
	slices.SortFunc(order, func(a, b int) int { return bytes.Compare(hashes[a][:], hashes[b][:]) })
	return order
}

// Limits returns a target with an optional minimum and maximum.
func Limits(minimum, maximum *int32) Target {
	return Target{Min: int64(ptr.Deref(minimum, 0)), Max: int64(ptr.Deref(maximum, Unlimited))}
}
