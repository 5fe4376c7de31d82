package plan

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	spreadsplit "github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
)

func spreadSubject(object *unstructured.Unstructured, values topologyValues) (*subject, error) {
	spread := &v1alpha1.Spread{}
	if err := decodeStrictly(object, spread); err != nil {
		return nil, err
	}
	workload := &spread.Spec.WorkloadRef
	workload.APIVersion, workload.Kind = cmp.Or(workload.APIVersion, v1alpha1.DeploymentAPIVersion), cmp.Or(workload.Kind, v1alpha1.DeploymentKind)
	if err := joinMistakes(validation.ValidateNewSpread(spread)); err != nil {
		return nil, err
	}
	s := &subject{
		object: spread, kind: v1alpha1.SpreadKind, namespace: spread.Namespace, name: spread.Name, fallsBack: true,
		scaled: live.WorkloadOf(spread), workloads: []v1alpha1.WorkloadReference{v1alpha1.WorkloadReference(*workload)},
	}
	return s, s.addPools(spread, values)
}

// policySubject plans a policy's template, as for one workload.
func policySubject(object *unstructured.Unstructured, values topologyValues) (*subject, error) {
	policy := &v1alpha1.SpreadPolicy{}
	if err := decodeStrictly(object, policy); err != nil {
		return nil, err
	}
	policy.Namespace = ""
	if err := joinMistakes(validation.ValidateSpreadPolicy(policy)); err != nil {
		return nil, err
	}
	s := &subject{
		object: policy, kind: v1alpha1.SpreadPolicyKind, name: policy.Name, fallsBack: true, scaled: live.RefTo(v1alpha1.SpreadPolicyKind, policy),
		notes: []string{"This is for any one workload, but ties go differently for each. Use --live to see the real ones."},
	}
	return s, s.addPools(&v1alpha1.Spread{ObjectMeta: policy.ObjectMeta, Spec: policy.Spec.Template.SpecFor(v1alpha1.SpreadWorkloadReference{})}, values)
}

// addPools gives the subject the targets and the preview of a Spread.
func (s *subject) addPools(spread *v1alpha1.Spread, values topologyValues) error {
	found := map[string][]string{}
	for i := range spread.Spec.Pools {
		pool := &spread.Spec.Pools[i]
		if !spreadsplit.Discovers(pool) {
			continue
		}
		if found[pool.Name] = values.take(pool.Name); found[pool.Name] == nil {
			found[pool.Name] = []string{"a", "b", "c"}
			s.notes = append(s.notes, fmt.Sprintf("Pool %s takes its values of %s from the nodes. This assumes %s: name the real ones with --values.",
				pool.Name, pool.SpreadBy, strings.Join(found[pool.Name], ", ")))
		}
	}
	targets := spreadsplit.New(spread, found).Targets
	if len(targets) > v1alpha1.MaxSpreadTargets {
		return fmt.Errorf("its pools and values make %d targets, and the limit is %d", len(targets), v1alpha1.MaxSpreadTargets)
	}
	for _, target := range targets {
		c := column{label: path.Join(target.Pool.Name, target.Value)}
		c.aliases = []string{c.label, target.Name, target.Pool.Name}
		if target.Value != "" {
			c.aliases = append(c.aliases, target.Value)
		}
		s.columns = append(s.columns, c)
	}
	s.preview = func(totals []int32, failed []bool) ([]split, error) {
		return previewSpread(spread, found, totals, failed), nil
	}
	return nil
}

func previewSpread(spread *v1alpha1.Spread, found map[string][]string, totals []int32, failed []bool) []split {
	fallback := ptr.Deref(ptr.Deref(spread.Spec.Policy, v1alpha1.PoolPolicy{}).Fallback, v1alpha1.Fallback{})
	caps := make([]int64, len(failed))
	for i := range caps {
		if !failed[i] {
			caps[i] = spreadsplit.Unlimited
		}
	}
	order := spreadsplit.New(spread, found)
	var rows []split
	for _, total := range totals {
		row, shares := split{Replicas: total, Unplaced: int64(total)}, order.Place(nil, int64(total))
		for i, replicas := range order.Place(caps, int64(total)) {
			row.Unplaced -= replicas
			target := targetSplit{Replicas: replicas, Share: shares[i], StandIns: max(0, replicas-shares[i]), Failed: failed[i]}
			if failed[i] {
				target.Replicas = min(shares[i], v1alpha1.Amount(fallback.MaxProbes, 1, shares[i], true))
			}
			row.Targets = append(row.Targets, target)
		}
		rows = append(rows, row)
	}
	return rows
}
