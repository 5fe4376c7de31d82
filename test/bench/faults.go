package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// faultsPerKind is how many faults of each kind a run times, each on a Balancer of its own.
	faultsPerKind = 40
	// faultsPerSecond is the rate of each kind.
	faultsPerSecond = 5
)

// fault is something that a controller must answer with a write.
type fault struct {
	measure  measure
	balancer int
	// at is when it strikes.
	at time.Time
	// cause makes it strike. A deadline has none, as it passes by itself.
	cause func(context.Context) error
	// answer is the write that the floor makes, and answered recognizes any right one.
	answer   write
	answered func(sizes) bool
}

// injectFaults times the answers to deadlines, hand edits and node notices. They take turns on one
// schedule, so that a contender that polls is waited for only once.
func (t *trial) injectFaults(ctx context.Context) error {
	faults, records := t.planFaults(time.Now().Truncate(time.Second).Add(2 * time.Second))
	expectations := make([]*expectation, len(faults))
	for i, f := range faults {
		expectations[i] = t.tracker.expect(f.balancer, f.answered)
	}
	if err := t.cluster.store.put(ctx, records); err != nil {
		return err
	}
	if late := time.Since(faults[0].at); late > 0 {
		log.Printf("  The machine is busy: the first deadline passed %v before its pod was stored, which counts against the contender.", late)
	}
	for i := range faults {
		f := &faults[i]
		if err := sleepUntil(ctx, f.at); err != nil {
			return err
		}
		if f.cause != nil {
			f.at = time.Now()
			if err := f.cause(ctx); err != nil {
				return err
			}
		}
		t.due(f.answer)
	}

	waiting, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	times := map[measure][]float64{}
	for i, f := range faults {
		took := expectations[i].since(waiting, f.at)
		if took < 0 {
			return fmt.Errorf("%s was resized %.3f s before its fault", appName(f.balancer), -took)
		}
		times[f.measure] = append(times[f.measure], took)
	}
	for _, m := range []measure{handEditTime, deadlineTime, noticeTime} {
		t.record(m, p99(times[m]))
	}
	return context.Cause(ctx)
}

var (
	handEditTime = milliseconds("A hand edit of a target until its repair, p99")
	deadlineTime = milliseconds("A deadline until the stand-in is written, p99")
	noticeTime   = milliseconds("A node's notice until the stand-in is written, p99")
)

// planFaults returns the faults in order of time, and the pods and nodes that they need. Pods carry
// their times in whole seconds, so deadlines fall together at the start of each second. The other
// faults are spaced over the rest of it.
func (t *trial) planFaults(start time.Time) (faults []fault, records []record) {
	const spacing = time.Second / (2*faultsPerSecond + 2)
	for n := range min(faultsPerKind, t.fleet.balancers/3) {
		second := start.Add(time.Duration(n/faultsPerSecond) * time.Second)
		slot := second.Add(time.Duration(2+2*(n%faultsPerSecond)) * spacing)
		b := t.fleet.balancers - 3*(n+1)

		faults = append(faults, t.handEdit(b, slot))

		stuck, others := t.missingPods(b + 1)
		stuck.CreationTimestamp = metav1.NewTime(second.Add(-startupTimeout))
		stuck.Status = pendingStatus(stuck.CreationTimestamp.Time)
		records = append(records, others...)
		faults = append(faults, t.lostPod(deadlineTime, b+1, second, nil))

		doomed, others := t.missingPods(b + 2)
		doomed.Spec.NodeName = "node-of-" + doomed.Name
		records = append(append(records, others...), t.fleet.node(zones-1, doomed.Spec.NodeName))
		faults = append(faults, t.lostPod(noticeTime, b+2, slot.Add(spacing), func(ctx context.Context) error {
			return t.taint(ctx, doomed.Spec.NodeName, v1alpha1.EvacuateTaint)
		}))
	}
	slices.SortFunc(faults, func(a, b fault) int { return a.at.Compare(b.at) })
	return faults, records
}

// missingPods returns Ready pods for the replicas by which a Balancer has grown. The last, which is
// in the last target, is also returned by itself, to be given a fault.
func (t *trial) missingPods(b int) (last *corev1.Pod, all []record) {
	for index := range t.fleet.targets {
		for n := t.fleet.podsPerTarget; n < t.perTarget[b]; n++ {
			last = t.fleet.pod(target{b, index}, 1, n)
			all = append(all, record{pods, last})
		}
	}
	return last, all
}

func (t *trial) handEdit(b int, at time.Time) fault {
	edited, share := target{b, 0}, t.perTarget[b]
	return fault{
		measure: handEditTime, balancer: b, at: at,
		cause: func(ctx context.Context) error {
			return putScale(ctx, t.cluster.admin.CoreV1().RESTClient(), t.fleet.targetKind(), t.fleet.namespace(b), edited.workloadName(), share+5)
		},
		answer:   write{edited, share},
		answered: allAre(share),
	}
}

// lostPod is a fault that costs the last target of a Balancer one pod.
func (t *trial) lostPod(m measure, b int, at time.Time, cause func(context.Context) error) fault {
	share := t.perTarget[b]
	return fault{
		measure: m, balancer: b, at: at, cause: cause,
		answer:   write{target{b, 0}, share + 1},
		answered: func(s sizes) bool { return int(slices.Max(s[:len(s)-1])) > share },
	}
}

func (t *trial) taint(ctx context.Context, node, key string) error {
	patch := fmt.Appendf(nil, `{"spec":{"taints":[{"key":%q,"effect":"NoSchedule"}]}}`, key)
	_, err := t.cluster.admin.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (t *trial) markLastZoneDead(ctx context.Context) error {
	return each(ctx, workers, upTo(t.fleet.nodesPerZone()), func(ctx context.Context, number int) error {
		return t.taint(ctx, nodeName(zones-1, number), corev1.TaintNodeUnreachable)
	})
}

// killZone times the first two zones taking over from the last.
func (t *trial) killZone(ctx context.Context) error {
	total := t.fleet.targets * t.fleet.podsPerTarget
	expectations := t.expectEverywhere(func(s sizes) bool { return int(s[0]+s[1]) >= total })
	before, err := t.cluster.countRequests(ctx)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := t.markLastZoneDead(ctx); err != nil {
		return err
	}
	for b := range t.fleet.balancers {
		t.due(write{target{b, 0}, total - total/2}, write{target{b, 1}, total / 2})
	}
	took, err := t.tracker.await(ctx, start, t.patience, expectations...)
	if err != nil {
		return err
	}
	t.record(seconds("A zone's death until the last stand-in is written"), took)
	if took == never {
		return nil
	}
	after, err := t.cluster.countRequests(ctx)
	t.record(count("Scale writes until then"), after.since(before, scaleWrites))
	t.record(count("Status writes and Events until then"), after.since(before, statusWrites, eventWrites))
	return err
}
