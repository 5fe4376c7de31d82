package spreadpolicy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/spreadpolicy"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// writeTime is how long one sync starts new writes. So status keeps up, a newer change does not
	// wait long, and a slow API server does not use up the sync's time.
	writeTime = 2 * time.Second
	// parallelWrites is how many of them are made at once.
	parallelWrites = 4
	// retryAfter is how long a write that has failed is not tried again, unless it changes.
	retryAfter = 10 * time.Second
)

// write turns have into want. It creates if have is nil, and deletes if want is.
type write struct {
	have, want *v1alpha1.Spread
}

func (w write) spread() *v1alpha1.Spread {
	if w.want != nil {
		return w.want
	}
	return w.have
}

func (w write) name() string { return cache.MetaObjectToName(w.spread()).String() }

// refusal is the API server's last answer to a write.
type refusal struct {
	want    *v1alpha1.Spread
	message string
	retry   time.Time
}

// apply makes the writes that are due, and returns why those of some workloads have failed. A write
// that has failed comes after all others, so that no namespace holds up the rest.
func (c *controller) apply(ctx context.Context, result *spreadpolicy.Result) (refused map[spreadpolicy.Key]string, _ error) {
	var fresh, again []write
	before, now := c.refusals, c.clock.Now()
	c.refusals = map[string]refusal{}
	for _, w := range writesFor(result) {
		last, failed := before[w.name()]
		if !failed || !equality.Semantic.DeepEqual(last.want, w.want) {
			fresh = append(fresh, w)
			continue
		}
		if c.refusals[w.name()] = last; !now.Before(last.retry) {
			again = append(again, w)
		}
	}
	slices.SortStableFunc(again, func(a, b write) int { return before[a.name()].retry.Compare(before[b.name()].retry) })
	due := slices.Concat(fresh, again)
	errs := c.carryOut(ctx, due)
	if len(errs) < len(due) {
		c.enqueue(changeDelay)
	}
	for i, w := range due[:len(errs)] {
		if delete(c.refusals, w.name()); errs[i] != nil {
			c.refusals[w.name()] = refusal{w.want, errs[i].Error(), now.Add(retryAfter)}
		}
		if w.want != nil && (apierrors.IsForbidden(errs[i]) || apierrors.IsInvalid(errs[i]) || apierrors.IsBadRequest(errs[i])) {
			errs[i] = nil // It is no fault of ours, and the policy's status has it.
		} else if errs[i] != nil {
			errs[i] = fmt.Errorf("%s: %w", w.name(), errs[i])
		}
	}
	refused = map[spreadpolicy.Key]string{}
	for _, r := range c.refusals {
		c.enqueue(max(changeDelay, r.retry.Sub(now)))
		if r.want != nil {
			refused[spreadpolicy.KeyOf(r.want)] = r.message
		}
	}
	return refused, errors.Join(errs...)
}

// writesFor puts deletions first: they make way for a workload's own Spread or Balancer.
func writesFor(result *spreadpolicy.Result) (writes []write) {
	for _, spread := range result.Obsolete {
		writes = append(writes, write{have: spread})
	}
	for _, a := range result.Assignments {
		if a.Want != nil && !a.Current() {
			writes = append(writes, write{a.Have, a.Want})
		}
	}
	return writes
}

// carryOut makes as many of the first writes as it has time for, and returns the result of each.
func (c *controller) carryOut(ctx context.Context, writes []write) []error {
	errs, start := make([]error, len(writes)), c.clock.Now()
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	var started int
	for i, w := range writes {
		if i > 0 && c.clock.Since(start) >= writeTime {
			break
		}
		started++
		group.Go(func() error {
			errs[i] = c.queue.Contain(func() error {
				verb, err := c.send(ctx, w)
				klog.FromContext(ctx).V(2).Info("Wrote a Spread", "spread", klog.KObj(w.spread()), "verb", verb, "err", err)
				if ignoreStale(err) != nil {
					return fmt.Errorf("cannot %s the Spread: %w", verb, err)
				}
				return nil
			})
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return errs[:started]
}

// send makes one write. It fails if the Spread has changed since it was read: it may no longer be a policy's.
func (c *controller) send(ctx context.Context, w write) (verb string, err error) {
	spreads := c.client.Spreads(w.spread().Namespace)
	switch {
	case w.have == nil:
		_, err = spreads.Create(ctx, w.want, metav1.CreateOptions{FieldManager: controllerName})
		return "create", err
	case w.want == nil:
		unchanged := &metav1.Preconditions{UID: &w.have.UID, ResourceVersion: &w.have.ResourceVersion}
		return "delete", spreads.Delete(ctx, w.have.Name, metav1.DeleteOptions{Preconditions: unchanged})
	case w.have.PolicyRef() == nil:
		if err := c.checkStays(ctx, w.want.PolicyRef()); err != nil {
			return "adopt", err
		}
	}
	updated := w.have.DeepCopy()
	updated.Spec, updated.Labels = w.want.Spec, labels.Merge(updated.Labels, w.want.Labels)
	others := slices.DeleteFunc(updated.OwnerReferences, func(owner metav1.OwnerReference) bool { return ptr.Deref(owner.Controller, false) })
	updated.OwnerReferences = slices.Concat(others, w.want.OwnerReferences)
	_, err = spreads.Update(ctx, updated, metav1.UpdateOptions{FieldManager: controllerName})
	return "update", err
}

// checkStays asks the API server whether a policy exists and is not being deleted. The cache may show
// the Spreads that a deletion orphans before it shows the deletion, and adopting one would delete it.
func (c *controller) checkStays(ctx context.Context, policy *metav1.OwnerReference) error {
	list, err := c.client.SpreadPolicies().List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, policy.Name).String()})
	if err == nil && !slices.ContainsFunc(list.Items, func(p v1alpha1.SpreadPolicy) bool { return p.UID == policy.UID && p.DeletionTimestamp == nil }) {
		return apierrors.NewNotFound(v1alpha1.Resource("spreadpolicies"), policy.Name)
	}
	return err
}
