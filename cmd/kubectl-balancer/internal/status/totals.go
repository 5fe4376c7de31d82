package status

import (
	"cmp"
	"maps"
	"slices"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// totals adds up the targets of Spreads. Pools of one name count as one, and a zone is a value of
// spreadBy. A Balancer's targets have neither.
type totals struct {
	Pools []total `json:"pools"`
	Zones []total `json:"zones"`
}

type total struct {
	// Name is empty for the pods that are in no pool, or in a pool that is not spread by zone.
	Name string `json:"name"`
	// Share is what the policies ask for.
	Share int64 `json:"share"`
	Ready int64 `json:"ready"`
}

func totalsOf(nodes []*node) *totals {
	pools, zones := map[string]total{}, map[string]total{}
	add := func(sums map[string]total, name string, target *v1alpha1.SpreadTargetStatus) {
		sums[name] = total{name, sums[name].Share + int64(target.ShareReplicas), sums[name].Ready + int64(target.ReadyReplicas)}
	}
	for _, n := range nodes {
		if spread, ok := n.object.(*v1alpha1.Spread); ok {
			outside := v1alpha1.SpreadTargetStatus{}
			outside.ReadyReplicas = spread.Status.ReadyReplicas
			for _, target := range spread.Status.Targets {
				add(pools, target.Pool, &target)
				add(zones, target.Value, &target)
				outside.ReadyReplicas -= target.ReadyReplicas
			}
			if outside.ReadyReplicas > 0 {
				add(pools, "", &outside)
				add(zones, "", &outside)
			}
		}
	}
	if len(pools) == 0 {
		return nil
	}
	byName := func(a, b total) int { return cmp.Compare(a.Name, b.Name) }
	return &totals{slices.SortedFunc(maps.Values(pools), byName), slices.SortedFunc(maps.Values(zones), byName)}
}

func (t *totals) draw(page *terminal.Page) {
	drawTotals(page, "POOL", "(no pool)", t.Pools)
	drawTotals(page, "ZONE", "(any)", t.Zones)
}

func drawTotals(page *terminal.Page, title, unnamed string, sums []total) {
	var ready int64
	for _, sum := range sums {
		ready += sum.Ready
	}
	rows := [][]terminal.Span{{terminal.Bold.Text(title), terminal.Bold.Text("SHARE"), terminal.Bold.Text("READY"), terminal.Bold.Text("OF ALL READY")}}
	for _, sum := range sums {
		rows = append(rows, []terminal.Span{
			terminal.Plain.Text(cmp.Or(sum.Name, unnamed)), terminal.Plain.Textf("%d", sum.Share), terminal.Plain.Textf("%d", sum.Ready),
			terminal.Plain.Textf("%.0f%%", 100*float64(sum.Ready)/float64(max(1, ready))),
		})
	}
	page.Paragraph()
	page.Table(rows)
}
