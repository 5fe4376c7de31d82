package watcher

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

// script writes the history of a Balancer of 4 replicas, with a surge of 2, that has settled at two
// pods in each of a and b. Each workload has a node of its own name.
type script struct {
	balancer fixture.BalancerBuilder
	changes  []change
	gaps     []gap
}

func (s *script) add(o object, deleted bool) {
	s.changes = append(s.changes, change{object: o, deleted: deleted, version: uint64(len(s.changes) + 1)})
}

func (s *script) scale(workload string, sizes ...int32) {
	for _, size := range sizes {
		s.add(fixture.Deployment(workload).Replicas(size).Deployment, false)
	}
}

func podOf(workload string, index int, ready corev1.ConditionStatus) *corev1.Pod {
	name := fmt.Sprint(workload, index)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), OwnerReferences: []metav1.OwnerReference{{Name: workload}}},
		Spec:       corev1.PodSpec{NodeName: workload},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	}
}

func (s *script) ready(workload string, indexes ...int) {
	for _, index := range indexes {
		s.add(podOf(workload, index, corev1.ConditionTrue), false)
	}
}

func (s *script) remove(workload string, index int) {
	s.add(podOf(workload, index, corev1.ConditionTrue), true)
}

func (s *script) node(name string, ready corev1.ConditionStatus, taints ...corev1.Taint) {
	s.add(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: name}},
		Spec:       corev1.NodeSpec{Taints: taints},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}, false)
}

func (s *script) notice(node string) {
	s.node(node, corev1.ConditionTrue, corev1.Taint{Key: v1alpha1.EvacuateTaint})
}

func (s *script) edit(change func(fixture.BalancerBuilder)) {
	change(s.balancer)
	s.balancer.Generation++
	s.add(s.balancer.DeepCopy(), false)
}

// report stores a status that answers the spec, with a change to that of a.
func (s *script) report(change func(a *v1alpha1.TargetStatus)) {
	s.balancer.Status.ObservedGeneration = s.balancer.Generation
	change(&s.balancer.Status.Targets[0])
	s.add(s.balancer.DeepCopy(), false)
}

func (s *script) reportFault(since int64) {
	s.report(func(a *v1alpha1.TargetStatus) {
		a.History.Fault = &v1alpha1.Fault{Cause: v1alpha1.TargetNodeDown, Since: metav1.NewTime(time.Unix(since, 0))}
	})
}

func unchanged(*v1alpha1.TargetStatus) {}

func play(write func(*script)) *judge {
	s := &script{balancer: fixture.Balancer("web", "a", "b").Replicas(4).Strategy("2", "0")}
	s.balancer.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
	for _, name := range []string{"a", "b"} {
		s.node(name, corev1.ConditionTrue)
		s.scale(name, 2)
		s.ready(name, 0, 1)
		s.balancer.Status.Targets = append(s.balancer.Status.Targets,
			v1alpha1.TargetStatus{Name: name, Replicas: 2, ReadyReplicas: 2, Reason: v1alpha1.TargetShare, Message: "its share"})
	}
	s.report(unchanged)
	j := newJudge()
	j.replay(s.changes, nil)
	s.changes = nil
	write(s)
	j.replay(s.changes, s.gaps)
	return j
}

