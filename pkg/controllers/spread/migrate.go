package spread

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/internal/conditions"
	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// In the first release a Spread kept its Deployment at 0, and ran copies of it under a Balancer of the
// Spread's name. To migrate one, that Balancer is told to move all replicas to the Deployment, which it
// does with no dip. Then the copies, the Balancer and the finalizer go.
const (
	// These annotations are on the copies and the Balancer. They outlast a deletion of the Spread,
	// which owner references do not.
	madeByAnnotation  = v1alpha1.GroupName + "/spread"
	madeForAnnotation = v1alpha1.GroupName + "/source"
	// suspendedAnnotation is on a Spread whose Balancer is, or was last, suspended.
	suspendedAnnotation = v1alpha1.GroupName + "/balancer-suspended"

	// migrationInterval is how often a migration is looked at, since the copies queue nothing.
	migrationInterval = 2 * time.Second
)

var autoscalerOnSpread = sync.OnceValue(func() *metrics.GaugeVec {
	gauge := metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "balancer_autoscaler_on_spread",
		Help: "1 for each HorizontalPodAutoscaler that points at a Spread, and so scales nothing.",
	}, []string{"namespace", "balancer", "autoscaler"})
	legacyregistry.MustRegister(gauge)
	return gauge
})

// exportAutoscaler updates the metric for an autoscaler as it is now, or as it was.
func (c *controller) exportAutoscaler(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	key := scaledBy(hpa)
	if key.kind != v1alpha1.SpreadKind {
		return
	}
	if slices.ContainsFunc(indexed(c.autoscalers, byWorkload, key.String()), func(other *autoscalingv2.HorizontalPodAutoscaler) bool { return other.Name == hpa.Name }) {
		autoscalerOnSpread().WithLabelValues(key.namespace, key.name, hpa.Name).Set(1)
	} else {
		autoscalerOnSpread().DeleteLabelValues(key.namespace, key.name, hpa.Name)
	}
}

func migrating(spread *v1alpha1.Spread) bool {
	return slices.Contains(spread.Finalizers, v1alpha1.HandBackFinalizer)
}

// migrate takes the next step for a Spread of the first release, and returns the conditions that
// replace the usual ones.
func (c *controller) migrate(ctx context.Context, spread *v1alpha1.Spread) (overrides []metav1.Condition, err error) {
	var autoscalers []string
	for _, hpa := range indexed(c.autoscalers, byWorkload, workloadKey{spread.Namespace, v1alpha1.SpreadKind, spread.Name}.String()) {
		autoscalers = append(autoscalers, hpa.Name)
	}
	if len(autoscalers) > 0 {
		overrides = append(overrides, conditions.New(v1alpha1.ConditionContested, true, v1alpha1.ReasonAutoscalerOnSpread, fmt.Sprintf(
			"HorizontalPodAutoscaler %s points at this Spread, so it scales nothing; point it, or the ScaledObject that made it, at %s %s",
			slices.Min(autoscalers), spread.Spec.WorkloadRef.Kind, spread.Spec.WorkloadRef.Name)))
	}
	if !migrating(spread) {
		return overrides, nil
	}
	c.queue.AddAfter(workloadOf(spread), migrationInterval)
	progress, err := c.handBack(ctx, spread, len(autoscalers) > 0)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		err = nil // Something has changed meanwhile.
	case err != nil:
		progress = "the migration cannot continue: " + err.Error()
	}
	return append(overrides, conditions.New(v1alpha1.ConditionReady, false, v1alpha1.ReasonMigrating, progress)), err
}

