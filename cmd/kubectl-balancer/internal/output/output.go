// Package output implements the --output flag, and prints results once or as they change.
package output

import (
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
)

// Format is the value of --output. The empty one is for people.
type Format string

// The formats for programs.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

const clearScreen = "\x1b[H\x1b[J"

// AddFlag binds --output to the format.
func (f *Format) AddFlag(command *cobra.Command) {
	command.Flags().VarP(f, "output", "o", "Output format: json or yaml.")
	_ = command.RegisterFlagCompletionFunc("output", // It fails only for an unknown flag.
		cobra.FixedCompletions([]string{string(JSON), string(YAML)}, cobra.ShellCompDirectiveNoFileComp))
}

// Set implements pflag.Value.
func (f *Format) Set(text string) error {
	if *f = Format(text); *f != JSON && *f != YAML {
		return errors.New("must be json or yaml")
	}
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Result is what a command found. Its JSON is the form for programs.
type Result interface {
	// Draw writes the form for people.
	Draw(*terminal.Page)
}

// Printer prints a result, or each state of one that changes.
type Printer struct {
	Format Format
	Out    io.Writer
	// Redraw makes each state replace the one before, on a terminal.
	Redraw bool

	last string
}

// Print shows the result, unless it looks as it did last time.
func (p *Printer) Print(result Result) error {
	text, err := p.render(result)
	if err != nil || text == p.last {
		return err
	}
	var prefix string
	switch {
	case p.Format == "" && p.Redraw && printers.IsTerminal(p.Out) && os.Getenv("TERM") != "dumb":
		prefix = clearScreen
	case p.last != "" && p.Format == "":
		prefix = "\n"
	case p.last != "" && p.Format == YAML:
		prefix = "---\n"
	}
	p.last = text
	_, err = io.WriteString(p.Out, prefix+text)
	return err
}

func (p *Printer) render(result Result) (string, error) {
	if p.Format == "" {
		var page terminal.Page
		result.Draw(&page)
		return page.Render(printers.AllowsColorOutput(p.Out)), nil
	}
	return p.Format.Encode(result)
}

// Encode returns a value as lines of JSON or YAML.
func (f Format) Encode(value any) (string, error) {
	encoded, err := json.MarshalIndent(value, "", "    ")
	if err != nil {
		return "", err
	}
	// JSON may hold C1 controls as they are, which a terminal would obey.
	text := terminal.EscapeLines(string(encoded))
	if f == JSON {
		return text + "\n", nil
	}
	encoded, err = yaml.JSONToYAML([]byte(text))
	return string(encoded), err
}
