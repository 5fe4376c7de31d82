package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// stallLimit is how long a contender may go without progress on what every controller does.
	stallLimit = 3 * time.Minute
	// singleChanges is how many changes are timed one by one, unless singleChangesLimit comes first.
	singleChanges      = 50
	singleChangesLimit = 10 * time.Second
)

// trial is one contender's turn in one run.
type trial struct {
	*stage
	contender string
	run       int
	tracker   *tracker
	// record notes a figure for this contender.
	record func(measure, float64)
	// due tells the floor which writes to make now. A controller has to find that out by itself.
	due func(...write)
	// isFloor is set for the floor, which has no figures but times.
	isFloor bool
	// pid is the contender's process, unless it is the floor.
	pid int
	// began is when the contender was started.
	began time.Time
	// atStart expects every target at its share. It is set up before the contender can write.
	atStart []*expectation
	// requestsAtStart are the counts from before the start.
	requestsAtStart requestCounts
	// perTarget is what each Balancer now wants of each of its targets.
	perTarget []int
}

// step is a part of a scenario.
type step func(*trial, context.Context) error

// evenWrites bring every target of a Balancer to its share.
func (t *trial) evenWrites(b int) []write {
	writes := make([]write, t.fleet.targets)
	for index := range writes {
		writes[index] = write{target{b, index}, t.perTarget[b]}
	}
	return writes
}

func allAre(replicas int) func(sizes) bool {
	return func(s sizes) bool {
		return !slices.ContainsFunc(s, func(size int32) bool { return int(size) != replicas })
	}
}

// expectEverywhere expects the same of all Balancers.
func (t *trial) expectEverywhere(holds func(sizes) bool) []*expectation {
	expectations := make([]*expectation, t.fleet.balancers)
	for b := range expectations {
		expectations[b] = t.tracker.expect(b, holds)
	}
	return expectations
}

// mustMeet is for what every contender has to do. It returns the seconds since start.
func (t *trial) mustMeet(ctx context.Context, start time.Time, expectations ...*expectation) (float64, error) {
	took, err := t.tracker.await(ctx, start, stallLimit, expectations...)
	if took == never {
		return 0, fmt.Errorf("targets are not at their expected sizes, and none has changed for %v", stallLimit)
	}
	return took, err
}

// resizeAtStart times the start over a fleet in which every target has the wrong size.
func (t *trial) resizeAtStart(ctx context.Context) error {
	for b := range t.fleet.balancers {
		t.due(t.evenWrites(b)...)
	}
	took, err := t.mustMeet(ctx, t.began, t.atStart...)
	if err != nil {
		return err
	}
	t.record(seconds("Process start until all targets are resized"), took)
	return nil
}

// reportAtStart waits for the status of every Balancer of a fleet that needs no other write.
func (t *trial) reportAtStart(ctx context.Context) error {
	if t.isFloor {
		return nil
	}
	return wait.PollUntilContextTimeout(ctx, time.Second, stallLimit, false, func(ctx context.Context) (bool, error) {
		now, err := t.cluster.countRequests(ctx)
		return now.since(t.requestsAtStart, statusWrites) >= float64(t.fleet.balancers), err
	})
}

// grow asks a Balancer for one more replica of each target.
func (t *trial) grow(ctx context.Context, b int) error {
	t.perTarget[b]++
	err := putScale(ctx, t.cluster.admin.CoreV1().RESTClient(), balancers, t.fleet.namespace(b), appName(b), t.perTarget[b]*t.fleet.targets)
	if err != nil {
		return err
	}
	t.due(t.evenWrites(b)...)
	return nil
}

func (t *trial) scaleAll(ctx context.Context) error {
	if err := t.cluster.collectGarbage(ctx); err != nil {
		return err
	}
	expectations := t.expectEverywhere(allAre(t.perTarget[0] + 1))
	profiled := make(chan error, 1)
	go func() { profiled <- t.profileAPIServer(ctx) }()
	start := time.Now()
	if err := each(ctx, workers, upTo(t.fleet.balancers), t.grow); err != nil {
		return err
	}
	took, err := t.mustMeet(ctx, start, expectations...)
	if err != nil {
		return err
	}
	t.record(seconds("All scaled at once, until the last write"), took)
	return <-profiled
}

func (t *trial) scaleSingly(ctx context.Context) error {
	var times []float64
	for end := time.Now().Add(singleChangesLimit); len(times) < singleChanges && time.Now().Before(end); {
		b := len(times) % t.fleet.balancers
		resized := t.tracker.expect(b, allAre(t.perTarget[b]+1))
		start := time.Now()
		if err := t.grow(ctx, b); err != nil {
			return err
		}
		took, err := t.mustMeet(ctx, start, resized)
		if err != nil {
			return err
		}
		times = append(times, took)
		// Status and Events follow the last write. Let them pass before the next change.
		if err := sleepUntil(ctx, time.Now().Add(2*time.Since(start))); err != nil {
			return err
		}
	}
	t.record(milliseconds("One `/scale` change until its last write, median"), median(times))
	return nil
}

func (t *trial) stayIdle(ctx context.Context) error {
	if t.isFloor || t.idle == 0 {
		return nil
	}
	before, err := t.cluster.countRequests(ctx)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := sleepUntil(ctx, start.Add(t.idle)); err != nil {
		return err
	}
	after, err := t.cluster.countRequests(ctx)
	if err != nil {
		return err
	}
	requests := after.since(before, reads) + after.since(before, writeClasses...)
	t.record(count("Idle requests a minute, leases and watches aside"), requests/time.Since(start).Minutes())
	return nil
}
