package report

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// News that someone may be waiting for is written soon, and mere counts in their own time.
	newsDelay  = 50 * time.Millisecond
	countDelay = 2 * time.Second
	// maxPendingEvents bounds an object's Events while they cannot be written. The oldest go.
	maxPendingEvents = 2 * v1alpha1.MaxTargets
)

// entry is the latest report on one object.
type entry[S any] struct {
	uid     types.UID
	status  S
	summary Summary
	events  []timedEvent

	lastEventNanos int64
	// pendingSince is zero while there is nothing to write.
	pendingSince time.Time
	// awaited is set from any other news until the object is Ready, which is then news too.
	awaited bool
	// failedAt is when a target failed, until the object is Ready again.
	failedAt time.Time
}

// update takes in the result of a sync, and returns how long the write may wait.
func (e *entry[S]) update(status S, summary Summary, events []Event, now time.Time) time.Duration {
	implied, failures := changes(&e.summary, &summary)
	events = slices.Concat(events, implied)
	ready := summary.ready()
	news := len(events) > 0 || isNews(&e.summary, &summary) || e.awaited && ready

	e.status, e.summary, e.awaited = status, summary, (e.awaited || news) && !ready
	e.countFailures(failures, ready, now)
	for _, event := range events {
		// An Event is named after its time, so no two may have the same.
		e.lastEventNanos = max(now.UnixNano(), e.lastEventNanos+1)
		e.queue(timedEvent{event, time.Unix(0, e.lastEventNanos)})
	}
	if e.pendingSince.IsZero() {
		e.pendingSince = now
	}
	if news {
		return newsDelay
	}
	return countDelay
}

func (e *entry[S]) countFailures(causes []v1alpha1.TargetReason, ready bool, now time.Time) {
	for _, cause := range causes {
		fallbacks.WithLabelValues(string(cause)).Inc()
	}
	if len(causes) > 0 && e.failedAt.IsZero() {
		e.failedAt = now
	}
	if ready && !e.failedAt.IsZero() {
		recoveryDuration.Observe(now.Sub(e.failedAt).Seconds())
		e.failedAt = time.Time{}
	}
}

func (e *entry[S]) queue(events ...timedEvent) {
	e.events = append(e.events, events...)
	e.events = slices.Delete(e.events, 0, max(0, len(e.events)-maxPendingEvents))
}
