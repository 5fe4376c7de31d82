// Package seating decides where a workload's new pods go, and which of its pods to add, hand over
// and delete. It does no I/O and is told the time, so the controller and the simulator run the same code.
//
// A decision has four steps, each in the file of its name:
//
//	judge    asks the core how many replicas each target can run
//	arrange  turns that into seats, and matches each revision's pods with them
//	step     chooses the writes that are safe now
//	pace     drops those that must wait for the workload's turn
//
// docs/concepts.md has the terms that users see. These are used only in the code:
//
//	seat       one replica's place: a target and a deletion cost. A pod without one is misplaced.
//	successor  an extra pod that has a seat, and will replace a pod that has none
//	try        an extra pod without a seat, which tests whether pods work in a target
//	hand over  to make an extra pod the ReplicaSet's own
package seating

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Verb is what an [Action] does.
type Verb string

const (
	// Create starts an extra pod in Seat.
	Create Verb = "create"
	// HandOver gives the extra Pod to its ReplicaSet, which then deletes one of its own. If Victim
	// is set, that must first be given Seat, whose cost makes the ReplicaSet delete that pod.
	HandOver Verb = "hand over"
	// Delete deletes Pod. Its ReplicaSet replaces it, unless it is an extra one.
	Delete Verb = "delete"
	// Mark gives Pod the labels and the cost of Seat.
	Mark Verb = "mark"
)

// Action is one write. It is safe even if the other actions fail, provided that the write
// itself fails when its pods have changed since they were read.
type Action struct {
	Verb Verb
	// Revision indexes the input's.
	Revision    int
	Pod, Victim *Pod
	Seat        Seat
	// Why is the reason that the rule gave.
	Why string
	// purpose is what a new pod is for.
	purpose purpose
}

// Decision is what to do now, and how things stand.
type Decision struct {
	Actions []Action
	// Targets are to be stored, and passed to the next decision.
	Targets []v1alpha1.TargetStatus
	Counts
	// Claim is to be passed to the pacer that gave the turn.
	Claim pace.Claim
	// Doubted asks for the pods to be read from the API server, and for the decision to be made
	// again. Nothing else is set then.
	Doubted bool
	// Next is when to decide again if no event comes first, or zero.
	Next time.Time
}

// Counts sums up the workload's pods.
type Counts struct {
	// Own and Extra pods add up to all that are live.
	Own, Extra int64
	// Ready counts both kinds, and Available only the workload's own.
	Ready, Available int64
	// Misplaced pods have no seat where they are. Moving counts those of them that are being
	// replaced or wait for their turn, and Protected those that the application forbids us to remove.
	Misplaced, Moving, Protected int64
	// Crashing pods have a node and have run out of time to be Ready, with no target to blame.
	Crashing int64
	// Unplaced counts the replicas for which no working target has room.
	Unplaced int64
}

// Decide makes one decision.
func Decide(in *Input) Decision {
	d := newDecider(in)
	d.step()
	claim := d.keepPace()
	if d.doubted && in.Source == facts.Cached {
		return Decision{Doubted: true}
	}
	return Decision{Actions: d.actions, Targets: d.statuses(), Counts: d.counts, Claim: claim, Next: d.clock.Next}
}

// Offers returns a seat for each pod that a revision is still to create, in the order in which to
// give them out.
func Offers(in *Input, revision int) []Seat {
	d := newDecider(in)
	r := d.revisions[revision]
	seats := d.vacancies(r, r.short())
	// An extra pod shares its seat: the ReplicaSet makes its pod whatever we do.
	for _, p := range slices.Backward(r.successors) {
		seats = append(seats, Seat{p.Target, max(lowestCost, p.Cost)})
	}
	return seats[:min(r.short(), int64(len(seats)))]
}

// decider holds one decision while it is made.
type decider struct {
	*Input
	clock core.Clock
	// total is how many seats there are. A ReplicaSet may show a new size before its workload does.
	total     int64
	revisions []*revision
	// rolling is set while more than one revision has replicas, and settled when one has them all.
	rolling, settled bool

	// Set by judge.
	outcomes []core.Outcome

	// Set by arrange. Seats are those of all revisions together.
	seats []int64

	// Set by step.
	room    room
	actions []Action
	counts  Counts
	doubted bool
}

func newDecider(in *Input) *decider {
	d := &decider{Input: in, clock: core.Clock{Now: in.Now}, total: in.Replicas}
	var sizes []int64
	for i := range in.Revisions {
		r := d.newRevision(i)
		d.revisions, d.total = append(d.revisions, r), max(d.total, r.Size)
		if r.Size > 0 {
			sizes = append(sizes, r.Size)
		}
	}
	d.rolling, d.settled = len(sizes) > 1, len(sizes) == 1 && sizes[0] == in.Replicas
	d.judge()
	d.arrange()
	return d
}

// Describe sums up a decision's inputs and its answer for a log, on one line.
func Describe(in *Input, decision *Decision) string {
	var text strings.Builder
	fmt.Fprintf(&text, "replicas=%d freedom=%d steering=%t autoscaled=%t overloaded=%t tightBudget=%t source=%d nodesNotUp=%d counts=%+v",
		in.Replicas, in.Freedom, in.Steering, in.Autoscaled, in.Overloaded, in.TightBudget, in.Source, len(in.Nodes), decision.Counts)
	if in.Turn != nil {
		fmt.Fprintf(&text, " turn=%+v claim=%+v", *in.Turn, decision.Claim)
	}
	for _, r := range in.Revisions {
		fmt.Fprintf(&text, "; %s: size=%d pods=%d held=%d refused=%t", r.Name, r.Size, len(r.Pods), len(r.Held), r.Refused)
	}
	for i, t := range decision.Targets {
		fmt.Fprintf(&text, "; %s: open=%t barred=%t pods=%d ready=%d blocked=%d leaving=%d share=%d desired=%d reason=%s", t.Name, in.Targets[i].Open,
			in.Targets[i].Barred, t.Replicas, t.ReadyReplicas, t.BlockedReplicas, t.LeavingReplicas, t.ShareReplicas, t.DesiredReplicas, t.Reason)
	}
	return text.String()
}
