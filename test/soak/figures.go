package main

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/balancermanager/balancer-manager/test/faults"
)

// figures are what the soak measures besides the watcher's findings.
type figures struct {
	began     time.Time
	cpuBefore time.Duration

	round       int
	lasted      time.Duration
	struck      map[string]int
	reactions   map[string][]time.Duration
	settling    []time.Duration
	requestsHit int
	first, last string

	// late holds the reactions that missed their limit, and excused counts those left out of it.
	late    []string
	excused int
}

func newFigures() figures {
	return figures{began: time.Now(), cpuBefore: cpuTime(), struck: map[string]int{}, reactions: map[string][]time.Duration{}}
}

func (s *soak) noteReaction(fault string, took, limit time.Duration) {
	s.reactions[fault] = append(s.reactions[fault], took)
	switch {
	case limit == 0 || took <= limit:
	case !s.judgeTimes || overloaded():
		s.excused++
	default:
		s.late = append(s.late, fmt.Sprintf("late: in round %d a manager acted %s after %s, and the limit is %s", s.round, rounded(took), fault, limit))
	}
}

// overloaded says that over the last minute more threads have waited for a core than had one. It
// is false where there is no /proc to tell.
func overloaded() bool {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return false
	}
	load, err := fs.LoadAvg()
	return err == nil && load.Load1 > 2*float64(runtime.NumCPU())
}

// cpuTime is what this process and its children that have ended have used.
func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // It fails only for other arguments.
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// sample describes the leader.
func (s *soak) sample(ctx context.Context) (string, error) {
	var vitals faults.Vitals
	err := s.retry(ctx, func(ctx context.Context) error {
		leader, err := s.replicas.leader(ctx)
		if err == nil {
			vitals, err = leader.port.Vitals(ctx)
		}
		return err
	})
	return fmt.Sprintf("%s, %s old; %d watches by both replicas", vitals, time.Since(vitals.Started).Round(time.Second), s.proxy.Watches()), err
}

func (s *soak) breaches() []string {
	s.replicas.mutex.Lock()
	defer s.replicas.mutex.Unlock()
	return slices.Concat(s.watcher.Findings().Breaches, s.replicas.crashes, s.late)
}

// report is in Markdown. It is for after stop.
func (s *soak) report() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }

	line("\n| Fault | Times | A manager acts: median | Worst | Limit |\n|---|---|---|---|---|")
	for _, name := range slices.Sorted(maps.Keys(s.struck)) {
		median, worst := spread(s.reactions[name])
		line("| %s | %d | %s | %s | %s |", name, s.struck[name], median, worst, rounded(controlFaults[name].limit))
	}

	findings, breaches := s.watcher.Findings(), s.breaches()
	median, worst := spread(s.settling)
	line("\n| Figure | Value |\n|---|---|")
	line("| Run | seed %d, %d services, %d rounds in %s |", s.seed, s.services, s.round, s.lasted.Round(time.Second))
	line("| Edits | %d, and %d that failed |", s.fleet.edits, s.fleet.editsDropped)
	line("| Requests that met a fault of the proxy | %d |", s.requestsHit)
	line("| Scale writes checked | %d, and %d unseen |", findings.Writes, findings.Unseen)
	line("| Extra pods checked | %d, and %d for the pace of moves |", findings.Extras, findings.Paced)
	line("| Rollouts under a Spread | %d |", findings.Rollouts)
	line("| Changes of SpreadPolicies | %d |", findings.PolicyEdits)
	line("| Pods of Spreads that the webhook did not steer | %d |", findings.Unsteered)
	line("| Deletions of Ready pods checked | %d |", findings.Removals)
	line("| Statuses checked | %d, with %d fallbacks |", findings.Statuses, findings.Fallbacks)
	line("| Targets checked for calm under one fault | %d |", findings.Calm)
	line("| From the last fault until all is settled | median %s, worst %s |", median, worst)
	line("| Exits on a lost lease | %d |", s.replicas.leasesLost)
	line("| Late reactions that were not judged | %d |", s.excused)
	line("| The leader at the start | %s |", s.first)
	line("| The leader at the end | %s |", s.last)
	line("| CPU, control plane included | %.2f cores |", (cpuTime()-s.cpuBefore).Seconds()/time.Since(s.began).Seconds())
	line("| Breaches | %d |", len(breaches))
	for _, breach := range breaches {
		line("\nBREACH %s", breach)
	}
	return text.String()
}

func spread(times []time.Duration) (median, worst string) {
	if len(times) == 0 {
		return "-", "-"
	}
	times = slices.Sorted(slices.Values(times))
	return rounded(times[len(times)/2]), rounded(times[len(times)-1])
}

func rounded(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}
