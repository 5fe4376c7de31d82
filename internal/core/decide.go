// Package core decides how many replicas each target should have now. It does no I/O and is told
// the time, so the controllers, the plugin and the simulator all run the same code.
//
// A decision has four steps, each in the file of its name:
//
//	observe  counts each target's pods as working, leaving, starting or blocked
//	judge    moves each target between Healthy, Impaired and Failed
//	place    divides the replicas, giving a faulty target no more than it can run
//	step     limits each change of size to what is safe now
//
// docs/concepts.md defines target, share, stand-in, blocked and leaving. A probe is a pod kept in a
// Failed target to show when it works again, never a readiness probe. A target has five sizes:
//
//	share    what the policy gives it while all targets work
//	trusted  the most replicas that a faulty target is expected to run successfully
//	goal     the working replicas that it should supply now, stand-ins for others included
//	desired  the goal, plus the probes and the blocked or leaving replicas that it keeps
//	size     how far towards desired it may be scaled in this decision
//
// For example, 6 replicas over three zones are shares of 2, 2 and 2. With the first zone full, it is
// trusted with 0, the goals are 0, 3 and 3, and its probe makes the desired sizes 1, 3 and 3.
//
// docs/architecture.md lists every rule by its name here.
package core

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Input is all that a decision depends on.
type Input struct {
	Now      time.Time
	Replicas int64
	// Fallback is nil if no target is to stand in for another.
	Fallback *v1alpha1.Fallback
	Strategy *v1alpha1.Strategy
	// Place divides the replicas by the policy, and gives no target more than its cap.
	// With nil caps it returns the shares.
	Place   func(caps []int64) []int64
	Targets []Target
	Nodes   facts.Nodes
	// Budgeted is set if a disruption budget counts a probe as a pod that is down.
	Budgeted bool
	// Overloaded is set while an autoscaler has cause to add replicas.
	Overloaded bool
	// DrainingSince comes from the last decision.
	DrainingSince *metav1.Time
}

// Target is one of the places among which the replicas are divided.
type Target struct {
	Name     string
	Min, Max int64
	facts.Workload
	// Problem is why it cannot be scaled, if it cannot, and ProblemDetail says that in a sentence.
	Problem       v1alpha1.TargetReason
	ProblemDetail string
	// NeedsSpareRoom is set while new pods are to start beside those that it has. Having its share
	// then does not show that it has recovered.
	NeedsSpareRoom bool
	// Closed is set while no pod may start there, as under an Evacuation.
	Closed bool
	// Shrink is set while the cache may still show pods that a shrink has removed.
	Shrink *facts.Shrink
	// Previous is its status from the last decision.
	Previous v1alpha1.TargetStatus
}

// Decision is what to do now.
type Decision struct {
	// Targets are in the order of the input.
	Targets []Outcome
	// Total is the sum of the shares. Minimums and maximums can make it differ from the replicas.
	Total int64
	// Unplaced counts the replicas and stand-ins for which no working target has room.
	Unplaced      int64
	DrainingSince *metav1.Time
	// Next is when to decide again if no event comes first, or zero.
	Next time.Time
}

// Outcome is the decision about one target.
type Outcome struct {
	Counts
	Phase Phase
	// Trusted is its goal: how many working replicas it should supply.
	Trusted int64
	// Size is what it is safe to scale it to now, and Why is a sentence about it without its subject.
	Size int64
	Why  string
	// Reason is Why in one word, and Lost are its pods that are blocked or leaving.
	Reason v1alpha1.TargetReason
	Lost   []*facts.Pod
	// ProbePaused is set while a probe that is not Ready would be in the way.
	ProbePaused bool
	// Waits is set if Status says what it waits for, in place of Why.
	Waits bool
	// Status is to be stored, and passed to the next decision.
	Status v1alpha1.TargetStatus
	// Doubted asks for its pods to be read from the API server, and for the decision to be made
	// again. A watch that hears nothing looks the same as pods that do not change.
	Doubted bool
}

// Decide makes one decision.
func Decide(in Input) Decision {
	d := decider{Input: in, clock: Clock{Now: in.Now}, timeouts: timeoutsOf(in.Fallback), targets: make([]*target, len(in.Targets))}
	targets := make([]target, len(in.Targets))
	for i, share := range in.Place(nil) {
		t := &targets[i]
		t.Target, t.share, t.history = &in.Targets[i], share, in.Targets[i].Previous.History
		t.before = stateOf(&t.Previous)
		d.targets[i] = t
		d.total += share
	}
	d.observe()
	d.judge()
	d.place()
	d.step()

	decision := Decision{Targets: make([]Outcome, len(targets)), Total: d.total, Unplaced: d.unplaced(), DrainingSince: d.DrainingSince}
	for i, t := range d.targets {
		decision.Targets[i] = Outcome{
			Counts: t.Counts, Phase: t.phase, Trusted: t.goal, Size: t.size, Why: t.aim.message, Status: t.status(), Doubted: d.doubts(t),
			Reason: t.aim.reason, Lost: t.census.lost, ProbePaused: t.pause != "", Waits: t.waits(),
		}
	}
	decision.Next = d.clock.Next
	return decision
}

// decider holds one decision while it is made.
type decider struct {
	Input
	clock    Clock
	timeouts timeouts
	targets  []*target
	total    int64
	// uncovered counts the stand-ins that place found no room for.
	uncovered int64
}

// target gathers what the steps find out.
type target struct {
	*Target
	share   int64
	before  state
	history v1alpha1.TargetHistory

	// Set by observe.
	Counts
	census    census
	survivors facts.Survivors

	// Set by judge. Place completes it, as a recovery depends on what the policy gives the target.
	state

	// Set by place. Goal is how many working replicas it is to supply. The others are what that would
	// be if this target worked, and if the application worked everywhere.
	goal, goalIfHealthy, goalIfAppWorked int64

	// Set by step. It is heading for desired because of aim, and can go as far as size now. If
	// those differ, hold says why.
	desired, size int64
	aim, hold     why
	// pause is why it may have no probe now, if it may not.
	pause string
}

// why is the reason and message that a rule gives for status.
type why struct {
	reason  v1alpha1.TargetReason
	message string
}

// doubts reports whether the decision depends on a timeout that passed with no event for the target's
// pods. A stalled watch would look the same, so the caller must read the pods and decide again.
func (d *decider) doubts(t *target) bool {
	if t.Source != facts.Cached || t.NoSelector {
		return false
	}
	worse := t.phase > t.before.phase || t.phase == t.before.phase && (t.lost > t.before.lost || t.phase == Failed && t.trusted < t.before.trusted)
	better := t.phase < t.before.phase || t.phase == t.before.phase && (t.lost < t.before.lost || t.phase == Failed && t.trusted > t.before.trusted)
	if worse && t.census.timedOut || better && t.census.stable > 0 {
		return true
	}
	waiting := d.any(func(other *target) bool { return other.size > other.desired || other.Leaving > 0 }) && t.survivors.Certain < t.survivors.Available()
	cramped := d.any(func(other *target) bool { return other.size < other.desired }) && t.lingering() > 0
	return (waiting || cramped) && t.Shrink.Overdue(d.clock.Reached)
}

func (d *decider) any(match func(*target) bool) bool { return slices.ContainsFunc(d.targets, match) }

func (d *decider) sum(of func(*target) int64) (sum int64) {
	for _, t := range d.targets {
		sum += of(t)
	}
	return sum
}