func TestEachCheckFailsAndOnlyOnABreach(t *testing.T) {
	move := func(b fixture.BalancerBuilder) { b.Priority("b", "a") }
	for name, test := range map[string]struct {
		write func(*script)
		want  []string
	}{
		"a safe move": {func(s *script) {
			s.edit(move)
			s.scale("b", 4)
			s.ready("b", 2)
			s.scale("a", 1)
			s.remove("a", 1)
		}, nil},
		"a shrink before its successor is Ready": {func(s *script) {
			s.edit(move)
			s.scale("b", 4)
			s.scale("a", 1)
			s.ready("b", 2)
		}, []string{"no dip"}},
		"a shrink that counts on pods that are going": {func(s *script) {
			s.edit(func(b fixture.BalancerBuilder) { b.Replicas(2) })
			s.scale("a", 0)
			s.scale("b", 0)
		}, []string{"no dip"}},
		"a Ready pod that goes": {func(s *script) { s.remove("a", 0) }, []string{"no dip"}},
		"a lowered maximum": {func(s *script) {
			s.edit(func(b fixture.BalancerBuilder) { b.Max("a", 1) })
			s.scale("a", 1)
			s.remove("a", 1)
		}, nil},
		"a shrink for a spec that has only just been replaced": {func(s *script) {
			s.edit(func(b fixture.BalancerBuilder) { b.Replicas(3) })
			s.edit(func(b fixture.BalancerBuilder) { b.Replicas(4) })
			s.scale("a", 1)
		}, nil},
		"a shrink for a spec whose successor has been answered": {func(s *script) {
			s.edit(func(b fixture.BalancerBuilder) { b.Replicas(3) })
			s.edit(func(b fixture.BalancerBuilder) { b.Replicas(4) })
			s.report(unchanged)
			s.scale("a", 1)
		}, []string{"no dip"}},
		"a shrink in a gap": {func(s *script) {
			s.edit(move)
			s.scale("a", 1)
			s.gaps = []gap{{1, 2}}
		}, nil},
		"growth past the surge": {func(s *script) {
			s.edit(move)
			s.scale("b", 5)
		}, []string{"bounded"}},
		"a fallback from a dead node": {func(s *script) {
			s.node("a", corev1.ConditionUnknown)
			s.reportFault(1)
			s.scale("b", 5)
			s.ready("b", 2, 3)
			s.scale("a", 1)
			s.remove("a", 1)
			s.reportFault(1)
		}, nil},
		"up, down and up again": {func(s *script) {
			s.node("a", corev1.ConditionUnknown)
			s.scale("b", 4, 3, 4)
		}, []string{"calm"}},
		"a probe that comes and goes": {func(s *script) {
			s.node("a", corev1.ConditionUnknown)
			s.scale("a", 1, 0, 1, 0, 1, 2)
		}, nil},
		"a failed target that goes up, down and up again": {func(s *script) {
			s.node("a", corev1.ConditionUnknown)
			s.scale("a", 1, 2, 1, 2)
		}, []string{"calm"}},
		"leaving pods that go once they are covered": {func(s *script) {
			s.notice("a")
			s.scale("b", 4)
			s.ready("b", 2, 3)
			s.scale("a", 1)
			s.remove("a", 1)
		}, nil},
		"leaving pods that go before they are covered": {func(s *script) {
			s.notice("a")
			s.scale("b", 4)
			s.scale("a", 1)
		}, []string{"no dip"}},
		"a write for no cause": {func(s *script) { s.scale("b", 3) }, []string{"calm"}},
		"a timer that is reset": {func(s *script) {
			s.node("a", corev1.ConditionUnknown)
			s.reportFault(1)
			s.reportFault(2)
		}, []string{"restartable"}},
		"a fault of pods that work": {func(s *script) { s.reportFault(1) }, []string{"blind"}},
		"a status with no reason":   {func(s *script) { s.report(func(a *v1alpha1.TargetStatus) { a.Reason = "" }) }, []string{"explained"}},
	} {
		t.Run(name, func(t *testing.T) {
			breaches := play(test.write).Breaches
			if !slices.EqualFunc(breaches, test.want, strings.HasPrefix) {
				t.Errorf("got %q, want %q", breaches, test.want)
			}
		})
	}
}

func TestOnlyThePolicysSplitHasConverged(t *testing.T) {
	tier := func(a, b v1alpha1.Weight) v1alpha1.Tier {
		return v1alpha1.Tier{TargetProportions: fixture.Weights{"a": a, "b": b}}
	}
	for name, test := range map[string]struct {
		change func(fixture.BalancerBuilder)
		want   bool
	}{
		"even weights":         {func(fixture.BalancerBuilder) {}, true},
		"uneven weights":       {func(b fixture.BalancerBuilder) { b.Proportional(fixture.Weights{"a": 3, "b": 1}) }, false},
		"a priority":           {func(b fixture.BalancerBuilder) { b.Priority("b", "a") }, false},
		"a priority, capped":   {func(b fixture.BalancerBuilder) { b.Priority("b", "a").Max("b", 2) }, true},
		"an even tier":         {func(b fixture.BalancerBuilder) { b.Tiered(tier(1, 1)) }, true},
		"an uneven tier":       {func(b fixture.BalancerBuilder) { b.Tiered(tier(3, 1)) }, false},
		"a different total":    {func(b fixture.BalancerBuilder) { b.Replicas(5) }, false},
		"a status that is off": {func(b fixture.BalancerBuilder) { b.Status.Targets[1].ReadyReplicas = 1 }, false},
	} {
		t.Run(name, func(t *testing.T) {
			err := play(func(s *script) {
				s.edit(test.change)
				s.report(unchanged)
			}).converged()
			if (err == nil) != test.want {
				t.Errorf("got %v, want converged to be %t", err, test.want)
			}
		})
	}
}
