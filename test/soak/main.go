// Command soak runs two replicas of balancer-manager on a real control plane, under random load,
// edits and faults, while an independent watcher checks the invariants. See docs/reliability.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

type options struct {
	duration        time.Duration
	seed            uint64
	services, zones int
	editInterval    time.Duration
	faultDuration   time.Duration
	patience        time.Duration
	zoneFaults      []string
	controlFaults   []string
	judgeTimes      bool
	logs            string
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&o.duration, "duration", 10*time.Minute, "No round begins after this long.")
	flags.Uint64Var(&o.seed, "seed", uint64(rand.Uint32()), "Decides the services, the edits and the faults. The default is random.")
	flags.IntVar(&o.services, "services", 200, "Number of services. A quarter have a Spread of their own, and a quarter one from a SpreadPolicy.")
	flags.IntVar(&o.zones, "zones", 6, "Number of zones. Each service uses three.")
	flags.DurationVar(&o.editInterval, "edit-interval", time.Second, "Time between edits.")
	flags.DurationVar(&o.faultDuration, "fault-duration", 10*time.Second, "How long a zone's fault, and each of the proxy's or the webhook's, lasts at least.")
	flags.DurationVar(&o.patience, "patience", 10*time.Minute, "How long anything may take before it counts as never.")
	flags.StringSliceVar(&o.zoneFaults, "zone-faults", slices.Sorted(maps.Keys(zoneFaults)), "The faults of zones to draw from.")
	flags.StringSliceVar(&o.controlFaults, "faults", slices.Sorted(maps.Keys(controlFaults)), "The faults of processes, the webhook and the API to draw from.")
	flags.BoolVar(&o.judgeTimes, "judge-times", true, "Count a takeover or a recovery that is late as a breach, unless the machine is overloaded.")
	flags.StringVar(&o.logs, "logs", "", "A folder in which to keep the managers' logs.")
}

func (o *options) validate() error {
	var errs []error
	if o.services < 1 || o.zones < zonesPerService || o.editInterval <= 0 {
		errs = append(errs, fmt.Errorf("--services and --edit-interval must be above 0, and --zones at least %d", zonesPerService))
	}
	return errors.Join(append(errs, known("--zone-faults", o.zoneFaults, zoneFaults), known("--faults", o.controlFaults, controlFaults))...)
}

func known[F any](flag string, names []string, all map[string]F) error {
	unknown := func(name string) bool { _, found := all[name]; return !found }
	if len(names) == 0 || slices.ContainsFunc(names, unknown) {
		return fmt.Errorf("%s is %q, and must list some of %q", flag, names, slices.Sorted(maps.Keys(all)))
	}
	return nil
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

// run prints the figures also when it is cut short.
func run(ctx context.Context, o *options, out io.Writer) error {
	if err := o.validate(); err != nil {
		return err
	}
	s, err := start(ctx, o)
	if err != nil {
		return err
	}
	err = errors.Join(s.rounds(ctx), s.stop())
	_, printErr := io.WriteString(out, s.report())
	if breaches := s.breaches(); len(breaches) > 0 {
		err = errors.Join(err, fmt.Errorf("%d breaches with --seed=%d", len(breaches), o.seed))
	}
	return errors.Join(err, printErr)
}
