package changes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/spreadpolicy"
)

// noPool stands for the nodes that are in none of a Spread's pools. No pool can have this name.
const noPool = "(no pool)"

// Result is what some files would change.
type Result struct {
	Workloads []Change  `json:"workloads"`
	LeftOut   []LeftOut `json:"leftOut,omitempty"`
	// Unmatched names the files' policies that match no workload.
	Unmatched []string `json:"unmatched,omitempty"`
}

// Workload names a Spread's workload, or a Balancer.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func nameOf(key spreadpolicy.Key) Workload { return Workload{key.Kind, key.Namespace, key.Name} }

func (w Workload) label() terminal.Span {
	return terminal.Plain.Textf("%s %s/%s", w.Kind, w.Namespace, w.Name)
}

// Change is a workload's split now, and once all its targets work under the files.
type Change struct {
	Workload
	// By names the object that asks for it.
	By      string   `json:"by"`
	Targets []Target `json:"targets,omitempty"`
	// Moves is how many pods have to be replaced to get there.
	Moves int64 `json:"moves"`
	// Obstacles say what would stop that, or hold it up.
	Obstacles []string `json:"obstacles,omitempty"`
}

func (c *Change) hold(format string, args ...any) {
	c.Obstacles = append(c.Obstacles, fmt.Sprintf(format, args...))
}

// stopped returns a change that does not begin.
func (c *Change) stopped(format string, args ...any) Change {
	return Change{Workload: c.Workload, By: c.By, Obstacles: []string{fmt.Sprintf(format, args...)}}
}

// Target has a target's pods. Pool is empty for a Balancer's.
type Target struct {
	Name  string `json:"name"`
	Pool  string `json:"pool,omitempty"`
	Now   int64  `json:"now"`
	After int64  `json:"after"`
}

// LeftOut is a workload that gets no Spread from a policy.
type LeftOut struct {
	Workload
	Policy  string `json:"policy"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Draw implements output.Result.
func (r *Result) Draw(page *terminal.Page) {
	var splits, obstacles, leftOut, byPool [][]terminal.Span
	var moves, moving, held int64
	pools := map[string]Target{}
	for _, change := range r.Workloads {
		splits = append(splits, []terminal.Span{change.label(), terminal.Plain.Text(change.By), terminal.Plain.Textf("%d", change.Moves), change.split()})
		for _, obstacle := range change.Obstacles {
			obstacles = append(obstacles, []terminal.Span{change.label(), terminal.Yellow.Text(obstacle)})
		}
		for _, t := range change.Targets {
			if t.Pool != "" {
				pools[t.Pool] = Target{Now: pools[t.Pool].Now + t.Now, After: pools[t.Pool].After + t.After}
			}
		}
		moves, moving, held = moves+change.Moves, moving+min(1, change.Moves), held+int64(min(1, len(change.Obstacles)))
	}
	for _, out := range r.LeftOut {
		leftOut = append(leftOut, []terminal.Span{out.label(), terminal.Plain.Text(out.Policy), terminal.Plain.Text(out.Message)})
	}
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		byPool = append(byPool, []terminal.Span{terminal.Plain.Text(name), terminal.Plain.Textf("%d", pools[name].Now), terminal.Plain.Textf("%d", pools[name].After)})
	}
	table(page, splits, "WORKLOAD", "BY", "TO MOVE", "PODS NOW → AFTER")
	table(page, obstacles, "HELD UP", "WHY")
	table(page, leftOut, "LEFT OUT", "POLICY", "WHY")
	table(page, byPool, "POOL", "NOW", "AFTER")
	page.Paragraph()
	for _, policy := range r.Unmatched {
		page.Line(terminal.Yellow.Textf("SpreadPolicy %s matches no workload: check its namespaceSelector, selector and workloadKinds.", policy))
	}
	page.Line(terminal.Plain.Textf("%s to move, in %d of %s. Held up: %d. Nothing was written.", core.Count(moves, "pod"), moving, core.Count(int64(len(r.Workloads)), "workload"), held))
}

func (c *Change) split() terminal.Span {
	var parts []string
	for _, t := range c.Targets {
		if t.Now == t.After {
			parts = append(parts, fmt.Sprintf("%s %d", t.Name, t.Now))
		} else {
			parts = append(parts, fmt.Sprintf("%s %d→%d", t.Name, t.Now, t.After))
		}
	}
	return terminal.Plain.Text(strings.Join(parts, ", "))
}

func table(page *terminal.Page, rows [][]terminal.Span, titles ...string) {
	if len(rows) == 0 {
		return
	}
	var header []terminal.Span
	for _, title := range titles {
		header = append(header, terminal.Bold.Text(title))
	}
	page.Paragraph()
	page.Table(append([][]terminal.Span{header}, rows...))
}
