package evacuate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/internal/plan"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// claim is a Balancer's hold on a workload.
type claim struct {
	balancer *v1alpha1.Balancer
	target   string
}

// claims maps each workload to the Balancer that scales it.
type claims map[live.Ref]claim

func newClaims(balancers []*v1alpha1.Balancer) claims {
	c := claims{}
	for _, balancer := range balancers {
		for _, target := range balancer.Spec.Targets {
			ref := live.Ref{Namespace: balancer.Namespace, WorkloadID: target.ScaleTargetRef.ID()}
			if other, taken := c[ref]; !taken || balancer.CreationTimestamp.Before(&other.balancer.CreationTimestamp) {
				c[ref] = claim{balancer, target.Name}
			}
		}
	}
	return c
}

// exposure counts the pods on the nodes, by Balancer and target.
type exposure map[*v1alpha1.Balancer]map[string]int64

func (e exposure) add(c claim, pods int64) {
	if e[c.balancer] == nil {
		e[c.balancer] = map[string]int64{}
	}
	e[c.balancer][c.target] += pods
}

func (e exposure) pods(balancer *v1alpha1.Balancer) (total int64) {
	for _, pods := range e[balancer] {
		total += pods
	}
	return total
}

// assess says which Balancers and Spreads can cover the pods, and what else runs there.
func assess(residents []lineage, snapshot live.Snapshot, nodes nodeSelection) (covers []cover, uncovered []gap) {
	balancers, spreads, spreadPods := snapshot.Balancers, spreadsByWorkload(snapshot.Spreads), map[*v1alpha1.Spread]int64{}
	held, exposed, unmanaged := newClaims(balancers), exposure{}, map[workload]int64{}
	for _, line := range residents {
		i := slices.IndexFunc(line, func(w workload) bool { return held[w.Ref].balancer != nil || spreads[w.Ref] != nil })
		if i < 0 {
			unmanaged[line[len(line)-1]]++
			continue
		}
		// A workload may have both. What its Spread cannot cover then falls to its Balancer.
		if spread, c := spreads[line[i].Ref], held[line[i].Ref]; c.balancer == nil || spread != nil && forecastSpread(spread, nodes) == "" {
			spreadPods[spread]++
		} else {
			exposed.add(c, 1)
		}
	}

	// What a Balancer cannot cover falls to the one above it. The bound is for cycles.
	for range balancers {
		escalated := false
		for _, balancer := range balancers {
			if outer, nested := held[live.RefTo(v1alpha1.BalancerKind, balancer)]; nested && exposed[balancer] != nil {
				if obstacle := forecast(balancer, exposed); obstacle != "" && outer.balancer.Spec.Policy.Fallback != nil {
					exposed.add(outer, exposed.pods(balancer))
					delete(exposed, balancer)
					escalated = true
				}
			}
		}
		if !escalated {
			break
		}
	}

	covers, uncovered = []cover{}, []gap{}
	add := func(kind string, object metav1.Object, pods int64, obstacle string) {
		if obstacle == "" {
			covers = append(covers, cover{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), Pods: pods})
		} else {
			uncovered = append(uncovered, gap{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), Pods: pods, Reason: obstacle, fails: true})
		}
	}
	for _, spread := range snapshot.Spreads {
		if pods := spreadPods[spread]; pods > 0 {
			add(v1alpha1.SpreadKind, spread, pods, forecastSpread(spread, nodes))
		}
	}
	for _, balancer := range balancers {
		if exposed[balancer] != nil {
			add(v1alpha1.BalancerKind, balancer, exposed.pods(balancer), forecast(balancer, exposed))
		}
	}
	for _, w := range slices.SortedFunc(maps.Keys(unmanaged), func(a, b workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.kind, b.kind))
	}) {
		uncovered = append(uncovered, gap{Kind: w.kind, Namespace: w.Namespace, Name: w.Name, Pods: unmanaged[w], Reason: "It has no Spread or Balancer."})
	}
	return covers, uncovered
}

// forecast says what keeps a Balancer from covering its pods on the nodes, if anything does.
func forecast(balancer *v1alpha1.Balancer, exposed exposure) (obstacle string) {
	switch {
	case balancer.DeletionTimestamp != nil:
		return "It is being deleted."
	case balancer.Spec.Suspend:
		return "It is suspended."
	case balancer.Spec.Policy.Fallback == nil:
		return "It has no policy.fallback."
	}
	// Targets that have failed already take no stand-ins, and need some themselves.
	working := map[string]int64{}
	for _, target := range balancer.Status.Targets {
		if target.History.Fault != nil || target.History.UnavailableSince != nil || exposed[balancer][target.Name] > 0 {
			working[target.Name] = int64(target.ReadyReplicas) + int64(target.StartingReplicas)
		}
	}
	var failed []string
	for _, target := range balancer.Spec.Targets {
		if _, reported := working[target.Name]; reported || exposed[balancer][target.Name] > 0 {
			failed = append(failed, target.Name)
		}
	}
	replicas := ptr.Deref(balancer.Spec.Replicas, balancer.Status.Replicas)
	split, err := plan.Preview(balancer, replicas, failed)
	if err != nil {
		return "Its spec is invalid: " + err.Error()
	}

	var needed, room int64
	for _, target := range split.Targets {
		room += target.StandIns
		if target.Failed {
			pods, reported := working[target.Name]
			if !reported {
				pods = target.Share
			}
			needed += max(0, target.Share-max(0, pods-exposed[balancer][target.Name]))
		}
	}
	if room < needed {
		return fmt.Sprintf("Its other targets have room for %d of %d stand-ins.", room, needed)
	}
	if strategy := balancer.Spec.Strategy; strategy != nil {
		surge := v1alpha1.Amount(strategy.MaxSurge, int64(replicas), int64(replicas), true)
		if leaving := min(needed, exposed.pods(balancer)); surge < leaving {
			return fmt.Sprintf("Its maxSurge allows %d of %d stand-ins at once.", surge, leaving)
		}
	}
	return ""
}
