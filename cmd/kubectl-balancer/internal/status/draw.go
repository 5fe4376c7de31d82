package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// replicaState is a kind of cell in a target's bar.
type replicaState struct {
	name  string
	style terminal.Style
	glyph string
	count func(*v1alpha1.TargetStatus) int64
}

// replicaStates do not overlap: each replica is in one of them.
var replicaStates = []replicaState{
	{"ready", terminal.Green, "█", func(s *v1alpha1.TargetStatus) int64 { return staying(s) - readyStandIns(s) }},
	{"stand-in", terminal.Cyan, "▓", readyStandIns},
	{"leaving", terminal.Purple, "▒", func(s *v1alpha1.TargetStatus) int64 { return int64(s.LeavingReplicas) }},
	{"starting", terminal.Yellow, "░", func(s *v1alpha1.TargetStatus) int64 { return int64(s.StartingReplicas) }},
	{"blocked", terminal.Red, "×", func(s *v1alpha1.TargetStatus) int64 { return int64(s.BlockedReplicas) }},
}

func staying(s *v1alpha1.TargetStatus) int64 {
	return int64(s.ReadyReplicas) - int64(s.LeavingReplicas)
}

// readyStandIns counts Ready pods as the target's own first.
func readyStandIns(s *v1alpha1.TargetStatus) int64 {
	own := int64(s.DesiredReplicas) - int64(s.StandInReplicas)
	return max(0, min(int64(s.StandInReplicas), staying(s)-own))
}

// alarms maps the conditions that get a line of their own to the status at which they do.
var alarms = map[string]metav1.ConditionStatus{
	v1alpha1.ConditionReady:     metav1.ConditionFalse,
	v1alpha1.ConditionBalancing: metav1.ConditionFalse,
	v1alpha1.ConditionRolledOut: metav1.ConditionFalse,
	v1alpha1.ConditionSteering:  metav1.ConditionFalse,
	v1alpha1.ConditionMovable:   metav1.ConditionFalse,
	v1alpha1.ConditionContested: metav1.ConditionTrue,
	v1alpha1.ConditionStalled:   metav1.ConditionTrue,
}

// Draw implements output.Result.
func (v *view) Draw(page *terminal.Page) {
	switch {
	case len(v.roots) == 0:
		page.Line(terminal.Plain.Textf("There is %s.", v.selection.nothing()))
	case len(v.shown) == 0:
		page.Line(terminal.Plain.Text("Nothing needs attention."))
	default:
		drawTrees(page, v.shown)
	}
	if v.totals != nil {
		v.totals.draw(page)
	}
}

func drawTrees(page *terminal.Page, roots []*node) {
	for _, root := range roots {
		page.Paragraph()
		root.draw(page, "", "")
	}
	var legend []terminal.Span
	for _, state := range replicaStates {
		legend = append(legend, state.style.Text(state.glyph), terminal.Plain.Textf(" %s  ", state.name))
	}
	page.Paragraph()
	page.Line(legend...)
}

// draw puts first before the node's first line, and rest before the others.
func (n *node) draw(page *terminal.Page, first, rest string) {
	wanted := "?"
	if n.wanted != nil {
		wanted = strconv.Itoa(int(*n.wanted))
	}
	page.Line(terminal.Faint.Text(first), terminal.Bold.Text(n.String()), terminal.Plain.Textf("  %d/%s ready  ", n.ready, wanted), n.verdict())

	branches := n.branches
	indent := terminal.Faint.Text(rest + stem(len(branches) > 0))
	if n.stale() {
		page.Line(indent, terminal.Yellow.Text("The controller has not seen the latest spec yet."))
	}
	if len(n.crashing) == 1 {
		page.Line(indent, terminal.Red.Textf("Pod %s is crashing.", n.crashing[0]))
	} else if len(n.crashing) > 1 {
		page.Line(indent, terminal.Red.Textf("%d pods are crashing, such as %s.", len(n.crashing), n.crashing[0]))
	}
	var said []string // Two conditions may have one message.
	for _, c := range n.conditions {
		if status, shown := alarms[c.Type]; shown && c.Status == status && !slices.Contains(said, c.Message) {
			page.Line(indent, terminal.Yellow.Text(c.Reason+": "), terminal.Plain.Text(c.Message))
			said = append(said, c.Message)
		}
	}

	columns := measure(branches)
	for i, b := range branches {
		fork, below := rest+"├─ ", rest+stem(i < len(branches)-1)
		if i == len(branches)-1 {
			fork = rest + "└─ "
		}
		b.target.draw(page, fork, below+stem(b.child != nil), columns)
		if b.child != nil {
			b.child.draw(page, below+"└─ ", below+stem(false))
		}
	}
}

func stem(continues bool) string {
	if continues {
		return "│  "
	}
	return "   "
}

func (n *node) verdict() terminal.Span {
	ready := meta.FindStatusCondition(n.conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil:
		return terminal.Yellow.Text("Unknown")
	case ready.Status == metav1.ConditionTrue && !meta.IsStatusConditionTrue(n.conditions, v1alpha1.ConditionDegraded):
		return terminal.Green.Text(ready.Reason)
	case ready.Status == metav1.ConditionTrue || ready.Reason == v1alpha1.ReasonProgressing:
		return terminal.Yellow.Text(ready.Reason)
	}
	return terminal.Red.Text(ready.Reason)
}

// columns aligns the targets of one object, and gives their bars one scale.
type columns struct {
	nameWidth, barWidth int
	fullBar             int64
}

func measure(branches []branch) columns {
	var c columns
	for _, b := range branches {
		var total int64
		for _, segment := range b.target.segments() {
			total += segment.Count
		}
		c.fullBar = max(c.fullBar, total)
		c.nameWidth = max(c.nameWidth, terminal.Plain.Text(b.target.label).Width())
	}
	for _, b := range branches {
		_, width := terminal.Bar(c.fullBar, b.target.segments()...)
		c.barWidth = max(c.barWidth, width)
	}
	return c
}

// segments has an entry for each of replicaStates, or none without a status.
func (t *target) segments() []terminal.Segment {
	if t.status == nil {
		return nil
	}
	segments := make([]terminal.Segment, len(replicaStates))
	for i, state := range replicaStates {
		segments[i] = terminal.Segment{Style: state.style, Glyph: state.glyph, Count: max(0, state.count(t.status))}
	}
	return segments
}

func (t *target) draw(page *terminal.Page, first, rest string, c columns) {
	var counts []string
	segments := t.segments()
	for i, segment := range segments {
		if segment.Count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", segment.Count, replicaStates[i].name))
		}
	}
	summary, why := "", "The controller has not reported on this target yet."
	if t.status != nil {
		summary, why = cmp.Or(strings.Join(counts, ", "), "no replicas"), sentence(cmp.Or(t.status.Message, string(t.status.Reason)))
	}

	bar, width := terminal.Bar(c.fullBar, segments...)
	line := slices.Concat(
		[]terminal.Span{terminal.Faint.Text(first), terminal.Plain.Text(t.label).Pad(c.nameWidth + 2)},
		bar,
		[]terminal.Span{terminal.Span{}.Pad(c.barWidth - width + 2), terminal.Plain.Text(summary)})
	if t.about != "" {
		line = append(line, terminal.Faint.Textf("  (%s)", t.about))
	}
	page.Line(line...)
	page.Line(terminal.Faint.Text(rest), terminal.Plain.Text(why))
}

// sentence gives a message of the API a capital and a full stop.
func sentence(message string) string {
	if message == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(message)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(message[size:], ".") + "."
}
