package balancer

import (
	"context"
	"errors"
	"slices"

	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/internal/report"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/store"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
)

// pass is one sync of one Balancer.
type pass struct {
	*controller
	*state
	name     cache.ObjectName
	balancer *store.Balancer
	events   []report.Event
}

func (c *controller) sync(ctx context.Context, name cache.ObjectName) error {
	balancer := c.balancers.Get(name)
	if balancer == nil || balancer.DeletionTimestamp != nil {
		c.forget(name)
		return nil
	}
	if err := c.awaitPodIndex(ctx); err != nil {
		return err
	}
	p := &pass{controller: c, state: c.stateOf(balancer), name: name, balancer: balancer}

	var err error
	switch {
	case p.invalid != nil:
		p.halt(v1alpha1.ReasonInvalidSpec, p.invalid.Error())
	case c.balancers.Ancestors(name).Has(name):
		p.halt(v1alpha1.ReasonCycle, "it is its own target, through other Balancers")
	case balancer.Spec.Replicas == nil:
		err = p.adopt(ctx)
	default:
		err = p.balance(ctx)
	}
	if errors.Is(err, workloads.ErrNotYet) {
		return nil
	}
	c.reporter.Submit(balancer, p.memory.Status, p.events)
	return err
}

func (c *controller) awaitPodIndex(ctx context.Context) error {
	handler, err := c.indexPods()
	if err != nil {
		return err
	}
	select {
	case <-handler.HasSyncedChecker().Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pass) halt(reason, message string) {
	p.memory = p.memory.Halted(&p.balancer.Balancer, reason, message, p.clock.Now())
}

func (p *pass) balance(ctx context.Context) error {
	input, unread, err := p.gather(ctx)
	if err != nil {
		return err
	}
	decision := p.decide(ctx, &input)
	applied, err := p.apply(ctx, decision.Writes, input.Workloads)
	if applied {
		// Deciding again starts the new replicas' timers, and gives a status that has the writes.
		decision = p.decide(ctx, &input)
	}
	if !decision.Next.IsZero() {
		p.syncs.AddAfter(p.name, decision.Next.Sub(p.clock.Now()))
	}
	if slices.ContainsFunc(p.targets, func(t *targetState) bool { return t.unconfirmed }) {
		p.syncs.AddAfter(p.name, relistDelay)
	}
	return errors.Join(err, unread)
}

// decide makes a decision, with whatever reads it calls for, and remembers it.
func (p *pass) decide(ctx context.Context, input *plan.Input) plan.Decision {
	input.Memory, input.Now, input.Budgeted, input.Overloaded = p.memory, p.clock.Now(), p.budgeted(), p.overloaded()
	logged := func(in core.Input) core.Decision {
		decision := core.Decide(in)
		if log := klog.FromContext(ctx).V(4); log.Enabled() {
			log.Info("Decided", "balancer", p.name, "input", core.Describe(&in, &decision))
		}
		return decision
	}
	for {
		decision := plan.Decide(logged, *input)
		for _, i := range decision.Doubts {
			p.confirmPods(ctx, i, input.Workloads)
		}
		if len(decision.Doubts) > 0 {
			input.Nodes = p.nodeStates(ctx, input.Workloads)
		} else if !p.nameOtherWriters(ctx, decision, input.Workloads) {
			p.memory = decision.Memory
			return decision
		}
	}
}

// nameOtherWriters looks up who made a contested target's latest edit, while that can still be
// told, and reports whether it has learnt anything.
func (p *pass) nameOtherWriters(ctx context.Context, decision plan.Decision, observed []plan.Workload) (learnt bool) {
	for _, i := range decision.Contested {
		t, edited := p.targets[i], decision.Memory.Status.Targets[i].History.Edits.Last.Time
		if t.otherWriterAsOf.Equal(edited) {
			continue
		}
		t.otherWriterAsOf = edited
		if writer := p.workloads.LastWriter(ctx, t.key); writer != "" && writer != t.otherWriter {
			t.otherWriter, observed[i].OtherWriter, learnt = writer, writer, true
		}
	}
	return learnt
}
