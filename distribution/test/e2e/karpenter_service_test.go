package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// consolidationRound is longer than Karpenter takes to find a node to remove, and to check again.
const consolidationRound = 40 * time.Second

func TestBesideKarpenter(t *testing.T) {
	installKarpenterCRDs(t)
	startHost(t, "--controllers="+strings.Join([]string{balancerController, "spread-controller", scheduler, karpenter}, ",")).awaitReady(t)

	// Five nodes of each kind hold the pods, and a race may launch a spare.
	t.Run("a reclaim of all spot nodes under a Balancer", func(t *testing.T) {
		if standIns := testReclaim(t, underBalancer, 5+5+1); !slices.IsSorted(standIns) {
			t.Errorf("stand-ins were taken back: %v", slices.Compact(standIns))
		}
	})
	// A Spread does take back stand-ins that wait for a node, and replaces them with pods that may run on any.
	// If a pod is evicted before its successor is handed over, its ReplicaSet asks for one more for a moment.
	t.Run("a reclaim of all spot nodes under a Spread", func(t *testing.T) { testReclaim(t, underSpread, 5+2*5) })
	t.Run("consolidation under a Balancer", func(t *testing.T) { testConsolidation(t, underBalancer) })
	t.Run("consolidation under a Spread", func(t *testing.T) { testConsolidation(t, underSpread) })
	t.Run("nodes for the pods that a Spread steers", testProvisioning)
}

func testProvisioning(t *testing.T) {
	t.Parallel()
	s := newSpotService(t, "provision")
	kubectl(t, "patch", "nodepool", s.spot, "--type=json", `--patch=[{"op": "add", "path": "/spec/template/spec/requirements/0/values/-", "value": "test-zone-c"}]`)
	s.run(6, func(s spotService, replicas int) string {
		return deployment("web", replicas, s.inEitherPool()) + `
---
apiVersion: balancer.x-k8s.io/v1alpha1
kind: Spread
metadata: {name: web}
spec:
  workloadRef: {name: web}
  pools:
  - {name: on-demand, nodeSelector: {karpenter.sh/capacity-type: on-demand}}
  - {name: spot, nodeSelector: {karpenter.sh/capacity-type: spot}, spreadBy: topology.kubernetes.io/zone, values: [test-zone-c, test-zone-d]}
  policy: {policyName: proportional, proportions: {targetProportions: {on-demand: 1, spot: 2}}}`
	})
	s.awaitPlaces(map[string]int{"on-demand test-zone-d": 2, "spot test-zone-c": 2, "spot test-zone-d": 2})
}

// testReclaim returns the numbers of stand-ins that there have been, in order.
func testReclaim(t *testing.T, manifests serviceManifests, mostNodeClaims int) []int {
	t.Parallel()
	s := newSpotService(t, "reclaim")
	s.run(10, manifests)
	kubectl(t, "patch", "nodepool", s.spot, "--type=merge", `--patch={"spec": {"limits": {"cpu": "0"}}}`)
	seen := s.watch()

	// The wait ends after harness.Patience. That is when reclaimed nodes die, and no default timeout
	// for a new pod is shorter.
	began := time.Now()
	kubectl(t, "delete", "nodes", "--selector=karpenter.sh/nodepool="+s.spot, "--wait=false")
	s.awaitSpotNodes(0)
	t.Logf("The nodes were empty and gone after %s.", time.Since(began).Round(time.Second))
	s.awaitPlaces(map[string]int{"on-demand " + spotServiceZone: 10})

	// A loop would launch another node in every round.
	standIns := seen.holds(t, 2*consolidationRound, limits{leastReady: 9, mostStandIns: 10, mostNodeClaims: min(mostNodeClaims, seen.launched())})
	s.awaitPlaces(map[string]int{"on-demand " + spotServiceZone: 10})
	return standIns
}

