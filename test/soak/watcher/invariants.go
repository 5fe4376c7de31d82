package watcher

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// No check rests on how soon the manager learns of something. Each excuses what a late cache could
// hide of faults and edits, which might as well have come just after the write, and nothing that it
// could hide of the manager's own writes.

// checkShrink is "no dip" for a write: it may remove a pod that the manager has itself reported
// Ready only if enough others stay, or for a maximum.
func (j *judge) checkShrink(s *service, name string, from int64) {
	w := s.workloads[name]
	if min(from, s.count(w, surelyReady), int64(s.reported(name).ReadyReplicas)) <= w.size {
		return
	}
	var kept int64
	for _, other := range s.workloads {
		kept += min(other.size, s.count(other, maybeReady))
	}
	if !slices.ContainsFunc(s.possibleSpecs(), func(spec spec) bool { return kept >= spec.floor() || w.size >= spec.maximum(name) }) {
		j.breach("no dip", "%s: scaling %s from %d to %d leaves %d Ready pods%s", s.name, name, from, w.size, kept, s)
	}
}

// checkRemoval is "no dip" for what the writes come to: a service that was whole lacks no Ready
// pods but those that faults took.
func (j *judge) checkRemoval(s *service, podName string) {
	// A Deployment that is scaled down in a rollout removes Ready pods by itself.
	if !s.whole || s.rolled && s.shrunk {
		return
	}
	j.Removals++
	ready := s.lost + s.countAll(surelyReady)
	allows := func(spec spec) bool {
		for name, w := range s.workloads {
			if spec.maximum(name) < slices.Max(w.sizes) {
				return true
			}
		}
		return ready >= spec.floor()
	}
	if !slices.ContainsFunc(s.specs, allows) {
		j.breach("no dip", "%s: deleting %s leaves %d Ready pods, and faults took only %d%s", s.name, podName, ready-s.lost, s.lost, s)
	}
}

// checkGrowth is "bounded".
func (j *judge) checkGrowth(s *service, name string, from int64) {
	grown := s.workloads[name]
	holding := grown.size - from + min(from, s.count(grown, surelyHolds))
	for _, w := range s.workloads {
		if w != grown {
			holding += min(w.size, s.count(w, surelyHolds))
		}
	}
	if !slices.ContainsFunc(s.possibleSpecs(), func(spec spec) bool { return holding <= spec.ceiling() }) {
		j.breach("bounded", "%s: scaling %s from %d to %d makes %d pods hold a node%s", s.name, name, from, grown.size, holding, s)
	}
}

// oneFault says whether a single fault of nodes is all that a service has met.
func (j *judge) oneFault(s *service) bool {
	return s.whole && !s.troubled && len(s.specs) == 1 && j.nodeFaults <= 1
}

// checkCalm is the first half of "calm". Without any fault, nothing may be scaled at all.
func (j *judge) checkCalm(s *service) {
	for name, w := range s.workloads {
		if !j.oneFault(s) || len(w.sizes) == 1 {
			continue
		}
		j.Calm++
		turns := 0
		for i, size := range w.sizes[1:] {
			from := w.sizes[i]
			if w.hit && max(from, size) <= s.spec().probes() {
				continue // Under a disruption budget, probes come and go.
			}
			if up := size > from; up == (turns%2 == 0) {
				turns++
			}
		}
		if turns >= 3 || j.nodeFaults == 0 {
			j.breach("calm", "%s: with no edit and %d faults, %s was scaled %v%s", s.name, j.nodeFaults, name, w.sizes, s)
		}
	}
}

var podFailures = []v1alpha1.TargetReason{
	v1alpha1.TargetUnschedulable, v1alpha1.TargetStartupTimeout, v1alpha1.TargetPodsUnready,
	v1alpha1.TargetPodsMissing, v1alpha1.TargetNodeDown, v1alpha1.TargetNodeLeaving,
}

func (j *judge) checkStatus(s *service, before *v1alpha1.Balancer, at time.Time) {
	j.Statuses++
	if s.balancer.Status.ObservedGeneration != s.balancer.Generation {
		return
	}
	for _, target := range s.balancer.Spec.Targets {
		is := statusOf(s.balancer, target.Name)
		is.Name = target.Name
		j.checkTarget(s, s.workloads[target.ScaleTargetRef.Name], statusOf(before, target.Name), is, at)
	}
}

// checkTarget is "explained" and "restartable", and that blindness is not taken for failed pods.
func (j *judge) checkTarget(s *service, w *workload, was, is v1alpha1.TargetStatus, at time.Time) {
	if is.Reason == "" || is.Message == "" {
		j.breach("explained", "%s: the status gives no reason for %s", s.name, is.Name)
	}
	if is.Reason != was.Reason {
		s.tell(at, "the status of %s is %s: %s", is.Name, is.Reason, is.Message)
	}
	s.troubled = s.troubled || is.History.UnavailableSince != nil

	switch old, fault := was.History.Fault, is.History.Fault; {
	case fault == nil || w == nil:
	case old == nil:
		j.Fallbacks++
		if s.whole && !w.hit && !w.slow && slices.Contains(podFailures, fault.Cause) {
			j.breach("blind", "%s: %s is said to have failed with %s, and nothing is wrong with its pods%s", s.name, is.Name, fault.Cause, s)
		}
	case j.oneFault(s) && !s.forgetsFaults() && !old.Recovering && !old.Since.Equal(&fault.Since):
		j.breach("restartable", "%s: the fault of %s began at %s, and now at %s%s", s.name, is.Name, old.Since, fault.Since, s)
	}
}

// converged is the second half of "calm", for every service, which is also "contained".
func (j *judge) converged() error {
	for _, name := range slices.Sorted(maps.Keys(j.services)) {
		if s := j.services[name]; s.balancer != nil || s.spread != nil {
			if err := s.converged(); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	for name, policy := range j.policies {
		if err := j.policyConverged(policy); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (s *service) converged() error {
	if s.spread != nil {
		return s.spreadConverged()
	}
	b := s.balancer
	if b == nil || b.Status.ObservedGeneration != b.Generation {
		return errors.New("no status answers the Balancer's spec")
	}
	sizes, present := map[string]int64{}, spec{b.Spec, b.Generation}
	var total int64
	for _, target := range b.Spec.Targets {
		w, status := s.workloads[target.ScaleTargetRef.Name], statusOf(b, target.Name)
		if w == nil {
			return fmt.Errorf("%s does not exist", target.Name)
		}
		ready, pods := s.count(w, isReady), s.count(w, (*pod).live)
		if ready != w.size || pods != w.size || int64(status.Replicas) != w.size || int64(status.ReadyReplicas) != w.size || status.History.Fault != nil {
			return fmt.Errorf("%s has %d replicas, %d pods and %d Ready, and the status %+v", target.Name, w.size, pods, ready, status)
		}
		sizes[target.Name], total = w.size, total+w.size
	}
	if total != present.replicas() || !meta.IsStatusConditionTrue(b.Status.Conditions, v1alpha1.ConditionReady) {
		return fmt.Errorf("it has %v of %d replicas, and the conditions %+v", sizes, present.replicas(), b.Status.Conditions)
	}
	return present.checkSplit(sizes)
}
