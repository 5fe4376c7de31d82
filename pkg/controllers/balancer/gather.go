package balancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/store"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
)

// removalOrders holds the kinds whose controllers are known not to remove pods at random.
var removalOrders = map[workloads.Kind]facts.RemovalOrder{
	workloads.Deployment:            facts.UnreadyFirstInRevision,
	workloads.ReplicaSet:            facts.UnreadyFirst,
	workloads.ReplicationController: facts.UnreadyFirst,
	workloads.StatefulSet:           facts.HighestOrdinalFirst,
	workloads.Balancer:              facts.UnreadyFirst,
}

// gather takes a decision's input from the caches. Unread holds the failed reads of single
// targets, which stop no other but call for a retry.
func (p *pass) gather(ctx context.Context) (input plan.Input, unread, err error) {
	input = plan.Input{
		Balancer:    &p.balancer.Balancer,
		Workloads:   make([]plan.Workload, len(p.targets)),
		OutdatedCRD: p.balancers.CRD() == store.CRDOutdated,
	}
	for i, t := range p.targets {
		w := &input.Workloads[i]
		err := p.gatherScale(ctx, t, w)
		if problem, ok := errors.AsType[*workloads.Problem](err); ok {
			w.Problem, w.ProblemDetail = problem.Reason, problem.Detail
			if problem.Reason == v1alpha1.TargetUnreadable && t.scale != nil && t.scale.Written {
				unread = errors.Join(unread, err)
			}
		} else if err != nil {
			return plan.Input{}, nil, err
		}
	}

	claimed := sets.New[types.UID]()
	for i, t := range p.targets {
		p.gatherPods(t, &input.Workloads[i], claimed)
		input.Workloads[i].Closed = p.closed(ctx, i)
	}
	for i, t := range p.targets {
		if t.unconfirmed {
			p.confirmPods(ctx, i, input.Workloads)
		}
	}
	input.Nodes = p.nodeStates(ctx, input.Workloads)
	return input, unread, nil
}

// nodeStates returns the states of the nodes of all pods, fresh ones too. The queries stand by now, so
// any later change of a node queues another sync.
func (p *pass) nodeStates(ctx context.Context, observed []plan.Workload) facts.Nodes {
	wasSilent := slices.ContainsFunc(p.memory.Status.Targets, func(t v1alpha1.TargetStatus) bool { return t.History.Fault != nil && t.History.Fault.Silent })
	return p.nodes.States(ctx, func(yield func(string) bool) {
		for i := range observed {
			for _, pods := range [][]*facts.Pod{observed[i].Pods, observed[i].FreshPods} {
				for _, pod := range pods {
					if !yield(pod.Node) {
						return
					}
				}
			}
		}
	}, wasSilent)
}

func (p *pass) gatherScale(ctx context.Context, t *targetState, w *plan.Workload) error {
	t.scale = nil
	if err := p.checkOwner(t.key); err != nil {
		t.unfollow()
		return err
	}
	scale, err := p.workloads.Get(ctx, t.key)
	if scale == nil || scale.DeletionTimestamp != nil {
		t.unfollow()
		return err
	}
	t.scale = scale
	w.UID, w.Written, w.OtherWriter = scale.UID, scale.Written, t.otherWriter
	w.Replicas, w.ReportedReplicas = int64(scale.Replicas), int64(scale.StatusReplicas)
	w.Removal, w.FirstOrdinal = removalOrders[workloads.KindOf(t.key.WorkloadID)], int64(scale.FirstOrdinal)
	w.Outdated, w.ReplacesAtOnce, w.PodsRefused = scale.Outdated, scale.ReplacesAtOnce, scale.PodsRefused
	w.MinReady = time.Duration(scale.MinReadySeconds) * time.Second
	if hpas, _ := p.autoscalers.ByTypedIndex(byWorkload, t.key.String()); len(hpas) > 0 {
		w.Autoscaler = slices.MinFunc(hpas, func(a, b hpa) int { return cmp.Compare(a.Name, b.Name) }).Name
	}

	selector := scale.Selector
	if inner := p.innerBalancer(t.key); inner != nil {
		if inner.Spec.Replicas == nil {
			return &workloads.Problem{Reason: v1alpha1.TargetUnreadable, Detail: "that Balancer has no spec.replicas yet"}
		}
		selector = gatherInner(inner, w)
		w.MinReady = p.longestMinReady(ctx, inner, sets.New[types.UID]())
	}
	followErr := t.follow(p.pods, p.name, selector)
	w.NoSelector = t.pods == nil
	switch {
	case err != nil:
		return err
	case followErr != nil:
		return &workloads.Problem{Reason: v1alpha1.TargetUnreadable, Detail: "the selector of its scale is invalid: " + followErr.Error()}
	case t.refusal != nil:
		return &workloads.Problem{Reason: v1alpha1.TargetWriteRefused, Detail: t.refusal.detail}
	}
	return nil
}

