package watcher

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// service is one namespace.
type service struct {
	name     string
	balancer *v1alpha1.Balancer
	// spread is nil if there is a balancer. Its deployment is the only one in the namespace.
	spread     *v1alpha1.Spread
	deployment *appsv1.Deployment
	// spreadDeleted is set until a policy has put the Spread back. The last one counts meanwhile.
	spreadDeleted bool
	workloads     map[string]*workload
	pods          map[types.UID]*pod

	// specs are all that it has had since the cluster last settled, the present one last.
	specs []spec
	// whole is set if it had all its pods then.
	whole bool
	// lost counts the pods that faults have taken since.
	lost int64
	// troubled is set if it has since met something other than a fault of nodes.
	troubled bool
	// rolled and shrunk are set if a Spread's Deployment has since had a new template, or fewer replicas.
	rolled, shrunk bool
	// story is what has happened since, for the report of a breach.
	story []string
}

type workload struct {
	size int64
	// sizes are those that it has had since the cluster last settled.
	sizes []int64
	// hit is set if a fault has touched one of its pods since.
	hit bool
	// shortSince is when it came to have fewer Ready pods than replicas, or zero.
	shortSince time.Time
	// slow is set if that has lasted long enough to be taken for a fault.
	slow bool
}

type pod struct {
	*corev1.Pod
	zone            string
	ready, wasReady bool
	// failed is set if it has lost its readiness or its node, or found no node, since the cluster
	// last settled. The manager may believe either state of such a pod.
	failed bool
}

func (p *pod) live() bool { return p.DeletionTimestamp == nil }

// The views of a pod that the checks count by.
func isReady(p *pod) bool     { return p.ready }
func surelyReady(p *pod) bool { return p.ready && !p.failed }
func maybeReady(p *pod) bool  { return p.live() && p.wasReady }
func surelyHolds(p *pod) bool { return p.live() && p.Spec.NodeName != "" && !p.failed }

func (s *service) count(w *workload, view func(*pod) bool) (n int64) {
	for _, p := range s.pods {
		if view(p) && s.workloadOf(p) == w {
			n++
		}
	}
	return n
}

func (s *service) countAll(view func(*pod) bool) (n int64) {
	for _, p := range s.pods {
		if view(p) {
			n++
		}
	}
	return n
}

func (s *service) spec() spec { return s.specs[len(s.specs)-1] }

func (s *service) workloadOf(p *pod) *workload {
	if s.spread != nil {
		return s.zone(p.zone)
	}
	if len(p.OwnerReferences) == 0 {
		return nil
	}
	return s.workloads[strings.TrimSuffix(p.OwnerReferences[0].Name, "-"+p.Labels["pod-template-hash"])]
}

// possibleSpecs are those that the manager may be acting on: from the last that it has answered.
func (s *service) possibleSpecs() []spec {
	return slices.DeleteFunc(slices.Clone(s.specs), func(spec spec) bool { return spec.generation < s.balancer.Status.ObservedGeneration })
}

// reported returns what the stored status says of a workload.
func (s *service) reported(workloadName string) v1alpha1.TargetStatus {
	for _, target := range s.balancer.Spec.Targets {
		if target.ScaleTargetRef.Name == workloadName {
			return statusOf(s.balancer, target.Name)
		}
	}
	return v1alpha1.TargetStatus{}
}

func statusOf(balancer *v1alpha1.Balancer, targetName string) v1alpha1.TargetStatus {
	for _, target := range balancer.Status.Targets {
		if target.Name == targetName {
			return target
		}
	}
	return v1alpha1.TargetStatus{}
}

func (s *service) tell(at time.Time, format string, args ...any) {
	s.story = append(s.story, at.Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (s *service) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.workloads)) {
		w := s.workloads[name]
		fmt.Fprintf(&text, "\n    %s: %d replicas, %d Ready, %d of them untouched by faults", name, w.size, s.count(w, isReady), s.count(w, surelyReady))
	}
	for _, line := range s.story[max(0, len(s.story)-25):] {
		text.WriteString("\n    " + line)
	}
	return text.String()
}

// forget begins a new period, in which only what is so now is held against or for the manager.
func (s *service) forget() {
	s.whole = s.converged() == nil
	s.specs, s.lost, s.troubled, s.story = s.specs[max(0, len(s.specs)-1):], 0, false, nil
	s.rolled, s.shrunk = false, false
	for _, w := range s.workloads {
		w.sizes, w.hit, w.slow = []int64{w.size}, false, false
	}
	for _, p := range s.pods {
		p.failed = false
	}
}
