package simulation

import (
	"math/rand/v2"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const mostReplicas = 16

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func randomSpec(random *rand.Rand, names []string) v1alpha1.BalancerSpec {
	spec := v1alpha1.BalancerSpec{
		Replicas: new(random.Int32N(mostReplicas + 1)),
		Selector: metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
		Policy:   randomPolicy(random, names),
	}
	for _, name := range names {
		target := v1alpha1.BalancerTarget{Name: name, ScaleTargetRef: v1alpha1.WorkloadReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name}}
		if random.IntN(4) == 0 {
			target.MinReplicas = new(random.Int32N(3))
		}
		if random.IntN(4) == 0 {
			target.MaxReplicas = new(2 + random.Int32N(8))
		}
		spec.Targets = append(spec.Targets, target)
	}
	if random.IntN(3) == 0 {
		spec.Strategy = pick(random,
			&v1alpha1.Strategy{MaxSurge: new(intstr.FromInt32(1))},
			&v1alpha1.Strategy{MaxSurge: new(intstr.FromString("25%")), MaxUnavailable: new(intstr.FromString("25%"))},
			&v1alpha1.Strategy{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(2))},
			&v1alpha1.Strategy{MaxSurge: new(intstr.FromString("300%"))})
	}
	if random.IntN(5) > 0 {
		spec.Policy.Fallback = &v1alpha1.Fallback{
			StartupTimeoutSeconds:       pick[int32](random, 8, 15),
			UnschedulableTimeoutSeconds: pick(random, nil, new(int32(3))),
			UnreadyTimeoutSeconds:       pick(random, nil, new(int32(2))),
			StabilizationSeconds:        pick(random, new(int32(0)), new(int32(5)), nil),
			MaxProbes:                   pick(random, nil, nil, new(intstr.FromInt32(2)), new(intstr.FromString("50%")), new(intstr.FromString("100%"))),
		}
	}
	return spec
}

func randomPolicy(random *rand.Rand, names []string) v1alpha1.BalancerPolicy {
	some := func(least int) []string {
		var chosen []string
		for _, i := range random.Perm(len(names))[:max(least, len(names)-random.IntN(2)*random.IntN(len(names)))] {
			chosen = append(chosen, names[i])
		}
		return chosen
	}
	weigh := func(names []string) map[string]v1alpha1.Weight {
		weights := map[string]v1alpha1.Weight{}
		for _, name := range names {
			weights[name] = pick[v1alpha1.Weight](random, 0, 1, 1, 1, 2, 7)
		}
		weights[names[0]] = max(1, weights[names[0]])
		return weights
	}
	switch random.IntN(3) {
	case 0:
		return v1alpha1.BalancerPolicy{PolicyName: v1alpha1.PriorityPolicy, Priorities: &v1alpha1.Priorities{TargetOrder: some(2)}}
	case 1:
		return v1alpha1.BalancerPolicy{PolicyName: v1alpha1.ProportionalPolicy, Proportions: &v1alpha1.Proportions{TargetProportions: weigh(some(2))}}
	}
	policy := v1alpha1.BalancerPolicy{PolicyName: v1alpha1.TieredPolicy}
	for range random.IntN(3) {
		policy.Tiers = append(policy.Tiers, v1alpha1.Tier{TargetProportions: weigh(some(1)[:1]), MaxReplicas: pick(random, nil, new(random.Int32N(6)))})
	}
	policy.Tiers = append(policy.Tiers, v1alpha1.Tier{TargetProportions: weigh(some(1))})
	return policy
}
