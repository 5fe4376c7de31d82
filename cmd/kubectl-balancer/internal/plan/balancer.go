package plan

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	controllerplan "github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
)

func balancerSubject(object *unstructured.Unstructured) (*subject, error) {
	balancer := &v1alpha1.Balancer{}
	if err := decodeStrictly(object, balancer); err != nil {
		return nil, err
	}
	if err := joinMistakes(validation.Validate(balancer)); err != nil {
		return nil, err
	}
	// The selector has no say in the split, and a long one would be validated again for each total.
	balancer.Spec.Selector = metav1.LabelSelector{MatchLabels: map[string]string{"checked": "true"}}
	s := &subject{
		object: balancer, kind: v1alpha1.BalancerKind, namespace: balancer.Namespace, name: balancer.Name, fallsBack: balancer.Spec.Policy.Fallback != nil,
		scaled: live.RefTo(v1alpha1.BalancerKind, balancer), replicas: balancer.Spec.Replicas,
		preview: func(totals []int32, failed []bool) ([]split, error) { return previewBalancer(balancer, totals, failed) },
	}
	for _, target := range balancer.Spec.Targets {
		id := target.ScaleTargetRef.ID()
		if id.Group == v1alpha1.GroupName && strings.EqualFold(id.Kind, v1alpha1.SpreadKind) {
			return nil, fmt.Errorf("target %q is a Spread, which cannot be scaled: name the Spread's Deployment instead", target.Name)
		}
		s.workloads = append(s.workloads, target.ScaleTargetRef)
		s.columns = append(s.columns, column{label: target.Name, aliases: []string{target.Name}, scales: live.Ref{Namespace: balancer.Namespace, WorkloadID: id}})
	}
	return s, nil
}

func previewBalancer(balancer *v1alpha1.Balancer, totals []int32, failed []bool) ([]split, error) {
	var names []string
	for i, target := range balancer.Spec.Targets {
		if failed[i] {
			names = append(names, target.Name)
		}
	}
	var rows []split
	for _, total := range totals {
		preview, err := controllerplan.Preview(balancer, total, names)
		if err != nil {
			return nil, err
		}
		row := split{Replicas: total, Unplaced: preview.Unplaced}
		for _, t := range preview.Targets {
			row.Targets = append(row.Targets, targetSplit{Replicas: t.Replicas, Share: t.Share, StandIns: t.StandIns, Failed: t.Failed})
		}
		rows = append(rows, row)
	}
	return rows, nil
}
