package watcher

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

// spreadScript writes the history of a Spread of 4 replicas, with a surge of 1, that has settled at
// two pods in each of the zones a and b.
type spreadScript struct {
	script
	spread     *v1alpha1.Spread
	deployment *appsv1.Deployment
}

// put stores a Ready pod whose owner is of this kind.
func (s *spreadScript) put(zone string, index int, owner string) {
	p := podOf(zone, index, corev1.ConditionTrue)
	p.OwnerReferences[0].Kind, p.Spec.NodeSelector = owner, map[string]string{corev1.LabelTopologyZone: zone}
	s.add(p, false)
}

func (s *spreadScript) own(zone string, index int)   { s.put(zone, index, "ReplicaSet") }
func (s *spreadScript) extra(zone string, index int) { s.put(zone, index, "Deployment") }

// move replaces a pod as the manager does.
func (s *spreadScript) move(from string, old int, to string, index int) {
	s.extra(to, index)
	s.own(to, index)
	s.remove(from, old)
}

func (s *spreadScript) editDeployment(change func(*appsv1.DeploymentSpec)) {
	change(&s.deployment.Spec)
	s.deployment.Generation++
	s.add(s.deployment.DeepCopy(), false)
}

func (s *spreadScript) resize(replicas int32) {
	s.editDeployment(func(spec *appsv1.DeploymentSpec) { spec.Replicas = &replicas })
}

func (s *spreadScript) release() {
	s.editDeployment(func(spec *appsv1.DeploymentSpec) { spec.Template.Spec.Hostname += "x" })
}

// reportReady stores a status that answers both specs.
func (s *spreadScript) reportReady(a, b int32) {
	s.spread.Status.ObservedWorkloadGeneration = s.deployment.Generation
	s.spread.Status.Targets[0].ReadyReplicas, s.spread.Status.Targets[1].ReadyReplicas = a, b
	s.add(s.spread.DeepCopy(), false)
}

// underPolicy gives the Spread to a policy that has settled, but for a change.
func (s *spreadScript) underPolicy(change func(*v1alpha1.SpreadPolicy)) {
	policy := &v1alpha1.SpreadPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "all"},
		Spec: v1alpha1.SpreadPolicySpec{
			Selector: &metav1.LabelSelector{}, Template: v1alpha1.SpreadTemplate{Pools: s.spread.Spec.Pools, Strategy: s.spread.Spec.Strategy},
		},
		Status: v1alpha1.SpreadPolicyStatus{MatchedWorkloads: 1, BalancedWorkloads: 1, Conditions: s.spread.Status.Conditions},
	}
	s.spread.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(policy, v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.SpreadPolicyKind))}
	s.reportReady(2, 2)
	change(policy)
	s.add(policy, false)
}

func playSpread(write func(*spreadScript)) *judge {
	s := &spreadScript{spread: fixture.Spread("web", fixture.ZonalPool("zone", "a", "b")), deployment: fixture.Deployment("web").Deployment}
	s.spread.Spec.Strategy = &v1alpha1.Strategy{MaxSurge: new(intstr.FromInt32(1))}
	s.deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1))}
	for _, name := range settledConditions {
		s.spread.Status.Conditions = append(s.spread.Status.Conditions, metav1.Condition{Type: name, Status: metav1.ConditionTrue})
	}
	s.resize(4)
	for _, zone := range []string{"a", "b"} {
		s.node(zone, corev1.ConditionTrue)
		s.own(zone, 0)
		s.own(zone, 1)
		s.spread.Status.Targets = append(s.spread.Status.Targets,
			v1alpha1.SpreadTargetStatus{Value: zone, TargetStatus: v1alpha1.TargetStatus{Reason: v1alpha1.TargetShare, Message: "its share"}})
	}
	s.reportReady(2, 2)
	j := newJudge()
	j.replay(s.changes, nil)
	s.changes = nil
	write(s)
	j.replay(s.changes, s.gaps)
	return j
}