func testConsolidation(t *testing.T, manifests serviceManifests) {
	t.Parallel()
	s := newSpotService(t, "consolidate")
	// Another service, of one pod on each node, leaves four nodes half empty when it goes.
	apply(t, s.namespace, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: other}
spec:
  replicas: 4
  selector: {matchLabels: {target: other}}
  template:
    metadata: {labels: {target: other}}
    spec: {%s, containers: [{name: app, image: %s, ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {cpu: 400m}}}]}`,
		inPool(s.spot, spotServiceZone), harness.ImageHealthy)
	awaitReadyPods(t, s.namespace, map[string]int{"other": 4})
	s.run(4, manifests)
	s.awaitSpotNodes(4)
	seen := s.watch()

	kubectl(t, "scale", "--namespace="+s.namespace, "deployment/other", "--replicas=0")
	// The budget lets Karpenter take the nodes one at a time.
	s.awaitSpotNodes(3)
	s.awaitSpotNodes(2)
	s.awaitPlaces(map[string]int{"spot " + spotServiceZone: 4})
	seen.holds(t, consolidationRound, limits{leastReady: 3, mostStandIns: 0, mostNodeClaims: 4})
}

const spotServiceZone = "test-zone-d"

// spotService prefers a NodePool of spot nodes to one of on-demand nodes, with the default fallback
// and a budget of one pod. Karpenter consolidates both pools as soon as it can.
type spotService struct {
	t              *testing.T
	namespace      string
	spot, onDemand string
}

func newSpotService(t *testing.T, prefix string) spotService {
	t.Helper()
	namespace := newNamespace(t, prefix)
	s := spotService{t: t, namespace: namespace, spot: namespace + "-spot", onDemand: namespace + "-on-demand"}
	kubelets, err := cluster.StartKwok(t.Context(), "--manage-nodes-with-label-selector="+s.pools())
	must(t, err)
	t.Cleanup(func() { kubelets.Kill() })

	for capacityType, pool := range map[string]string{"spot": s.spot, "on-demand": s.onDemand} {
		apply(t, "", "%s", nodePool(pool, spotServiceZone))
		kubectl(t, "patch", "nodepool", pool, "--type=json", `--patch=[
			{"op": "replace", "path": "/spec/disruption/consolidationPolicy", "value": "WhenEmptyOrUnderutilized"},
			{"op": "add", "path": "/spec/template/spec/requirements/-",
			 "value": {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["`+capacityType+`"]}}]`)
	}
	t.Cleanup(s.remove)
	return s
}

// remove takes away the pods and nodes, which the controllers of later tests would keep replacing.
func (s spotService) remove() {
	run := func(args ...string) string {
		output, err := cluster.Kubectl(context.WithoutCancel(s.t.Context()), append(args, "--namespace="+s.namespace)...)
		must(s.t, err)
		return output
	}
	if s.t.Failed() {
		s.t.Log(run("get", "balancers,spreads,deployments,pods,poddisruptionbudgets", "--output=wide"))
	}
	run("delete", "balancers,spreads,poddisruptionbudgets", "--all")
	run("scale", "deployments", "--all", "--replicas=0")
	run("delete", "nodepools", s.spot, s.onDemand)
	run("delete", "nodeclaims", "--selector="+s.pools(), "--timeout=2m")
}

// pools selects the nodes and NodeClaims of both pools.
func (s spotService) pools() string {
	return fmt.Sprintf("karpenter.sh/nodepool in (%s,%s)", s.spot, s.onDemand)
}

// inEitherPool is the part of a pod's spec that keeps it on the nodes of the two pools.
func (s spotService) inEitherPool() string {
	return fmt.Sprintf(`tolerations: [{key: %[1]s, operator: Exists}, {key: %[2]s, operator: Exists}],
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
        {matchExpressions: [{key: karpenter.sh/nodepool, operator: In, values: [%[1]s, %[2]s]}]}]}}}`, s.spot, s.onDemand)
}

// serviceManifests returns the service's workloads, and what divides them between the pools.
type serviceManifests func(s spotService, replicas int) string

func underSpread(s spotService, replicas int) string {
	return deployment("web", replicas, s.inEitherPool()) + `
---
apiVersion: balancer.x-k8s.io/v1alpha1
kind: Spread
metadata: {name: web}
spec:
  workloadRef: {name: web}
  pools:
  - {name: spot, nodeSelector: {karpenter.sh/capacity-type: spot}}
  - {name: on-demand, nodeSelector: {karpenter.sh/capacity-type: on-demand}}
  policy: {policyName: priority, priorities: {targetOrder: [spot, on-demand]}}`
}

func underBalancer(s spotService, replicas int) string {
	return deployment("spot", 0, inPool(s.spot, spotServiceZone)) + deployment("on-demand", 0, inPool(s.onDemand, spotServiceZone)) + fmt.Sprintf(`
