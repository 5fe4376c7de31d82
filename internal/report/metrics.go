package report

import (
	"slices"
	"sync"

	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

var (
	fallbacks = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "balancer_fallbacks_total",
		Help: "Times that a target has failed, by cause.",
	}, []string{"cause"})
	recoveryDuration = metrics.NewHistogram(&metrics.HistogramOpts{
		Name:    "balancer_recovery_duration_seconds",
		Help:    "Time from a target's failure until its Balancer or Spread is Ready again.",
		Buckets: metrics.ExponentialBuckets(1, 2, 12),
	})

	targetReplicas   = gauge("balancer_target_replicas", "A target's replicas, by state. Only desired and ready are exported at 0.", "target", "pool", "zone", "state")
	desiredReplicas  = gauge("balancer_desired_replicas", "The replicas that a Balancer or Spread divides.")
	readyReplicas    = gauge("balancer_ready_replicas", "The Ready pods of a Balancer or Spread.")
	unplacedReplicas = gauge("balancer_unplaced_replicas", "The replicas for which no working target has room.")
	halted           = gauge("balancer_halted", "1 while a Balancer or Spread does not act on its workloads, for example because its spec is invalid.")
	warning          = gauge("balancer_warning", "1 for each condition of a Balancer or Spread that needs attention.", "condition", "reason")

	statuses        statusCollector
	registerMetrics = sync.OnceFunc(func() {
		legacyregistry.MustRegister(fallbacks, recoveryDuration)
		legacyregistry.CustomMustRegister(&statuses)
		// A counter that starts at 0 shows its first increase in a rate.
		for _, cause := range v1alpha1.FaultCauses() {
			fallbacks.WithLabelValues(string(cause))
		}
	})
)

// gauge describes a series of each object. The kind tells a Balancer from a Spread of the same name.
func gauge(name, help string, labels ...string) *metrics.Desc {
	return metrics.NewDesc(name, help, append([]string{"kind", "namespace", "balancer"}, labels...), nil, metrics.ALPHA, "")
}

// statusCollector makes its series at each scrape, so they go when their object does.
type statusCollector struct {
	metrics.BaseStableCollector
	// sources holds a source for each kind whose Writer is running.
	sources sync.Map
}

type source interface {
	summaries() map[cache.ObjectName]Summary
}

func (*statusCollector) DescribeWithStability(descriptions chan<- *metrics.Desc) {
	for _, description := range []*metrics.Desc{targetReplicas, desiredReplicas, readyReplicas, unplacedReplicas, halted, warning} {
		descriptions <- description
	}
}

func (c *statusCollector) CollectWithStability(samples chan<- metrics.Metric) {
	for kind, writer := range c.sources.Range {
		for name, summary := range writer.(source).summaries() {
			collect(samples, kind.(string), name, &summary)
		}
	}
}

func collect(samples chan<- metrics.Metric, kind string, name cache.ObjectName, summary *Summary) {
	emit := func(description *metrics.Desc, value int32, labels ...string) {
		samples <- metrics.NewLazyConstMetric(description, metrics.GaugeValue, float64(value), append([]string{kind, name.Namespace, name.Name}, labels...)...)
	}
	for _, condition := range summary.Conditions {
		if slices.Contains(summary.Warnings, condition.Type) {
			emit(warning, 1, condition.Type, condition.Reason)
		}
	}
	if summary.Halted {
		emit(halted, 1)
		return
	}
	emit(halted, 0)
	emit(desiredReplicas, summary.DesiredReplicas)
	emit(readyReplicas, summary.ReadyReplicas)
	emit(unplacedReplicas, summary.UnplacedReplicas)
	for i, t := range summary.Targets {
		var place Place
		if i < len(summary.Places) {
			place = summary.Places[i]
		}
		emit(targetReplicas, t.DesiredReplicas, t.Name, place.Pool, place.Zone, "desired")
		emit(targetReplicas, t.ReadyReplicas, t.Name, place.Pool, place.Zone, "ready")
		emitIfAny := func(state string, value int32) {
			if value > 0 {
				emit(targetReplicas, value, t.Name, place.Pool, place.Zone, state)
			}
		}
		emitIfAny("starting", t.StartingReplicas)
		emitIfAny("blocked", t.BlockedReplicas)
		emitIfAny("leaving", t.LeavingReplicas)
		emitIfAny("stand_in", t.StandInReplicas)
	}
}