func TestEachCheckOfASpreadFailsAndOnlyOnABreach(t *testing.T) {
	for name, test := range map[string]struct {
		write func(*spreadScript)
		want  []string
	}{
		"away and back": {func(s *spreadScript) {
			s.notice("a")
			s.move("a", 0, "b", 2)
			s.move("a", 1, "b", 3)
			s.move("b", 2, "a", 2)
			s.move("b", 3, "a", 3)
		}, nil},
		"the old pod goes first": {func(s *spreadScript) {
			s.notice("a")
			s.remove("a", 0)
			s.own("b", 2)
		}, []string{"no dip"}},
		"a scale-in": {func(s *spreadScript) {
			s.resize(3)
			s.remove("a", 0)
		}, nil},
		"a pod that goes beside a scale-in": {func(s *spreadScript) {
			s.resize(3)
			s.remove("a", 0)
			s.remove("b", 0)
		}, []string{"no dip"}},
		"extra pods past the surge": {func(s *spreadScript) {
			s.notice("a")
			s.extra("b", 2)
			s.extra("b", 3)
		}, []string{"bounded"}},
		"an extra pod beside a rollout's surge": {func(s *spreadScript) {
			s.release()
			s.own("a", 2)
			s.extra("b", 2)
		}, nil},
		"away, back and away again": {func(s *spreadScript) {
			s.notice("a")
			s.move("a", 0, "b", 2)
			s.move("b", 2, "a", 2)
			s.move("a", 2, "b", 3)
		}, []string{"calm"}},
		"a move for no cause": {func(s *spreadScript) { s.move("a", 0, "b", 2) }, []string{"calm", "calm"}},
		"more moves than the pace allows": {func(s *spreadScript) {
			s.resize(5)
			s.extra("a", 2)
			s.extra("b", 2)
		}, []string{"paced"}},
		"a node is reclaimed with its pods": {func(s *spreadScript) {
			s.notice("a")
			s.add(s.changes[len(s.changes)-1].object, true)
			s.remove("a", 0)
			s.remove("a", 1)
		}, nil},
		"a fault of pods that work": {func(s *spreadScript) {
			s.spread.Status.Targets[0].History.Fault = &v1alpha1.Fault{Cause: v1alpha1.TargetNodeDown}
			s.reportReady(2, 2)
		}, []string{"blind"}},
		"a fault that begins anew": {func(s *spreadScript) {
			s.notice("a")
			for since := range int64(2) {
				s.spread.Status.Targets[0].History.Fault = &v1alpha1.Fault{Cause: v1alpha1.TargetNodeLeaving, Since: metav1.Unix(since+1, 0)}
				s.reportReady(2, 2)
			}
		}, []string{"restartable"}},
		"a status with no reason": {func(s *spreadScript) {
			s.spread.Status.Targets[0].Reason = ""
			s.reportReady(2, 2)
		}, []string{"explained"}},
	} {
		t.Run(name, func(t *testing.T) {
			if breaches := playSpread(test.write).Breaches; !slices.EqualFunc(breaches, test.want, strings.HasPrefix) {
				t.Errorf("got %q, want %q", breaches, test.want)
			}
		})
	}
}

func TestOnlyAnEvenSpreadHasConverged(t *testing.T) {
	for name, test := range map[string]struct {
		write func(*spreadScript)
		want  bool
	}{
		"even":                 {func(*spreadScript) {}, true},
		"within one":           {func(s *spreadScript) { s.resize(5); s.own("b", 2); s.reportReady(2, 3) }, true},
		"two apart":            {func(s *spreadScript) { s.move("a", 0, "b", 2); s.reportReady(1, 3) }, false},
		"an extra pod is left": {func(s *spreadScript) { s.extra("a", 2) }, false},
		"a pod in no zone":     {func(s *spreadScript) { s.resize(5); s.own("c", 0); s.reportReady(2, 2) }, false},
		"an unseen release":    {func(s *spreadScript) { s.release() }, false},
		"a deleted Spread":     {func(s *spreadScript) { s.add(s.spread.DeepCopy(), true) }, false},
		"under a policy":       {func(s *spreadScript) { s.underPolicy(func(*v1alpha1.SpreadPolicy) {}) }, true},
		"a policy with another template": {func(s *spreadScript) {
			s.underPolicy(func(p *v1alpha1.SpreadPolicy) { p.Spec.Template.Strategy = nil })
		}, false},
		"a policy that miscounts": {func(s *spreadScript) {
			s.underPolicy(func(p *v1alpha1.SpreadPolicy) { p.Status.BalancedWorkloads = 0 })
		}, false},
		"a status that is off": {func(s *spreadScript) { s.reportReady(2, 1) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			if err := playSpread(test.write).converged(); (err == nil) != test.want {
				t.Errorf("got %v, want converged to be %t", err, test.want)
			}
		})
	}
}
