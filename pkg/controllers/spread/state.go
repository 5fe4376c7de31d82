package spread

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// state is what a workload's syncs and admissions share. A new leader needs none of it: the timers
// and faults are in the Spread's status.
type state struct {
	// epoch counts the changes that can free a seat, or move one.
	epoch atomic.Int64
	// interest says which changes to nodes and budgets call for a sync.
	interest atomic.Pointer[interest]

	// mu guards all below, and the layout's split.
	mu     sync.Mutex
	spread types.UID
	// status is the last one that was decided, which may be yet to be written.
	status v1alpha1.SpreadStatus
	// pods has the last summary of each pod. It is nil until the first look.
	pods map[types.UID]facts.Pod

	layout     *layout
	layoutFrom layoutInputs

	// holds and offers are by the UID of a ReplicaSet.
	holds  map[types.UID][]hold
	offers map[types.UID]*offers

	refusals map[write]refusal
	reach    reach
	// restsUntil is when it may ask for a turn again.
	restsUntil time.Time
}

// interest is replaced, never changed, so that handlers read it without the lock.
type interest struct {
	layout *layout
	// nodes have a pod of the workload, or show a target to be open.
	nodes sets.Set[string]
	// draining is set if one of them is being drained, and mounting if the pods have claims.
	draining, mounting bool
	// pods is how many the workload has.
	pods int
}

// hold keeps a seat for a pod that has been admitted, until it is seen. Its create may still fail.
type hold struct {
	target string
	cost   int32
	since  time.Time
}

// offers are a ReplicaSet's free seats as of an epoch. Admission gives them out one by one, so that
// a scale-up takes one decision and not one for each pod.
type offers struct {
	epoch  int64
	layout *layout
	seats  []seating.Seat
}

// write is a kind of write that the API server may refuse. A ReplicaSet's own creates have no verb.
type write struct {
	verb   seating.Verb
	target string
}

type refusal struct {
	message string
	until   time.Time
}

// lockState returns a workload's state, locked.
func (c *controller) lockState(spread *v1alpha1.Spread) *state {
	stored, found := c.states.Load(workloadOf(spread))
	if !found {
		stored, _ = c.states.LoadOrStore(workloadOf(spread), &state{})
	}
	s := stored.(*state)
	s.mu.Lock()
	if s.spread != spread.UID {
		s.spread, s.status = spread.UID, *spread.Status.DeepCopy()
		s.pods, s.layout, s.reach = nil, nil, reach{}
		s.holds, s.offers, s.refusals = map[types.UID][]hold{}, map[types.UID]*offers{}, map[write]refusal{}
		for i := range s.status.Targets {
			core.Recall(&s.status.Targets[i].History, c.clock.Now())
		}
	}
	return s
}
