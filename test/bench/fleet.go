package main

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const (
	zones       = 3
	podsPerNode = 50
	appLabel    = "app"
	targetLabel = "target"
	// startupTimeout outlasts a run, so that replicas which the benchmark gives no pod stay starting.
	startupTimeout = time.Hour
)

// shape describes a fleet. Its Balancers are alike, and divide their replicas evenly.
type shape struct {
	balancers, namespaces, targets, podsPerTarget int
	// strangers is the number of pods that belong to no Balancer.
	strangers int
	// expressions makes all selectors use matchExpressions only.
	expressions bool
	// customTargets makes the targets custom resources instead of Deployments.
	customTargets bool
	// spreads replaces each Balancer and its targets by a Spread over one Deployment.
	spreads bool
	// leastNodes adds nodes beyond those that the pods fill.
	leastNodes int
}

func (s shape) String() string {
	return fmt.Sprintf("Balancers: %d. Namespaces: %d. Targets: %d. Pods: %d. Nodes: %d", s.balancers, s.namespaces, s.balancers*s.targets, s.pods(), zones*s.nodesPerZone())
}

func (s shape) pods() int { return s.balancers*s.targets*s.podsPerTarget + s.strangers }

func (s shape) nodesPerZone() int {
	return max(1, s.pods()/podsPerNode/zones, (s.leastNodes+zones-1)/zones)
}

// target identifies a target by its Balancer's number and its own. Its pods are in zone index%zones.
type target struct{ balancer, index int }

func (t target) workloadName() string { return appName(t.balancer) + "-" + targetName(t.index) }

func (t target) labels() labels.Set {
	return labels.Set{appLabel: appName(t.balancer), targetLabel: targetName(t.index)}
}

func appName(balancer int) string { return fmt.Sprintf("app-%05d", balancer) }

func targetName(index int) string { return fmt.Sprintf("t%02d", index) }

func zoneName(zone int) string { return "zone-" + strconv.Itoa(zone) }

func nodeName(zone, number int) string { return fmt.Sprintf("%s-node-%d", zoneName(zone), number) }

// fleet makes the objects of a shape. They share their specs with the models, and are only read.
type fleet struct {
	shape
	// born is when everything was created and turned Ready.
	born time.Time

	modelPod        *corev1.Pod
	modelDeployment *appsv1.Deployment
	modelBalancer   *v1alpha1.Balancer
	byWorkloadName  map[string]target
}

func newFleet(ctx context.Context, server dynamic.Interface, s shape) (*fleet, error) {
	f := &fleet{shape: s, born: time.Now().Add(-24 * time.Hour), byWorkloadName: map[string]target{}}
	for t := range f.allTargets() {
		f.byWorkloadName[t.workloadName()] = t
	}
	f.modelPod = &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		Spec:     podSpec(),
		Status:   runningStatus(podSpec(), f.born),
	}
	f.modelDeployment = &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		Spec:     appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{Spec: podSpec()}},
	}
	f.modelBalancer = &v1alpha1.Balancer{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.BalancerKind}}

	pod := f.pod(target{}, 1, 0)
	deployment := f.deployment(target{}.workloadName(), 0, target{}.labels(), s.podsPerTarget)
	balancer := f.balancer(0, s.podsPerTarget)
	for _, model := range []record{{pods, pod}, {deployments, deployment}, {balancers, balancer}} {
		if err := admit(ctx, server, model); err != nil {
			return nil, err
		}
	}
	f.modelPod, f.modelDeployment, f.modelBalancer = pod, deployment, balancer
	return f, nil
}

// records yields the fleet with every pod Ready, and Balancers that want perTarget replicas of each
// target.
func (f *fleet) records(perTarget int) iter.Seq[record] {
	return func(yield func(record) bool) {
		for _, r := range f.nodes() {
			if !yield(r) {
				return
			}
		}
		for b := range f.balancers {
			for _, r := range f.service(b, perTarget) {
				if !yield(r) {
					return
				}
			}
		}
		// Strangers are the pods of workloads whose Balancer numbers are past the last one.
		for n := range f.strangers {
			workload := n / f.podsPerTarget
			if !yield(record{pods, f.pod(target{f.balancers + workload/zones, workload % zones}, 1, n%f.podsPerTarget)}) {
				return
			}
		}
	}
}

// service returns one Balancer with its workloads and pods.
func (f *fleet) service(b, perTarget int) []record {
	if f.spreads {
		return f.spreadService(b)
	}
	records := []record{{balancers, f.balancer(b, perTarget)}}
	for index := range f.targets {
		t := target{b, index}
		workload := f.deployment(t.workloadName(), b, t.labels(), f.podsPerTarget)
		if f.customTargets {
			records = append(records, record{workloads, asCustomWorkload(workload)})
		} else {
			records = append(records, record{deployments, workload})
		}
		for n := range f.podsPerTarget {
			records = append(records, record{pods, f.pod(t, 1, n)})
		}
	}
	return records
}