func (c *controller) handBack(ctx context.Context, spread *v1alpha1.Spread, autoscaled bool) (progress string, err error) {
	name := spread.Spec.WorkloadRef.Name
	progress = fmt.Sprintf("moving the replicas back to Deployment %s", name)
	deployment, copies := c.deploymentAndCopies(spread)
	balancer, err := c.custom.BalancerV1alpha1().Balancers(spread.Namespace).Get(ctx, spread.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && !madeBy(spread, balancer) {
		balancer = nil
	} else if err != nil {
		return progress, err
	}

	var inCopies int32
	for _, made := range copies {
		inCopies += *made.Spec.Replicas
	}
	if deployment == nil {
		if inCopies > 0 && spread.DeletionTimestamp == nil {
			return fmt.Sprintf("Deployment %s does not exist, and its pods keep running in copies of it; create it again, or delete the Spread to remove them", name), nil
		}
		return progress, c.finishMigration(ctx, spread, balancer, copies)
	}

	replicas := replicasToHandBack(spread, balancer, inCopies+*deployment.Spec.Replicas)
	if autoscaled {
		replicas = max(replicas, 1) // The autoscaler can no longer wake the service.
	}
	switch steering := meta.FindStatusCondition(spread.Status.Conditions, v1alpha1.ConditionSteering); {
	case inCopies == 0 && *deployment.Spec.Replicas >= replicas:
		return progress, c.finishMigration(ctx, spread, balancer, copies)
	case steering == nil || steering.Status == metav1.ConditionUnknown:
		return "waiting for the webhook, so that the Deployment's new pods are steered to their pools", nil
	}
	progress += fmt.Sprintf(", which has %d of %d available; if its pods do not become Ready, fix or undo its template, "+
		"or if they need the old pods' nodes, quota or volume, set the Spread's strategy.maxUnavailable", deployment.Status.AvailableReplicas, replicas)
	return progress, c.redirectBalancer(ctx, spread, balancer, deployment, handBackSpec(spread, deployment, copies, replicas))
}

// deploymentAndCopies returns nil for a Deployment that is gone, or going.
func (c *controller) deploymentAndCopies(spread *v1alpha1.Spread) (deployment *appsv1.Deployment, copies []*appsv1.Deployment) {
	for _, d := range indexed(c.deployments.GetTypedIndexer(), cache.NamespaceIndex, spread.Namespace) {
		switch {
		case d.DeletionTimestamp != nil:
		case d.Name == spread.Spec.WorkloadRef.Name:
			deployment = d
		case madeBy(spread, d) && d.Labels[v1alpha1.TargetLabel] == d.Name:
			copies = append(copies, d)
		}
	}
	return deployment, copies
}

func madeBy(spread *v1alpha1.Spread, object metav1.Object) bool {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return owner.UID == spread.UID
	}
	annotations := object.GetAnnotations()
	return annotations[madeByAnnotation] == spread.Name && annotations[madeForAnnotation] == spread.Spec.WorkloadRef.Name
}

// replicasToHandBack is the Spread's replicas or, if the user had frozen them, the present total.
// Once the Balancer belongs to the Deployment it holds the number, and the user can scale it.
func replicasToHandBack(spread *v1alpha1.Spread, balancer *v1alpha1.Balancer, present int32) int32 {
	switch {
	case balancer == nil && metav1.HasAnnotation(spread.ObjectMeta, suspendedAnnotation), balancer != nil && balancer.Spec.Suspend:
		return present
	case balancer != nil && (spread.Spec.Replicas == nil || !metav1.IsControlledBy(balancer, spread)):
		return ptr.Deref(balancer.Spec.Replicas, present)
	}
	return ptr.Deref(spread.Spec.Replicas, present)
}

