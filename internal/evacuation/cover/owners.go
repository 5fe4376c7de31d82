package cover

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/balancermanager/balancer-manager/internal/spreadpolicy"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Workload is a pod, or something that controls pods.
type Workload struct {
	Namespace string
	v1alpha1.WorkloadReference
}

type workloadKey struct {
	namespace string
	v1alpha1.WorkloadID
}

func (w Workload) key() workloadKey { return workloadKey{w.Namespace, w.ID()} }

// setMakers name each of their ReplicaSets after themselves and a hash, which its pods have as a label.
var setMakers = []struct{ apiVersion, kind, hashLabel string }{
	{v1alpha1.DeploymentAPIVersion, v1alpha1.DeploymentKind, appsv1.DefaultDeploymentUniqueLabelKey},
	{v1alpha1.RolloutAPIVersion, v1alpha1.RolloutKind, "rollouts-pod-template-hash"},
}

// lineage returns a pod's controller and that one's, as far as the pod tells, or else the pod.
func lineage(pod *corev1.Pod) []Workload {
	named := func(apiVersion, kind, name string) Workload {
		return Workload{pod.Namespace, v1alpha1.WorkloadReference{APIVersion: apiVersion, Kind: kind, Name: name}}
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return []Workload{named("v1", "Pod", pod.Name)}
	}
	line := []Workload{named(owner.APIVersion, owner.Kind, owner.Name)}
	for _, maker := range setMakers {
		if name, found := strings.CutSuffix(owner.Name, "-"+pod.Labels[maker.hashLabel]); found && owner.Kind == "ReplicaSet" {
			return append(line, named(maker.apiVersion, maker.kind, name))
		}
	}
	return line
}

// needsCover leaves out the pods that are going anyway, or belong to their node.
func needsCover(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return Runs(pod) && pod.DeletionTimestamp == nil && (owner == nil || owner.Kind != "DaemonSet" && owner.Kind != "Node")
}

// claim says in which target of which dependent something is. The zero value is no claim.
type claim struct {
	by     *Dependent
	target string
}

// upwards returns the claim, the one on its holder, and so on.
func (c claim) upwards() (chain []claim) {
	for ; c.by != nil && !slices.ContainsFunc(chain, func(below claim) bool { return below.by == c.by }); c = c.by.above {
		chain = append(chain, c)
	}
	return chain
}

// owners finds the Spread or the Balancer of a pod. Of two that name one workload, it takes the one
// that the controllers let act.
type owners struct {
	managers []*Dependent
	spreads  map[workloadKey]*Dependent
	targets  map[workloadKey]claim
	// indirect has, by namespace, the Balancers whose targets may own their pods through other objects.
	indirect map[string][]selecting
}

type selecting struct {
	balancer *Dependent
	selector labels.Selector
}

func newOwners(cluster Cluster) *owners {
	o := &owners{spreads: map[workloadKey]*Dependent{}, targets: map[workloadKey]claim{}, indirect: map[string][]selecting{}}
	for _, balancer := range cluster.Balancers {
		d := &Dependent{Kind: v1alpha1.BalancerKind, Namespace: balancer.Namespace, Name: balancer.Name, Balancer: balancer}
		o.managers = append(o.managers, d)
		for _, target := range balancer.Spec.Targets {
			key := Workload{balancer.Namespace, target.ScaleTargetRef}.key()
			if other := o.targets[key].by; other == nil || balancer.CreationTimestamp.Before(&other.Balancer.CreationTimestamp) {
				o.targets[key] = claim{d, target.Name}
			}
		}
		if selector, err := metav1.LabelSelectorAsSelector(&balancer.Spec.Selector); err == nil && slices.ContainsFunc(balancer.Spec.Targets, isCustom) {
			o.indirect[balancer.Namespace] = append(o.indirect[balancer.Namespace], selecting{d, selector})
		}
	}
	for _, d := range o.managers {
		self := v1alpha1.WorkloadReference{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: d.Kind, Name: d.Name}
		d.above = o.targets[Workload{d.Namespace, self}.key()]
	}
	for _, spread := range cluster.Spreads {
		key := WorkloadOf(spread).key()
		d := &Dependent{Kind: v1alpha1.SpreadKind, Namespace: spread.Namespace, Name: spread.Name, Spread: spread, above: o.targets[key]}
		o.managers = append(o.managers, d)
		if other := o.spreads[key]; other == nil || spreadpolicy.ByPrecedence(spread, other.Spread) < 0 {
			o.spreads[key] = d
		}
	}
	return o
}

// WorkloadOf returns a Spread's workload.
func WorkloadOf(spread *v1alpha1.Spread) Workload {
	return Workload{spread.Namespace, v1alpha1.WorkloadReference(spread.Spec.WorkloadRef)}
}

func isCustom(target v1alpha1.BalancerTarget) bool {
	return !slices.Contains([]string{corev1.GroupName, appsv1.GroupName, v1alpha1.GroupName}, target.ScaleTargetRef.ID().Group)
}

// of returns the nearest claim on a pod, if there is one, and its outermost workload.
func (o *owners) of(pod *corev1.Pod) (claim, Workload) {
	line := lineage(pod)
	outermost := line[len(line)-1]
	for _, workload := range line {
		key := workload.key()
		if spread := o.spreads[key]; spread != nil {
			return claim{spread, pod.Labels[v1alpha1.TargetLabel]}, outermost
		}
		if c, found := o.targets[key]; found {
			return c, outermost
		}
	}
	for _, s := range o.indirect[pod.Namespace] {
		if s.selector.Matches(labels.Set(pod.Labels)) {
			return claim{by: s.balancer}, outermost
		}
	}
	return claim{}, outermost
}
