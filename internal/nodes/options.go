package nodes

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// Options hold --node-signal, which every controller that tracks nodes takes.
type Options struct{ texts texts }

// AddFlags defines the flag.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.Var(&o.texts, "node-signal",
		"An additional sign that a node is down or going away, as CLASS:SOURCE:KEY[=VALUE]. "+
			"CLASS is down, notice or drain, and SOURCE is taint, label or condition. May be repeated.")
}

// Signals returns the built-in signals, and those of the flag.
func (o *Options) Signals() ([]Signal, error) {
	signals := DefaultSignals()
	for _, text := range o.texts {
		signal, err := ParseSignal(text)
		if err != nil {
			return nil, fmt.Errorf("--node-signal: %w", err)
		}
		signals = append(signals, signal)
	}
	return signals, nil
}

// texts implements registry.SharedValue.
type texts []string

func (t *texts) Set(text string) error { *t = append(*t, text); return nil }
func (t *texts) String() string        { return strings.Join(*t, ",") }
func (*texts) Type() string            { return "stringArray" }
func (*texts) Shared()                 {}
