package core

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// outOfReachTimeout lets a workload that is applied with its Balancer, or replaced, appear.
	outOfReachTimeout = 5 * time.Second
	// StreakWindow is the quiet time after which a streak is forgotten.
	StreakWindow = 10 * time.Minute
	maxBackoff   = 5 * time.Minute
)

// Clock holds the time of one decision, and the earliest deadline that the decision depends on.
type Clock struct {
	Now time.Time
	// Next is when the decision must be made again, or zero if only events can change it.
	Next time.Time
}

// Reached reports whether a deadline has come. If it has not, it is a candidate for Next.
func (c *Clock) Reached(deadline time.Time) bool {
	if !deadline.After(c.Now) {
		return true
	}
	if c.Next.IsZero() || deadline.Before(c.Next) {
		c.Next = deadline
	}
	return false
}

// timeouts is a fallback with its defaults applied.
type timeouts struct {
	startup, unschedulable, unready, stabilization time.Duration
}

func timeoutsOf(fallback *v1alpha1.Fallback) timeouts {
	if fallback == nil {
		return timeouts{}
	}
	seconds := func(n *int32, unset int32) time.Duration { return time.Duration(ptr.Deref(n, unset)) * time.Second }
	return timeouts{
		startup:       time.Duration(fallback.StartupTimeoutSeconds) * time.Second,
		unschedulable: seconds(fallback.UnschedulableTimeoutSeconds, v1alpha1.DefaultUnschedulableTimeoutSeconds),
		unready:       seconds(fallback.UnreadyTimeoutSeconds, v1alpha1.DefaultUnreadyTimeoutSeconds),
		stabilization: seconds(fallback.StabilizationSeconds, v1alpha1.DefaultStabilizationSeconds),
	}
}

// Extend adds an event to a streak. A streak that has gone quiet starts again.
func Extend(streak *v1alpha1.Streak, now time.Time) *v1alpha1.Streak {
	next := &v1alpha1.Streak{Count: 1, Last: metav1.NewTime(now)}
	if streak != nil && now.Sub(streak.Last.Time) < StreakWindow {
		next.Count += streak.Count
	}
	return next
}

// Backoff is 0 for the first free events of a streak, and then doubles from base.
func Backoff(streak *v1alpha1.Streak, free int32, base time.Duration) time.Duration {
	if streak == nil || streak.Count <= free {
		return 0
	}
	const enoughDoublings = 10
	return min(maxBackoff, base<<min(streak.Count-free-1, enoughDoublings))
}

// Recall repairs a history that was read from status. A time in the future, from a leader whose clock
// was ahead, would stop its timer, and so becomes now.
func Recall(history *v1alpha1.TargetHistory, now time.Time) {
	past := func(t *metav1.Time) {
		if t != nil && t.After(now) {
			t.Time = now
		}
	}
	past(history.UnavailableSince)
	for _, wait := range []*v1alpha1.Wait{history.Starting, history.Scheduling} {
		if wait != nil {
			past(&wait.Since)
			wait.Replicas = max(1, wait.Replicas)
		}
	}
	for _, streak := range []*v1alpha1.Streak{history.Failures, history.Edits} {
		if streak != nil {
			past(&streak.Last)
		}
	}
	if history.Fault != nil {
		past(&history.Fault.Since)
	}
}
