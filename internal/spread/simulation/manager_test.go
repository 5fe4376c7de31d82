package simulation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// manager plays the controller around the pure steps. All that it keeps between them is the status,
// as the API would store it, and its cache may be behind.
type manager struct {
	*cluster
	spread *v1alpha1.Spread
	split  *split.Split

	freedom    seating.Freedom
	autoscaled bool
	// pacer is nil if its moves are not paced.
	pacer *pace.Pacer[string]
	// down is set while it neither syncs nor admits.
	down bool
	// cannotList is set while it has only its cache to read pods from.
	cannotList bool
	// refusing is a target for which the API server refuses extra pods.
	refusing int
	// lag is how many seconds its cache is behind, though never behind its own writes.
	lag    int
	cached []snapshot

	stored []byte
	// log has the latest decisions, for a failure's report.
	log []string
}

// snapshot is what a cache holds at one moment.
type snapshot struct {
	input    seating.Input
	versions map[string]int
}

func (m *manager) look() snapshot {
	s := snapshot{versions: map[string]int{}, input: seating.Input{
		Split: m.split, Fallback: m.spread.Spec.Policy.Fallback, Strategy: m.spread.Spec.Strategy, Nodes: facts.Nodes{},
		Targets: make([]seating.Target, len(m.split.Targets)), Replicas: m.replicas, MinReady: time.Duration(m.minReady) * time.Second,
		Freedom: m.freedom, Autoscaled: m.autoscaled, Steering: true, TightBudget: m.budget != nil && *m.budget >= m.replicas,
	}}
	for _, n := range m.nodes {
		if n.state != facts.NodeUp {
			s.input.Nodes[n.name] = n.state
		}
		if n.target != seating.Anywhere {
			t := &s.input.Targets[n.target]
			t.HasNodes, t.Open, t.Refused = true, t.Open || n.state == facts.NodeUp, n.target == m.refusing
		}
	}
	for i, set := range m.sets {
		s.input.Revisions = append(s.input.Revisions, seating.Revision{Name: fmt.Sprint("set-", i), Size: set.size, Created: time.Unix(set.created, 0)})
	}
	for _, p := range slices.Concat(m.pods, m.terminating) {
		r := &s.input.Revisions[p.set]
		r.Pods, s.versions[p.Name] = append(r.Pods, new(p.Pod)), p.version
	}
	return s
}

func (m *manager) inputFrom(s snapshot) *seating.Input {
	var statuses []v1alpha1.TargetStatus
	if m.stored != nil {
		check(json.Unmarshal(m.stored, &statuses))
	}
	in := s.input
	in.Now, in.Targets = time.Unix(m.now, 0), slices.Clone(in.Targets)
	for i := range statuses {
		in.Targets[i].Previous = statuses[i]
	}
	if m.pacer != nil {
		in.Turn = new(m.pacer.Turn(m.spread.Name))
	}
	return &in
}

// admitPod reads a cache that is up to date, since admission waits for that.
func (m *manager) admitPod(set int) (seating.Seat, bool) {
	if m.down {
		return seating.Seat{}, false
	}
	seats := seating.Offers(m.inputFrom(m.look()), set)
	if len(seats) == 0 {
		panic("a ReplicaSet that is short of pods is offered no seat")
	}
	return seats[0], true
}

// sync makes one decision, and has write carry out each action whose pods are as they were read.
func (m *manager) sync(write func(action seating.Action, subject, victim *pod)) seating.Decision {
	m.cached = append(m.cached[max(0, len(m.cached)-m.lag):], m.look())
	seen := m.cached[0]
	in := m.inputFrom(seen)
	decision := seating.Decide(in)
	if decision.Doubted {
		if in.Source = facts.Unconfirmed; !m.cannotList {
			seen = m.look()
			in = m.inputFrom(seen)
			in.Source = facts.Fresh
		}
		decision = seating.Decide(in)
	}
	if m.pacer != nil {
		m.pacer.Claim(m.spread.Name, decision.Claim)
	}
	var err error
	before := m.stored
	m.stored, err = json.Marshal(decision.Targets)
	check(err)
	if len(decision.Actions) > 0 || !bytes.Equal(before, m.stored) {
		m.note(seating.Describe(in, &decision))
	}

	unchanged := func(read *seating.Pod) (*pod, bool) {
		if read == nil {
			return nil, true
		}
		i := slices.IndexFunc(m.pods, func(p *pod) bool { return p.Name == read.Name && p.version == seen.versions[p.Name] })
		if i < 0 {
			return nil, false
		}
		return m.pods[i], true
	}
	for _, action := range decision.Actions {
		subject, subjectUnchanged := unchanged(action.Pod)
		victim, victimUnchanged := unchanged(action.Victim)
		resized := action.Verb != seating.Delete && action.Verb != seating.Mark && m.sets[action.Revision].size != in.Revisions[action.Revision].Size
		if subjectUnchanged && victimUnchanged && !resized {
			m.note(fmt.Sprintf("  %s %+v victim=%+v seat=%v: %s", action.Verb, action.Pod, action.Victim, action.Seat, action.Why))
			write(action, subject, victim)
			m.cached = nil
		}
	}
	return decision
}

// carryOut makes a write. A ReplicaSet answers a hand-over at once.
func (m *manager) carryOut(action seating.Action, subject, victim *pod) {
	mark := func(p *pod) {
		if p.Labelled, p.version = true, p.version+1; !p.OwnCost {
			p.Cost = action.Seat.Cost
		}
	}
	switch action.Verb {
	case seating.Create:
		m.create(action.Revision, action.Seat, true).Extra = true
	case seating.Delete:
		m.remove(subject)
	case seating.Mark:
		mark(subject)
	case seating.HandOver:
		if victim != nil {
			mark(victim)
		}
		subject.Extra, subject.version = false, subject.version+1
		m.scaleIn(subject.set)
	}
}

func (m *manager) note(text string) {
	m.log = append(m.log, fmt.Sprint(m.now-start, " ", text))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
