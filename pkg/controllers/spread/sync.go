package spread

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// sync brings one workload's pods in line with its Spread, and reports on each Spread that names it.
func (c *controller) sync(ctx context.Context, key workloadKey) error {
	spreads, acting, w := indexed(c.spreads.GetTypedIndexer(), byWorkload, key.String()), c.actingSpread(key), c.workload(key)
	var errs []error
	if acting == nil || !w.exists() {
		c.states.Delete(key)
		errs = append(errs, c.releaseWorkload(ctx, w))
		// Its turn passes on only once its extra pods have gone.
		c.pacer.Claim(key, pace.Claim{})
	}
	for _, spread := range spreads {
		if acting != nil && acting.UID == spread.UID {
			spread = acting
		}
		overrides, err := c.migrate(ctx, spread)
		errs = append(errs, err)
		if spread == acting && w.exists() {
			errs = append(errs, c.spreadPods(ctx, spread, w, overrides))
		} else {
			c.reporter.Submit(spread, c.haltedStatus(spread, acting, overrides), nil)
		}
	}
	for _, spread := range spreads {
		// Its deletion may have been handled before the report above.
		if name := cache.MetaObjectToName(spread); cached(c.spreads, name) == nil {
			c.reporter.Forget(name)
		}
	}
	return errors.Join(errs...)
}

// spreadPods observes, decides, applies and reports.
func (c *controller) spreadPods(ctx context.Context, spread *v1alpha1.Spread, w *workload, overrides []metav1.Condition) error {
	var decided bool
	defer func() {
		if !decided {
			c.pacer.Pass(w.key)
		}
	}()
	if !c.volumes.listed(w.template()) {
		c.queue.AddAfter(w.key, changeDelay)
		return nil
	}
	topology := c.topology.version()
	v, decision := c.decide(ctx, spread, w, c.podsOf(w), facts.Cached)
	if decision.Doubted {
		if pods, err := c.readPods(ctx, w); err == nil {
			v, decision = c.decide(ctx, spread, w, pods, facts.Fresh)
		} else {
			v, decision = c.decide(ctx, spread, w, c.podsOf(w), facts.Unconfirmed)
			v.listErr = err
		}
	}
	decided = true

	refused, err := c.apply(ctx, spread, v, decision.Actions)
	if err != nil {
		c.rest(spread)
	}
	err = errors.Join(err, v.listErr)
	if reached := c.checkReach(ctx, spread, v); refused || reached {
		// The decision counted on something that has turned out otherwise.
		c.queue.Add(w.key)
		return err
	}
	s := c.lockState(spread)
	status := s.statusOf(spread, v, &decision, overrides)
	s.status = status
	s.mu.Unlock()
	c.reporter.Submit(spread, status, nil)

	if v.clock.Reached(decision.Next); !v.clock.Next.IsZero() {
		c.queue.AddAfter(w.key, v.clock.Next.Sub(c.clock.Now()))
	}
	if c.topology.version() != topology || !reflect.DeepEqual(v.mounts, c.volumes.mountsOf(w.key.namespace, w.template())) {
		// The handlers may have gone by what the last sync was interested in.
		c.queue.AddAfter(w.key, changeDelay)
	}
	return err
}

// decide makes a decision and, unless it is in doubt, has admission go by it from now on.
func (c *controller) decide(ctx context.Context, spread *v1alpha1.Spread, w *workload, pods []*corev1.Pod, source facts.PodSource) (*view, seating.Decision) {
	s := c.lockState(spread)
	defer s.mu.Unlock()
	v := c.observe(ctx, s, spread, w, pods, source)
	v.input.Turn = new(c.pacer.Turn(w.key))
	decision := seating.Decide(&v.input)
	if decision.Doubted {
		return v, decision
	}
	if logger := klog.FromContext(ctx).V(4); logger.Enabled() {
		logger.Info("Decided", "spread", klog.KObj(spread), "decision", seating.Describe(&v.input, &decision))
	}
	decision.Actions = slices.DeleteFunc(decision.Actions, func(action seating.Action) bool {
		_, refused := s.refusals[v.writeOf(action)]
		return refused
	})
	c.pacer.Claim(w.key, s.claimOf(&decision, &v.clock))
	targets := make([]v1alpha1.SpreadTargetStatus, len(decision.Targets))
	for i, target := range v.layout.split.Targets {
		targets[i] = v1alpha1.SpreadTargetStatus{TargetStatus: decision.Targets[i], Pool: target.Pool.Name, Value: target.Value}
	}
	s.status.Targets, s.status.ObservedGeneration = targets, spread.Generation
	clear(s.offers)
	return v, decision
}

// readPods reads a workload's pods from the API server. Its extra pods match the selectors too.
func (c *controller) readPods(ctx context.Context, w *workload) (pods []*corev1.Pod, _ error) {
	for _, set := range w.sets {
		if sizeOf(set) == 0 {
			continue
		}
		list, err := c.podClient.Pods(set.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(set.Spec.Selector)})
		if err != nil {
			return nil, fmt.Errorf("listing the pods of ReplicaSet %s: %w", set.Name, err)
		}
		for i := range list.Items {
			pods = append(pods, &list.Items[i])
		}
	}
	return pods, nil
}
