// Package facts holds what Kubernetes says of pods, nodes and workloads, and what a workload will do
// when it shrinks. It decides nothing, and does no I/O.
package facts

import (
	"slices"
	"time"
)

// Workload is what is known of the replicas and pods of a target.
type Workload struct {
	Replicas int64
	// Pods come from a cache. If Source is Fresh, FreshPods overrule them.
	Pods, FreshPods []*Pod
	Source          PodSource
	// MinReady is how long a pod must be Ready before it is available.
	MinReady time.Duration

	Removal RemovalOrder
	// FirstOrdinal is the ordinal of a StatefulSet's first pod.
	FirstOrdinal int64
	// Outdated marks a Deployment whose status counts pods of an earlier template.
	Outdated bool
	// ReplacesAtOnce marks a workload that does not wait for a deleted pod to go.
	ReplacesAtOnce bool
	// PodsRefused marks a workload that reports a failure to create its pods, as under a quota.
	PodsRefused bool

	// NoSelector marks a scale that does not say which pods are its own. Its ReportedReplicas are
	// then taken as Ready.
	NoSelector       bool
	ReportedReplicas int64

	// CoversItself marks a Balancer with a fallback. Only the Uncovered replicas, for which it has
	// found no room, need stand-ins from outside.
	CoversItself bool
	Uncovered    int64
}

// PodSource says how far a workload's pods can be believed.
type PodSource uint8

const (
	// Cached pods may be out of date.
	Cached PodSource = iota
	// Fresh pods were just read from the API server.
	Fresh
	// Unconfirmed pods are cached ones that could not be read again. They are reason enough to add
	// pods, but none of them is taken for stable, or for safe to remove.
	Unconfirmed
)

// RemovalOrder says which pods a workload removes when it shrinks.
type RemovalOrder uint8

const (
	// AnyOrder is assumed of unknown kinds: they may remove their Ready pods first.
	AnyOrder RemovalOrder = iota
	// UnreadyFirst is the order of a ReplicaSet, and of a Balancer.
	UnreadyFirst
	// UnreadyFirstInRevision is the order of a Deployment. During a rollout it shrinks every
	// revision in proportion, however few of the new one's pods are Ready.
	UnreadyFirstInRevision
	// HighestOrdinalFirst is the order of a StatefulSet.
	HighestOrdinalFirst
)

// NodeState says whether a node is going. A higher state takes precedence.
type NodeState uint8

const (
	// NodeUp is a node with no signal.
	NodeUp NodeState = iota
	// NodeDrain is a node that is being drained, perhaps only to be replaced.
	NodeDrain
	// NodeNotice is a node whose end has been announced.
	NodeNotice
	// NodeSilent is a node whose whole zone has stopped reporting. Its pods may or may not work, so
	// they get stand-ins, and are neither removed nor counted on.
	NodeSilent
	// NodeDown is a node whose pods do not work.
	NodeDown
)

// Nodes has the state of each node that is not up, by name.
type Nodes map[string]NodeState

// BestPods returns the fresh pods if there are any, and otherwise the cached ones.
func (w *Workload) BestPods() []*Pod {
	if w.Source == Fresh {
		return w.FreshPods
	}
	return w.Pods
}

// RollingOut reports whether a Deployment has several revisions. Its pods show that sooner than
// its status, but not if the new revision is refused all pods.
func (w *Workload) RollingOut() bool {
	if w.Outdated {
		return true
	}
	pods := w.BestPods()
	first := slices.IndexFunc(pods, (*Pod).Live)
	return w.Removal == UnreadyFirstInRevision && first >= 0 &&
		slices.ContainsFunc(pods, func(pod *Pod) bool { return pod.Live() && pod.Owner.Name != pods[first].Owner.Name })
}
