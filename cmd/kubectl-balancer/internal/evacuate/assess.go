package evacuate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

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

// over returns the claim of the Balancer that has this one, or its Spread, as a target.
func (c claims) over(balancer *v1alpha1.Balancer) (claim, bool) {
	ref, owned := live.OwningSpread(balancer)
	if !owned {
		ref = live.RefTo(v1alpha1.BalancerKind, balancer)
	}
	outer, found := c[ref]
	return outer, found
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

// assess says which Balancers can cover the pods, and what else runs there.
func assess(residents []lineage, balancers []*v1alpha1.Balancer) (covers []cover, uncovered []gap) {
	held, exposed, unmanaged := newClaims(balancers), exposure{}, map[workload]int64{}
	for _, line := range residents {
		if i := slices.IndexFunc(line, func(w workload) bool { return held[w.Ref].balancer != nil }); i >= 0 {
			exposed.add(held[line[i].Ref], 1)
		} else {
			unmanaged[line[len(line)-1]]++
		}
	}

	// What a Balancer cannot cover falls to the one above it. The bound is for cycles.
	for range balancers {
		escalated := false
		for _, balancer := range balancers {
			if outer, nested := held.over(balancer); nested && exposed[balancer] != nil {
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
	for _, balancer := range balancers {
		if exposed[balancer] == nil {
			continue
		}
		if obstacle := forecast(balancer, exposed); obstacle == "" {
			covers = append(covers, cover{Namespace: balancer.Namespace, Name: balancer.Name, Pods: exposed.pods(balancer)})
		} else {
			uncovered = append(uncovered, gap{v1alpha1.BalancerKind, balancer.Namespace, balancer.Name, exposed.pods(balancer), obstacle})
		}
	}
	for _, w := range slices.SortedFunc(maps.Keys(unmanaged), func(a, b workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.kind, b.kind))
	}) {
		uncovered = append(uncovered, gap{w.kind, w.Namespace, w.Name, unmanaged[w], "It is the target of no Balancer."})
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
