package watcher

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// A Spread scales nothing, so it is judged by its pods alone. Each of its zones counts as a workload,
// whose size is the number of the Deployment's own pods there.

// isExtra says that the Spread has started the pod, and no ReplicaSet has it yet.
func isExtra(p *pod) bool {
	return len(p.OwnerReferences) > 0 && p.OwnerReferences[0].Kind == "Deployment"
}

func isOwn(p *pod) bool { return p.live() && !isExtra(p) }

// forgetsFaults says that a Spread may start no extra pod. With no probe pod to show that a zone is
// back, it forgets the zone's fault to try it again, and may then find a new one.
func (s *service) forgetsFaults() bool {
	surge, _ := s.spec().strategy()
	return s.spread != nil && surge == 0
}

// zone returns the workload that stands for a zone.
func (s *service) zone(name string) *workload {
	if s.workloads[name] == nil && name != "" {
		s.workloads[name] = &workload{sizes: []int64{0}}
	}
	return s.workloads[name]
}

func (j *judge) applySpread(s *service, c change, next *v1alpha1.Spread) {
	before := s.spread
	s.spread, s.spreadDeleted = next, c.deleted
	switch {
	case before == nil:
		clear(s.workloads)
		s.recountZones()
		s.noteSpreadSpec(c, false)
	case c.deleted:
		s.tell(c.arrived, "the Spread is deleted")
	case before.UID != next.UID:
		// A new Spread knows nothing of the faults that the old one had seen.
		s.troubled = true
		s.noteSpreadSpec(c, c.relisted)
	case before.Generation != next.Generation:
		s.noteSpreadSpec(c, next.Generation > before.Generation+1)
	case j.sighted && next.Status.ObservedGeneration == next.Generation:
		j.Statuses++
		for _, target := range next.Status.Targets {
			j.checkTarget(s, s.zone(target.Value), zoneStatus(before, target.Value), target.TargetStatus, c.arrived)
		}
	}
}

func zoneStatus(spread *v1alpha1.Spread, zone string) v1alpha1.TargetStatus {
	for _, target := range spread.Status.Targets {
		if target.Value == zone {
			return target.TargetStatus
		}
	}
	return v1alpha1.TargetStatus{}
}

// applyDeployment follows the user's edits, if the Deployment is a Spread's.
func (j *judge) applyDeployment(s *service, c change, next *appsv1.Deployment) {
	before := s.deployment
	s.deployment = next
	if s.spread == nil || before != nil && before.Generation == next.Generation {
		return
	}
	missed := before != nil && c.relisted
	if before != nil {
		released := !equality.Semantic.DeepEqual(before.Spec.Template, next.Spec.Template)
		if released {
			j.Rollouts++
			s.tell(c.arrived, "a rollout begins")
		}
		s.rolled = s.rolled || missed || released
		s.shrunk = s.shrunk || *next.Spec.Replicas < *before.Spec.Replicas
	}
	s.noteSpreadSpec(c, missed)
}

// noteSpreadSpec puts the Deployment's replicas and the Spread's strategy together, as a Balancer has them.
func (s *service) noteSpreadSpec(c change, afterMissed bool) {
	if s.deployment == nil {
		return
	}
	now := spec{BalancerSpec: v1alpha1.BalancerSpec{Replicas: s.deployment.Spec.Replicas, Strategy: s.spread.Spec.Strategy}}
	if policy := s.spread.Spec.Policy; policy != nil {
		now.Policy.Fallback = policy.Fallback
	}
	s.noteSpec(c.arrived, now, afterMissed)
}

// applySpreadPod follows the change of a pod from before to p.
func (j *judge) applySpreadPod(s *service, c change, before, p *pod) {
	if before.Pod == nil {
		s.tell(c.arrived, "pod %s is created for %q, and extra is %t", p.Name, p.zone, isExtra(p))
		// A pod that the webhook has missed lands anywhere, and may have to move.
		if p.Spec.NodeSelector[corev1.LabelTopologyZone] == "" {
			j.Unsteered++
			s.troubled = true
		}
		if isExtra(p) && j.sighted {
			j.checkPace(s, p)
		}
	}
	s.recountZones()
	if isExtra(p) && surelyHolds(p) && (before.Pod == nil || before.Spec.NodeName == "") && j.sighted {
		j.checkExtra(s, p)
	}
}

func (s *service) recountZones() {
	for _, p := range s.pods {
		s.zone(p.zone)
	}
	for _, w := range s.workloads {
		if size := s.count(w, isOwn); size != w.size {
			w.size, w.sizes = size, append(w.sizes, size)
		}
	}
}

// checkExtra is "bounded", as an extra pod gets a node. A rollout's own surge comes on top.
func (j *judge) checkExtra(s *service, extra *pod) {
	j.Extras++
	holding := s.countAll(surelyHolds)
	allows := func(spec spec) bool {
		var rolloutSurge int
		if update := s.deployment.Spec.Strategy.RollingUpdate; s.rolled && update != nil {
			// The API server has checked the amount.
			rolloutSurge, _ = intstr.GetScaledValueFromIntOrPercent(update.MaxSurge, int(spec.replicas()), true)
		}
		return holding <= spec.ceiling()+int64(rolloutSurge)
	}
	if !slices.ContainsFunc(s.specs, allows) {
		j.breach("bounded", "%s: the extra pod %s makes %d pods hold a node%s", s.name, extra.Name, holding, s)
	}
}

var settledConditions = []string{v1alpha1.ConditionReady, v1alpha1.ConditionRolledOut, v1alpha1.ConditionSteering}

func (s *service) spreadConverged() error {
	status := s.spread.Status
	if s.deployment == nil || s.spreadDeleted || status.ObservedGeneration != s.spread.Generation || status.ObservedWorkloadGeneration != s.deployment.Generation {
		return errors.New("no status answers the Spread's spec and its Deployment's")
	}
	sizes, templates := map[string]int64{}, sets.New[string]()
	var total int64
	for _, value := range s.spread.Spec.Pools[0].Values {
		zone := string(value)
		sizes[zone] = s.count(s.zone(zone), func(p *pod) bool { return isOwn(p) && p.ready })
		total += sizes[zone]
		if reported := zoneStatus(s.spread, zone); int64(reported.ReadyReplicas) != sizes[zone] || reported.History.Fault != nil {
			return fmt.Errorf("%s has %d Ready pods, and the status %+v", zone, sizes[zone], reported)
		}
	}
	for _, p := range s.pods {
		if p.live() {
			templates.Insert(p.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
		}
	}
	replicas, pods, counts := int64(*s.deployment.Spec.Replicas), s.countAll((*pod).live), slices.Collect(maps.Values(sizes))
	if total != replicas || pods != replicas || slices.Max(counts)-slices.Min(counts) > 1 || templates.Len() > 1 {
		return fmt.Errorf("for %d replicas it has %d pods of %d templates, and the Ready ones in its zones are %v", replicas, pods, templates.Len(), sizes)
	}
	for _, name := range settledConditions {
		if !meta.IsStatusConditionTrue(status.Conditions, name) {
			return fmt.Errorf("it has the conditions %+v", status.Conditions)
		}
	}
	return nil
}

// zoneOf is where a pod runs, or else where it is sent.
func (j *judge) zoneOf(p *corev1.Pod) string {
	return cmp.Or(j.nodes[p.Spec.NodeName].zone, p.Spec.NodeSelector[corev1.LabelTopologyZone])
}