func (p *pass) checkOwner(key workloads.Key) error {
	if owner := p.balancers.Owner(key); owner != p.name.Name {
		return &workloads.Problem{
			Reason: v1alpha1.TargetOwnedElsewhere,
			Detail: fmt.Sprintf("the older Balancer %q already scales the %s %q", owner, key.Kind, key.Name),
		}
	}
	return nil
}

// innerBalancer returns the Balancer that a workload is, or nil.
func (p *pass) innerBalancer(key workloads.Key) *store.Balancer {
	if workloads.KindOf(key.WorkloadID) != workloads.Balancer {
		return nil
	}
	return p.balancers.Get(cache.NewObjectName(key.Namespace, key.Name))
}

// gatherInner notes what a Balancer does for itself, and returns its selector, which its scale
// lacks until its status is first written.
func gatherInner(inner *store.Balancer, w *plan.Workload) string {
	w.CoversItself = inner.Spec.Policy.Fallback != nil && !inner.Spec.Suspend && !inner.Status.Halted
	if status := &inner.Status; status.UnplacedReplicas > 0 {
		w.Uncovered = max(0, w.Replicas-int64(status.DesiredReplicas-status.UnplacedReplicas))
	}
	selector, err := metav1.LabelSelectorAsSelector(&inner.Spec.Selector)
	if err != nil {
		return ""
	}
	return selector.String()
}

// longestMinReady returns the longest minReadySeconds of the workloads below a Balancer.
func (p *pass) longestMinReady(ctx context.Context, b *store.Balancer, visited sets.Set[types.UID]) (longest time.Duration) {
	visited.Insert(b.UID)
	for _, key := range b.Workloads() {
		if inner := p.innerBalancer(key); inner == nil {
			// That Balancer reports a workload that cannot be read.
			if scale, _ := p.workloads.Get(ctx, key); scale != nil {
				longest = max(longest, time.Duration(scale.MinReadySeconds)*time.Second)
			}
		} else if !visited.Has(inner.UID) {
			longest = max(longest, p.longestMinReady(ctx, inner, visited))
		}
	}
	return longest
}

// gatherPods finds a target's pods. Claimed keeps a pod that two selectors match from counting twice.
func (p *pass) gatherPods(t *targetState, w *plan.Workload, claimed sets.Set[types.UID]) {
	if t.pods == nil {
		return
	}
	for match := range t.pods.Matches {
		before := len(w.Pods)
		w.Pods = slices.Grow(w.Pods, len(match.Pods))
		for _, pod := range match.Pods {
			if !p.belongsTo(pod, t.key) || match.Shared && claimed.Has(pod.UID) {
				continue
			}
			if match.Shared {
				claimed.Insert(pod.UID)
			}
			w.Pods = append(w.Pods, pod)
		}
		w.Unselected = w.Unselected || len(w.Pods) > before && !p.selector.Matches(match.Labels)
	}
}

// adoptionTime is how long a pod that was restored without its owner counts as that owner's. Until it is
// adopted its replica would look empty, and so safe to remove.
const adoptionTime = 10 * time.Minute

// belongsTo rules out the pods that a workload's selector matches, but that it does not control.
func (p *pass) belongsTo(pod *facts.Pod, key workloads.Key) bool {
	owner := pod.Owner
	if pod.Orphan && p.clock.Since(pod.CreatedAt()) > adoptionTime {
		owner = facts.Owner{}
	}
	switch workloads.KindOf(key.WorkloadID) {
	case workloads.Deployment:
		if owner.Deployment == "" || owner.Deployment == key.Name {
			return owner.Kind == "ReplicaSet" || owner.Kind == "Deployment" && owner.Name == key.Name
		}
		// A Deployment adopts the ReplicaSets that one of another name has left behind.
		key.Name = owner.Deployment
		return !p.workloads.Exists(key)
	case workloads.StatefulSet, workloads.ReplicaSet, workloads.ReplicationController:
		return owner.Name == key.Name && strings.EqualFold(owner.Kind, key.Kind)
	}
	return true
}
