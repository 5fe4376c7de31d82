package balancer

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/report"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/store"
)

func (c *controller) newReporter() *report.Writer[*store.Balancer, v1alpha1.BalancerStatus] {
	return report.NewWriter(report.Config[*store.Balancer, v1alpha1.BalancerStatus]{
		Kind: v1alpha1.BalancerKind, Controller: Name, Clock: c.clock, Events: c.kube.CoreV1(),
		Get: func(name cache.ObjectName) (*store.Balancer, bool) {
			b := c.balancers.Get(name)
			return b, b != nil
		},
		StoredStatus: func(b *store.Balancer) v1alpha1.BalancerStatus { return b.Status },
		WriteStatus:  c.balancers.WriteStatus,
		Summarize:    summarize,
	})
}

func summarize(b *store.Balancer, status v1alpha1.BalancerStatus) report.Summary {
	summary := report.Summary{
		ObservedGeneration: status.ObservedGeneration,
		Halted:             status.Halted,
		DesiredReplicas:    status.DesiredReplicas,
		ReadyReplicas:      status.ReadyReplicas,
		UnplacedReplicas:   status.UnplacedReplicas,
		Targets:            status.Targets,
		Conditions:         status.Conditions,
	}
	// Whoever suspends a Balancer needs no warning of that.
	if meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionBalancing) && (summary.Halted || !b.Spec.Suspend) {
		summary.Warnings = append(summary.Warnings, v1alpha1.ConditionBalancing)
	}
	if meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionContested) {
		summary.Warnings = append(summary.Warnings, v1alpha1.ConditionContested)
	}
	return summary
}

// note adds an Event to the report of this sync.
func (p *pass) note(eventType, reason, message string) {
	p.events = append(p.events, report.Event{Type: eventType, Reason: reason, Message: message})
}
