package core

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Counts classifies a target's replicas. Each replica is matched with the best remaining pod, so the
// surge pods of a rollout are not counted.
type Counts struct {
	// These four add up to the replicas. Working and Leaving ones have a Ready pod, the latter on a
	// node that is going. The others have none, and are Starting until they are Blocked.
	Working, Leaving, Starting, Blocked int64
	// LivePods and ReadyPods count pods, which a rollout or a recent shrink can put above the replicas.
	LivePods, ReadyPods int64
}

func (d *decider) observe() {
	d.inScaleUp()
	for _, t := range d.targets {
		d.takeCensus(t)
		// A leaving pod must not count as available when we decide whether a working pod can be removed.
		unsure := facts.NodeSilent
		if t.census.working > 0 {
			unsure = d.leavingFrom(t)
		}
		t.survivors = facts.SurvivorsOf(&t.Workload, t.Replicas, d.Nodes, unsure, t.Shrink, d.clock.Reached)
	}
	leaving := d.sum(func(t *target) int64 { return t.census.leaving })
	for _, t := range d.targets {
		c := &t.census
		if d.Fallback != nil && !t.CoversItself && !t.history.Growing {
			c.refusedUnderDeadline(leaving > c.leaving)
		}
		t.LivePods, t.ReadyPods = c.pods(), c.working+c.leaving
		t.Working = min(t.Replicas, c.working)
		t.Leaving = min(t.Replicas-t.Working, c.leaving)
		t.Starting = t.Replicas - t.Working - t.Leaving
		if t.CoversItself {
			t.innerUnplaced()
		} else {
			t.block(min(c.blocked, t.Starting-c.starting-c.unready))
		}
		if t.Closed && d.Fallback != nil {
			t.block(t.Replicas - t.Leaving - t.Working)
		} else if t.before.phase == Failed {
			// A probe is blocked until it is Ready, however new its pod is.
			t.block(t.Replicas - t.Leaving - max(t.before.trusted, t.Working))
		}
		d.replicasTimedOut(t)
	}
}

// inScaleUp marks the targets as Growing: it is then usual for pods to wait for a node, and no sign of
// a failure. That ends when a target begins to lose most of its pods, which leaves no time to wait.
func (d *decider) inScaleUp() {
	scaledUp := d.any(func(t *target) bool { return t.Previous.Name != "" && t.share > int64(t.Previous.ShareReplicas) })
	reclaimed := len(d.Nodes) > 0 && d.any(func(t *target) bool {
		var going, staying int
		for _, pod := range t.BestPods() {
			if node := d.Nodes[pod.Node]; pod.Phase == facts.Ready && (node == facts.NodeDrain || node == facts.NodeNotice) {
				going++
			} else if pod.Phase == facts.Ready {
				staying++
			}
		}
		return going > staying && t.Previous.LeavingReplicas == 0
	})
	for _, t := range d.targets {
		t.history.Growing = d.Fallback != nil && (scaledUp || t.history.Growing) && !reclaimed
	}
}

// block raises the blocked replicas to n.
func (t *target) block(n int64) {
	if more := min(n-t.Blocked, t.Starting); more > 0 {
		t.Blocked += more
		t.Starting -= more
	}
}

// refusedUnderDeadline blocks unschedulable pods before their timeout, as there is no time to wait for
// a new node: one for each pod whose node is going away or down. If another target's pods are leaving,
// it blocks all, since the last of those can go only when no replica is missing.
func (c *census) refusedUnderDeadline(leavingElsewhere bool) {
	n := min(c.refused, c.displaced)
	if leavingElsewhere {
		n = c.refused
	}
	if n == 0 {
		return
	}
	c.blocked, c.starting, c.refused, c.full = c.blocked+n, c.starting-n, c.refused-n, true
	c.blame(v1alpha1.TargetUnschedulable)
	if c.leaving > 0 {
		c.blame(v1alpha1.TargetNodeLeaving)
	}
}

// innerUnplaced blocks only what an inner Balancer cannot cover by itself.
func (t *target) innerUnplaced() {
	leaving := min(t.Leaving, t.Uncovered)
	t.Starting, t.Leaving = t.Starting+t.Leaving-leaving, leaving
	t.block(t.Uncovered - leaving)
	if t.Blocked > 0 {
		t.census.cause, t.census.full = v1alpha1.TargetExhausted, true
	}
}

// replicasTimedOut runs the timeouts for replicas rather than pods. It catches a replica that gets
// no pod, and one whose stuck pod keeps being recreated.
func (d *decider) replicasTimedOut(t *target) {
	c, h := &t.census, &t.history
	// An unready pod has a timeout of its own.
	waiting := t.Starting - c.unready
	if c.retiring {
		// A StatefulSet, or a Deployment that recreates, makes no pod until the old one has gone.
		waiting = min(waiting, c.starting)
	}
	if d.Fallback == nil || t.NoSelector || t.CoversItself || waiting <= 0 {
		h.Starting, h.Scheduling = nil, nil
		return
	}
	// The timers count blocked replicas too. Otherwise a younger pod would inherit the waiting time
	// of one that has already timed out by itself.
	var stalled, refused int64
	h.Starting, stalled = d.wait(h.Starting, t.Blocked+waiting, c.lastReady, d.timeouts.startup)
	if unscheduled := waiting - c.scheduled; unscheduled <= 0 {
		h.Scheduling = nil
	} else if c.refused > 0 {
		h.Scheduling, refused = d.wait(h.Scheduling, t.Blocked+unscheduled, later(c.lastStart, c.lastReady), d.timeouts.unschedulable)
	}
	stalled = max(stalled, min(refused, t.Blocked+c.refused))
	if stalled <= t.Blocked {
		return
	}
	t.block(stalled)
	c.full, c.timedOut = c.full || c.refused > 0 || t.LivePods < t.Replicas, true
	switch {
	case c.refused > 0:
		c.blame(v1alpha1.TargetUnschedulable)
	case c.starting > 0:
		c.blame(v1alpha1.TargetStartupTimeout)
	default:
		c.blame(v1alpha1.TargetPodsMissing)
	}
}

// wait advances a timer. When that expires, wait restarts it, and returns how many replicas have
// waited the whole time. Progress also restarts it, so a long rollout or an ordered start is no fault.
func (d *decider) wait(timer *v1alpha1.Wait, replicas int64, progress time.Time, timeout time.Duration) (*v1alpha1.Wait, int64) {
	restarted := &v1alpha1.Wait{Since: metav1.NewTime(d.Now), Replicas: int32(replicas)}
	if timer == nil || progress.After(timer.Since.Time) {
		timer = restarted
	}
	timer = &v1alpha1.Wait{Since: timer.Since, Replicas: min(timer.Replicas, restarted.Replicas)}
	if !d.clock.Reached(timer.Since.Add(timeout)) {
		return timer, 0
	}
	d.clock.Reached(d.Now.Add(timeout))
	return restarted, int64(timer.Replicas)
}
