package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// stage is the cluster and fleet of one scenario, which all contenders and runs share.
type stage struct {
	*options
	scenario scenario
	cluster  *cluster
	fleet    *fleet
	report   *report
}

// perform measures one scenario.
func perform(ctx context.Context, o *options, s scenario) (*report, error) {
	c, err := startCluster(ctx, o, s.shape(o.balancers))
	if err != nil {
		return nil, err
	}
	defer c.stop()
	f, err := newFleet(ctx, c.Dynamic, s.shape(o.balancers))
	if err != nil {
		return nil, err
	}

	ours, err := ourProgram(o.manager)
	if err != nil {
		return nil, err
	}
	programs := []program{ours}
	if !s.withoutPeers {
		programs = append(programs, o.peers...)
	}
	if !s.withoutFloor {
		programs = append(programs, program{name: floorName})
	}
	st := &stage{options: o, scenario: s, cluster: c, fleet: f, report: newReport()}
	for run := 1; run <= o.runs; run++ {
		for _, p := range programs {
			log.Printf("%s: run %d of %d: %s", s.name, run, o.runs, p.name)
			if err := st.takeTurn(ctx, p, run); err != nil {
				return nil, fmt.Errorf("%s: %w", p.name, err)
			}
		}
	}
	return st.report, nil
}

// takeTurn restores the fleet, and takes one contender through the scenario's steps.
func (st *stage) takeTurn(ctx context.Context, p program, run int) (err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer func() { err = cmp.Or(context.Cause(ctx), err) }()

	perTarget := st.fleet.podsPerTarget + st.scenario.growthAtStart
	if err := st.cluster.store.reset(ctx, st.fleet.records(perTarget)); err != nil {
		return err
	}
	t := &trial{stage: st, contender: p.name, run: run, perTarget: slices.Repeat([]int{perTarget}, st.fleet.balancers)}
	t.record = st.report.recorder(p.name)
	if t.tracker, err = track(ctx, st.cluster, st.fleet); err != nil {
		return err
	}
	if err := st.cluster.collectGarbage(ctx); err != nil {
		return err
	}
	t.atStart = t.expectEverywhere(allAre(perTarget))
	if t.requestsAtStart, err = st.cluster.countRequests(ctx); err != nil {
		return err
	}
	if p.name != floorName {
		return t.runProgram(ctx, fail, p)
	}
	floor := startFloor(ctx, fail, st.cluster.contender.CoreV1().RESTClient(), st.fleet)
	defer floor.stop()
	t.due, t.isFloor, t.began = floor.due, true, time.Now()
	return t.runSteps(ctx)
}

func (t *trial) runProgram(ctx context.Context, fail context.CancelCauseFunc, p program) (err error) {
	var profiles *profiler
	if p.name == oursName && t.profiles != "" {
		var args []string
		if profiles, args, err = newProfiler(t.cluster, t.profilePrefix()); err != nil {
			return err
		}
		p.args = slices.Concat(p.args, args)
	}
	running, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	t.due, t.began = func(...write) {}, time.Now()
	process, err := p.start(running, fail, t.cluster)
	if err != nil {
		return err
	}
	t.pid = process.PID()
	defer func() {
		stopWatching()
		process.Stop()
		if err != nil {
			log.Printf("The end of the log of %s:\n%s", p.name, process.LogTail(20))
		}
	}()

	group, groupCtx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	if profiles != nil {
		group.Go(func() error { return profiles.captureCPU(groupCtx, done) })
	}
	group.Go(func() error {
		defer close(done)
		if err := t.runSteps(groupCtx); err != nil {
			return err
		}
		used, err := usageOf(t.pid)
		if err == nil {
			t.record(seconds("CPU for the whole run"), used.cpuSeconds)
			t.record(peakMemory, used.peakBytes)
		}
		return err
	})
	if err := group.Wait(); err != nil || profiles == nil {
		return err
	}
	return profiles.captureHeap(ctx)
}

func (t *trial) runSteps(ctx context.Context) error {
	for _, step := range t.scenario.steps {
		if err := step(t, ctx); err != nil {
			return err
		}
		if !t.isFloor {
			if _, err := t.cluster.settle(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
