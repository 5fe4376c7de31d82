package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestReport(t *testing.T) {
	r := newReport()
	for _, value := range []float64{3, 1, 2} {
		r.add(seconds("Start"), "ours", value)
		r.add(seconds("Start"), "peer", 8)
	}
	r.add(milliseconds("Notice"), "ours", 0.0123)
	r.add(milliseconds("Notice"), "peer", never)
	r.add(count("Reads"), "ours", 0)
	var got strings.Builder
	if err := r.print(&got); err != nil {
		t.Fatal(err)
	}
	want := `| Measure | ours | peer | ours / peer |
| --- | --- | --- | --- |
| Start | 2.00 s (1.00 s to 3.00 s) | 8.00 s | 0.25 |
| Notice | 12.3 ms | never |  |
| Reads | 0 |  |  |
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestP99(t *testing.T) {
	for size, want := range map[int]float64{1: 1, 40: 40, 100: 99, 200: 198} {
		var values []float64
		for n := size; n > 0; n-- {
			values = append(values, float64(n))
		}
		if got := p99(values); got != want {
			t.Errorf("of 1 to %d: got %v, want %v", size, got, want)
		}
	}
}

// TestSmallestFleet keeps the benchmark working. It looks at no time.
func TestSmallestFleet(t *testing.T) {
	for scenario, measures := range map[string]int{"reference": 9, "spreads": 15, "big-deployment": 10, "scale-up": 6, "leases": 3} {
		var out strings.Builder
		o := &options{scenarios: []string{scenario}, balancers: fewestBalancers, runs: 1, idle: time.Second, patience: time.Minute}
		if err := run(t.Context(), o, &out); err != nil {
			t.Fatal(err)
		}
		if rows := strings.Count(out.String(), "\n| "); rows != 2+measures || strings.Contains(out.String(), "never") {
			t.Errorf("want a heading and %d measures, none of them never:\n%s", measures, out.String())
		}
	}
}
