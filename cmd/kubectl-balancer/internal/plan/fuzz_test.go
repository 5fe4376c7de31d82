package plan

import (
	"fmt"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
)

// The caps on one run of the fuzz test. They catch a hang or a blow-up, and are no measure of speed.
const (
	fuzzTimeCap   = 30 * time.Second
	fuzzMemoryCap = 512 << 20
)

// enforceCaps panics, as that is the only way to stop a run that is out of hand.
func enforceCaps(done <-chan struct{}) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	deadline := time.After(fuzzTimeCap)
	for {
		select {
		case <-done:
			return
		case <-deadline:
			panic(fmt.Sprintf("plan has run for %v", fuzzTimeCap))
		case <-time.After(5 * time.Millisecond):
			if metrics.Read(heap); heap[0].Value.Uint64() > fuzzMemoryCap {
				panic(fmt.Sprintf("plan holds %d bytes", heap[0].Value.Uint64()))
			}
		}
	}
}

func FuzzPlan(f *testing.F) {
	f.Add(balancerYAML, "0..20", "a")
	f.Add(balancerYAML, "2147483640..2147483647", "")
	f.Add(spreadYAML, "", "spot")
	f.Add(balancerYAML+"---\n"+outer("top", "web"), "7", "b")
	f.Add(edit("name: a\n", "name: \"\\e[2J\"\n", "{a: 1", `{"\e[2J": 1`), "", "")
	f.Add("a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]", "", "")
	f.Fuzz(func(t *testing.T, input, replicas, failing string) {
		done := make(chan struct{})
		defer close(done)
		go enforceCaps(done)

		o := &options{paths: []string{"-"}, failing: strings.Fields(failing)}
		o.totals, _ = parseTotals(replicas) // Without totals, each object has its own.
		plans, err := o.plan(strings.NewReader(input), "default")
		if err != nil {
			return
		}
		for _, plan := range plans.Plans {
			for _, split := range plan.Splits {
				accounted := split.Unplaced
				for _, target := range split.Targets {
					if target.Replicas < 0 || target.StandIns > target.Replicas {
						t.Errorf("impossible target %+v", target)
					}
					accounted += target.Replicas
				}
				if accounted < int64(split.Replicas) {
					t.Errorf("replicas are lost in %+v", split)
				}
			}
		}
		var page terminal.Page
		plans.draw(&page)
		if text := page.Render(false); text != terminal.EscapeLines(text) {
			t.Errorf("the output has a control character: %q", text)
		}
	})
}
