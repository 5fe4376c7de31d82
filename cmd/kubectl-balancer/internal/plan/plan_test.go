package plan

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/yaml"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/output"
)

var (
	//go:embed testdata/balancer.yaml
	balancerYAML string
	//go:embed testdata/spread.yaml
	spreadYAML string
)

const policyYAML = `{apiVersion: balancer.x-k8s.io/v1alpha1, kind: SpreadPolicy, metadata: {name: fleet}, spec: {namespaceSelector: {}, template: {
  pools: [{name: base}, {name: spot}], policy: {policyName: proportional, proportions: {targetProportions: {base: 30, spot: 70}}}}}}`

const balancerPlan = `Balancer default/web
REPLICAS   a   b
8          2   6
`

func run(input io.Reader, args ...string) (string, error) {
	var out bytes.Buffer
	err := runTo(&out, input, args...)
	return out.String(), err
}

func runTo(out io.Writer, input io.Reader, args ...string) error {
	config := genericclioptions.NewConfigFlags(false)
	config.KubeConfig = new(os.DevNull)
	command := NewCommand(config)
	command.SilenceErrors, command.SilenceUsage = true, true
	command.SetIn(input)
	command.SetOut(out)
	command.SetArgs(append([]string{"-f", "-"}, args...))
	return command.Execute()
}

// edit returns the sample Balancer with pairs of old and new text replaced.
func edit(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(balancerYAML) }

// outer returns a Balancer whose target b is another Balancer.
func outer(name, inner string) string {
	return edit("name: web\n", "name: "+name+"\n", "web-a", name+"-a",
		"apps/v1, kind: Deployment, name: web-b", "balancer.x-k8s.io/v1alpha1, kind: Balancer, name: "+inner)
}

