package facts

import (
	"math"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// PodPhase is how far a pod has got.
type PodPhase uint8

const (
	// Unscheduled pods have no node, and the scheduler has not refused them.
	Unscheduled PodPhase = iota
	// Unschedulable pods have been refused by the scheduler.
	Unschedulable
	// Starting pods have a node, and have never been Ready.
	Starting
	// Ready pods have the Ready condition.
	Ready
	// Unready pods were Ready, and no longer are.
	Unready
	// Terminating pods are being deleted, and have never been Ready.
	Terminating
	// Retiring pods are being deleted, and have been Ready.
	Retiring
	// Finished pods have succeeded or failed.
	Finished
)

// Pod is all that balancing knows of a pod. Two equal values need no new decision.
type Pod struct {
	UID   types.UID
	Node  string
	Owner Owner
	// Created and Since are in Unix seconds, as the API stores them. Since is when Phase began,
	// or for a pod that is being deleted, when it should have gone.
	Created, Since int64
	// Ordinal is the pod's number in its StatefulSet.
	Ordinal int32
	// Lapsed adds up the seconds of its earlier spells of not being Ready, so that a pod which flaps
	// runs out of time too. The API does not keep it, so a new leader starts from 0.
	Lapsed int32
	Phase  PodPhase
	// Orphan is set if it has no controller. Owner is then the one that made it, if its labels show that.
	Orphan bool
}

// Owner is a pod's controller.
type Owner struct {
	Kind, Name string
	// Deployment names the Deployment that made the owning ReplicaSet, if one did.
	Deployment string
}

// NewPod summarises a pod. Previous is its last summary, or nil.
func NewPod(pod *corev1.Pod, previous *Pod) Pod {
	p := Pod{UID: pod.UID, Node: pod.Spec.NodeName, Created: pod.CreationTimestamp.Unix()}
	ref := metav1.GetControllerOfNoCopy(pod)
	if p.Orphan = ref == nil; p.Orphan {
		ref = makerOf(pod)
	}
	if ref != nil {
		p.Owner = Owner{Kind: ref.Kind, Name: ref.Name}
		switch ref.Kind {
		case "ReplicaSet":
			if name, found := strings.CutSuffix(ref.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); found {
				p.Owner.Deployment = name
			}
		case "StatefulSet":
			// A name without an ordinal gives 0, which errs towards keeping the pod.
			ordinal, _ := strconv.ParseInt(strings.TrimPrefix(pod.Name, ref.Name+"-"), 10, 32)
			p.Ordinal = int32(ordinal)
		}
	}
	wasReady := previous != nil && (previous.Phase == Ready || previous.Phase == Unready || previous.Phase == Retiring)
	var since metav1.Time
	p.Phase, since = phaseOf(pod, wasReady)
	p.Since = max(p.Created, since.Unix())
	return p.After(previous)
}

// makerOf returns the ReplicaSet or StatefulSet that named and labelled a pod, or nil.
func makerOf(pod *corev1.Pod) *metav1.OwnerReference {
	name, _, _ := strings.CutLast(pod.Name, "-")
	switch {
	case pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != "":
		return &metav1.OwnerReference{Kind: "ReplicaSet", Name: name}
	case pod.Labels[appsv1.StatefulSetPodNameLabel] != "":
		return &metav1.OwnerReference{Kind: "StatefulSet", Name: name}
	}
	return nil
}

// steadySeconds is how long a pod must be Ready for its earlier lapses to be forgotten.
const steadySeconds = 30

// After returns the pod with what is remembered of its last summary, which may be nil.
func (p Pod) After(previous *Pod) Pod {
	switch {
	case previous == nil:
	case previous.Phase == Unready && p.Phase == Ready:
		p.Lapsed = int32(min(math.MaxInt32, int64(previous.Lapsed)+max(1, p.Since-previous.Since)))
	case previous.Phase == Ready && p.Phase == Unready && p.Since-previous.Since >= steadySeconds:
		p.Lapsed = 0
	default:
		p.Lapsed = previous.Lapsed
	}
	return p
}

func phaseOf(pod *corev1.Pod, wasReady bool) (PodPhase, metav1.Time) {
	ready, scheduled := condition(pod, corev1.PodReady), condition(pod, corev1.PodScheduled)
	// The kubelet first reports Ready as false no later than it sets the start time, so a later
	// transition is one from true. Only memory can tell within the same second.
	wasReady = wasReady || ready.Status == corev1.ConditionTrue ||
		pod.Status.Phase == corev1.PodRunning && pod.Status.StartTime.Before(&ready.LastTransitionTime)
	switch {
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		return Finished, pod.CreationTimestamp
	case pod.DeletionTimestamp != nil && wasReady:
		return Retiring, *pod.DeletionTimestamp
	case pod.DeletionTimestamp != nil:
		return Terminating, *pod.DeletionTimestamp
	case ready.Status == corev1.ConditionTrue:
		return Ready, ready.LastTransitionTime
	case wasReady:
		return Unready, ready.LastTransitionTime
	case pod.Spec.NodeName != "":
		return Starting, ptr.Deref(pod.Status.StartTime, pod.CreationTimestamp)
	case scheduled.Status == corev1.ConditionFalse && scheduled.Reason == corev1.PodReasonUnschedulable:
		return Unschedulable, scheduled.LastTransitionTime
	}
	return Unscheduled, pod.CreationTimestamp
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return &corev1.PodCondition{}
}

// Live reports whether the pod is neither finished nor being deleted.
func (p *Pod) Live() bool { return p.Phase < Terminating }

// Deleted reports whether the pod is being deleted.
func (p *Pod) Deleted() bool { return p.Phase == Terminating || p.Phase == Retiring }

// CreatedAt is Created as a time.
func (p *Pod) CreatedAt() time.Time { return time.Unix(p.Created, 0) }

// PhaseBegan is Since as a time.
func (p *Pod) PhaseBegan() time.Time { return time.Unix(p.Since, 0) }

// ReadyFor returns when a Ready pod will have been so for a time.
func (p *Pod) ReadyFor(duration time.Duration) time.Time {
	if duration == 0 {
		return time.Time{}
	}
	// The pod turned Ready up to a second after the time that the API stores.
	return p.PhaseBegan().Add(duration + time.Second)
}
