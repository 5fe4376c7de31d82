package spread

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// reachGrace is how long admission may go unreached before status says so. A new registration
	// takes a moment to come into force.
	reachGrace = 5 * time.Second
	// A check is repeated sooner at first.
	minRecheck, maxRecheck = 100 * time.Millisecond, 10 * time.Second
)

var errNotCalled = errors.New("the API server creates pods without calling the webhook; check that it can reach the manager's port")

// reach says whether the API server asks us about a workload's new pods. It fails open, so it
// tells nobody when it does not.
type reach struct {
	// known is set once the stored status has been taken in.
	known bool
	// doubtedSince is zero while there is no reason to doubt that it does.
	doubtedSince time.Time
	// problem is what the last check found, and nextCheck when another is due.
	problem   error
	nextCheck time.Time
}

func (r *reach) doubt(now time.Time) {
	if r.doubtedSince.IsZero() {
		r.doubtedSince = now
	}
}

// checkReach settles a doubt by a dry run, unless admission has seen a pod of the namespace since.
// It reports whether the answer has changed.
func (c *controller) checkReach(ctx context.Context, spread *v1alpha1.Spread, v *view) bool {
	problem := c.admission.reaches(spread.Namespace)
	s := c.lockState(spread)
	if !s.reach.known && !meta.IsStatusConditionTrue(s.status.Conditions, v1alpha1.ConditionSteering) || problem != nil {
		s.reach.doubt(v.clock.Now)
	}
	s.reach.known = true
	r := s.reach
	s.mu.Unlock()
	if r.doubtedSince.IsZero() || len(v.sets) == 0 {
		return false
	}
	v.clock.Reached(r.doubtedSince.Add(reachGrace))

	seenSince := func() bool {
		at, found := c.admitted.Load(spread.Namespace)
		return found && at.(time.Time).After(r.doubtedSince)
	}
	if problem == nil && !seenSince() {
		if !v.clock.Reached(r.nextCheck) {
			return false
		}
		c.createInDryRun(ctx, v)
		r.nextCheck = c.clock.Now().Add(min(max(minRecheck, c.clock.Since(r.doubtedSince)/2), maxRecheck))
		if !seenSince() {
			problem = errNotCalled
			v.clock.Reached(r.nextCheck)
		}
	}

	s = c.lockState(spread)
	defer s.mu.Unlock()
	if s.reach.problem, s.reach.nextCheck = problem, r.nextCheck; problem == nil {
		s.reach = reach{known: true}
	}
	return problem == nil
}

// createInDryRun asks the API server for a pod as the newest ReplicaSet would. The answer does not
// matter, only whether admission is called on the way.
func (c *controller) createInDryRun(ctx context.Context, v *view) {
	if set, err := c.readReplicaSet(ctx, v.sets[0]); err == nil {
		pod := podFrom(set)
		pod.OwnerReferences = []metav1.OwnerReference{referenceTo(set)}
		_, _ = c.kube.CoreV1().Pods(set.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
}
