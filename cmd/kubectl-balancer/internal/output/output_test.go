package output

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
)

type message struct {
	Text string `json:"text"`
}

func (m message) Draw(page *terminal.Page) { page.Line(terminal.Red.Text(m.Text)) }

func TestControlsSurviveOnlyAsEscapes(t *testing.T) {
	want := message{"a\x1b[2J\u009b2J\x7f\r\n😀"}
	for _, format := range []Format{JSON, YAML} {
		var out strings.Builder
		if err := (&Printer{Format: format, Out: &out}).Print(want); err != nil {
			t.Fatal(err)
		}
		if strings.ContainsAny(out.String(), "\x1b\u009b\x7f\r") {
			t.Errorf("%s has a control character: %q", format, out.String())
		}
		var got message
		if err := yaml.Unmarshal([]byte(out.String()), &got); err != nil || got != want {
			t.Errorf("%s reads back as %q, %v", format, got, err)
		}
	}
}

func TestAPipeGetsEachChangeOnceWithoutColour(t *testing.T) {
	for format, want := range map[Format]string{"": "a\n\nb\n", YAML: "text: a\n---\ntext: b\n"} {
		var out strings.Builder
		printer := &Printer{Format: format, Out: &out, Redraw: true}
		for _, text := range []string{"a", "a", "b"} {
			if err := printer.Print(message{text}); err != nil {
				t.Fatal(err)
			}
		}
		if out.String() != want {
			t.Errorf("format %q: got %q, want %q", format, out.String(), want)
		}
	}
}
