package status

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

func (n *node) String() string {
	return n.kind + " " + n.object.GetNamespace() + "/" + n.object.GetName()
}

// stale says that the status answers an earlier spec, or none.
func (n *node) stale() bool { return n.observedGeneration < n.object.GetGeneration() }

// unsettled says of each object that has not settled why not.
func (f *forest) unsettled() []error {
	var reasons []error
	for _, n := range f.nodes {
		if reason := n.whyUnsettled(); reason != "" {
			reasons = append(reasons, fmt.Errorf("%v: %s", n, reason))
		}
	}
	return reasons
}

func (n *node) whyUnsettled() string {
	switch {
	case n.object.GetDeletionTimestamp() != nil:
		return "it is being deleted"
	case n.stale():
		return "the controller has not seen its latest spec"
	}
	required := []string{v1alpha1.ConditionReady}
	if n.kind == v1alpha1.SpreadKind {
		required = append(required, v1alpha1.ConditionRolledOut)
	}
	for _, name := range required {
		switch condition := meta.FindStatusCondition(n.conditions, name); {
		case condition == nil:
			return "it has no " + name + " condition"
		case condition.Status != metav1.ConditionTrue:
			return condition.Reason + ": " + condition.Message
		}
	}
	return ""
}

// unseenChanges names the Spreads whose status is older than their Deployment. Right after
// "kubectl set image", a Spread still looks rolled out.
func (f *forest) unseenChanges(ctx context.Context, client dynamic.Interface) ([]error, error) {
	var reasons []error
	for _, n := range f.nodes {
		spread, ok := n.object.(*v1alpha1.Spread)
		if !ok || spread.Spec.WorkloadRef.Kind != v1alpha1.DeploymentKind {
			continue
		}
		deployments := client.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(spread.Namespace)
		deployment, err := deployments.Get(ctx, spread.Spec.WorkloadRef.Name, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("%v: reading its Deployment: %w", n, err)
		}
		if deployment.GetGeneration() != spread.Status.ObservedWorkloadGeneration {
			reasons = append(reasons, fmt.Errorf("%v: the controller has not seen the latest change to Deployment %s", n, deployment.GetName()))
		}
	}
	return reasons, nil
}
