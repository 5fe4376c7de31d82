package watcher

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// These checks are of all Spreads together.

func (j *judge) applyPolicy(next *v1alpha1.SpreadPolicy) {
	if before := j.policies[next.Name]; before != nil && before.Generation != next.Generation {
		j.PolicyEdits++
	}
	j.policies[next.Name] = next
}

// policyConverged wants the policy's template in the Spread of each Deployment that it selects, and
// a status that counts those.
func (j *judge) policyConverged(policy *v1alpha1.SpreadPolicy) error {
	var matched int32
	for _, s := range j.services {
		if s.deployment == nil || !labels.SelectorFromSet(policy.Spec.Selector.MatchLabels).Matches(labels.Set(s.deployment.Labels)) {
			continue
		}
		matched++
		if s.spread == nil || s.spread.PolicyRef() == nil || s.spread.PolicyRef().Name != policy.Name ||
			!equality.Semantic.DeepEqual(s.spread.Spec, policy.Spec.Template.SpecFor(s.spread.Spec.WorkloadRef)) {
			return fmt.Errorf("%s has no Spread with its template", s.name)
		}
	}
	status := policy.Status
	if status.ObservedGeneration != policy.Generation || status.MatchedWorkloads != matched || status.BalancedWorkloads != matched ||
		!meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
		return fmt.Errorf("it selects %d workloads, and has the status %+v", matched, status)
	}
	return nil
}

// checkPace is "paced", as an extra pod is created. While nothing has failed, every extra pod is a
// move's, and those stay within a tenth of the replicas of all Spreads.
func (j *judge) checkPace(s *service, created *pod) {
	if j.nodeFaults > 0 {
		return
	}
	var extras, replicas int64
	for _, other := range j.services {
		if other.spread == nil {
			continue
		}
		for _, zone := range other.workloads {
			if zone.slow {
				return
			}
		}
		var most int64
		for _, spec := range other.specs {
			most = max(most, spec.replicas())
		}
		extras, replicas = extras+other.countAll(func(p *pod) bool { return p.live() && isExtra(p) }), replicas+most
	}
	j.Paced++
	if limit := (replicas + 9) / 10; extras > limit {
		j.breach("paced", "%s: %s makes %d extra pods in the cluster, and a tenth of the replicas is %d%s", s.name, created.Name, extras, limit, s)
	}
}