func (f *fleet) allTargets() iter.Seq[target] {
	return func(yield func(target) bool) {
		for n := range f.balancers * f.targets {
			if !yield(target{n / f.targets, n % f.targets}) {
				return
			}
		}
	}
}

// identify returns the target that a workload is, if any.
func (f *fleet) identify(workload metav1.Object) (target, bool) {
	t, known := f.byWorkloadName[workload.GetName()]
	return t, known
}

func (f *fleet) targetKind() kind {
	if f.customTargets {
		return workloads
	}
	return deployments
}

func (s shape) namespace(balancer int) string {
	return "fleet-" + strconv.Itoa(balancer%s.namespaces)
}

func (f *fleet) meta(k kind, namespace, name string, model metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: uid(k.Resource, name), Generation: 1,
		CreationTimestamp: metav1.NewTime(f.born), ManagedFields: model.ManagedFields,
	}
}

func uid(resource, name string) types.UID {
	return types.UID(uuid.NewSHA1(uuid.Nil, []byte(resource+"/"+name)).String())
}

func (f *fleet) selector(set labels.Set) *metav1.LabelSelector {
	if !f.expressions {
		return metav1.SetAsLabelSelector(set)
	}
	selector := &metav1.LabelSelector{}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		selector.MatchExpressions = append(selector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{set[key], set[key] + "-canary"}})
	}
	return selector
}

func (f *fleet) balancer(b, perTarget int) *v1alpha1.Balancer {
	weights := map[string]v1alpha1.Weight{}
	balancer := &v1alpha1.Balancer{
		TypeMeta:   f.modelBalancer.TypeMeta,
		ObjectMeta: f.meta(balancers, f.namespace(b), appName(b), f.modelBalancer.ObjectMeta),
		Spec: v1alpha1.BalancerSpec{
			Replicas: new(int32(perTarget * f.targets)),
			Selector: *f.selector(labels.Set{appLabel: appName(b)}),
			Policy: v1alpha1.BalancerPolicy{
				PolicyName:  v1alpha1.ProportionalPolicy,
				Proportions: &v1alpha1.Proportions{TargetProportions: weights},
				Fallback:    &v1alpha1.Fallback{StartupTimeoutSeconds: int32(startupTimeout.Seconds())},
			},
		},
	}
	reference := v1alpha1.WorkloadReference{APIVersion: f.targetKind().GroupVersion().String(), Kind: "Deployment"}
	if f.customTargets {
		reference.Kind = customWorkloadKind
	}
	for index := range f.targets {
		reference.Name = target{b, index}.workloadName()
		balancer.Spec.Targets = append(balancer.Spec.Targets, v1alpha1.BalancerTarget{Name: targetName(index), ScaleTargetRef: reference})
		weights[targetName(index)] = 1
	}
	return balancer
}

func (f *fleet) deployment(name string, b int, podLabels labels.Set, replicas int) *appsv1.Deployment {
	deployment := *f.modelDeployment
	deployment.ObjectMeta = f.meta(deployments, f.namespace(b), name, f.modelDeployment.ObjectMeta)
	deployment.Spec.Replicas = new(int32(replicas))
	deployment.Spec.Selector = f.selector(podLabels)
	deployment.Spec.Template.Labels = podLabels
	deployment.Status = availableStatus(int32(replicas), f.born)
	return &deployment
}

// pod returns a Ready pod of one revision of the target's template.
func (f *fleet) pod(t target, revision, n int) *corev1.Pod {
	hash := fmt.Sprintf("%010d", revision)
	replicaSet := t.workloadName() + "-" + hash
	pod := *f.modelPod
	pod.ObjectMeta = f.meta(pods, f.namespace(t.balancer), fmt.Sprintf("%s-%05d", replicaSet, n), f.modelPod.ObjectMeta)
	pod.GenerateName = replicaSet + "-"
	pod.Labels = labels.Merge(t.labels(), labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash})
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(
		&metav1.ObjectMeta{Name: replicaSet, UID: uid("replicasets", replicaSet)}, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	position := (t.balancer+t.index/zones)*f.podsPerTarget + n
	pod.Spec.NodeName = nodeName(t.index%zones, position%f.nodesPerZone())
	return &pod
}

func (f *fleet) nodes() []record {
	var records []record
	for zone := range zones {
		for number := range f.nodesPerZone() {
			records = append(records, f.node(zone, nodeName(zone, number)))
		}
	}
	return records
}

func (f *fleet) node(zone int, name string) record {
	node := &corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: f.meta(nodes, "", name, metav1.ObjectMeta{})}
	node.Labels = labels.Set{corev1.LabelHostname: name, corev1.LabelTopologyZone: zoneName(zone), corev1.LabelOSStable: "linux"}
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourcePods: resource.MustParse("110"), corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"),
	}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(f.born)}}
	return record{nodes, node}
}
