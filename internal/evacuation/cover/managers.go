package cover

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
)

// obstacleOf says what, in a Spread or a Balancer itself, rules out any cover.
func obstacleOf(d *Dependent) string {
	const deleted, invalid = "It is being deleted.", "Its spec is invalid: "
	if spread := d.Spread; spread != nil {
		movable := meta.FindStatusCondition(spread.Status.Conditions, v1alpha1.ConditionMovable)
		switch errs := validation.ValidateSpread(spread); {
		case spread.DeletionTimestamp != nil:
			return deleted
		case len(errs) > 0:
			return invalid + errs.ToAggregate().Error()
		case movable == nil:
			return "The controller has not reported on it yet."
		case movable.Status == metav1.ConditionFalse && movable.Reason != v1alpha1.ReasonPodsProtected:
			return "It does not move running pods: " + movable.Message
		}
		return ""
	}
	switch errs := validation.Validate(d.Balancer); {
	case d.Balancer.DeletionTimestamp != nil:
		return deleted
	case len(errs) > 0:
		return invalid + errs.ToAggregate().Error()
	case d.Balancer.Spec.Suspend:
		return "It is suspended."
	case d.Balancer.Spec.Policy.Fallback == nil:
		return "It has no policy.fallback."
	}
	return ""
}

// Wanted is how many Ready pods a Spread or a Balancer needs on other nodes.
func (d *Dependent) Wanted() (total int64) {
	if d.Spread != nil {
		// Its status may not show a scale-up yet, but no ReplicaSet keeps more pods than the replicas.
		total = int64(d.Spread.Status.DesiredReplicas)
		for _, pods := range d.revisions {
			total = max(total, pods)
		}
		return total
	}
	replicas := ptr.Deref(d.Balancer.Spec.Replicas, d.Balancer.Status.Replicas)
	split, err := plan.Preview(d.Balancer, replicas, nil)
	if err != nil {
		return int64(replicas)
	}
	for _, target := range split.Targets {
		total += target.Share
	}
	return total
}

// Waiting returns a Spread's or a Balancer's own word on why it is not Ready, if it is not.
func (d *Dependent) Waiting() string {
	var conditions []metav1.Condition
	if d.Spread != nil {
		conditions = d.Spread.Status.Conditions
	} else {
		conditions = d.Balancer.Status.Conditions
	}
	if ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); ready != nil && ready.Status != metav1.ConditionTrue {
		return ready.Message
	}
	return ""
}
