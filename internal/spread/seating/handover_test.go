package seating

import (
	"testing"
	"time"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
)

func TestAHandOverWaitsForAPodThatStartsInItsSeat(t *testing.T) {
	for name, c := range map[string]struct {
		age             time.Duration
		size, handOvers int64
	}{
		"the ReplicaSet would delete that pod": {time.Second, 3, 0},
		"the ReplicaSet is short of a pod":     {time.Second, 4, 1},
		"the pod has run out of time":          {time.Minute, 3, 1},
	} {
		in := misplacedInput(pace.Turn{})
		r := &in.Revisions[0]
		in.Replicas, r.Size = c.size, c.size
		r.Pods[0].Phase, r.Pods[0].Created, r.Pods[0].Target = facts.Starting, in.Now.Add(-c.age).Unix(), 0
		r.Pods = append(r.Pods, &Pod{Pod: facts.Pod{UID: "extra", Node: "spot", Phase: facts.Ready}, Name: "extra", Extra: true})
		if got := countVerb(Decide(in), HandOver); got != c.handOvers {
			t.Errorf("%s: got %d hand-overs, want %d", name, got, c.handOvers)
		}
	}
}

// A cache that is behind may not show that the starting pod has turned Ready. The ReplicaSet would
// then keep it, and delete an available one.
func TestAHandOverWithoutAVictimTakesFreshPods(t *testing.T) {
	for source, want := range map[facts.PodSource]struct {
		doubted   bool
		handOvers int64
	}{facts.Cached: {true, 0}, facts.Fresh: {false, 1}, facts.Unconfirmed: {false, 0}} {
		in := misplacedInput(pace.Turn{})
		in.Source, in.MinReady = source, 2*time.Second
		r := &in.Revisions[0]
		r.Pods[0].Phase, r.Pods[0].Created = facts.Starting, in.Now.Unix()
		r.Pods = append(r.Pods, &Pod{Pod: facts.Pod{UID: "extra", Node: "spot", Phase: facts.Ready}, Name: "extra", Extra: true})
		decision := Decide(in)
		if got := countVerb(decision, HandOver); decision.Doubted != want.doubted || got != want.handOvers {
			t.Errorf("source %d: got doubted=%t and %d hand-overs, want %+v", source, decision.Doubted, got, want)
		}
	}
}
