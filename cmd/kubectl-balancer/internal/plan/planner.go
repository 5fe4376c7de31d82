package plan

import (
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	controllerplan "github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// maxCells bounds the result: the totals times the targets, over all plans.
const maxCells = 200_000

// planner plans the subjects of one input. One that is the target of another gets its totals from it.
type planner struct {
	*manifests
	failing sets.Set[string]
	// waiting holds the subjects that have no plan yet.
	waiting map[live.Ref]*subject
	result  result
}

// planAll plans at the totals or, without any, at each subject's own replicas.
func planAll(m *manifests, totals []int32, failing []string) (*result, error) {
	p := &planner{manifests: m, failing: sets.New(failing...), waiting: map[live.Ref]*subject{}}
	nested, labels, aliases, cells := sets.New[live.Ref](), sets.New[string](), sets.New[string](), 0
	for _, s := range m.subjects {
		p.waiting[s.ref()] = s
		cells += len(s.columns) * max(1, len(totals))
		for i, c := range s.columns {
			nested.Insert(s.targetRef(i))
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
		if nested.Has(s.ref()) {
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
		if p.waiting[s.ref()] != nil {
			return nil, fmt.Errorf("%v is in or below a cycle of Balancers that target each other", s)
		}
	}
	return &p.result, nil
}

// ownTotal is spec.replicas or, as in the controller, the present total of the targets.
func (p *planner) ownTotal(s *subject) (int32, error) {
	if replicas := s.balancer.Spec.Replicas; replicas != nil {
		return *replicas, nil
	}
	var total int64
	for i, target := range s.balancer.Spec.Targets {
		if s.kind == v1alpha1.SpreadKind && i < len(s.columns) {
			continue // A new Spread has only its source.
		}
		replicas, err := p.size(s.targetRef(i))
		if err != nil {
			return 0, fmt.Errorf("%v has no spec.replicas, and its %s %s %w: use --replicas", s, target.ScaleTargetRef.Kind, target.ScaleTargetRef.Name, err)
		}
		total += replicas
	}
	return int32(min(total, math.MaxInt32)), nil
}

// plan adds the plan of a subject, and then of those that are its targets.
func (p *planner) plan(s *subject, totals []int32, allFailed bool) error {
	delete(p.waiting, s.ref())
	var failed []string
	for i, c := range s.columns {
		if allFailed || p.failing.HasAny(c.aliases...) {
			failed = append(failed, s.balancer.Spec.Targets[i].Name)
		}
	}
	plan := objectPlan{Kind: s.kind, Namespace: s.balancer.Namespace, Name: s.balancer.Name, Notes: s.notes}
	switch {
	case len(failed) == 0 || allFailed:
	case s.balancer.Spec.Policy.Fallback == nil:
		plan.Notes = append(plan.Notes, "There is no policy.fallback, so nothing stands in for a failed target.")
	default:
		plan.Notes = append(plan.Notes, "What a failed target keeps does not work. It shows when the target has recovered.")
	}
	for _, total := range totals {
		preview, err := controllerplan.Preview(s.balancer, total, failed)
		if err != nil {
			return fmt.Errorf("%v: %w", s, err)
		}
		row := split{Replicas: total, Unplaced: preview.Unplaced}
		for i, c := range s.columns {
			t := preview.Targets[i]
			row.Targets = append(row.Targets, targetSplit{Name: c.label, Replicas: t.Replicas, Share: t.Share, StandIns: t.StandIns, Failed: t.Failed})
		}
		plan.Splits = append(plan.Splits, row)
	}
	p.result.Plans = append(p.result.Plans, plan)

	for i, c := range s.columns {
		inner := p.waiting[s.targetRef(i)]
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
