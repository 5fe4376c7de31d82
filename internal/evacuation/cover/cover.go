// Package cover says which workloads depend on some nodes, and who stands in for their pods. It is
// pure, and is behind both an Evacuation's status and "kubectl balancer evacuate".
package cover

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Cluster is what an assessment reads. The pods may be slimmed.
type Cluster struct {
	Pods      []*corev1.Pod
	Spreads   []*v1alpha1.Spread
	Balancers []*v1alpha1.Balancer
	// Selected are the nodes in question. Leaving are those, and all others that are being evacuated.
	Selected, Leaving sets.Set[string]
}

// Dependent is a Spread, a Balancer, or a workload with neither, that has pods on the selected nodes.
type Dependent struct {
	Kind, Namespace, Name string
	// At most one of Spread and Balancer is set.
	Spread   *v1alpha1.Spread
	Balancer *v1alpha1.Balancer
	// Targets has the pods of each of their targets, by its name.
	Targets map[string]*Pods
	// ReadyElsewhere counts the Ready pods on nodes that stay.
	ReadyElsewhere int64
	// Obstacle says, in a sentence, what keeps it from covering its pods, if anything does.
	Obstacle string

	// above is the Balancer that has this one, or its workload, as a target.
	above claim
	// revisions counts the pods of each ReplicaSet, by its name.
	revisions map[string]int64
}

// Pods are those of one target.
type Pods struct {
	// There counts those on the selected nodes, and Staying those on nodes that stay.
	There, Staying int64
	// Sample is any one of them.
	Sample *corev1.Pod
}

// Managed reports whether it is a Spread or a Balancer.
func (d *Dependent) Managed() bool { return d.Spread != nil || d.Balancer != nil }

// PodsThere counts its pods on the selected nodes.
func (d *Dependent) PodsThere() (total int64) {
	for _, pods := range d.Targets {
		total += pods.There
	}
	return total
}

// Count takes in one of its pods, for ReadyElsewhere and [Dependent.Wanted].
func (d *Dependent) Count(pod *corev1.Pod, leaving sets.Set[string]) {
	if !needsCover(pod) {
		return
	}
	if isReady(pod) && !leaving.Has(pod.Spec.NodeName) {
		d.ReadyElsewhere++
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
		if d.revisions == nil {
			d.revisions = map[string]int64{}
		}
		d.revisions[owner.Name]++
	}
}

func (d *Dependent) podsOf(target string) *Pods {
	if d.Targets == nil {
		d.Targets = map[string]*Pods{}
	}
	if d.Targets[target] == nil {
		d.Targets[target] = &Pods{}
	}
	return d.Targets[target]
}

// Assess returns the dependents, with Spreads and Balancers first. Forecast is asked once about each
// of those whose spec allows cover, and returns any other obstacle.
func Assess(cluster Cluster, forecast func(*Dependent) (obstacle string)) []*Dependent {
	owners := newOwners(cluster)
	unmanaged := map[Workload]*Dependent{}
	for _, pod := range cluster.Pods {
		if !needsCover(pod) {
			continue
		}
		there := cluster.Selected.Has(pod.Spec.NodeName)
		nearest, workload := owners.of(pod)
		if nearest.by == nil && there {
			if unmanaged[workload] == nil {
				unmanaged[workload] = &Dependent{Kind: workload.Kind, Namespace: pod.Namespace, Name: workload.Name, Obstacle: "It has no Spread or Balancer."}
			}
			nearest.by = unmanaged[workload]
		}
		if there {
			nearest.by.podsOf(nearest.target).There++
		}
		for _, c := range nearest.upwards() {
			pods := c.by.podsOf(c.target)
			if pods.Sample = pod; !cluster.Leaving.Has(pod.Spec.NodeName) {
				pods.Staying++
			}
			c.by.Count(pod, cluster.Leaving)
		}
	}
	dependents := escalate(owners.managers, forecast)
	slices.SortFunc(dependents, byName)
	return append(dependents, slices.SortedFunc(maps.Values(unmanaged), byName)...)
}

// escalate passes the pods that one cannot cover to the Balancer above it, from the innermost out.
func escalate(managers []*Dependent, forecast func(*Dependent) string) (dependents []*Dependent) {
	depths := map[*Dependent]int{}
	for _, d := range managers {
		depths[d] = len(claim{by: d}.upwards())
	}
	slices.SortFunc(managers, func(a, b *Dependent) int { return cmp.Or(cmp.Compare(depths[b], depths[a]), byName(a, b)) })
	for _, d := range managers {
		if d.PodsThere() == 0 {
			continue
		}
		if d.Obstacle = obstacleOf(d); d.Obstacle == "" {
			d.Obstacle = forecast(d)
		}
		// In a cycle, all have the same depth.
		if outer := d.above.by; d.Obstacle != "" && outer != nil && depths[outer] < depths[d] && outer.Balancer.Spec.Policy.Fallback != nil {
			outer.podsOf(d.above.target).There += d.PodsThere()
		} else {
			dependents = append(dependents, d)
		}
	}
	return dependents
}

func byName(a, b *Dependent) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// Runs reports whether a pod takes up room on a node.
func Runs(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
