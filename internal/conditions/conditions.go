// Package conditions builds the conditions that Balancers and Spreads have in common.
package conditions

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// New returns a condition. A longer message than the CRD allows would have the whole status refused,
// and is cut.
func New(kind string, holds bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	const longest = 2048
	if len(message) > longest {
		message = strings.ToValidUTF8(message[:longest], "") + "..."
	}
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message}
}

// Degraded names the first target that needs stand-ins.
func Degraded(targets []v1alpha1.TargetStatus) metav1.Condition {
	for _, t := range targets {
		if t.History.Fault != nil {
			return New(v1alpha1.ConditionDegraded, true, string(t.Reason), "target "+t.Name+": "+t.Message)
		}
	}
	return New(v1alpha1.ConditionDegraded, false, v1alpha1.ReasonCompleted, "")
}

// Update returns a copy of previous with the conditions set.
func Update(previous []metav1.Condition, generation int64, now time.Time, conditions ...metav1.Condition) []metav1.Condition {
	updated := slices.Clone(previous)
	for _, c := range conditions {
		c.ObservedGeneration, c.LastTransitionTime = generation, metav1.NewTime(now)
		meta.SetStatusCondition(&updated, c)
	}
	return updated
}
