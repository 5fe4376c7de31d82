package spread

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	// maxWrites bounds one sync, so that a large workload does not hold up its own urgent writes.
	maxWrites = 256
	// parallelWrites is how many of them are made at once.
	parallelWrites = 8
	// refusalTime is how long a write that the API server has refused is not tried again.
	refusalTime = 30 * time.Second
)

// errUnsteerable marks a pod that we ourselves cannot change as its Spread asks.
var errUnsteerable = errors.New("cannot steer the pod")

// apply carries out actions, and reports whether the API server has refused one.
func (c *controller) apply(ctx context.Context, spread *v1alpha1.Spread, v *view, actions []seating.Action) (refused bool, _ error) {
	if len(actions) == 0 {
		return false, nil
	}
	errs := c.carryOut(ctx, v, actions[:min(len(actions), maxWrites)])
	if slices.Contains(errs, nil) {
		// Our own writes count before any watch shows them.
		c.enqueueSeats(v.key)
	}
	for i, err := range errs {
		switch {
		case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), errors.Is(err, errUnsteerable):
			c.noteRefusal(spread, v.writeOf(actions[i]), err.Error())
			refused, errs[i] = true, nil
		case apierrors.IsConflict(err), apierrors.IsNotFound(err):
			// The change that caused this is on its way to the cache.
			errs[i] = nil
		}
	}
	return refused, errors.Join(errs...)
}

func (v *view) writeOf(action seating.Action) write {
	if target := v.layout.target(action.Seat.Target); action.Verb == seating.Create && target != nil {
		return write{action.Verb, target.Name}
	}
	return write{verb: action.Verb}
}

func (c *controller) noteRefusal(spread *v1alpha1.Spread, refused write, message string) {
	s := c.lockState(spread)
	defer s.mu.Unlock()
	s.refusals[refused] = refusal{message, c.clock.Now().Add(refusalTime)}
}

// carryOut returns the result of each action.
func (c *controller) carryOut(ctx context.Context, v *view, actions []seating.Action) []error {
	c.reporter.HoldBack()
	defer c.reporter.HoldBack()
	// The cache has no whole templates, and only a few actions need one.
	whole := make([]func() (*appsv1.ReplicaSet, error), len(v.sets))
	for i, set := range v.sets {
		whole[i] = sync.OnceValues(func() (*appsv1.ReplicaSet, error) { return c.readReplicaSet(ctx, set) })
	}
	do := func(action seating.Action) error {
		switch action.Verb {
		case seating.Delete:
			return c.deletePod(ctx, v.objects[action.Pod.Name])
		case seating.Mark:
			return c.markPod(ctx, v, action.Revision, action.Pod, action.Seat)
		}
		set, err := whole[action.Revision]()
		if err != nil {
			return err
		}
		if action.Verb == seating.Create {
			return c.createPod(ctx, v, set, action.Seat)
		}
		return c.handOver(ctx, v, set, action)
	}

	errs := make([]error, len(actions))
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for i, action := range actions {
		group.Go(func() error {
			errs[i] = c.queue.Contain(func() error { return do(action) })
			logAction(ctx, v, action, errs[i])
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return errs
}

func logAction(ctx context.Context, v *view, action seating.Action, err error) {
	level, pod := 2, ""
	if action.Verb == seating.Mark {
		level = 4
	}
	if action.Pod != nil {
		pod = action.Pod.Name
	}
	klog.FromContext(ctx).V(level).Info("Acted on a pod", "workload", v.key.String(), "action", action.Verb, "pod", pod, "why", action.Why, "err", err)
}

func (c *controller) readReplicaSet(ctx context.Context, cached *appsv1.ReplicaSet) (*appsv1.ReplicaSet, error) {
	set, err := c.kube.AppsV1().ReplicaSets(cached.Namespace).Get(ctx, cached.Name, metav1.GetOptions{})
	if err == nil && (set.UID != cached.UID || sizeOf(set) != sizeOf(cached)) {
		err = apierrors.NewConflict(appsv1.Resource("replicasets"), set.Name, errors.New("it has changed"))
	}
	return set, err
}

// podFrom returns a pod as a ReplicaSet would create it, but without an owner. Services, policies
// and injectors go by the labels that a pod is created with, so it has them all.
func podFrom(set *appsv1.ReplicaSet) *corev1.Pod {
	template := set.Spec.Template.DeepCopy()
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: set.Namespace, GenerateName: set.Name + "-", Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
		},
		Spec: template.Spec,
	}
}

func referenceTo(set *appsv1.ReplicaSet) metav1.OwnerReference {
	return *metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
}

// createPod starts an extra pod. Its one owner is the Deployment: the ReplicaSet then leaves it
// alone, and a disruption budget does not expect it.
func (c *controller) createPod(ctx context.Context, v *view, set *appsv1.ReplicaSet, seat seating.Seat) error {
	pod, err := steerWithin(set, podFrom(set), v.layout, seat)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnsteerable, err)
	}
	pod.Labels[v1alpha1.ExtraLabel] = "true"
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: v1alpha1.DeploymentAPIVersion, Kind: v1alpha1.DeploymentKind, Name: v.deployment.Name, UID: v.deployment.UID, Controller: new(true),
	}}
	if _, stated := pod.Annotations[steer.SafeToEvict]; !stated {
		// The cluster autoscaler would keep a node for a pod with such an owner.
		pod.Annotations[steer.SafeToEvict] = "true"
	}
	created, err := c.podClient.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{FieldManager: controllerName})
	if err == nil {
		c.writtenPods.Keep(created)
	}
	return err
}

