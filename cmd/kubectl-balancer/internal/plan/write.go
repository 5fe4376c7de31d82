package plan

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/output"
	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
)

// write prints the result a split at a time. Encoding all of it at once would take gigabytes.
func (r *result) write(out io.Writer, format output.Format) error {
	buffer := bufio.NewWriter(out)
	var err error
	switch format {
	case output.JSON:
		err = r.writeJSON(buffer)
	case output.YAML:
		err = r.writeYAML(buffer)
	default:
		var page terminal.Page
		r.draw(&page)
		err = page.Write(buffer, printers.AllowsColorOutput(out))
	}
	if err != nil {
		return err
	}
	return buffer.Flush() // It reports any write that has failed.
}

func (r *result) writeJSON(out *bufio.Writer) error {
	before := "{\n    \"plans\": [\n"
	for _, plan := range r.Plans {
		head, err := output.JSON.Encode(plan.withoutSplits())
		if err != nil {
			return err
		}
		_, _ = out.WriteString(before + indent(strings.TrimSuffix(head, "]\n}\n"), 8))
		before = "\n"
		for _, split := range plan.Splits {
			text, err := output.JSON.Encode(split)
			if err != nil {
				return err
			}
			_, _ = out.WriteString(before + indent(strings.TrimSuffix(text, "\n"), 16))
			before = ",\n"
		}
		_, _ = out.WriteString("\n            ]\n        }")
	}
	_, err := out.WriteString("\n    ]\n}\n")
	return err
}

func (r *result) writeYAML(out *bufio.Writer) error {
	_, _ = out.WriteString("plans:\n")
	for _, plan := range r.Plans {
		head, err := output.YAML.Encode([]objectPlan{plan.withoutSplits()})
		if err != nil {
			return err
		}
		_, _ = out.WriteString(strings.TrimSuffix(head, " []\n") + "\n")
		if err := writeSplitsAsYAML(out, plan.Splits); err != nil {
			return err
		}
	}
	return nil
}

// writeSplitsAsYAML leaves only the names to the encoder, which is slow, and they are the same in each split.
func writeSplitsAsYAML(out *bufio.Writer, splits []split) error {
	var names []string
	for _, t := range splits[0].Targets {
		// The second key ends a name that has several lines.
		text, err := output.YAML.Encode(map[string]any{"name": t.Name, "replicas": 0})
		if err != nil {
			return err
		}
		names = append(names, indent(strings.TrimSuffix(text, "replicas: 0\n"), 6))
	}
	for _, s := range splits {
		fmt.Fprintf(out, "  - replicas: %d\n    targets:\n", s.Replicas)
		for i, t := range s.Targets {
			fmt.Fprintf(out, "    - failed: %t\n%s      replicas: %d\n      share: %d\n      standIns: %d\n", t.Failed, names[i], t.Replicas, t.Share, t.StandIns)
		}
		fmt.Fprintf(out, "    unplaced: %d\n", s.Unplaced)
	}
	return nil
}

func (p objectPlan) withoutSplits() objectPlan {
	p.Splits = []split{}
	return p
}

func indent(text string, spaces int) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString(strings.Repeat(" ", spaces) + line)
	}
	return indented.String()
}
