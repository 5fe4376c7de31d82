package plan

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/internal/core/place"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

type weights = map[string]v1alpha1.Weight

func newBalancer(policy v1alpha1.BalancerPolicy, targets ...string) *v1alpha1.Balancer {
	balancer := &v1alpha1.Balancer{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       v1alpha1.BalancerSpec{Selector: metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}, Policy: policy},
	}
	for _, name := range targets {
		balancer.Spec.Targets = append(balancer.Spec.Targets, v1alpha1.BalancerTarget{
			Name: name, ScaleTargetRef: v1alpha1.WorkloadReference{APIVersion: "apps/v1", Kind: "Deployment", Name: name},
		})
	}
	return balancer
}

func priority(order ...string) v1alpha1.BalancerPolicy {
	return v1alpha1.BalancerPolicy{PolicyName: v1alpha1.PriorityPolicy, Priorities: &v1alpha1.Priorities{TargetOrder: order}}
}

func proportional(w weights) v1alpha1.BalancerPolicy {
	return v1alpha1.BalancerPolicy{PolicyName: v1alpha1.ProportionalPolicy, Proportions: &v1alpha1.Proportions{TargetProportions: w}}
}

func tiered(tiers ...v1alpha1.Tier) v1alpha1.BalancerPolicy {
	return v1alpha1.BalancerPolicy{PolicyName: v1alpha1.TieredPolicy, Tiers: tiers}
}

func tier(w weights) v1alpha1.Tier { return v1alpha1.Tier{TargetProportions: w} }

func cappedTier(limit int32, w weights) v1alpha1.Tier {
	return v1alpha1.Tier{TargetProportions: w, MaxReplicas: &limit}
}

func preview(t *testing.T, balancer *v1alpha1.Balancer, replicas int32, failed ...string) (sizes []int64) {
	t.Helper()
	split, err := Preview(balancer, replicas, failed)
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range split.Targets {
		sizes = append(sizes, target.Replicas)
	}
	return sizes
}

func TestPolicies(t *testing.T) {
	tenThenEven := newBalancer(tiered(cappedTier(10, weights{"a": 1}), tier(weights{"a": 1, "b": 1})), "a", "b")
	threeThenSkewed := newBalancer(tiered(cappedTier(3, weights{"a": 1}), tier(weights{"a": 1, "b": 3})), "a", "b")
	skewed := weights{"a": 70, "b": 10, "c": 10, "d": 10}
	for _, test := range []struct {
		balancer *v1alpha1.Balancer
		replicas int32
		want     []int64
	}{
		{tenThenEven, 7, []int64{7, 0}},
		{tenThenEven, 20, []int64{15, 5}},
		{tenThenEven, 30, []int64{20, 10}},
		{threeThenSkewed, 2, []int64{2, 0}},
		{threeThenSkewed, 11, []int64{5, 6}},
		{newBalancer(tiered(tier(skewed)), "a", "b", "c", "d"), 8, []int64{5, 1, 1, 1}},
		{newBalancer(proportional(skewed), "a", "b", "c", "d"), 8, []int64{7, 1, 0, 0}},
		{newBalancer(proportional(weights{"a": 1, "b": 1}), "b", "a"), 3, []int64{1, 2}},
		{newBalancer(priority("c", "a"), "a", "b", "c"), 5, []int64{0, 0, 5}},
	} {
		if got := preview(t, test.balancer, test.replicas); !slices.Equal(got, test.want) {
			t.Errorf("%d by %+v: got %v, want %v", test.replicas, test.balancer.Spec.Policy, got, test.want)
		}
	}
}

func TestTiesSpreadOverZones(t *testing.T) {
	perZone := make([]int64, 3)
	for i := range 300 {
		balancer := newBalancer(tiered(tier(weights{"a": 1, "b": 1, "c": 1})), "a", "b", "c")
		balancer.Name = fmt.Sprint("web-", i)
		perZone[slices.Index(preview(t, balancer, 1), 1)]++
	}
	// Exact counts pin the hash: another would move the pods of every tiered Balancer in an upgrade.
	if want := []int64{112, 83, 105}; !slices.Equal(perZone, want) || slices.Min(perZone) < 70 || slices.Max(perZone) > 130 {
		t.Errorf("got %v, want %v", perZone, want)
	}
}

func TestFailedMinimumIsCovered(t *testing.T) {
	for name, policy := range map[string]v1alpha1.BalancerPolicy{"last in the order": priority("a", "b", "c"), "not in the order": priority("a", "b")} {
		balancer := newBalancer(policy, "a", "b", "c")
		balancer.Spec.Policy.Fallback = &v1alpha1.Fallback{StartupTimeoutSeconds: 60}
		balancer.Spec.Targets[2].MinReplicas = new(int32(2))
		if got, want := preview(t, balancer, 10, "c"), []int64{10, 0, 2}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestUpstreamPlacements(t *testing.T) {
	file, err := os.Open("../../../shared/upstream/placements.jsonl")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("upstream's recorded placements are not beside the checkout, in ../shared")
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })

	var lines int
	for scanner := bufio.NewScanner(file); scanner.Scan(); lines++ {
		var recorded struct {
			Replicas int64
			Order    []string
			Weights  weights
			Targets  []struct {
				Name          string
				Min, Max      *int32
				Pods, Blocked int64
			}
			Want map[string]int64
		}
		if err := json.Unmarshal(scanner.Bytes(), &recorded); err != nil {
			t.Fatal(err)
		}
		balancer := newBalancer(proportional(recorded.Weights))
		if recorded.Order != nil {
			balancer = newBalancer(priority(recorded.Order...))
		}
		for _, target := range recorded.Targets {
			balancer.Spec.Targets = append(balancer.Spec.Targets, v1alpha1.BalancerTarget{Name: target.Name, MinReplicas: target.Min, MaxReplicas: target.Max})
		}
		policy, limits := policyOf(balancer)
		for i, target := range recorded.Targets {
			limits[i].Blocked, limits[i].Working = target.Blocked > 0, target.Pods-target.Blocked
		}
		got := place.Place(policy, limits, recorded.Replicas).Replicas
		for i, target := range recorded.Targets {
			if got[i] != recorded.Want[target.Name] {
				t.Fatalf("got %v for %s", got, scanner.Text())
			}
		}
	}
	if lines != 2000 {
		t.Errorf("read %d placements, want 2000", lines)
	}
}
