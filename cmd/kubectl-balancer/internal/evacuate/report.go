package evacuate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
)

// report is the state of an evacuation.
type report struct {
	Nodes     []string `json:"nodes"`
	Undo      bool     `json:"undo,omitempty"`
	DryRun    bool     `json:"dryRun,omitempty"`
	Balancers []cover  `json:"balancers,omitzero"`
	Uncovered []gap    `json:"uncovered,omitzero"`
}

// cover is a Spread or a Balancer that has room to stand in for its pods on the nodes.
type cover struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Pods is how many it had on the nodes at the start.
	Pods           int64 `json:"pods"`
	ReadyElsewhere int64 `json:"readyElsewhere"`
	Wanted         int64 `json:"wanted"`
	// Waiting says what it is doing, until it is covered.
	Waiting string `json:"waiting,omitempty"`

	// countedAt is its resourceVersion when its pods were last counted.
	countedAt string
}

func (c cover) complete() bool { return c.ReadyElsewhere >= c.Wanted }

// gap is a workload that nothing will stand in for.
type gap struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Pods      int64  `json:"pods"`
	Reason    string `json:"reason"`

	// fails marks a Spread or a Balancer that is expected to cover its pods.
	fails bool
}

func (r *report) complete() bool {
	return !slices.ContainsFunc(r.Balancers, func(c cover) bool { return !c.complete() })
}

// failures counts the Spreads and Balancers that cannot cover their pods.
func (r *report) failures() (count int) {
	for _, g := range r.Uncovered {
		if g.fails {
			count++
		}
	}
	return count
}

// Draw implements output.Result.
func (r *report) Draw(page *terminal.Page) {
	page.Line(terminal.Plain.Text(r.headline()))
	if r.Undo {
		return
	}
	if len(r.Balancers)+len(r.Uncovered) == 0 {
		page.Line(terminal.Plain.Text("No pods there need cover."))
	}
	if len(r.Balancers) > 0 {
		rows := [][]terminal.Span{header("COVERED BY", "PODS THERE", "READY ELSEWHERE", "COVER")}
		for _, c := range r.Balancers {
			rows = append(rows, []terminal.Span{
				terminal.Plain.Textf("%s %s/%s", c.Kind, c.Namespace, c.Name), terminal.Plain.Textf("%d", c.Pods), c.progress(), r.verdict(c),
			})
		}
		page.Paragraph()
		page.Table(rows)
	}
	if len(r.Uncovered) > 0 {
		rows := [][]terminal.Span{header("CANNOT BE COVERED", "PODS THERE", "WHY")}
		for _, g := range r.Uncovered {
			rows = append(rows, []terminal.Span{
				terminal.Red.Textf("%s %s/%s", g.Kind, g.Namespace, g.Name), terminal.Plain.Textf("%d", g.Pods), terminal.Plain.Text(g.Reason),
			})
		}
		page.Paragraph()
		page.Table(rows)
	}
}

func (r *report) headline() string {
	const mostNamed = 5
	names := strings.Join(r.Nodes[:min(len(r.Nodes), mostNamed)], ", ")
	if more := len(r.Nodes) - mostNamed; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	switch {
	case len(r.Nodes) == 0:
		return "None of those nodes has the taint."
	case r.Undo && r.DryRun:
		return "Would remove the taint from " + names + " (dry run)."
	case r.Undo:
		return "Removed the taint from " + names + "."
	case r.DryRun:
		return "Would taint " + names + " (dry run)."
	}
	return "Tainted " + names + "."
}

func (c cover) progress() terminal.Span {
	const cells = 10
	filled := int64(cells)
	if !c.complete() {
		filled = c.ReadyElsewhere * cells / c.Wanted
	}
	return terminal.Plain.Textf("%s%s %d/%d", strings.Repeat("█", int(filled)), strings.Repeat("░", int(cells-filled)), c.ReadyElsewhere, c.Wanted)
}

func (r *report) verdict(c cover) terminal.Span {
	switch {
	case c.complete():
		return terminal.Green.Text("Covered")
	case r.DryRun:
		return terminal.Plain.Text("Can be covered")
	case c.Waiting != "":
		return terminal.Yellow.Text("Coming up: " + c.Waiting)
	}
	return terminal.Yellow.Text("Coming up")
}

func header(titles ...string) []terminal.Span {
	spans := make([]terminal.Span, len(titles))
	for i, title := range titles {
		spans[i] = terminal.Bold.Text(title)
	}
	return spans
}
