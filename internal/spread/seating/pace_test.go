package seating

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

// misplacedInput has three Ready pods outside the one pool, on the nodes n0 to n2.
func misplacedInput(turn pace.Turn) *Input {
	in := &Input{
		Now: time.Unix(1000, 0), Split: split.New(fixture.Spread("web", v1alpha1.Pool{Name: "spot"}), nil), Fallback: &v1alpha1.Fallback{StartupTimeoutSeconds: 60},
		Targets: []Target{{HasNodes: true, Open: true}}, Replicas: 3, Revisions: []Revision{{Size: 3}}, Source: facts.Fresh, Steering: true, Turn: &turn,
	}
	for i := range 3 {
		name := fmt.Sprint("n", i)
		in.Revisions[0].Pods = append(in.Revisions[0].Pods, &Pod{Pod: facts.Pod{UID: types.UID(name), Node: name, Phase: facts.Ready}, Name: name, Target: Anywhere})
	}
	return in
}

func countVerb(decision Decision, verb Verb) int64 {
	return count(decision.Actions, func(a Action) bool { return a.Verb == verb })
}

func TestMovesWaitForTheirTurnAndCoverDoesNot(t *testing.T) {
	in := misplacedInput(pace.Turn{Start: pace.Pods{Moves: 1}})
	in.Nodes = facts.Nodes{"n0": facts.NodeNotice}
	decision := Decide(in)
	want := pace.Claim{Replicas: 3, Held: pace.Pods{Moves: 1}, Wanted: pace.Pods{Moves: 1}, Started: true}
	if creates := countVerb(decision, Create); creates != 2 || decision.Claim != want {
		t.Errorf("got %d new pods and the claim %+v, want 2 and %+v", creates, decision.Claim, want)
	}
}

func TestAMoveThatNoTargetIsBlamedForExpires(t *testing.T) {
	// The startup timeout, the default stabilization and the grace add up to 120 seconds.
	for age, want := range map[int64]pace.Claim{119: {Held: pace.Pods{Moves: 1}}, 120: {Leaving: 1, Expired: true}} {
		in := misplacedInput(pace.Turn{})
		for _, p := range in.Revisions[0].Pods {
			p.Phase, p.Since = facts.Unready, 999
		}
		in.Revisions[0].Pods = append(in.Revisions[0].Pods,
			&Pod{Pod: facts.Pod{UID: "extra", Node: "spot", Phase: facts.Starting, Created: 1000 - age, Since: 1000 - age}, Name: "extra", Extra: true, Steered: true})
		want.Replicas = 3
		if decision := Decide(in); decision.Claim != want || countVerb(decision, Delete) != want.Leaving {
			t.Errorf("at %d seconds, got the claim %+v and %+v, want %+v", age, decision.Claim, decision.Actions, want)
		}
	}
}

func TestProbesGoRoundTheTargets(t *testing.T) {
	var probed []int
	for round := range int64(4) {
		d := &decider{}
		for target := range 3 {
			d.actions = append(d.actions, Action{Verb: Create, Seat: Seat{Target: target}, purpose: probe})
		}
		d.holdBack(probe, 1, round)
		for _, action := range d.actions {
			probed = append(probed, action.Seat.Target)
		}
	}
	if want := []int{0, 1, 2, 0}; !slices.Equal(probed, want) {
		t.Errorf("probed %v, want %v", probed, want)
	}
}
