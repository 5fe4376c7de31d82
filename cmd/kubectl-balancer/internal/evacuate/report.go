package evacuate

import (
	"slices"
	"strings"
	"time"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
	"github.com/balancermanager/balancer-manager/internal/core"
)

// report is the state of an evacuation.
type report struct {
	// Evacuations are those that were written or deleted.
	Evacuations []string  `json:"evacuations,omitempty"`
	Expires     time.Time `json:"expires,omitzero"`
	Nodes       []string  `json:"nodes"`
	// StillEvacuated are the nodes that keep the taint after an undo, for another Evacuation.
	StillEvacuated []string   `json:"stillEvacuated,omitempty"`
	Undo           bool       `json:"undo,omitempty"`
	DryRun         bool       `json:"dryRun,omitempty"`
	Balancers      []coverage `json:"balancers,omitzero"`
	Uncovered      []gap      `json:"uncovered,omitzero"`
}

// subject is something that has pods on the nodes.
type subject struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Pods is how many it had there at the start.
	Pods int64 `json:"pods"`
}

// coverage is a Spread or a Balancer whose policy lets it stand in for its pods on the nodes.
type coverage struct {
	subject
	ReadyElsewhere int64 `json:"readyElsewhere"`
	Wanted         int64 `json:"wanted"`
	// NeedNodes counts the stand-ins that fit on no node that exists.
	NeedNodes int64 `json:"needNodes,omitempty"`
	// RoomUnknown is set if a pod template that its stand-ins use could not be read.
	RoomUnknown bool `json:"roomUnknown,omitempty"`
	// Waiting says what it is doing, until it is covered.
	Waiting string `json:"waiting,omitempty"`

	// countedAt is its resourceVersion when its pods were last counted.
	countedAt string
}

func (c coverage) complete() bool { return c.ReadyElsewhere >= c.Wanted }

// gap is a workload that nothing will stand in for.
type gap struct {
	subject
	Reason string `json:"reason"`

	// fails marks a Spread or a Balancer that is expected to cover its pods.
	fails bool
}

func (r *report) complete() bool {
	return !slices.ContainsFunc(r.Balancers, func(c coverage) bool { return !c.complete() })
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
	for _, line := range r.headlines() {
		page.Line(terminal.Plain.Text(line))
	}
	if r.Undo {
		return
	}
	if len(r.Balancers)+len(r.Uncovered) == 0 {
		page.Line(terminal.Plain.Text("No pods there need stand-ins."))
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
	r.drawShortage(page)
}

func (r *report) drawShortage(page *terminal.Page) {
	var pods, workloads int64
	for _, c := range r.Balancers {
		if c.NeedNodes > 0 {
			pods, workloads = pods+c.NeedNodes, workloads+1
		}
	}
	if pods > 0 {
		page.Paragraph()
		page.Line(terminal.Yellow.Textf("The stand-ins need new nodes: the remaining ones have no room for %s of %s.", core.Count(pods, "pod"), core.Count(workloads, "workload")))
	}
}

func (r *report) headlines() (lines []string) {
	object, nodes := "Evacuation "+core.List(r.Evacuations), core.List(r.Nodes)
	evacuation, taint := object+" is active.", "Tainted "+nodes+"."
	switch {
	case r.Undo && r.DryRun:
		evacuation, taint = "Would delete "+object+" (dry run).", "Would remove the taint from "+nodes+" (dry run)."
	case r.Undo:
		evacuation, taint = "Deleted "+object+".", "Removed the taint from "+nodes+"."
	case r.DryRun:
		evacuation, taint = "Would create "+object+" (dry run).", "Would taint "+nodes+" (dry run)."
	case !r.Expires.IsZero():
		evacuation = object + " is active until " + r.Expires.UTC().Format(time.RFC3339) + "."
	}
	if len(r.Evacuations) > 0 {
		lines = append(lines, evacuation)
	}
	if len(r.Nodes) > 0 {
		lines = append(lines, taint)
	}
	if len(r.StillEvacuated) > 0 {
		lines = append(lines, "Another Evacuation still covers "+core.List(r.StillEvacuated)+"; see: kubectl get evacuations")
	}
	if len(lines) == 0 {
		return []string{"None of those nodes has the taint."}
	}
	return lines
}

func (c coverage) progress() terminal.Span {
	const cells = 10
	filled := int64(cells)
	if !c.complete() {
		filled = c.ReadyElsewhere * cells / c.Wanted
	}
	return terminal.Plain.Textf("%s%s %d/%d", strings.Repeat("█", int(filled)), strings.Repeat("░", int(cells-filled)), c.ReadyElsewhere, c.Wanted)
}

func (r *report) verdict(c coverage) terminal.Span {
	switch {
	case c.complete():
		return terminal.Green.Text("Covered")
	case c.NeedNodes > 0:
		return terminal.Yellow.Text("Needs new nodes for " + core.Count(c.NeedNodes, "pod") + c.exposure())
	case r.DryRun && c.RoomUnknown:
		return terminal.Plain.Text("Can be covered, if there is room" + c.exposure())
	case r.DryRun:
		return terminal.Plain.Text("Can be covered" + c.exposure())
	case c.Waiting != "":
		return terminal.Yellow.Text("Coming up: " + c.Waiting)
	}
	return terminal.Yellow.Text("Coming up")
}

// exposure warns of a service that has no Ready pod elsewhere.
func (c coverage) exposure() string {
	if c.ReadyElsewhere > 0 {
		return ""
	}
	return "; down if the nodes fail first"
}

func header(titles ...string) []terminal.Span {
	spans := make([]terminal.Span, len(titles))
	for i, title := range titles {
		spans[i] = terminal.Bold.Text(title)
	}
	return spans
}
