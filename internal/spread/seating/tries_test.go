package seating

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

// While the ReplicaSet is short of a pod, the extra one counts as a successor and not as a try.
func TestOneExtraPodTestsAnotherPoolForACrashingRevision(t *testing.T) {
	in := misplacedInput(pace.Turn{})
	in.Turn, in.Targets = nil, append(in.Targets, in.Targets[0])
	in.Split = split.New(fixture.Spread("web", v1alpha1.Pool{Name: "regular"}, v1alpha1.Pool{Name: "spot"}), nil)
	in.Strategy = &v1alpha1.Strategy{MaxSurge: new(intstr.FromInt32(10))}
	crashing := &Pod{Pod: facts.Pod{UID: "crashing", Node: "regular", Phase: facts.Starting}, Name: "crashing"}
	in.Revisions = append([]Revision{{Size: 2, Pods: []*Pod{crashing}}}, in.Revisions...)
	if got := countVerb(Decide(in), Create); got != 1 {
		t.Fatalf("got %d extra pods, want 1", got)
	}

	extra := &Pod{Pod: facts.Pod{UID: "extra", Node: "spot", Phase: facts.Starting, Created: in.Now.Unix()}, Name: "extra", Target: 1, Extra: true}
	in.Revisions[0].Pods = append(in.Revisions[0].Pods, extra)
	if decision := Decide(in); countVerb(decision, Create)+countVerb(decision, Delete) != 0 {
		t.Errorf("with that pod there, the actions are %+v", decision.Actions)
	}
}
