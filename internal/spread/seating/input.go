package seating

import (
	"time"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Anywhere is the target of a pod that is in no pool, and of a seat that leaves the choice to the scheduler.
const Anywhere = -1

// Input is all that a decision depends on.
type Input struct {
	Now      time.Time
	Split    *split.Split
	Fallback *v1alpha1.Fallback
	Strategy *v1alpha1.Strategy
	// Targets are in the order of the split's.
	Targets []Target
	Nodes   facts.Nodes

	Replicas int64
	// MinReady is how long a pod must be Ready before it is available.
	MinReady  time.Duration
	Revisions []Revision
	Freedom   Freedom
	// Source says where the pods were read from.
	Source facts.PodSource

	// Steering is set while new pods get their seats.
	Steering bool
	// Closed is set if Evacuations cover every node that the pods can use, even outside the pools.
	Closed bool
	// Autoscaled is set if an autoscaler may count extra pods, and Overloaded while it has cause to add replicas.
	Autoscaled, Overloaded bool
	// TightBudget is set if a disruption budget allows no eviction even when all replicas are Ready.
	TightBudget bool
	// Turn bounds the extra pods of moves and probes. Without one, only the strategy does.
	Turn *pace.Turn
}

// Freedom says how far a workload's pods may be replaced.
type Freedom uint8

const (
	// AddFirst workloads may have an extra pod started beside the one that it replaces.
	AddFirst Freedom = iota
	// DeleteFirst workloads cannot own an extra pod, so only their ReplicaSets make new ones.
	DeleteFirst
	// SteerOnly workloads keep every pod that has a node.
	SteerOnly
)

// Target is what is known of a target besides its pods.
type Target struct {
	// HasNodes is set if some node fits its pods, and Open if one of those is up.
	HasNodes, Open bool
	// Closed is set if Evacuations cover every node that it can have.
	Closed bool
	// Barred is set if the pods' volumes cannot be mounted there.
	Barred bool
	// Refused is set for a while after the API server has refused an extra pod for it.
	Refused bool
	// Previous is its status from the last decision.
	Previous v1alpha1.TargetStatus
}

// Revision is one ReplicaSet of the workload.
type Revision struct {
	Name    string
	Created time.Time
	// Size is how many pods the ReplicaSet keeps.
	Size int64
	// Pods are its own, and the extra ones that were made from its template.
	Pods []*Pod
	// Held are the seats of pods that have been admitted, and not yet seen.
	Held []Seat
	// Refused is set while the API server refuses the pods that it creates.
	Refused bool
}

// Own counts the live pods that the ReplicaSet controls.
func (r *Revision) Own() int64 {
	return count(r.Pods, func(p *Pod) bool { return p.Live() && !p.Extra })
}

// Pod is all that seating knows of a pod.
type Pod struct {
	facts.Pod
	Name string
	// Target is where its node is or, without a node, where it was steered to.
	Target int
	// Steered is set if it was given a seat as it was created, and Outdated if that seat's pool has
	// since changed or gone, or the Evacuations have.
	Steered, Outdated bool
	// Unpinned is set if its seat left the choice of a node to the scheduler.
	Unpinned bool
	// Labelled is set if its labels name its target.
	Labelled bool
	// Extra is set until it is handed over to its ReplicaSet.
	Extra bool
	// Cost is its deletion cost, and OwnCost is set if that is the application's.
	Cost    int32
	OwnCost bool
	// Protected is set if it is marked not to be disrupted.
	Protected bool
}

// Seat is a place for one pod.
type Seat struct {
	Target int
	// Cost is the pod's deletion cost. It falls from each seat to the next, so that a ReplicaSet
	// scales in to the right split by itself.
	Cost int32
}
