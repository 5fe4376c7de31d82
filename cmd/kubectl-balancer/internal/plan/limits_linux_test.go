package plan

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// argsVariable makes the test binary run the command instead, so that each case has a process of its own.
const argsVariable = "PLAN_TEST_ARGS"

func TestMain(m *testing.M) {
	args, asked := os.LookupEnv(argsVariable)
	if !asked {
		m.Run()
		return
	}
	fmt.Println("error:", runTo(io.Discard, os.Stdin, strings.Fields(args)...))
	// The peak that wait4 reports would include the parent's.
	status, err := os.ReadFile("/proc/self/status")
	fmt.Println(string(status), err)
}

// buildAsReleased builds these tests again. The running ones may have the race detector, which takes
// several times the memory that the command does.
func buildAsReleased(t *testing.T) (binary string) {
	t.Helper()
	binary = filepath.Join(t.TempDir(), "plan.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-race=false", "-vet=off", "-ldflags=-s", "-o", binary)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return binary
}

// wide returns a Balancer with this many targets, whose names begin with prefix.
func wide(name, prefix string, targets int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "---\n{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Balancer, metadata: {name: %s}, spec: {replicas: 9, selector: {matchLabels: {app: web}}, targets: [", name)
	for i := range targets {
		fmt.Fprintf(&text, `{name: "%s%d", scaleTargetRef: {kind: Pod, name: t%[2]d}},`, prefix, i)
	}
	fmt.Fprintf(&text, `], policy: {policyName: priority, priorities: {targetOrder: ["%s0", "%[1]s1"]}}}}`+"\n", prefix)
	return text.String()
}

func TestMemoryIsBounded(t *testing.T) {
	const (
		mostKiB = 512 << 10
		planned = "<nil>"
		other   = "\n---\napiVersion: v1\nkind: Other\ndata: "
		entries = maxDocumentEntries - 100
	)
	binary := buildAsReleased(t)
	list := func(item string, count int) string { return "[" + strings.Repeat(item, count) + "]" }
	nested := strings.Repeat("{a: ", 100) + strings.Repeat("}", 100) + ","
	longNames := wide("web", strings.Repeat(`\e`, 250), 20)
	var many, spreads strings.Builder
	for i := 0; spreads.Len() < maxInputBytes-5000; i++ {
		fmt.Fprintf(&spreads, "---\n{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Spread, metadata: {name: s%d}, spec: {workloadRef: {name: s%[1]d}, pools: [{name: a},{name: b}]}}\n", i)
	}
	for i := 0; many.Len() < maxInputBytes-5000; i++ {
		many.WriteString(wide(fmt.Sprint("web", i), "t", 4))
	}
	for name, test := range map[string]struct{ input, args, want string }{
		"16 MiB of maps":          {list("{a},", maxInputBytes/4-1), "", "a document is larger than the limit"},
		"1 MiB of maps":           {list("{a},", 1<<18), "", "a document is larger than the limit"},
		"maps through aliases":    {"a: &a " + list("{a},", 1000) + "\nb: " + list("*a,", 1000), "", "aliases expanded, a document is larger"},
		"full documents of maps":  {balancerYAML + strings.Repeat(other+list("{a},", entries/2), 8), "", planned},
		"maps in maps":            {balancerYAML + other + list(nested, entries/201), "", planned},
		"text that JSON escapes":  {balancerYAML + strings.Repeat(other+strings.Repeat("<", maxDocumentBytes-1000), 4), "", planned},
		"a List of bad Balancers": {"apiVersion: v1\nkind: List\nitems: " + list("{kind: Balancer},", entries/3), "", "apiVersion"},
		"a Balancer of mistakes":  {edit("  targets:\n", "  targets:\n"+strings.Repeat("  -\n", entries)), "", "spec.targets"},
		"16 MiB of Balancers":     {many.String(), "", planned},
		"16 MiB of Spreads":       {spreads.String(), "--replicas 1", "the limit is 200000"},
		"the most cells as YAML":  {longNames, "--replicas 1..10000 -o yaml", planned},
		"the most cells as JSON":  {longNames, "--replicas 1..10000 -o json", planned},
		"the most cells as text":  {longNames, "--replicas 1..10000", planned},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			process := exec.CommandContext(t.Context(), binary)
			process.Env, process.Stdin = append(os.Environ(), argsVariable+"="+test.args), strings.NewReader(test.input)
			out, err := process.CombinedOutput()
			match := regexp.MustCompile(`(?s)^error: (.*)\nName:.*VmHWM:\s*(\d+) kB`).FindStringSubmatch(string(out))
			if err != nil || match == nil || !strings.Contains(match[1], test.want) {
				t.Fatalf("got %v and %.500s, want the error %s", err, out, test.want)
			}
			peak, err := strconv.Atoi(match[2])
			t.Logf("%d MiB, and %v of CPU", peak>>10, process.ProcessState.UserTime()+process.ProcessState.SystemTime())
			if err != nil || peak > mostKiB {
				t.Errorf("the peak was %d MiB, and the limit is %d: %v", peak>>10, mostKiB>>10, err)
			}
		})
	}
}
