package core

import (
	"fmt"
	"strings"
)

// Describe sums up a decision's inputs and its answer for a log, on one line.
func Describe(in *Input, decision *Decision) string {
	var text strings.Builder
	fmt.Fprintf(&text, "replicas=%d budgeted=%t overloaded=%t nodesNotUp=%d", in.Replicas, in.Budgeted, in.Overloaded, len(in.Nodes))
	for i, outcome := range decision.Targets {
		t := &in.Targets[i]
		before := stateOf(&t.Previous)
		fmt.Fprintf(&text, "; %s: replicas=%d share=%d counts=%+v problem=%s was=%s(%s, trusted %d) is=%s(trusted %d) desired=%d size=%d reason=%s doubted=%t",
			t.Name, t.Replicas, outcome.Status.ShareReplicas, outcome.Counts, t.Problem, before.phase, before.cause, before.trusted,
			outcome.Phase, outcome.Trusted, outcome.Status.DesiredReplicas, outcome.Size, outcome.Status.Reason, outcome.Doubted)
	}
	return text.String()
}

func (p Phase) String() string { return [...]string{"Healthy", "Impaired", "Failed"}[p] }
