package plan

import (
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	spreadsplit "github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// planner plans the subjects of one input. One that is the target of another gets its totals from it.
type planner struct {
	*manifests
	failing sets.Set[string]
	// waiting holds the subjects that have no plan yet.
	waiting map[live.Ref]*subject
	// seats counts the replicas of Spreads that have been placed one by one.
	seats  int
	result result
}

// planAll plans at the totals or, without any, at each subject's own replicas.
func planAll(m *manifests, totals []int32, failing []string) (*result, error) {
	p := &planner{manifests: m, failing: sets.New(failing...), waiting: map[live.Ref]*subject{}}
	nested, labels, aliases, cells := sets.New[live.Ref](), sets.New[string](), sets.New[string](), 0
	for _, s := range m.subjects {
		if other := p.waiting[s.scaled]; other != nil {
			return nil, fmt.Errorf("%v and %v have the same workload", other, s)
		}
		p.waiting[s.scaled] = s
		cells += len(s.columns) * max(1, len(totals))
		for _, c := range s.columns {
			nested.Insert(c.scales)
			labels.Insert(c.label)
			aliases.Insert(c.aliases...)
		}
	}
	if cells > maxCells {
		return nil, fmt.Errorf("the totals times the targets come to %d, and the limit is %d: plan a shorter range, or fewer objects", cells, maxCells)
	}
	if unknown := p.failing.Difference(aliases); unknown.Len() > 0 {
		return nil, fmt.Errorf("--fail: no target is named %q; there are %s", sets.List(unknown)[0], listOf(labels))
	}
	for _, s := range m.subjects {
		if nested.Has(s.scaled) {
			continue
		}
		own := totals
		if own == nil {
			total, err := p.ownTotal(s)
			if err != nil {
				return nil, err
			}
			own = []int32{total}
		}
		if err := p.plan(s, own, false); err != nil {
			return nil, err
		}
	}
	for _, s := range m.subjects {
		if p.waiting[s.scaled] != nil {
			return nil, fmt.Errorf("%v is in or below a cycle of Balancers that target each other", s)
		}
	}
	return &p.result, nil
}

// ownTotal is spec.replicas or, as in the controllers, the present total of the workloads.
func (p *planner) ownTotal(s *subject) (int32, error) {
	if s.replicas != nil {
		return *s.replicas, nil
	}
	if len(s.workloads) == 0 {
		return 0, fmt.Errorf("%v has no replicas of its own: use --replicas, or --live", s)
	}
	var total int64
	for _, workload := range s.workloads {
		replicas, err := p.replicasOf(live.Ref{Namespace: s.namespace, WorkloadID: workload.ID()})
		if err != nil {
			return 0, fmt.Errorf("%v has no replicas of its own, and its %s %s %w: use --replicas", s, workload.Kind, workload.Name, err)
		}
		total += replicas
	}
	return int32(min(total, math.MaxInt32)), nil
}

// plan adds the plan of a subject, and then of those that are its targets.
func (p *planner) plan(s *subject, totals []int32, allFailed bool) (err error) {
	delete(p.waiting, s.scaled)
	if s.kind != v1alpha1.BalancerKind {
		if p.seats += min(int(slices.Max(totals)), spreadsplit.MaxSeats); p.seats > maxSeats {
			return fmt.Errorf("the Spreads have more replicas than the limit of %d: plan fewer at once", maxSeats)
		}
	}
	failed := make([]bool, len(s.columns))
	for i, c := range s.columns {
		failed[i] = allFailed || p.failing.HasAny(c.aliases...)
	}
	plan := objectPlan{Kind: s.kind, Namespace: s.namespace, Name: s.name, Notes: s.notes}
	switch {
	case !slices.Contains(failed, true) || allFailed:
	case !s.fallsBack:
		plan.Notes = append(plan.Notes, "There is no policy.fallback, so nothing stands in for a failed target.")
	default:
		plan.Notes = append(plan.Notes, "The replicas left in a failed target do not work. They are probe pods, which show when it has recovered.")
	}
	if plan.Splits, err = s.preview(totals, failed); err != nil {
		return fmt.Errorf("%v: %w", s, err)
	}
	for _, row := range plan.Splits {
		for i, c := range s.columns {
			row.Targets[i].Name = c.label
		}
	}
	p.result.Plans = append(p.result.Plans, plan)

	for i, c := range s.columns {
		inner := p.waiting[c.scales]
		if inner == nil {
			continue
		}
		var given []int32
		for _, row := range plan.Splits {
			given = append(given, int32(min(row.Targets[i].Replicas, math.MaxInt32)))
		}
		inner.notes = append(inner.notes, fmt.Sprintf("Its totals are what %v gives its target %s, which has failed only if --fail names it.", s, c.label))
		if err := p.plan(inner, slices.Compact(given), plan.Splits[0].Targets[i].Failed); err != nil {
			return err
		}
	}
	return nil
}
