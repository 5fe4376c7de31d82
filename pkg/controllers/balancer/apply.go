package balancer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
)

const (
	// parallelWrites bounds the requests that one sync has in flight.
	parallelWrites = 8

	minRefusalDelay = 250 * time.Millisecond
	maxRefusalDelay = 10 * time.Second
	// maxPassingDelay is shorter, so that work resumes soon after a server has recovered.
	maxPassingDelay = 3 * time.Second
)

// refusal is a write that the API server has turned down.
type refusal struct {
	detail  string
	to      int32
	delay   time.Duration
	retryAt time.Time
}

// apply makes the writes, growth before shrinkage, and enters their outcomes in observed. It
// reports whether it has changed anything there. One write's failure stops no other.
func (p *pass) apply(ctx context.Context, writes []plan.Write, observed []plan.Workload) (changed bool, err error) {
	var growth, shrinkage []plan.Write
	wanted := make([]bool, len(p.targets))
	// Refused writes go out together, or the first target to relent would stand in for the rest.
	due := slices.ContainsFunc(writes, func(write plan.Write) bool {
		refusal := p.targets[write.Target].refusal
		return refusal == nil || refusal.to != write.To || !p.clock.Now().Before(refusal.retryAt)
	})
	for _, write := range writes {
		wanted[write.Target] = true
		switch {
		case !due:
			p.syncs.AddAfter(p.name, p.targets[write.Target].refusal.retryAt.Sub(p.clock.Now()))
		case write.To > write.From:
			growth = append(growth, write)
		default:
			shrinkage = append(shrinkage, write)
		}
	}
	for i, t := range p.targets {
		if t.refusal != nil && !wanted[i] {
			t.clearRefusal(&observed[i])
			changed = true
		}
	}

	for _, batch := range [][]plan.Write{growth, shrinkage} {
		for i, outcome := range p.writeAll(ctx, batch) {
			err = errors.Join(err, p.enter(ctx, batch[i], outcome, &observed[batch[i].Target]))
			changed = true
		}
	}
	return changed, err
}

func (p *pass) writeAll(ctx context.Context, writes []plan.Write) []error {
	if len(writes) == 0 {
		return nil
	}
	p.reporter.HoldBack()
	defer p.reporter.HoldBack()
	outcomes := make([]error, len(writes))
	slots := make(chan struct{}, parallelWrites)
	var group sync.WaitGroup
	for i, write := range writes {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			t := p.targets[write.Target]
			outcomes[i] = p.syncs.Contain(func() error { return p.workloads.Resize(ctx, t.key, t.scale, write.To) })
		})
	}
	group.Wait()
	return outcomes
}

// enter takes note of a write's outcome, and returns an error if the sync is to be retried.
func (p *pass) enter(ctx context.Context, write plan.Write, outcome error, w *plan.Workload) error {
	t, name := p.targets[write.Target], p.balancer.Spec.Targets[write.Target].Name
	problem, refused := errors.AsType[*workloads.Problem](outcome)
	switch {
	case outcome == nil:
		scaleWrites.WithLabelValues("success").Inc()
		klog.FromContext(ctx).V(2).Info("Scaled", "balancer", p.name, "target", name, "from", write.From, "to", write.To, "why", write.Why)
		p.note(corev1.EventTypeNormal, "Scaled", fmt.Sprintf("Scaled target %s from %d to %d: %s", name, write.From, write.To, write.Why))
		w.Replicas, w.Written = int64(write.To), true
		t.clearRefusal(w)
		return nil

	case refused:
		scaleWrites.WithLabelValues("error").Inc()
		delay := minRefusalDelay
		if t.refusal != nil {
			delay = min(max(delay, 2*t.refusal.delay), maxRefusalDelay)
		}
		if problem.Passing {
			delay = min(delay, maxPassingDelay)
		}
		t.refusal = &refusal{detail: problem.Detail, to: write.To, delay: delay, retryAt: p.clock.Now().Add(delay)}
		w.Problem, w.ProblemDetail = problem.Reason, problem.Detail
		p.syncs.AddAfter(p.name, delay)
		return nil

	case errors.Is(outcome, workloads.ErrChanged):
		scaleWrites.WithLabelValues("conflict").Inc()
	default:
		scaleWrites.WithLabelValues("error").Inc()
	}
	return fmt.Errorf("scaling target %q to %d: %w", name, write.To, outcome)
}

func (t *targetState) clearRefusal(w *plan.Workload) {
	t.refusal = nil
	if w.Problem == v1alpha1.TargetWriteRefused {
		w.Problem, w.ProblemDetail = "", ""
	}
}
