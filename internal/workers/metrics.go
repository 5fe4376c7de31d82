package workers

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	syncDuration = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name:    "balancer_sync_duration_seconds",
		Help:    "How long one sync takes, its writes included.",
		Buckets: metrics.ExponentialBuckets(0.0001, 4, 10),
	}, []string{"queue"})
	syncErrors = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "balancer_sync_errors_total",
		Help: "Syncs that failed, and were queued again.",
	}, []string{"queue"})
	syncPanics = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "balancer_sync_panics_total",
		Help: "Syncs that panicked.",
	}, []string{"queue"})

	registerOnce = sync.OnceFunc(func() { legacyregistry.MustRegister(syncDuration, syncErrors, syncPanics) })
)

// registerMetrics starts a queue's counters at 0, so that a rate sees their first increase.
func registerMetrics(queue string) {
	registerOnce()
	syncErrors.WithLabelValues(queue)
	syncPanics.WithLabelValues(queue)
}
