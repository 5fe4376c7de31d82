// Command bench measures balancer-manager beside other Balancer controllers and beside the floor, a
// client that only makes the writes. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/balancermanager/balancer-manager/test/harness"
)

// fewestBalancers gives each kind of fault a Balancer.
const fewestBalancers = 3

type options struct {
	manager          string
	peers            []program
	scenarios        []string
	balancers, runs  int
	idle, patience   time.Duration
	profiles         string
	kruise           string
	withoutStreaming bool
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	help := "Scenarios to run, or all:"
	for _, s := range scenarios() {
		help += fmt.Sprintf("\n  %-18s%s", s.name, s.summary)
	}
	flags.StringSliceVar(&o.scenarios, "scenario", []string{"reference"}, help+"\n")
	flags.StringVar(&o.manager, "manager", "", "Path of our binary. By default it is built from this checkout.")
	flags.Func("peer", `Another controller, as "NAME=PATH ARG...". It is also given --kubeconfig. May be repeated.`, func(text string) error {
		peer, err := parsePeer(text)
		if slices.ContainsFunc(o.peers, func(other program) bool { return other.name == peer.name }) {
			return fmt.Errorf("two peers are named %q", peer.name)
		}
		o.peers = append(o.peers, peer)
		return err
	})
	flags.StringVar(&o.kruise, "kruise", "", "A checkout of OpenKruise with its bin/manager, for the scenario scale-up. Needs a network with only loopback.")
	flags.BoolVar(&o.withoutStreaming, "without-streaming", false, "Turn off the API server's feature WatchList, so that caches are filled by plain lists.")
	flags.IntVar(&o.balancers, "balancers", 1000, "Size of the reference fleet. The other scenarios scale with it.")
	flags.IntVar(&o.runs, "runs", 3, "How often each contender runs.")
	flags.DurationVar(&o.idle, "idle", 15*time.Second, "How long to count idle requests.")
	flags.DurationVar(&o.patience, "patience", 16*time.Second, `How long to wait for the answer to a fault before reporting "never".`)
	flags.StringVar(&o.profiles, "profiles", "", "Folder for profiles of our binary and of the API server. Profiling slows them a little.")
}

func (o *options) apiServerArgs() []string {
	args := []string{"--profiling=true"}
	if o.withoutStreaming {
		args = append(args, "--feature-gates=WatchList=false")
	}
	return args
}

func (o *options) selectedScenarios() ([]scenario, error) {
	all := scenarios()
	if slices.Equal(o.scenarios, []string{"all"}) {
		return all, nil
	}
	var names []string
	for _, s := range all {
		names = append(names, s.name)
	}
	var selected []scenario
	for _, name := range o.scenarios {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("--scenario: %q is not one of %s", name, strings.Join(names, ", "))
		}
		selected = append(selected, all[i])
	}
	return selected, nil
}

func main() {
	log.SetFlags(log.Ltime)
	var o options
	o.addFlags(pflag.CommandLine)
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, &o, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o *options, out io.Writer) error {
	selected, err := o.selectedScenarios()
	if err != nil {
		return err
	}
	if o.balancers < fewestBalancers || o.runs < 1 {
		return fmt.Errorf("--balancers must be at least %d, and --runs at least 1", fewestBalancers)
	}
	if o.kruise != "" {
		if err := requireOnlyLoopback(); err != nil {
			return err
		}
	}
	if o.profiles != "" {
		if err := os.MkdirAll(o.profiles, 0o750); err != nil {
			return err
		}
	}
	if o.manager == "" {
		if o.manager, err = harness.Build(ctx, "cmd/balancer-manager"); err != nil {
			return err
		}
	}
	for _, s := range selected {
		perform, fleet := perform, s.shape(o.balancers).String()
		if s.live {
			perform, fleet = performScaleUp, "One Deployment"
		}
		result, err := perform(ctx, o, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		_, err = fmt.Fprintf(out, "\n### %s: %s\n\n%v. Runs: %d.\n\n", s.name, s.summary, fleet, o.runs)
		if err := errors.Join(err, result.print(out)); err != nil {
			return err
		}
	}
	return nil
}