// handBackSpec has no fallback, since the Spread covers the Deployment's pods itself.
func handBackSpec(spread *v1alpha1.Spread, deployment *appsv1.Deployment, copies []*appsv1.Deployment, replicas int32) v1alpha1.BalancerSpec {
	// All Spreads migrate at once, so the usual surge of 100% could double the cluster.
	strategy := ptr.Deref(spread.Spec.Strategy, v1alpha1.Strategy{})
	surge := v1alpha1.Amount(intstr.ValueOrDefault(strategy.MaxSurge, intstr.FromString("25%")), 0, int64(replicas), true)
	for _, made := range copies {
		// A copy in a rollout has a surge of its own, and may only be safe to empty in one step.
		if made.Status.UpdatedReplicas < made.Status.Replicas {
			surge += int64(made.Status.Replicas)
		}
	}
	if surge > 0 {
		strategy.MaxSurge = new(intstr.FromInt32(core.Clamp(surge)))
	}
	spec := v1alpha1.BalancerSpec{
		Replicas: &replicas, Selector: *deployment.Spec.Selector, Strategy: &strategy,
		Policy: v1alpha1.BalancerPolicy{
			PolicyName: v1alpha1.TieredPolicy,
			Tiers:      []v1alpha1.Tier{{TargetProportions: map[string]v1alpha1.Weight{deployment.Name: 1}}},
		},
	}
	names := []string{deployment.Name}
	for _, made := range copies {
		names = append(names, made.Name)
	}
	if len(copies) == 0 {
		names = append(names, "none-"+string(spread.UID)) // A Balancer needs two targets.
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		ref := v1alpha1.WorkloadReference{APIVersion: v1alpha1.DeploymentAPIVersion, Kind: v1alpha1.DeploymentKind, Name: name}
		spec.Targets = append(spec.Targets, v1alpha1.BalancerTarget{Name: name, ScaleTargetRef: ref})
	}
	return spec
}

// redirectBalancer also makes the Deployment the Balancer's owner, or else a foreground deletion of
// the Spread would take it. If one has, the Balancer is made again.
func (c *controller) redirectBalancer(ctx context.Context, spread *v1alpha1.Spread, old *v1alpha1.Balancer, deployment *appsv1.Deployment, spec v1alpha1.BalancerSpec) (err error) {
	client := c.custom.BalancerV1alpha1().Balancers(spread.Namespace)
	balancer := &v1alpha1.Balancer{ObjectMeta: metav1.ObjectMeta{Name: spread.Name}, Spec: spec}
	if old != nil {
		balancer.ObjectMeta = *old.ObjectMeta.DeepCopy()
	}
	metav1.SetMetaDataAnnotation(&balancer.ObjectMeta, madeByAnnotation, spread.Name)
	metav1.SetMetaDataAnnotation(&balancer.ObjectMeta, madeForAnnotation, deployment.Name)
	balancer.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.DeploymentAPIVersion, Kind: v1alpha1.DeploymentKind, Name: deployment.Name, UID: deployment.UID}}
	if old == nil {
		// The cache may not show yet that the migration is over.
		var live *v1alpha1.Spread
		if live, err = c.custom.BalancerV1alpha1().Spreads(spread.Namespace).Get(ctx, spread.Name, metav1.GetOptions{}); err == nil && migrating(live) {
			_, err = client.Create(ctx, balancer, metav1.CreateOptions{})
		}
	} else if !equality.Semantic.DeepEqual(old.Spec, spec) || !equality.Semantic.DeepEqual(old.ObjectMeta, balancer.ObjectMeta) {
		_, err = client.Update(ctx, balancer, metav1.UpdateOptions{})
	}
	return err
}

// finishMigration deletes only the versions that were read, so never a copy that has grown since.
func (c *controller) finishMigration(ctx context.Context, spread *v1alpha1.Spread, balancer *v1alpha1.Balancer, copies []*appsv1.Deployment) error {
	for _, made := range copies {
		if err := c.kube.AppsV1().Deployments(spread.Namespace).Delete(ctx, made.Name, *metav1.NewRVDeletionPrecondition(made.ResourceVersion)); err != nil {
			return err
		}
	}
	if balancer != nil {
		if err := c.custom.BalancerV1alpha1().Balancers(spread.Namespace).Delete(ctx, balancer.Name, *metav1.NewPreconditionDeleteOptions(string(balancer.UID))); err != nil {
			return err
		}
	}
	others := slices.DeleteFunc(slices.Clone(spread.Finalizers), func(finalizer string) bool { return finalizer == v1alpha1.HandBackFinalizer })
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": spread.ResourceVersion, "finalizers": others, "annotations": map[string]any{suspendedAnnotation: nil}},
		"spec":     map[string]any{"replicas": nil},
	})
	if err == nil {
		_, err = c.custom.BalancerV1alpha1().Spreads(spread.Namespace).Patch(ctx, spread.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
