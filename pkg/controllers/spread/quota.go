package spread

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
)

// yieldTime is how long extra pods give way to another workload that a quota refuses. That lets a pod
// end and the ReplicaSet try again. One that is still refused lacks more than they held.
const yieldTime = time.Minute

func overQuota(refusal string) bool { return strings.Contains(refusal, "exceeded quota") }

// overQuotaSince returns when a quota began to refuse a ReplicaSet's pods, or zero if none does.
func overQuotaSince(set *appsv1.ReplicaSet) time.Time {
	if refusal := refusalOf(set); refusal != nil && overQuota(refusal.Message) {
		return refusal.LastTransitionTime.Time
	}
	return time.Time{}
}

func namespaceIfOverQuota(set *appsv1.ReplicaSet) ([]string, error) {
	if overQuotaSince(set).IsZero() {
		return nil, nil
	}
	return []string{set.Namespace}, nil
}

// yieldsTo names another workload's ReplicaSet that may lack the quota which this one's extra pods use, if
// there is one. A probe can wait for days, and would hold up that workload's rollout for as long.
func (c *caches) yieldsTo(v *view) string {
	var names []string
	for _, set := range indexed(c.replicaSets.GetTypedIndexer(), byOverQuota, v.key.namespace) {
		if key, _ := controlledBy(set); key != v.key && !v.clock.Reached(overQuotaSince(set).Add(yieldTime)) {
			names = append(names, set.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}
