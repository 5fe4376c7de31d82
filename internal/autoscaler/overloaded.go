// Package autoscaler reads the status of HorizontalPodAutoscalers.
package autoscaler

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// defaultTolerance is how far a metric may be above its target before an HPA adds replicas.
const defaultTolerance = 0.1

// Overloaded reports whether an HPA would add replicas, going by the average of the Ready pods. That is
// what its status shows, but it decides by an average in which the other pods count as idle.
func Overloaded(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	active := slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return c.Type == autoscalingv2.ScalingActive && c.Status == corev1.ConditionTrue
	})
	if !active || hpa.Status.DesiredReplicas >= hpa.Spec.MaxReplicas {
		return false
	}
	tolerance := defaultTolerance
	if behavior := hpa.Spec.Behavior; behavior != nil && behavior.ScaleUp != nil {
		if ptr.Deref(behavior.ScaleUp.SelectPolicy, "") == autoscalingv2.DisabledPolicySelect {
			return false
		}
		if own := behavior.ScaleUp.Tolerance; own != nil {
			tolerance = own.AsApproximateFloat64()
		}
	}
	// The status has the metrics in the order of the spec.
	for i := range min(len(hpa.Spec.Metrics), len(hpa.Status.CurrentMetrics)) {
		if podLoad(&hpa.Spec.Metrics[i], &hpa.Status.CurrentMetrics[i]) > 1+tolerance {
			return true
		}
	}
	return false
}

// podLoad returns the ratio of a metric to its target, or 0 if it is not an average over pods.
func podLoad(spec *autoscalingv2.MetricSpec, status *autoscalingv2.MetricStatus) float64 {
	switch {
	case spec.Resource != nil && status.Resource != nil:
		return ratio(status.Resource.Current, spec.Resource.Target)
	case spec.ContainerResource != nil && status.ContainerResource != nil:
		return ratio(status.ContainerResource.Current, spec.ContainerResource.Target)
	case spec.Pods != nil && status.Pods != nil:
		return ratio(status.Pods.Current, spec.Pods.Target)
	}
	return 0
}

func ratio(current autoscalingv2.MetricValueStatus, target autoscalingv2.MetricTarget) float64 {
	switch {
	case current.AverageValue != nil && target.AverageValue != nil:
		return current.AverageValue.AsApproximateFloat64() / target.AverageValue.AsApproximateFloat64()
	case current.AverageUtilization != nil && target.AverageUtilization != nil:
		return float64(*current.AverageUtilization) / float64(*target.AverageUtilization)
	}
	return 0
}
