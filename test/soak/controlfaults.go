package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"syscall"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/balancermanager/balancer-manager/test/faults"
	"github.com/balancermanager/balancer-manager/test/harness"
)

const (
	// leaseDuration is the manager's default.
	leaseDuration = 15 * time.Second
	takeoverLimit = 3 * time.Second
	returnLimit   = 5 * time.Second
)

// controlFault is a fault of the manager's processes, of its webhook, or of the API as they see it.
type controlFault struct {
	// strike returns the moment from which a manager has limit to act. A limit of 0 is none.
	strike func(ctx context.Context, s *soak) (time.Time, error)
	limit  time.Duration
}

var controlFaults = map[string]controlFault{
	"sigterm": {endLeader(syscall.SIGTERM), takeoverLimit},
	"sigkill": {endLeader(syscall.SIGKILL), leaseDuration + takeoverLimit},
	"freeze":  {freezeLeader, leaseDuration + takeoverLimit},

	"apiserver-restart": {restart(func(c *harness.Cluster) *harness.Process { return c.APIServer }), returnLimit},
	"etcd-restart":      {restart(func(c *harness.Cluster) *harness.Process { return c.Etcd }), returnLimit},
	"unreachable":       {cutOff, returnLimit},

	"webhook-deleted":  {strike: deleteWebhook},
	"webhook-bypassed": {strike: bypassWebhook},

	"429s":            {strike: failSome(isAny, faults.Throttle)},
	"500s":            {strike: failSome(isAny, faults.InternalError)},
	"timeouts":        {strike: failSome(isAny, faults.Timeout(3*time.Second))},
	"conflicts":       {strike: failSome(isUpdate, faults.Conflict)},
	"lost-answers":    {strike: failSome(isUpdate, faults.LoseAnswer)},
	"expired-watches": {strike: expireWatches},
	"lagging-watches": {strike: lagWatches},
}

// strike brings a fault about, and times how soon after it a manager acts.
func (s *soak) strike(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	s.struck[name]++
	s.acted = time.Time{}
	since, err := controlFaults[name].strike(ctx, s)
	if err == nil && s.acted.IsZero() {
		err = s.awaitAction(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	took := s.acted.Sub(since)
	log.Printf("After %s, a manager acted in %s", name, rounded(took))
	s.noteReaction(name, took, controlFaults[name].limit)
	return nil
}

func (s *soak) awaitAction(ctx context.Context) error {
	err := errors.Join(s.retry(ctx, s.canary.ask), s.canary.await(ctx))
	s.acted = time.Now()
	return err
}

func endLeader(signal syscall.Signal) func(context.Context, *soak) (time.Time, error) {
	return func(ctx context.Context, s *soak) (time.Time, error) {
		leader, err := s.awaitLeader(ctx)
		if err != nil {
			return time.Time{}, err
		}
		leader.doomed.Store(true)
		since := time.Now()
		return since, leader.signalAndAwaitExit(ctx, signal)
	}
}

// freezeLeader resumes the leader once its successor has acted. It must then exit.
func freezeLeader(ctx context.Context, s *soak) (time.Time, error) {
	leader, err := s.awaitLeader(ctx)
	if err != nil {
		return time.Time{}, err
	}
	since := time.Now()
	if err := leader.Signal(syscall.SIGSTOP); err != nil {
		return since, err
	}
	return since, errors.Join(s.awaitAction(ctx), leader.signalAndAwaitExit(ctx, syscall.SIGCONT))
}

func (r *replica) signalAndAwaitExit(ctx context.Context, signal syscall.Signal) error {
	exits := r.exits.Load()
	if err := r.Signal(signal); err != nil {
		return err
	}
	for r.exits.Load() == exits {
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return fmt.Errorf("the old leader does not exit: %w", err)
		}
	}
	return nil
}

// restart takes the API to be back once it is ready, and has accepted a write.
func restart(process func(*harness.Cluster) *harness.Process) func(context.Context, *soak) (time.Time, error) {
	return func(ctx context.Context, s *soak) (time.Time, error) {
		if err := process(s.cluster).Restart(ctx); err != nil {
			return time.Time{}, err
		}
		if err := s.retry(ctx, s.canary.ask); err != nil {
			return time.Time{}, err
		}
		back := time.Now()
		err := s.canary.await(ctx)
		s.acted = time.Now()
		return back, errors.Join(err, restartKubelets(ctx, s))
	}
}

// restartKubelets has each kwok that runs look at its pods again. Unlike a kubelet, it gives up on a
// pod whose write has met a broken connection or a 500.
func restartKubelets(ctx context.Context, s *soak) (err error) {
	for i := range s.zones {
		if kwok := s.cluster.Zone(zoneName(i)).Kwok; kwok.Running() {
			err = errors.Join(err, kwok.Restart(ctx))
		}
	}
	return err
}

// cutOff blinds the managers for a minute, while the cluster goes on.
func cutOff(ctx context.Context, s *soak) (time.Time, error) {
	s.proxy.Cut()
	err := errors.Join(pause(ctx, time.Minute), s.proxy.Restore())
	return time.Now(), err
}

// The faults of the proxy spare the lease, whose loss other faults bring about.
func isAny(info *request.RequestInfo) bool    { return info.Resource != "leases" }
func isUpdate(info *request.RequestInfo) bool { return isAny(info) && info.Verb == "update" }

// failSome fails half of the matching requests, since a change that is partly made is the harder case.
func failSome(match faults.Match, fault faults.Fault) func(context.Context, *soak) (time.Time, error) {
	return func(ctx context.Context, s *soak) (time.Time, error) {
		random := s.fork()
		rule := s.proxy.Inject(func(info *request.RequestInfo) bool { return match(info) && random.IntN(2) == 0 }, fault)
		return s.endure(ctx, rule, s.faultDuration)
	}
}

func expireWatches(ctx context.Context, s *soak) (time.Time, error) {
	return s.endure(ctx, s.proxy.ExpireWatches(), s.faultDuration/2)
}

func (s *soak) endure(ctx context.Context, rule *faults.Rule, duration time.Duration) (time.Time, error) {
	err := pause(ctx, duration)
	rule.Lift()
	s.requestsHit += rule.Hits()
	return time.Now(), err
}

func lagWatches(ctx context.Context, s *soak) (time.Time, error) {
	resources := []string{"pods", "pods", "deployments", "balancers", "nodes"}
	resource := resources[s.random.IntN(len(resources))]
	log.Printf("Holding back the %s", resource)
	defer s.proxy.HoldWatches(resource)()
	err := pause(ctx, s.faultDuration)
	return time.Now(), err
}
