package plan

import (
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// subject is a valid Balancer, Spread or SpreadPolicy.
type subject struct {
	kind, namespace, name string
	// object is the Balancer, Spread or SpreadPolicy itself.
	object any
	// scaled is what an outer Balancer scales to set the total: the Balancer, or the Spread's workload.
	scaled live.Ref
	// Without an outer Balancer the total is replicas or, if that is nil, the sum of the workloads'.
	replicas  *int32
	workloads []v1alpha1.WorkloadReference

	columns   []column
	fallsBack bool
	notes     []string
	// preview returns the split at each total, but for its names. Failed has an entry for each column.
	preview func(totals []int32, failed []bool) ([]split, error)
}

// column is a target.
type column struct {
	// label is the target's name, or for a Spread its pool and value.
	label string
	// aliases are all the names by which --fail selects the target.
	aliases []string
	// scales is the workload of a Balancer's target.
	scales live.Ref
}

func (s *subject) String() string { return s.kind + " " + path.Join(s.namespace, s.name) }

func newSubject(object *unstructured.Unstructured, values topologyValues) (*subject, error) {
	if want := v1alpha1.SchemeGroupVersion.String(); object.GetAPIVersion() != want {
		return nil, fmt.Errorf("apiVersion is %.100q, and must be %q", object.GetAPIVersion(), want)
	}
	switch object.GetKind() {
	case v1alpha1.BalancerKind:
		return balancerSubject(object)
	case v1alpha1.SpreadKind:
		return spreadSubject(object, values)
	case v1alpha1.SpreadPolicyKind:
		return policySubject(object, values)
	}
	return nil, fmt.Errorf("kind must be %s, %s or %s", v1alpha1.BalancerKind, v1alpha1.SpreadKind, v1alpha1.SpreadPolicyKind)
}
