package balancer

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/report"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/store"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/plan"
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

func (p *pass) halt(reason, message string) {
	p.memory = p.memory.Halted(&p.balancer.Balancer, reason, message, time.Now())
}

func (p *pass) balance(ctx context.Context) error {
	input, unread, err := p.gather(ctx)
	if err != nil {
		return err
	}
	decision, err := p.decide(ctx, &input)
	if err != nil {
		return err
	}
	klog.FromContext(ctx).V(4).Info("Decided", "balancer", p.name, "replicas", *p.balancer.Spec.Replicas, "writes", len(decision.Writes))

	applied, err := p.apply(ctx, decision.Writes, input.Workloads)
	if applied {
		// Deciding again starts the new replicas' timers, and gives a status that has the writes.
		var again error
		decision, again = p.decide(ctx, &input)
		err = errors.Join(err, again)
	}
	if !decision.Next.IsZero() {
		p.syncs.AddAfter(p.name, time.Until(decision.Next))
	}
	return errors.Join(err, unread)
}

// decide makes a decision, with whatever reads it calls for, and remembers it.
func (p *pass) decide(ctx context.Context, input *plan.Input) (plan.Decision, error) {
	input.Memory, input.Now = p.memory, time.Now()
	for {
		input.DrainNeedsBudget = p.drainNeedsBudget(input)
		decision := plan.Decide(*input)
		if err := p.readFreshPods(ctx, decision.Doubts, input.Workloads); err != nil {
			return plan.Decision{}, err
		}
		if len(decision.Doubts) == 0 && !p.nameOtherWriters(ctx, decision, input.Workloads) {
			p.memory = decision.Memory
			return decision, nil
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