// handOver makes the ReplicaSet the owner of an extra pod. It sees both patches in order, on one watch.
func (c *controller) handOver(ctx context.Context, v *view, set *appsv1.ReplicaSet, action seating.Action) error {
	if action.Victim != nil {
		if err := c.markPod(ctx, v, action.Revision, action.Victim, action.Seat); err != nil {
			return err
		}
	}
	pod := v.objects[action.Pod.Name]
	changes := map[string]any{"ownerReferences": []metav1.OwnerReference{referenceTo(set)}, "labels": map[string]any{v1alpha1.ExtraLabel: nil}}
	if pod.Annotations[steer.SafeToEvict] == "true" && !v.statesSafeToEvict(set, action.Pod.Target) {
		changes["annotations"] = map[string]any{steer.SafeToEvict: nil}
	}
	return c.patchPod(ctx, pod, changes)
}

// statesSafeToEvict reports whether a ReplicaSet's own pods in a target have that annotation, from
// their template or their pool's patch.
func (v *view) statesSafeToEvict(set *appsv1.ReplicaSet, target int) bool {
	pod := podFrom(set)
	if target != seating.Anywhere {
		if steered, err := steer.Pod(pod, v.layout.spread, v.layout.target(target), 0); err == nil {
			pod = steered
		}
	}
	return metav1.HasAnnotation(pod.ObjectMeta, steer.SafeToEvict)
}

// markPod gives a pod the labels of a seat, and its cost unless the pod has one of its own.
func (c *controller) markPod(ctx context.Context, v *view, revision int, p *seating.Pod, seat seating.Seat) error {
	pod, want := v.objects[p.Name], steer.Labels(v.layout.spread, v.layout.target(seat.Target))
	if err := checkSelected(v.sets[revision], labels.Merge(pod.Labels, want)); err != nil {
		return fmt.Errorf("%w: %w", errUnsteerable, err)
	}
	set := map[string]any{}
	for _, key := range steer.LabelKeys {
		if set[key] = nil; want[key] != "" {
			set[key] = want[key]
		}
	}
	if !p.Extra {
		set[v1alpha1.ExtraLabel] = nil
	}
	changes := map[string]any{"labels": set}
	if !p.OwnCost {
		changes["annotations"] = steer.CostAnnotations(seat.Cost)
	}
	return c.patchPod(ctx, pod, changes)
}

// patchPod changes a pod's metadata, provided that the pod is as it was read.
func (c *controller) patchPod(ctx context.Context, pod *corev1.Pod, changes map[string]any) error {
	metadata := map[string]any{"resourceVersion": pod.ResourceVersion}
	maps.Copy(metadata, changes)
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return err
	}
	patched, err := c.podClient.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: controllerName})
	if err == nil {
		c.writtenPods.Keep(patched)
	}
	return err
}

// deletePod deletes a pod, provided that it is as it was read.
func (c *controller) deletePod(ctx context.Context, pod *corev1.Pod) error {
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}}
	// The typed client drops the answer, which says from which version on the pod is going.
	deleted := &corev1.Pod{}
	err := c.podClient.RESTClient().Delete().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).Body(options).Do(ctx).Into(deleted)
	if err == nil {
		c.writtenPods.Keep(deleted)
	}
	return err
}
