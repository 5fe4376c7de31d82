package plan

import (
	"path"
	"slices"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
)

type result struct {
	Plans []objectPlan `json:"plans"`
}

type objectPlan struct {
	Kind      string   `json:"kind"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Notes     []string `json:"notes,omitempty"`
	// Splits comes last, also by the alphabet, which [result.write] relies on.
	Splits []split `json:"splits"`
}

// split is where one total settles.
type split struct {
	Replicas int32         `json:"replicas"`
	Targets  []targetSplit `json:"targets"`
	Unplaced int64         `json:"unplaced"`
}

type targetSplit struct {
	Name     string `json:"name"`
	Replicas int64  `json:"replicas"`
	Share    int64  `json:"share"`
	StandIns int64  `json:"standIns"`
	Failed   bool   `json:"failed"`
}

func (r *result) draw(page *terminal.Page) {
	for _, plan := range r.Plans {
		page.Paragraph()
		page.Line(terminal.Bold.Textf("%s %s", plan.Kind, path.Join(plan.Namespace, plan.Name)))
		page.Table(plan.rows())
		for _, note := range plan.Notes {
			page.Line(terminal.Faint.Text(note))
		}
	}
}

func (p objectPlan) rows() [][]terminal.Span {
	header := []terminal.Span{terminal.Plain.Text("REPLICAS")}
	for _, t := range p.Splits[0].Targets {
		if t.Failed {
			header = append(header, terminal.Red.Text(t.Name+" (failed)"))
		} else {
			header = append(header, terminal.Plain.Text(t.Name))
		}
	}
	anyUnplaced := slices.ContainsFunc(p.Splits, func(s split) bool { return s.Unplaced > 0 })
	if anyUnplaced {
		header = append(header, terminal.Red.Text("UNPLACED"))
	}
	rows := [][]terminal.Span{header}
	for _, s := range p.Splits {
		row := []terminal.Span{terminal.Plain.Textf("%d", s.Replicas)}
		for _, t := range s.Targets {
			if t.StandIns > 0 {
				row = append(row, terminal.Cyan.Textf("%d (%d stand-in)", t.Replicas, t.StandIns))
			} else {
				row = append(row, terminal.Plain.Textf("%d", t.Replicas))
			}
		}
		if anyUnplaced {
			row = append(row, terminal.Plain.Textf("%d", s.Unplaced))
		}
		rows = append(rows, row)
	}
	return rows
}