func TestPlans(t *testing.T) {
	for name, test := range map[string]struct{ input, args, want string }{
		"a range": {balancerYAML, "--replicas 3..5", `Balancer default/web
REPLICAS   a   b
3          1   2
4          1   3
5          1   4
`},
		"the largest total": {balancerYAML, "--replicas 2147483647", `Balancer default/web
REPLICAS     a   b
2147483647   6   2147483641
`},
		"a failure": {balancerYAML, "--fail a", `Balancer default/web
REPLICAS   a (failed)   b
8          1            8 (2 stand-in)
The replicas left in a failed target do not work. They are probe pods, which show when it has recovered.
`},
		"a failure under the default timeouts": {edit("\n      startupTimeoutSeconds: 60", " {}"), "--fail a", `Balancer default/web
REPLICAS   a (failed)   b
8          1            8 (2 stand-in)
The replicas left in a failed target do not work. They are probe pods, which show when it has recovered.
`},
		"a failure without a fallback": {strings.Split(balancerYAML, "    fallback")[0], "--fail a", `Balancer default/web
REPLICAS   a (failed)   b
8          2            6
There is no policy.fallback, so nothing stands in for a failed target.
`},
		"no room": {edit("web-b}", "web-b}\n    maxReplicas: 1"), "", `Balancer default/web
REPLICAS   a   b   UNPLACED
8          6   1   1
`},
		"a Spread with its Deployment's replicas": {spreadYAML, "", `Spread default/web
REPLICAS   on-demand   spot/a   spot/b   spot/c
9          3           2        2        2
Pool spot takes its values of topology.kubernetes.io/zone from the nodes. This assumes a, b, c: name the real ones with --values.
`},
		"a Spread without a zone": {spreadYAML, "--values spot=east,west --fail east", `Spread default/web
REPLICAS   on-demand   spot/east (failed)   spot/west
9          3           1                    6 (3 stand-in)
The replicas left in a failed target do not work. They are probe pods, which show when it has recovered.
`},
		"a Spread without a pool": {spreadYAML, "--values east,west --fail spot", `Spread default/web
REPLICAS   on-demand        spot/east (failed)   spot/west (failed)
9          9 (6 stand-in)   1                    1
The replicas left in a failed target do not work. They are probe pods, which show when it has recovered.
`},
		"a Spread below a Balancer": {edit("web-b", "web", "name: web\n", "name: top\n") + "---\n" + spreadYAML, "--values east", `Balancer default/top
REPLICAS   a   b
8          2   6

Spread default/web
REPLICAS   on-demand   spot/east
6          3           3
Its totals are what Balancer default/top gives its target b, which has failed only if --fail names it.
`},
		"a policy, beside an Evacuation": {policyYAML + "\n---\n{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Evacuation, metadata: {name: east}}", "--replicas 10", `SpreadPolicy fleet
REPLICAS   base   spot
10         3      7
This is for any one workload, but ties go differently for each. Use --live to see the real ones.
`},
		"nested": {balancerYAML + "---\n" + outer("top", "web"), "--replicas 16", `Balancer default/top
REPLICAS   a   b
16         4   12

Balancer default/web
REPLICAS   a   b
12         3   9
Its totals are what Balancer default/top gives its target b, which has failed only if --fail names it.
`},
	} {
		got, err := run(strings.NewReader(test.input), strings.Fields(test.args)...)
		if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestAResultWrittenInPiecesMeansTheSame(t *testing.T) {
	// Every field is set somewhere, and the names have lines, end in some, and are long enough to be folded.
	o := &options{paths: []string{"-"}, totals: []int32{3, 9}, failing: []string{"spot"}}
	folded := strings.Repeat("long ", 40) + "name"
	input := edit("name: a\n", `name: "a\n\n[]\n\n"`+"\n", "{a: 1", `{"a\n\n[]\n\n": 1`, "name: b\n", "name: "+folded+"\n    maxReplicas: 1\n", "b: 3", folded+": 3")
	plans, err := o.plan(strings.NewReader(input+"---\n"+spreadYAML), "default")
	if err != nil {
		t.Fatal(err)
	}
	for format, decode := range map[output.Format]func([]byte, any) error{
		output.JSON: json.Unmarshal,
		output.YAML: func(text []byte, into any) error { return yaml.UnmarshalStrict(text, into) },
	} {
		var out bytes.Buffer
		var got result
		if err := errors.Join(plans.write(&out, format), decode(out.Bytes(), &got)); err != nil {
			t.Fatalf("%s: %v\n%s", format, err, &out)
		}
		if diff := cmp.Diff(plans, &got); diff != "" {
			t.Errorf("%s: %s", format, diff)
		}
	}
}

func TestEveryFormOfAFileGivesTheSamePlan(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON([]byte(balancerYAML))
	if err != nil {
		t.Fatal(err)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(balancerYAML)
	if err != nil {
		t.Fatal(err)
	}
	const service = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}`
	for name, input := range map[string]string{
		"plain":         balancerYAML,
		"CRLF and BOM":  "\ufeff" + strings.ReplaceAll(balancerYAML, "\n", "\r\n"),
		"UTF-16":        utf16,
		"JSON":          "\ufeff" + string(asJSON),
		"a JSON stream": service + string(asJSON),
		"a list":        fmt.Sprintf(`{"apiVersion": "v1", "kind": "List", "items": [%s, %s]}`, service, asJSON),
		"documents":     "---\n# Only a comment\n---\n" + service + "\n---\n" + balancerYAML + "---\n",
		"an alias":      edit("name: web\n", "name: &app web\n", "app: web", "app: *app"),
		"a status":      balancerYAML + "status: {replicas: 3, fromTheFuture: true}\n",
		"adopted total": edit("  replicas: 8\n", "") + "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web-a}}\n" +
			"---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web-b}, spec: {replicas: 7}}",
	} {
		if got, err := run(strings.NewReader(input)); err != nil || got != balancerPlan {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAnOuterBalancerAdoptsTheInnerOnesReplicas(t *testing.T) {
	top := strings.Replace(outer("top", "web"), "  replicas: 8\n", "", 1) +
		"---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: top-a}, spec: {replicas: 4}}\n---\n"
	got, err := run(strings.NewReader(top + balancerYAML))
	if err != nil || !strings.HasPrefix(got, "Balancer default/top\nREPLICAS   a   b\n12 ") {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = run(strings.NewReader(top + edit("  replicas: 8\n", "")))
	if err == nil || !strings.Contains(err.Error(), "its Balancer web has none either") {
		t.Errorf("got %v", err)
	}
}

// aliasBomb is small, and would expand to a gigabyte.
var aliasBomb = "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 10_000) + "]"

func TestErrorsNameTheirCause(t *testing.T) {
	var many, manySpreads strings.Builder
	for i := range 11 {
		fmt.Fprintf(&manySpreads, "---\n%s", strings.ReplaceAll(spreadYAML, "web", fmt.Sprint("web", i)))
		fmt.Fprintf(&many, "---\n%s", edit("name: web\n", fmt.Sprintf("name: web%d\n", i)))
	}
	for _, test := range []struct{ input, args, want string }{
		{edit("maxReplicas", "maxReplica"), "", `standard input: Balancer "web": unknown field "spec.targets[0].maxReplica"`},
		{edit("replicas: 8", "Replicas: 8"), "", `unknown field "spec.Replicas"`},
		{edit("replicas: 8", "replicas: 4294967304"), "", "spec.replicas"},
		{edit("replicas: 8", `replicas: "8"`), "", "spec.replicas"},
		{edit("b: 3", "c: 3"), "", `targetProportions: Invalid value: "c"`},
		{edit("name: web\n", "name: Web\n"), "", "metadata.name"},
		{edit("kind: Balancer", "kind: Balanser"), "", "kind must be Balancer, Spread or SpreadPolicy"},
		{edit("x-k8s.io", "k8s.io"), "", `must be "balancer.x-k8s.io/v1alpha1"`},
		{edit("kind: Balancer\n", ""), "", "'Kind' is missing"},
		{edit("  selector", "\tselector"), "", "line 7"},
		{edit("  replicas: 8\n", ""), "", "its Deployment web-a is not in the input: use --replicas"},
		{strings.Replace(spreadYAML, "replicas: 9", `replicas: "9"`, 1), "", "its Deployment web has a spec.replicas that is not a number"},
		{edit("  name: web\n", ""), "", "metadata.name: Required"},
		{strings.Replace(spreadYAML, "{spot: 1}", "{spit: 1}", 1), "", "must be the name of a pool"},
		{balancerYAML + "---\n" + balancerYAML, "", "twice"},
		{strings.Replace(spreadYAML, "  pools:", "  replicas: 9\n  pools:", 1), "", "scale the workload instead"},
		{edit("apps/v1, kind: Deployment, name: web-b", "balancer.x-k8s.io/v1alpha1, kind: Spread, name: web"), "", "name the Spread's Deployment instead"},
		{spreadYAML + "---\n" + strings.ReplaceAll(spreadYAML, "name: web\n", "name: other\n"), "", "have the same workload"},
		{manySpreads.String(), "--replicas 30000", "more replicas than the limit of 200000"},
		{outer("ping", "pong") + "---\n" + outer("pong", "ping"), "", "cycle"},
		{"# Nothing\n", "", "the input holds no objects"},
		{strings.Split(spreadYAML, "---")[0], "", "no Balancer, Spread or SpreadPolicy, only Deployment (apps/v1)"},
		{"{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Evacuation, metadata: {name: east}}", "--live", "evacuate SELECTOR --dry-run"},
		{balancerYAML + "---\n" + strings.Replace(policyYAML, "balancer.x-k8s.io/", "", 1), "", `SpreadPolicy "fleet": apiVersion is "v1alpha1"`},
		{strings.Replace(policyYAML, "70", "70%", 1), "", `"fleet": spec.template.policy.proportions.targetProportions: expected a whole number`},
		{edit("app: web", "app: true"), "", `"web": spec.selector.matchLabels: expected a string in quotes, but got bool`},
		{balancerYAML, "web.yaml", "put -f before each file"},
		{aliasBomb, "", "with its YAML aliases expanded, the input is larger than the limit"},
		{balancerYAML, "--fail c", `no target is named "c"; there are a, b`},
		{spreadYAML, "--values spit=a", `no pool named "spit"`},
		{balancerYAML, "--replicas -1", "must be a number from 0"},
		{balancerYAML, "--replicas 2147483648", "must be a number from 0"},
		{balancerYAML, "--replicas 5..3", "smaller number"},
		{balancerYAML, "--replicas 0..10000", "at most 10000 totals"},
		{many.String(), "--replicas 1..10000", "the limit is 200000"},
		{policyYAML, "", "use --replicas, or --live"},
		{policyYAML, "--live --replicas 3", "[live replicas]"},
		{balancerYAML, "-o wide", "must be json or yaml"},
		{balancerYAML, "-f absent.yaml", "absent.yaml: no such file"},
	} {
		got, err := run(strings.NewReader(test.input), strings.Fields(test.args)...)
		if err == nil || !strings.Contains(err.Error(), test.want) || got != "" {
			t.Errorf("got %q and the error %v, want an error with %q", got, err, test.want)
		}
	}
}

type endlessComment struct{}

func (endlessComment) Read(buffer []byte) (int, error) {
	return copy(buffer, bytes.Repeat([]byte("#"), len(buffer))), nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	if _, err := run(endlessComment{}); err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAFolderGivesAllItsManifests(t *testing.T) {
	got, err := run(strings.NewReader(""), "-f", "testdata")
	if err != nil || !strings.HasPrefix(got, balancerPlan+"\nSpread default/web\n") {
		t.Errorf("got %q, %v", got, err)
	}
}
