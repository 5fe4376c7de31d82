// Package live reads a cluster's Balancers and Spreads, once or as they change.
package live

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Ref identifies a workload, a Balancer or a Spread across namespaces.
type Ref struct {
	Namespace string
	v1alpha1.WorkloadID
}

// RefTo returns the identity of an object of one of this project's kinds.
func RefTo(kind string, object metav1.Object) Ref {
	return Ref{object.GetNamespace(), v1alpha1.WorkloadID{Group: v1alpha1.GroupName, Kind: strings.ToLower(kind), Name: object.GetName()}}
}

// Snapshot holds objects in order of namespace and name. They must not be changed.
type Snapshot struct {
	Balancers []*v1alpha1.Balancer
	Spreads   []*v1alpha1.Spread
}

func newSnapshot(objects []any) Snapshot {
	var s Snapshot
	for _, object := range objects {
		switch object := object.(type) {
		case *v1alpha1.Balancer:
			s.Balancers = append(s.Balancers, object)
		case *v1alpha1.Spread:
			s.Spreads = append(s.Spreads, object)
		}
	}
	slices.SortFunc(s.Balancers, byName)
	slices.SortFunc(s.Spreads, byName)
	return s
}

func byName[T metav1.Object](a, b T) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// WorkloadOf returns the identity of a Spread's workload.
func WorkloadOf(spread *v1alpha1.Spread) Ref {
	return Ref{spread.Namespace, v1alpha1.WorkloadReference(spread.Spec.WorkloadRef).ID()}
}

// decode gives an object its Go type. One that was stored under a laxer schema, and does not fit,
// hides no other: it keeps what did fit, and gets a condition that says so.
func decode(object any) (any, error) {
	stored, ok := object.(*unstructured.Unstructured)
	if !ok {
		return object, nil
	}
	stored.SetManagedFields(nil)
	encoded, err := stored.MarshalJSON()
	if err != nil {
		return nil, err
	}
	balancer, spread := &v1alpha1.Balancer{}, &v1alpha1.Spread{}
	typed, conditions := any(balancer), &balancer.Status.Conditions
	if stored.GetKind() == v1alpha1.SpreadKind {
		typed, conditions = spread, &spread.Status.Conditions
	}
	if err := json.Unmarshal(encoded, typed); err != nil {
		*conditions = []metav1.Condition{{
			Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonInvalidSpec, Message: "It cannot be read: " + err.Error(),
		}}
	}
	return typed, nil
}
