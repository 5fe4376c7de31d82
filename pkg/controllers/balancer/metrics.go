package balancer

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	scaleWrites = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "balancer_scale_writes_total",
		Help: "Attempts to scale a target, by result.",
	}, []string{"result"})

	registerMetrics = sync.OnceFunc(func() {
		legacyregistry.MustRegister(scaleWrites)
		// A counter that starts at 0 shows its first increase in a rate.
		for _, result := range []string{"success", "conflict", "error"} {
			scaleWrites.WithLabelValues(result)
		}
	})
)