---
apiVersion: balancer.x-k8s.io/v1alpha1
kind: Balancer
metadata: {name: web}
spec:
  replicas: %d
  selector: {matchLabels: {app: web}}
  targets:
  - {name: spot, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: spot}}
  - {name: on-demand, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: on-demand}}
  policy: {policyName: priority, priorities: {targetOrder: [spot, on-demand]}, fallback: {}}`, replicas)
}

// run starts the service, and waits until it is whole and its budget is in force.
func (s spotService) run(replicas int, manifests serviceManifests) {
	s.t.Helper()
	// Pods that start before their Spread acts are not steered.
	apply(s.t, s.namespace, "%s", manifests(s, 0))
	kubectl(s.t, "wait", "--namespace="+s.namespace, "balancers,spreads", "--all", "--for=condition=Ready", "--timeout=2m")
	apply(s.t, s.namespace, "%s", manifests(s, replicas)+`
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}`)
	kubectl(s.t, "wait", "--namespace="+s.namespace, "pdb/web", fmt.Sprint("--for=jsonpath={.status.currentHealthy}=", replicas), "--timeout=2m")
}

// awaitPlaces waits until the Ready pods are these, by the capacity type and the zone of their nodes.
func (s spotService) awaitPlaces(want map[string]int) {
	s.t.Helper()
	eventually(s.t, func(ctx context.Context) error {
		pods, podErr := cluster.Client.CoreV1().Pods(s.namespace).List(ctx, metav1.ListOptions{})
		nodes, nodeErr := cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: s.pools()})
		if err := errors.Join(podErr, nodeErr); err != nil {
			return err
		}
		places, got := map[string]string{}, map[string]int{}
		for _, node := range nodes.Items {
			places[node.Name] = node.Labels["karpenter.sh/capacity-type"] + " " + node.Labels[corev1.LabelTopologyZone]
		}
		for _, pod := range pods.Items {
			if harness.PodReady(&pod) {
				got[places[pod.Spec.NodeName]]++
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the Ready pods are %v, want %v", got, want)
		}
		return nil
	})
}

// awaitSpotNodes waits until there are so many, or fewer.
func (s spotService) awaitSpotNodes(most int) {
	s.t.Helper()
	eventually(s.t, func(ctx context.Context) error {
		nodes, err := poolNodes(ctx, s.spot)
		if len(nodes) > most {
			return fmt.Errorf("there are %d spot nodes, want %d", len(nodes), most)
		}
		return err
	})
}

// limits are the extremes that a service may reach, or has reached.
type limits struct{ leastReady, mostStandIns, mostNodeClaims int }

// history is kept by watches, which miss no state.
type history struct {
	mutex           sync.Mutex
	ready, standIns []int
	nodeClaims      sets.Set[string]
}

func (s spotService) watch() *history {
	s.t.Helper()
	h := &history{nodeClaims: sets.New[string]()}
	readyPods := sets.New[string]()
	watchEach(s.t, h, corev1.SchemeGroupVersion.WithResource("pods"), s.namespace, "app=web", func(pod *corev1.Pod, deleted bool) {
		if readyPods.Delete(pod.Name); harness.PodReady(pod) && !deleted {
			readyPods.Insert(pod.Name)
		}
		h.ready = append(h.ready, readyPods.Len())
	})
	watchEach(s.t, h, appsv1.SchemeGroupVersion.WithResource("deployments"), s.namespace, "", func(deployment *appsv1.Deployment, _ bool) {
		if deployment.Name == "on-demand" {
			h.standIns = append(h.standIns, int(*deployment.Spec.Replicas))
		}
	})
	watchEach(s.t, h, v1alpha1.SchemeGroupVersion.WithResource("spreads"), s.namespace, "", func(spread *v1alpha1.Spread, _ bool) {
		for _, target := range spread.Status.Targets {
			if target.Name == "on-demand" {
				h.standIns = append(h.standIns, int(target.DesiredReplicas))
			}
		}
	})
	nodeClaims := schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}
	watchEach(s.t, h, nodeClaims, "", s.pools(), func(claim *metav1.PartialObjectMetadata, _ bool) { h.nodeClaims.Insert(claim.Name) })

	// The first list counted up to the present.
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.ready = h.ready[len(h.ready)-1:]
	return h
}

// watchEach calls note, under the history's lock, for each object there is and for each later change.
func watchEach[T any](t *testing.T, h *history, resource schema.GroupVersionResource, namespace, selector string, note func(object *T, deleted bool)) {
	t.Helper()
	handle := func(item any, deleted bool) {
		if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = tombstone.Obj
		}
		var object T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.(*unstructured.Unstructured).Object, &object); err != nil {
			t.Error(err)
		}
		h.mutex.Lock()
		defer h.mutex.Unlock()
		note(&object, deleted)
	}
	informer := dynamicinformer.NewFilteredDynamicInformer(cluster.Dynamic, resource, namespace, 0, nil,
		func(options *metav1.ListOptions) { options.LabelSelector = selector }).Informer()
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { handle(item, false) },
		UpdateFunc: func(_, item any) { handle(item, false) },
		DeleteFunc: func(item any) { handle(item, true) },
	})
	must(t, err)
	go informer.RunWithContext(t.Context())
	if !cache.WaitForCacheSync(t.Context().Done(), registration.HasSynced) {
		t.Fatalf("the watch of %s did not start", resource.Resource)
	}
}

// launched returns how many NodeClaims there have been.
func (h *history) launched() int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.nodeClaims.Len()
}

// holds fails if the service has passed a limit so far, or does within the period. It returns the stand-ins.
func (h *history) holds(t *testing.T, period time.Duration, want limits) []int {
	t.Helper()
	time.Sleep(period)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	t.Logf("Ready pods: %v. Stand-ins: %v. NodeClaims ever: %d.", slices.Compact(slices.Clone(h.ready)), slices.Compact(slices.Clone(h.standIns)), h.nodeClaims.Len())
	got := limits{leastReady: slices.Min(h.ready), mostStandIns: slices.Max(h.standIns), mostNodeClaims: h.nodeClaims.Len()}
	if got.leastReady < want.leastReady || got.mostStandIns > want.mostStandIns || got.mostNodeClaims > want.mostNodeClaims {
		t.Errorf("the service reached %+v, want it within %+v", got, want)
	}
	return slices.Clone(h.standIns)
}
