// Package pace shares out, among all workloads, the extra pods that moves and probes may have at one
// time. It does no I/O and reads no clock. Cover for a failure never comes here.
//
// Workloads wait in one line, and go to its back each time they have started pods. Moves come before
// probes. A probe that is not Ready gives way to a move at once, and to another probe once it is
// overdue. So a pool that stays full holds up nobody, and each workload still gets to try it. A move
// that is late gives way too, but only to workloads whose own have not been, so a slow one still ends.
package pace

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Pods counts extra pods by what they are for.
type Pods struct {
	// Moves are to take the place of a pod that works. Probes are in a target that has failed, and not Ready.
	Moves, Probes int64
}

func (p Pods) sum() int64 { return p.Moves + p.Probes }

// Turn is what a workload may do in its next decision.
type Turn struct {
	// Start is how many pods it may start, and Yield how many it must withdraw: probes, and then late moves.
	Start Pods
	Yield int64
	// Round counts the turns that it has used, so that it can probe each of its targets in rotation.
	Round int64
}

// Claim is what a workload has and wants after a decision.
type Claim struct {
	Replicas int64
	// Held includes the pods that the decision starts, and Wanted are those that it could not.
	Held, Wanted Pods
	// Overdue counts the held probes that have passed their timeout, and Late the held moves that are
	// taking much longer to start than the workload's pods do.
	Overdue, Late int64
	// Leaving counts pods that were held, and that the decision deletes.
	Leaving int64
	// Started is set if the decision starts pods, and Expired if it gives up on a move.
	Started, Expired bool
}

// Pacer is safe for concurrent use, but each workload must make one decision at a time. It keeps
// nothing that a new leader cannot learn from one claim of each workload.
type Pacer[K comparable] struct {
	limit intstr.IntOrString
	wake  func(K)

	mu       sync.Mutex
	replicas map[K]int64
	total    int64
	// active has the workloads that hold or want pods, and unheard those that may.
	active  map[K]*entry[K]
	unheard sets.Set[K]
	tickets int64
}

type entry[K comparable] struct {
	Claim
	key K
	// turn is set aside for it until its next claim.
	turn Turn
	// ticket is its place in the line.
	ticket int64
	// demoted is set once a move has been late or has expired. Its moves then wait among the probes,
	// or trying again and again would starve those.
	demoted bool
}

// New returns a Pacer that allows a number of pods, or a percentage of all replicas, and at least
// one. It calls wake, which must not call back, when a workload's turn has changed.
func New[K comparable](limit intstr.IntOrString, wake func(K)) *Pacer[K] {
	return &Pacer[K]{limit: limit, wake: wake, replicas: map[K]int64{}, active: map[K]*entry[K]{}, unheard: sets.New[K]()}
}

// Expect gives out no turn until each of these workloads has called Claim or Pass. They may have pods from
// an earlier leader.
func (p *Pacer[K]) Expect(keys ...K) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unheard.Insert(keys...)
}

// Turn returns what a workload may do now.
func (p *Pacer[K]) Turn(key K) Turn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e := p.active[key]; e != nil {
		return e.turn
	}
	return Turn{}
}

// Claim ends a workload's turn. The zero claim is that of a workload which is no longer spread.
func (p *Pacer[K]) Claim(key K, claim Claim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claim(key, claim)
}

// Pass ends the turn of a workload that has made no decision, so that nobody waits for it. Its pods
// still count, and all as moves, since it cannot withdraw a probe.
func (p *Pacer[K]) Pass(key K) {
	p.mu.Lock()
	defer p.mu.Unlock()
	claim := Claim{Replicas: p.replicas[key]}
	if e := p.active[key]; e != nil {
		claim.Held.Moves = e.Held.sum()
	}
	p.claim(key, claim)
}

func (p *Pacer[K]) claim(key K, claim Claim) {
	e, was := p.active[key], p.replicas[key]
	idle := claim.Held.sum()+claim.Wanted.sum()+claim.Leaving == 0
	if e == nil && idle && was == claim.Replicas && !p.unheard.Has(key) {
		return
	}
	p.unheard.Delete(key)
	p.total += claim.Replicas - was
	if p.replicas[key] = claim.Replicas; claim.Replicas == 0 {
		delete(p.replicas, key)
	}
	if idle {
		delete(p.active, key)
	} else {
		if e == nil {
			e = &entry[K]{key: key}
			p.active[key] = e
		}
		if claim.Started || e.Wanted.sum() == 0 {
			p.tickets++
			e.ticket = p.tickets
		}
		if claim.Started {
			e.turn.Round++
		}
		e.Claim, e.turn, e.demoted = claim, Turn{Round: e.turn.Round}, e.demoted || claim.Expired || claim.Late > 0
	}
	if len(p.unheard) == 0 {
		p.shareOut()
	}
}

func (p *Pacer[K]) shareOut() {
	line := slices.SortedFunc(maps.Values(p.active), func(a, b *entry[K]) int { return cmp.Compare(a.ticket, b.ticket) })
	free := max(1, v1alpha1.Amount(&p.limit, 0, p.total, false))
	if len(line) == 1 {
		// A workload that has the cluster to itself probes all its failed targets at once.
		e := line[0]
		p.raise(e, &e.turn.Start.Moves, e.Wanted.Moves, free-e.Held.Moves-e.Leaving-e.turn.Start.Moves)
		p.raise(e, &e.turn.Start.Probes, e.Wanted.Probes, e.Wanted.Probes)
		return
	}

	// lacking is how many pods must go before all can start theirs, and urgent before the moves can.
	var lacking, urgent int64
	for _, e := range line {
		free -= e.Held.sum() + e.Leaving + e.turn.Start.sum()
	}
	for _, e := range line {
		if !e.demoted {
			free -= p.raise(e, &e.turn.Start.Moves, e.Wanted.Moves, free)
			urgent += max(0, e.Wanted.Moves-e.turn.Start.Moves)
		}
	}
	for _, e := range line {
		free -= p.raise(e, &e.turn.Start.Moves, e.Wanted.Moves, free)
		free -= p.raise(e, &e.turn.Start.Probes, e.Wanted.Probes, free)
		lacking += e.Wanted.sum() - e.turn.Start.sum()
	}

	// From here on, free counts the pods that are going too.
	for _, e := range line {
		free += e.Leaving + e.turn.Yield
	}
	for _, e := range line {
		free += p.raise(e, &e.turn.Yield, e.Overdue, lacking-free)
	}
	for _, e := range line {
		free += p.raise(e, &e.turn.Yield, e.Held.Probes, urgent-free)
	}
	for _, e := range line {
		free += p.raise(e, &e.turn.Yield, e.Held.Probes+e.Late, urgent-free)
	}
}

// raise adds up to most to one count of a workload's turn, stops at ceiling, and returns what it added.
func (p *Pacer[K]) raise(e *entry[K], count *int64, ceiling, most int64) int64 {
	added := max(0, min(ceiling-*count, most))
	if *count += added; added > 0 {
		p.wake(e.key)
	}
	return added
}
