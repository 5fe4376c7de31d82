package spread

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/report"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

func (c *controller) newReporter() *report.Writer[*v1alpha1.Spread, v1alpha1.SpreadStatus] {
	return report.NewWriter(report.Config[*v1alpha1.Spread, v1alpha1.SpreadStatus]{
		Kind: v1alpha1.SpreadKind, Controller: controllerName, Clock: c.clock, Events: c.kube.CoreV1(),
		Get:          func(name cache.ObjectName) (*v1alpha1.Spread, bool) { return c.writtenSpreads.Get(name) },
		StoredStatus: func(spread *v1alpha1.Spread) v1alpha1.SpreadStatus { return spread.Status },
		WriteStatus:  c.writeStatus,
		Summarize:    summarize,
	})
}

func (c *controller) writeStatus(ctx context.Context, spread *v1alpha1.Spread, status v1alpha1.SpreadStatus) error {
	if same, err := report.SameWhenStored(spread.Status, status); same || err != nil {
		return err
	}
	update := &v1alpha1.Spread{ObjectMeta: spread.ObjectMeta, Spec: spread.Spec, Status: status}
	written, err := c.custom.BalancerV1alpha1().Spreads(spread.Namespace).UpdateStatus(ctx, update, metav1.UpdateOptions{FieldManager: controllerName})
	if err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	c.writtenSpreads.Keep(written)
	return nil
}

func summarize(_ *v1alpha1.Spread, status v1alpha1.SpreadStatus) report.Summary {
	summary := report.Summary{
		ObservedGeneration: status.ObservedGeneration,
		Halted:             len(status.Targets) == 0,
		DesiredReplicas:    status.DesiredReplicas,
		ReadyReplicas:      status.ReadyReplicas,
		UnplacedReplicas:   status.UnplacedReplicas,
		Conditions:         status.Conditions,
	}
	for _, target := range status.Targets {
		summary.Targets = append(summary.Targets, target.TargetStatus)
		summary.Places = append(summary.Places, report.Place{Pool: target.Pool, Zone: target.Value})
	}
	for _, kind := range []string{v1alpha1.ConditionStalled, v1alpha1.ConditionContested} {
		if meta.IsStatusConditionTrue(status.Conditions, kind) {
			summary.Warnings = append(summary.Warnings, kind)
		}
	}
	if meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionSteering) && !summary.Halted {
		summary.Warnings = append(summary.Warnings, v1alpha1.ConditionSteering)
	}
	return summary
}
