package watcher

import (
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// spec is one generation of a Balancer's spec, or the same of a Spread and its Deployment.
type spec struct {
	v1alpha1.BalancerSpec
	generation int64
}

func (s spec) replicas() int64 { return int64(ptr.Deref(s.Replicas, 0)) }

func (s spec) strategy() (surge, unavailable int64) {
	strategy := ptr.Deref(s.Strategy, v1alpha1.Strategy{})
	scaled := func(amount *intstr.IntOrString, unset string, roundUp bool) int64 {
		// The CRD admits only numbers and percentages.
		value, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(amount, intstr.Parse(unset)), int(s.replicas()), roundUp)
		return int64(value)
	}
	return scaled(strategy.MaxSurge, "100%", true), scaled(strategy.MaxUnavailable, "0", false)
}

// probes is the most that a failed target keeps.
func (s spec) probes() int64 {
	amount := intstr.ValueOrDefault(ptr.Deref(s.Policy.Fallback, v1alpha1.Fallback{}).MaxProbes, intstr.FromInt32(1))
	value, _ := intstr.GetScaledValueFromIntOrPercent(amount, int(s.replicas()), true) // The CRD has checked it.
	return int64(value)
}

// floor is the number of Ready pods that no write may go below.
func (s spec) floor() int64 {
	_, unavailable := s.strategy()
	return s.replicas() - unavailable
}

// ceiling is the most pods that stand-ins and moves may have on nodes.
func (s spec) ceiling() int64 {
	ceiling, _ := s.strategy()
	for _, target := range s.Targets {
		ceiling += int64(ptr.Deref(target.MinReplicas, 0))
	}
	return s.replicas() + ceiling
}

func (s spec) maximum(workloadName string) int64 {
	for _, target := range s.Targets {
		if target.ScaleTargetRef.Name == workloadName && target.MaxReplicas != nil {
			return int64(*target.MaxReplicas)
		}
	}
	return math.MaxInt32
}

// checkSplit compares the targets' sizes, by their names, with the policy.
func (s spec) checkSplit(sizes map[string]int64) error {
	if s.Policy.PolicyName == v1alpha1.TieredPolicy {
		return s.checkTiers(sizes)
	}
	want := s.split()
	for name, size := range sizes {
		if size != want[name] {
			return fmt.Errorf("the split is %v, and the policy's is %v", sizes, want)
		}
	}
	return nil
}

// split hands out the replicas of a priority or a proportional policy one by one.
func (s spec) split() map[string]int64 {
	split, left := map[string]int64{}, s.replicas()
	for _, target := range s.Targets {
		split[target.Name] = int64(ptr.Deref(target.MinReplicas, 0))
		left -= split[target.Name]
	}
	claim := func(name string) float64 {
		if s.Policy.PolicyName == v1alpha1.ProportionalPolicy {
			return float64(s.Policy.Proportions.TargetProportions[name]) / float64(split[name]+1)
		}
		return max(0, 1/float64(slices.Index(s.Policy.Priorities.TargetOrder, name)*2+1))
	}
	for ; left > 0; left-- {
		next, best := "", 0.0
		for _, target := range s.Targets {
			c := claim(target.Name)
			if split[target.Name] < s.maximum(target.ScaleTargetRef.Name) && (c > best || c == best && target.Name < next) {
				next, best = target.Name, c
			}
		}
		split[next]++
	}
	return split
}

// checkTiers allows either rounding of a target's exact share, since ties differ from one Balancer
// to the next. It is for tiers that share no target, of up to three targets with no limits.
func (s spec) checkTiers(sizes map[string]int64) error {
	left := s.replicas()
	for i, tier := range s.Policy.Tiers {
		due := min(left, int64(ptr.Deref(tier.MaxReplicas, math.MaxInt32)))
		left -= due
		var weights, got int64
		for name, weight := range tier.TargetProportions {
			weights, got = weights+int64(weight), got+sizes[name]
		}
		for name, weight := range tier.TargetProportions {
			if exact := float64(due*int64(weight)) / float64(weights); got != due || math.Abs(float64(sizes[name])-exact) >= 1 {
				return fmt.Errorf("the split is %v, but tier %d is due %d, and %s %.2f of that", sizes, i, due, name, exact)
			}
		}
	}
	return nil
}

// unknownSpec is the laxest that there can be.
func unknownSpec(generation int64) spec {
	return spec{v1alpha1.BalancerSpec{Strategy: &v1alpha1.Strategy{MaxSurge: new(intstr.FromInt32(math.MaxInt32))}}, generation}
}
