package e2e

import (
	"context"
	"fmt"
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

	"github.com/balancermanager/balancer-manager/test/harness"
)

// consolidationRound is longer than Karpenter takes to find a node to remove, and to check again.
const consolidationRound = 40 * time.Second

func TestBalancerBesideKarpenter(t *testing.T) {
	installKarpenterCRDs(t)
	startHost(t, "--controllers="+strings.Join([]string{balancerController, scheduler, karpenter}, ",")).awaitReady(t)

	t.Run("a reclaim of all spot nodes", testReclaim)
	t.Run("consolidation", testConsolidation)
}

func testReclaim(t *testing.T) {
	t.Parallel()
	s := newSpotService(t, "reclaim")
	s.run(10)
	kubectl(t, "patch", "nodepool", s.spot, "--type=merge", `--patch={"spec": {"limits": {"cpu": "0"}}}`)
	seen := s.watch()

	// The wait ends after harness.Patience. That is when reclaimed nodes die, and no default timeout
	// for a new pod is shorter.
	began := time.Now()
	kubectl(t, "delete", "nodes", "--selector=karpenter.sh/nodepool="+s.spot, "--wait=false")
	s.awaitSpotNodes(0)
	t.Logf("The nodes were empty and gone after %s.", time.Since(began).Round(time.Second))
	awaitReadyPods(t, s.namespace, map[string]int{"on-demand": 10})

	// Five nodes of each kind hold the pods, and a race may launch a spare. A loop would launch one in every round.
	seen.holds(t, 2*consolidationRound, limits{leastReady: 9, mostStandIns: 10, mostNodeClaims: 11})
	awaitReadyPods(t, s.namespace, map[string]int{"on-demand": 10})
}

func testConsolidation(t *testing.T) {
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
	s.run(4)
	s.awaitSpotNodes(4)
	seen := s.watch()

	kubectl(t, "scale", "--namespace="+s.namespace, "deployment/other", "--replicas=0")
	// The budget lets Karpenter take the nodes one at a time.
	s.awaitSpotNodes(3)
	s.awaitSpotNodes(2)
	awaitReadyPods(t, s.namespace, map[string]int{"spot": 4})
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
		apply(t, namespace, "%s", nodePool(pool, spotServiceZone)+deployment(capacityType, 0, inPool(pool, spotServiceZone)))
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
		s.t.Log(run("get", "balancers,deployments,pods,poddisruptionbudgets", "--output=wide"))
	}
	run("delete", "balancers,poddisruptionbudgets", "--all")
	run("scale", "deployments", "--all", "--replicas=0")
	run("delete", "nodepools", s.spot, s.onDemand)
	run("delete", "nodeclaims", "--selector="+s.pools(), "--timeout=2m")
}

// pools selects the nodes and NodeClaims of both pools.
func (s spotService) pools() string {
	return fmt.Sprintf("karpenter.sh/nodepool in (%s,%s)", s.spot, s.onDemand)
}

// run starts the service, and waits until it is whole and its budget is in force.
func (s spotService) run(replicas int) {
	s.t.Helper()
	apply(s.t, s.namespace, `
apiVersion: balancer.x-k8s.io/v1alpha1
kind: Balancer
metadata: {name: web}
spec:
  replicas: %d
  selector: {matchLabels: {app: web}}
  targets:
  - {name: spot, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: spot}}
  - {name: on-demand, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: on-demand}}
  policy: {policyName: priority, priorities: {targetOrder: [spot, on-demand]}, fallback: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}`, replicas)
	kubectl(s.t, "wait", "--namespace="+s.namespace, "pdb/web", fmt.Sprint("--for=jsonpath={.status.currentHealthy}=", replicas), "--timeout=2m")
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

// holds fails if the service has passed a limit so far, or does within the period.
func (h *history) holds(t *testing.T, period time.Duration, want limits) {
	t.Helper()
	time.Sleep(period)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	t.Logf("Ready pods: %v. Stand-ins: %v. NodeClaims ever: %d.", slices.Compact(slices.Clone(h.ready)), slices.Compact(slices.Clone(h.standIns)), h.nodeClaims.Len())
	got := limits{leastReady: slices.Min(h.ready), mostStandIns: slices.Max(h.standIns), mostNodeClaims: h.nodeClaims.Len()}
	if got.leastReady < want.leastReady || got.mostStandIns > want.mostStandIns || got.mostNodeClaims > want.mostNodeClaims {
		t.Errorf("the service reached %+v, want it within %+v", got, want)
	}
	if !slices.IsSorted(h.standIns) {
		t.Error("stand-ins were taken back")
	}
}
