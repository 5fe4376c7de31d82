package spread

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// patience is how long admission waits for the caches to show why a pod is being created. A
	// ReplicaSet may see its new size, or a deletion, before we do.
	patience     = time.Second
	pollInterval = 2 * time.Millisecond
	// holdTime is how long a seat is kept for a pod that is not seen.
	holdTime = 15 * time.Second
)

// admit returns a new pod as its Spread wants it, or nil to leave it as it is. It writes nothing.
func (c *controller) admit(ctx context.Context, pod *corev1.Pod, dryRun bool) *corev1.Pod {
	start := c.clock.Now()
	// Anyone can call the webhook, and name any namespace.
	if c.admission.reaches(pod.Namespace) == nil {
		c.admitted.Store(pod.Namespace, start)
	}
	for interval := pollInterval; ; interval += interval / 2 {
		overdue := dryRun || c.clock.Since(start) >= patience
		if steered, decided := c.tryAdmit(ctx, pod, dryRun, overdue); decided || overdue {
			return steered
		}
		select {
		case <-ctx.Done():
			return nil
		case <-c.clock.After(min(interval, patience/10)):
		}
	}
}

// tryAdmit reports false if the caches do not explain the pod yet.
func (c *controller) tryAdmit(ctx context.Context, pod *corev1.Pod, dryRun, overdue bool) (_ *corev1.Pod, decided bool) {
	set := c.replicaSetOf(pod)
	if !c.working.Load() || set == nil {
		return nil, false
	}
	key, controlled := controlledBy(set)
	spread := c.actingSpread(key)
	if !controlled || spread == nil || pod.Spec.NodeName != "" {
		return nil, true
	}
	if refused := refusalOf(set); refused != nil && mayHaveCaused(spread, refused.Message) {
		c.noteRefusal(spread, write{}, refused.Message)
		return nil, true
	}
	l, seat, found := c.takeSeat(ctx, spread, set, dryRun, overdue)
	if !found {
		return nil, false
	}
	logger := klog.FromContext(ctx).WithValues("spread", klog.KObj(spread), "replicaSet", set.Name)
	steered, err := steerWithin(set, pod, l, seat)
	if err != nil {
		logger.Error(err, "A pod is not steered")
		c.noteRefusal(spread, write{}, err.Error())
		return nil, true
	}
	logger.V(4).Info("Steering a pod", "target", steered.Labels[v1alpha1.TargetLabel], "cost", seat.Cost, "overdue", overdue, "dryRun", dryRun)
	return steered, true
}

// mayHaveCaused reports whether a ReplicaSet's pods may be refused for what we do to them. Failing
// open does not help then. A quota does not care about selectors and labels.
func mayHaveCaused(spread *v1alpha1.Spread, refusal string) bool {
	return !overQuota(refusal) || slices.ContainsFunc(spread.Spec.Pools, func(pool v1alpha1.Pool) bool { return pool.Patch != nil })
}

// takeSeat returns a ReplicaSet's next free seat, and holds it unless this is a dry run.
func (c *controller) takeSeat(ctx context.Context, spread *v1alpha1.Spread, set *appsv1.ReplicaSet, dryRun, overdue bool) (*layout, seating.Seat, bool) {
	s := c.lockState(spread)
	defer s.mu.Unlock()
	offered := s.offers[set.UID]
	if epoch := s.epoch.Load(); offered == nil || offered.epoch != epoch || len(offered.seats) == 0 && overdue {
		if offered = c.freeSeats(ctx, s, spread, set, overdue); offered == nil {
			return nil, seating.Seat{}, false
		}
		if offered.epoch = epoch; !dryRun {
			s.offers[set.UID] = offered
		}
	}
	if len(offered.seats) == 0 {
		return nil, seating.Seat{}, false
	}
	seat := offered.seats[0]
	if !dryRun {
		held := hold{cost: seat.Cost, since: c.clock.Now()}
		if target := offered.layout.target(seat.Target); target != nil {
			held.target = target.Name
		}
		s.holds[set.UID] = append(s.holds[set.UID], held)
		if offered.seats = offered.seats[1:]; len(offered.seats) == 0 {
			// A ReplicaSet that is more than a burst short has further seats.
			delete(s.offers, set.UID)
		}
	}
	return offered.layout, seat, true
}

// freeSeats works out a ReplicaSet's offers, or returns nil if the caches lack something. A pod that
// is overdue gets the seat that one more replica would have.
func (c *controller) freeSeats(ctx context.Context, s *state, spread *v1alpha1.Spread, set *appsv1.ReplicaSet, overdue bool) *offers {
	w := c.workload(workloadOf(spread))
	index := slices.IndexFunc(w.sets, func(other *appsv1.ReplicaSet) bool { return other.UID == set.UID })
	if index < 0 {
		return nil
	}
	v := c.observe(ctx, s, spread, w, c.podsOf(w), facts.Cached)
	if v.mounts.unknown != "" {
		return nil
	}
	if r := &v.input.Revisions[index]; overdue {
		r.Size = max(r.Size, r.Own()+int64(len(r.Held))+1)
	}
	return &offers{layout: v.layout, seats: seating.Offers(&v.input, index)}
}

// steerWithin steers a pod, and checks that its ReplicaSet still selects it. One that did not would
// create pods without end.
func steerWithin(set *appsv1.ReplicaSet, pod *corev1.Pod, l *layout, seat seating.Seat) (*corev1.Pod, error) {
	steered, err := steer.Pod(pod, l.spread, l.target(seat.Target), seat.Cost)
	if err != nil {
		return nil, err
	}
	l.avoidanceAt(seat.Target).Avoid(steered)
	return steered, checkSelected(set, steered.Labels)
}

func checkSelected(set *appsv1.ReplicaSet, podLabels labels.Set) error {
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err == nil && !selector.Matches(podLabels) {
		return fmt.Errorf("with the Spread's labels, a pod would not match the selector of ReplicaSet %s", set.Name)
	}
	return err
}
