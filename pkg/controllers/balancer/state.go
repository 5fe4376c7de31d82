package balancer

import (
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/internal/podindex"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/store"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
)

// state is what the syncs of one Balancer share. Only the worker that has its key touches it. It
// runs ahead of the stored status, from which a new process rebuilds it.
type state struct {
	uid    types.UID
	memory plan.Memory

	// invalid, selector and targets follow from the spec at generation.
	generation int64
	invalid    error
	selector   labels.Selector
	targets    []*targetState
}

type targetState struct {
	key workloads.Key
	// scale is the one that the last decision was made on.
	scale *workloads.Scale
	// pods follows selector, and is nil if there is none.
	selector string
	pods     *podindex.Query
	refusal  *refusal
	// unconfirmed is set from a failed list of its pods until one succeeds.
	unconfirmed bool
	// otherWriter was looked up after the edit at otherWriterAsOf.
	otherWriter     string
	otherWriterAsOf time.Time
}

// stateOf returns a Balancer's state, brought up to its spec.
func (c *controller) stateOf(b *store.Balancer) *state {
	name := cache.MetaObjectToName(b)
	held, _ := c.states.Load(name)
	s, _ := held.(*state)
	if s == nil || s.uid != b.UID {
		c.forget(name)
		s = &state{uid: b.UID, generation: -1, memory: plan.Recall(&b.Status, c.clock.Now())}
		c.states.Store(name, s)
	}
	if s.generation != b.Generation {
		s.readSpec(b)
	}
	return s
}

func (c *controller) forget(name cache.ObjectName) {
	held, _ := c.states.LoadAndDelete(name)
	if s, ok := held.(*state); ok {
		s.setTargets(nil)
	}
	c.reporter.Forget(name)
}

func (s *state) readSpec(b *store.Balancer) {
	first := s.generation < 0
	s.generation, s.invalid = b.Generation, b.Undecodable
	if s.invalid == nil {
		s.invalid = validation.Validate(&b.Balancer).ToAggregate()
	}
	if s.invalid == nil {
		s.selector, s.invalid = metav1.LabelSelectorAsSelector(&b.Spec.Selector)
	}
	if s.invalid != nil {
		s.setTargets(nil)
		return
	}
	s.memory.Status.Selector = s.selector.String()
	s.setTargets(b.Workloads())

	if first && b.Status.ObservedGeneration == b.Generation && len(b.Status.Targets) == len(s.targets) {
		for i, status := range b.Status.Targets {
			if fault := status.History.Fault; fault != nil && !fault.Recovering && fault.Cause == v1alpha1.TargetWriteRefused {
				s.targets[i].refusal = &refusal{detail: "the API server refused the last attempt to scale it"}
			}
		}
	}
}

// setTargets keeps the states of the workloads that stay, and closes the others.
func (s *state) setTargets(keys []workloads.Key) {
	previous := make(map[workloads.Key]*targetState, len(s.targets))
	for _, t := range s.targets {
		previous[t.key] = t
	}
	s.targets = make([]*targetState, len(keys))
	for i, key := range keys {
		if s.targets[i] = previous[key]; s.targets[i] == nil {
			s.targets[i] = &targetState{key: key}
		}
		delete(previous, key)
	}
	for _, t := range previous {
		t.unfollow()
	}
}

var errEmptySelector = errors.New("it selects every pod")

// follow makes pods follow a selector, which is empty if the workload has none.
func (t *targetState) follow(index *podindex.Index, owner cache.ObjectName, selector string) error {
	if selector == t.selector {
		return nil
	}
	t.unfollow()
	if selector == "" {
		return nil
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		return err
	}
	if parsed.Empty() {
		return errEmptySelector
	}
	t.selector, t.pods = selector, index.Follow(owner, parsed)
	return nil
}

func (t *targetState) unfollow() {
	if t.pods != nil {
		t.pods.Close()
	}
	t.selector, t.pods = "", nil
}
