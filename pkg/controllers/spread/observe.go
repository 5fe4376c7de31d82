package spread

import (
	"context"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/internal/autoscaler"
	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// podAnnotations are all that the controller reads of a pod's annotations.
var podAnnotations = []string{
	v1alpha1.SteeringAnnotation, v1alpha1.EvacuationsAnnotation, v1alpha1.DeletionCostAnnotation, corev1.PodDeletionCost, steer.DoNotDisrupt, steer.SafeToEvict,
}

// view is a workload at one moment.
type view struct {
	*workload
	// layout is nil if the workload has no Spread.
	layout *layout
	mounts mounts
	// input has a revision for each of the workload's ReplicaSets, and last an empty one for the
	// extra pods whose ReplicaSet has gone. That one is refused while yieldsTo names a ReplicaSet.
	input    seating.Input
	yieldsTo string
	// objects has the pods of the input, by name.
	objects map[string]*corev1.Pod
	clock   core.Clock
	// listErr is why the pods are unconfirmed.
	listErr error
}

// observe turns a workload's pods into the input of a decision. The state must be locked.
func (c *controller) observe(ctx context.Context, s *state, spread *v1alpha1.Spread, w *workload, pods []*corev1.Pod, source facts.PodSource) *view {
	v := &view{workload: w, mounts: c.volumes.mountsOf(w.key.namespace, w.template()), clock: core.Clock{Now: c.clock.Now()}}
	in := &v.input
	in.Now, in.Replicas, in.Strategy, in.Fallback = v.clock.Now, w.replicas(), spread.Spec.Strategy, fallbackOf(spread)
	v.layout = c.layoutOf(s, spread, v)
	in.Split, in.Closed = v.layout.split, v.layout.anywhere.closed
	if len(w.sets) > 0 {
		in.MinReady = time.Duration(w.sets[0].Spec.MinReadySeconds) * time.Second
	}
	in.Freedom, _, _ = v.freedom()
	autoscalers := indexed(c.autoscalers, byWorkload, w.key.String())
	in.Autoscaled, in.Overloaded = len(autoscalers) > 0, slices.ContainsFunc(autoscalers, autoscaler.Overloaded)

	wanted := map[int]map[string]string{}
	v.addPods(pods, s.pods, func(p *seating.Pod, pod *corev1.Pod) {
		c.locate(v.layout, p, pod)
		if wanted[p.Target] == nil {
			wanted[p.Target] = steer.Labels(spread, v.layout.target(p.Target))
		}
		p.Labelled = isLabelled(pod, wanted[p.Target])
	})
	if in.Source = source; source != facts.Fresh {
		s.notice(v)
	}
	used := v.layout.witnesses()
	for _, pod := range v.objects {
		used.Insert(pod.Spec.NodeName)
	}
	// What changes from here on must find the interest there.
	concern := interest{layout: v.layout, nodes: used, pods: len(v.objects), draining: true, mounting: len(w.template().Volumes) > 0}
	s.interest.Store(new(concern))
	wasSilent := slices.ContainsFunc(s.status.Targets, func(t v1alpha1.SpreadTargetStatus) bool { return t.History.Fault != nil && t.History.Fault.Silent })
	in.Nodes = c.nodes.States(ctx, maps.Keys(used), wasSilent)
	concern.draining = slices.Contains(slices.Collect(maps.Values(in.Nodes)), facts.NodeDrain)
	in.TightBudget = concern.draining && c.tightBudget(v)
	s.interest.Store(&concern)

	s.expire(&v.clock)
	for i, set := range w.sets {
		if refused := refusalOf(set); refused != nil {
			in.Revisions[i].Refused = true
			// Its creates have failed, so their seats are free.
			delete(s.holds, set.UID)
			s.refusals[write{}] = refusal{refused.Message, in.Now.Add(refusalTime)}
		}
		for _, held := range s.holds[set.UID] {
			in.Revisions[i].Held = append(in.Revisions[i].Held, seating.Seat{Target: v.layout.indexOf(held.target), Cost: held.cost})
		}
	}
	v.yieldsTo = c.yieldsTo(v)
	in.Revisions[len(w.sets)].Refused = v.yieldsTo != ""
	_, refused := s.refusals[write{}]
	in.Steering = !refused && s.reach.doubtedSince.IsZero()
	v.addTargets(s)
	return v
}

func fallbackOf(spread *v1alpha1.Spread) *v1alpha1.Fallback {
	if policy := spread.Spec.Policy; policy != nil && policy.Fallback != nil {
		return policy.Fallback
	}
	return &v1alpha1.Fallback{StartupTimeoutSeconds: v1alpha1.DefaultStartupTimeoutSeconds}
}

// layoutInputs is all that a layout depends on, besides the values that it remembers.
type layoutInputs struct {
	generation, nodes int64
	template          types.UID
}

// layoutOf returns the Spread's layout, which is the last one if nothing has changed.
//
// A value stays while it has nodes, so that a dead zone is a failure. Without nodes it stays until
// it has been failing for [seating.VanishedTime]: its probe may yet get a node autoscaler to add one.
// It goes at once if it is the Spread or the template that has changed.
func (c *controller) layoutOf(s *state, spread *v1alpha1.Spread, v *view) *layout {
	inputs := layoutInputs{generation: spread.Generation, nodes: c.topology.version()}
	if len(v.sets) > 0 {
		inputs.template = v.sets[0].UID
	}
	pod := v.template()
	changed := s.status.ObservedGeneration != spread.Generation || s.layout != nil && s.layoutFrom.template != inputs.template &&
		(!maps.Equal(s.layout.pod.NodeSelector, pod.NodeSelector) || !equality.Semantic.DeepEqual(s.layout.pod.Affinity, pod.Affinity))
	remembered := func(target split.Target, hasNodes bool) bool {
		if hasNodes || !split.Discovers(target.Pool) || target.Value == "" {
			return true
		}
		fault := s.previous(target.Name).History.Fault
		return !changed && (fault == nil || fault.Cause == v1alpha1.TargetEvacuated || !v.clock.Reached(fault.Since.Add(seating.VanishedTime(v.input.Fallback))))
	}
	current := s.layout != nil && s.layoutFrom == inputs && len(pod.Volumes) == 0
	for i := 0; current && i < len(s.layout.sites); i++ {
		current = remembered(s.layout.split.Targets[i], s.layout.sites[i].hasNodes)
	}
	if current {
		return s.layout
	}
	l := surveyor{c.topology, pod, v.mounts, c.evacuations.Current()}.layOut(spread, remembered, s.status.Targets)
	if s.layout != nil && s.layoutFrom.generation == inputs.generation && slices.Equal(s.layout.digests, l.digests) {
		// Numbering the seats again would cost a step for each replica.
		l.split = s.layout.split
	}
	s.layout, s.layoutFrom = l, inputs
	return l
}

// previous returns the last status of a target.
func (s *state) previous(name string) v1alpha1.TargetStatus {
	for _, status := range s.status.Targets {
		if status.Name == name {
			return status.TargetStatus
		}
	}
	return v1alpha1.TargetStatus{}
}

// addPods sorts the workload's pods into revisions, and drops all others.
func (v *view) addPods(pods []*corev1.Pod, before map[types.UID]facts.Pod, locate func(*seating.Pod, *corev1.Pod)) {
	for _, set := range v.sets {
		v.input.Revisions = append(v.input.Revisions, seating.Revision{Name: set.Name, Created: set.CreationTimestamp.Time, Size: sizeOf(set)})
	}
	v.input.Revisions = append(v.input.Revisions, seating.Revision{})
	v.objects = make(map[string]*corev1.Pod, len(pods))
	for _, pod := range pods {
		index := v.revisionOf(pod)
		if index < 0 {
			continue
		}
		var previous *facts.Pod
		if summary, seen := before[pod.UID]; seen {
			previous = &summary
		}
		p := &seating.Pod{Pod: facts.NewPod(pod, previous), Name: pod.Name, Extra: isExtra(pod), Steered: pod.Annotations[v1alpha1.SteeringAnnotation] != ""}
		p.Unpinned = pod.Annotations[v1alpha1.SteeringAnnotation] == steer.Unpinned
		if p.Phase == facts.Finished && pod.DeletionTimestamp != nil {
			// Deleting it again would succeed for as long as a finalizer holds it.
			continue
		}
		p.Cost, p.OwnCost = steer.Cost(pod)
		p.Protected = steer.Protected(pod)
		locate(p, pod)
		v.objects[pod.Name], v.input.Revisions[index].Pods = pod, append(v.input.Revisions[index].Pods, p)
	}
}

// revisionOf returns the index of a pod's revision, or -1 if the pod is not the workload's.
func (v *view) revisionOf(pod *corev1.Pod) int {
	if key, _ := controlledBy(pod); key != v.key || !isExtra(pod) {
		return slices.IndexFunc(v.sets, func(set *appsv1.ReplicaSet) bool { return metav1.IsControlledBy(pod, set) })
	}
	const hash = appsv1.DefaultDeploymentUniqueLabelKey
	for i, set := range v.sets {
		if set.Spec.Selector.MatchLabels[hash] == pod.Labels[hash] && metav1.IsControlledBy(pod, v.deployment) {
			return i
		}
	}
	return len(v.sets)
}

// locate sets a pod's target, and what follows from it.
func (c *controller) locate(l *layout, p *seating.Pod, pod *corev1.Pod) {
	p.Target = l.indexOf(pod.Labels[v1alpha1.TargetLabel])
	if digest := pod.Annotations[v1alpha1.SteeringAnnotation]; p.Steered && !p.Unpinned {
		p.Outdated = p.Target < 0 || digest != l.digests[p.Target]
	}
	p.Outdated = p.Outdated || p.Steered && pod.Annotations[v1alpha1.EvacuationsAnnotation] != l.avoidanceAt(p.Target).Digest()
	if p.Node == "" && !p.Steered {
		p.Target = seating.Anywhere
	} else if p.Node != "" {
		if node, err := c.topology.nodes.Get(p.Node); err == nil {
			p.Target = steer.Locate(l.split.Targets, node, p.Target)
		}
	}
}

// isLabelled reports whether a pod has exactly these of our labels.
func isLabelled(pod *corev1.Pod, want map[string]string) bool {
	return (isExtra(pod) || pod.Labels[v1alpha1.ExtraLabel] == "") &&
		!slices.ContainsFunc(steer.LabelKeys, func(key string) bool { return pod.Labels[key] != want[key] })
}

// notice takes in the pods that are new since the last look. Each ends the hold on its seat or, if
// it has none, raises a doubt that admission is reached.
func (s *state) notice(v *view) {
	pods := make(map[types.UID]facts.Pod, len(v.objects))
	for i, revision := range v.input.Revisions {
		for _, p := range revision.Pods {
			pods[p.UID] = p.Pod
			if _, seen := s.pods[p.UID]; seen || p.Extra {
				continue
			}
			if !p.Steered && s.pods != nil {
				s.reach.doubt(v.clock.Now)
			}
			holds, target := s.holds[v.sets[i].UID], v.objects[p.Name].Labels[v1alpha1.TargetLabel]
			if j := slices.IndexFunc(holds, func(h hold) bool { return p.Steered && h.target == target && (p.OwnCost || h.cost == p.Cost) }); j >= 0 {
				s.holds[v.sets[i].UID] = slices.Delete(holds, j, j+1)
			}
		}
	}
	s.pods = pods
}

// expire forgets the holds and refusals whose time is up.
func (s *state) expire(clock *core.Clock) {
	for uid, holds := range s.holds {
		if s.holds[uid] = slices.DeleteFunc(holds, func(h hold) bool { return clock.Reached(h.since.Add(holdTime)) }); len(s.holds[uid]) == 0 {
			delete(s.holds, uid)
		}
	}
	maps.DeleteFunc(s.refusals, func(_ write, r refusal) bool { return clock.Reached(r.until) })
}

// addTargets describes the targets. Once a pod has a ReadWriteOnce claim mounted, the others must join it.
func (v *view) addTargets(s *state) {
	mountedIn, mounted := seating.Anywhere, false
	for _, revision := range v.input.Revisions {
		for _, p := range revision.Pods {
			if v.mounts.exclusive != "" && p.Live() && p.Node != "" && v.input.Nodes[p.Node] == facts.NodeUp {
				mountedIn, mounted = p.Target, true
			}
		}
	}
	for i, site := range v.layout.sites {
		name := v.layout.split.Targets[i].Name
		_, refused := s.refusals[write{seating.Create, name}]
		v.input.Targets = append(v.input.Targets, seating.Target{
			HasNodes: site.hasNodes, Open: site.open != "", Closed: site.avoidance.closed, Refused: refused, Previous: s.previous(name),
			Barred: v.template().NodeName != "" || v.mounts.unknown != "" || len(v.mounts.selectors) > 0 && !site.mountable || mounted && mountedIn != i,
		})
	}
}

// freedom says how far the workload's pods may be replaced and, if that is limited, why.
func (v *view) freedom() (freedom seating.Freedom, reason, message string) {
	const onlyNew = ", so only new pods are steered, and running ones stay where they are"
	switch {
	case v.mounts.exclusive != "":
		return seating.SteerOnly, v1alpha1.ReasonReadWriteOnceClaim, "only one node can mount the claim " + v.mounts.exclusive + onlyNew
	case v.mounts.unknown != "":
		return seating.SteerOnly, v1alpha1.ReasonClaimNotFound, "the claim " + v.mounts.unknown + " or its volume is not found, so no pod is steered or moved"
	case v.deployment == nil:
		return seating.DeleteFirst, v1alpha1.ReasonArgoRollout,
			"an Argo Rollout gets no extra pods, so its Ready pods move at its next release, or sooner if you set strategy.maxUnavailable"
	case v.deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return seating.SteerOnly, v1alpha1.ReasonRecreateStrategy, "the Deployment's strategy is Recreate" + onlyNew
	}
	return seating.AddFirst, "", ""
}

// tightBudget reports whether a pod on a draining node is under a disruption budget that needs all
// the replicas, and allows an eviction only thanks to extra pods, if at all.
func (c *controller) tightBudget(v *view) bool {
	var extra int32
	var draining []labels.Set
	for _, pod := range v.objects {
		if isExtra(pod) {
			extra++
		} else if v.input.Nodes[pod.Spec.NodeName] == facts.NodeDrain {
			draining = append(draining, pod.Labels)
		}
	}
	budgets, _ := c.budgets.PodDisruptionBudgets(v.key.namespace).List(labels.Everything()) // A lister reads from memory.
	return slices.ContainsFunc(budgets, func(budget *policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err == nil && int64(budget.Status.DesiredHealthy) >= v.input.Replicas && budget.Status.DisruptionsAllowed <= extra &&
			slices.ContainsFunc(draining, func(set labels.Set) bool { return selector.Matches(set) })
	})
}
