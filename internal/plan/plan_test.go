package plan

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// A new leader cannot tell the surge of a rollout from a shrink, until it has read the pods.
func TestSurgeOfARolloutHoldsUpNoScaleUpForGood(t *testing.T) {
	rolling := Workload{Target: core.Target{Workload: facts.Workload{Replicas: 2, Removal: facts.UnreadyFirstInRevision, Outdated: true}}}
	for i, phase := range []facts.PodPhase{facts.Ready, facts.Ready, facts.Starting} {
		rolling.Pods = append(rolling.Pods, &facts.Pod{UID: types.UID(fmt.Sprint(i)), Phase: phase})
	}
	in := Input{Now: time.Unix(100, 0), Workloads: []Workload{rolling, {}}, Balancer: &v1alpha1.Balancer{Spec: v1alpha1.BalancerSpec{
		Replicas: new(int32(3)),
		Targets:  []v1alpha1.BalancerTarget{{Name: "a"}, {Name: "b"}},
		Policy:   v1alpha1.BalancerPolicy{PolicyName: v1alpha1.PriorityPolicy, Priorities: &v1alpha1.Priorities{TargetOrder: []string{"a", "b"}}},
		Strategy: &v1alpha1.Strategy{MaxSurge: new(intstr.FromInt32(0))},
	}}}
	first := Decide(core.Decide, in)
	in.Memory, in.Now = first.Memory, first.Next
	if doubts := Decide(core.Decide, in).Doubts; !slices.Equal(doubts, []int{0}) {
		t.Fatalf("it asks for the pods of %v", doubts)
	}
	in.Workloads[0].Source, in.Workloads[0].FreshPods = facts.Fresh, rolling.Pods
	if writes := Decide(core.Decide, in).Writes; len(writes) != 1 || writes[0].To != 3 {
		t.Errorf("got the writes %+v, want a at 3", writes)
	}
}

func TestSurplus(t *testing.T) {
	of := func(owner string) *facts.Pod {
		return &facts.Pod{Phase: facts.Ready, Owner: facts.Owner{Kind: "ReplicaSet", Name: owner}}
	}
	for name, test := range map[string]struct {
		removal facts.RemovalOrder
		pods    []*facts.Pod
		want    bool
	}{
		"a shrink that is under way": {facts.UnreadyFirstInRevision, []*facts.Pod{of("new"), of("new")}, true},
		"the surge of a rollout":     {facts.UnreadyFirstInRevision, []*facts.Pod{of("old"), of("new")}, false},
		"a shrink that has ended":    {facts.UnreadyFirstInRevision, []*facts.Pod{of("new"), {Phase: facts.Retiring}}, false},
		"a kind that is not known":   {facts.AnyOrder, []*facts.Pod{of("new"), of("new")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			in := core.Input{
				Place:   func([]int64) []int64 { return []int64{1} },
				Targets: []core.Target{{Workload: facts.Workload{Replicas: 1, Pods: test.pods, Removal: test.removal}}},
			}
			if got := (target{Target: &in.Targets[0], Outcome: &core.Decide(in).Targets[0]}).hasSurplus(); got != test.want {
				t.Errorf("got %t, want %t", got, test.want)
			}
		})
	}
}

func TestReplacedWorkloadIsNotCreditedWithRemovedPods(t *testing.T) {
	running := func(uid types.UID) (w Workload) {
		w.UID, w.Replicas, w.Removal = uid, 2, facts.UnreadyFirst
		w.Pods = []*facts.Pod{{UID: uid + "-0", Phase: facts.Ready}, {UID: uid + "-1", Phase: facts.Ready}}
		return w
	}
	in := Input{Now: time.Unix(100, 0), Workloads: []Workload{running("a"), running("b")}, Balancer: &v1alpha1.Balancer{Spec: v1alpha1.BalancerSpec{
		Replicas: new(int32(2)),
		Targets:  []v1alpha1.BalancerTarget{{Name: "a"}, {Name: "b"}},
		Policy:   v1alpha1.BalancerPolicy{PolicyName: v1alpha1.PriorityPolicy, Priorities: &v1alpha1.Priorities{TargetOrder: []string{"a", "b"}}},
	}}}
	// The cache shows a's pods all along.
	for _, replicas := range []int64{2, 0} {
		in.Workloads[0].Replicas = replicas
		in.Memory = Decide(core.Decide, in).Memory
	}
	in.Workloads[0].UID, in.Workloads[0].Replicas = "a2", 2
	if writes := Decide(core.Decide, in).Writes; len(writes) > 0 {
		t.Errorf("got the writes %+v, want none", writes)
	}
}
