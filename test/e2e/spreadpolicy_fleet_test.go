package e2e

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// fleetWatch checks each pod event of a whole cluster as it comes. A recording of so many pods would
// not fit in memory.
type fleetWatch struct {
	s *scenario

	mutex sync.Mutex
	pods  map[string]*corev1.Pod
	// ready and fewestReady are by workload.
	ready, fewestReady map[string]int
	// live counts the pods that are not being deleted, with or without a node.
	live, mostLive, created int
}

var fixturePods = metav1.ListOptions{LabelSelector: fixture.WorkloadLabel}

func (s *scenario) watchFleet() *fleetWatch {
	s.t.Helper()
	w := &fleetWatch{s: s, pods: map[string]*corev1.Pod{}, ready: map[string]int{}, fewestReady: map[string]int{}}
	list := w.list()
	for i := range list.Items {
		w.see(watch.Modified, &list.Items[i])
	}
	w.fewestReady = maps.Clone(w.ready)
	source := cache.NewFilteredListWatchFromClient(s.Client.CoreV1().RESTClient(), "pods", corev1.NamespaceAll,
		func(options *metav1.ListOptions) { options.LabelSelector = fixturePods.LabelSelector })
	watcher, err := watchtools.NewRetryWatcherWithContext(s.ctx, list.ResourceVersion, source)
	must(s.t, err)
	context.AfterFunc(s.ctx, watcher.Stop)
	go func() {
		for event := range watcher.ResultChan() {
			// After an error the watch never catches up, which require reports.
			if pod, ok := event.Object.(*corev1.Pod); ok {
				w.see(event.Type, pod)
			}
		}
	}()
	return w
}

func (w *fleetWatch) list() *corev1.PodList {
	w.s.t.Helper()
	list, err := w.s.Client.CoreV1().Pods(corev1.NamespaceAll).List(w.s.ctx, fixturePods)
	must(w.s.t, err)
	return list
}

func (w *fleetWatch) see(event watch.EventType, pod *corev1.Pod) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	workload := pod.Labels[fixture.WorkloadLabel]
	add := func(pod *corev1.Pod, sign int) {
		if pod != nil && pod.DeletionTimestamp == nil {
			if w.live += sign; harness.PodReady(pod) {
				w.ready[workload] += sign
			}
		}
	}
	add(w.pods[pod.Name], -1)
	if delete(w.pods, pod.Name); event != watch.Deleted {
		w.pods[pod.Name] = pod
		add(pod, 1)
	}
	if event == watch.Added {
		w.created++
	}
	w.mostLive, w.fewestReady[workload] = max(w.mostLive, w.live), min(w.fewestReady[workload], w.ready[workload])
}

// require fails if a workload has had fewer Ready pods than floor, or the cluster more pods than
// ceiling. It returns the most that it had, and how many were created, since the last call.
func (w *fleetWatch) require(floor, ceiling int) (most, created int) {
	w.s.t.Helper()
	eventually(w.s.t, func() error {
		list := w.list()
		w.mutex.Lock()
		defer w.mutex.Unlock()
		for _, pod := range list.Items {
			if seen := w.pods[pod.Name]; seen == nil || seen.ResourceVersion != pod.ResourceVersion || len(w.pods) != len(list.Items) {
				return fmt.Errorf("the watch has not caught up with %s", pod.Name)
			}
		}
		return nil
	})
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for workload, fewest := range w.fewestReady {
		if fewest < floor {
			w.s.t.Errorf("%s dipped to %d Ready pods", workload, fewest)
		}
	}
	if w.mostLive > ceiling {
		w.s.t.Errorf("there have been %d pods at once, want at most %d", w.mostLive, ceiling)
	}
	most, created, w.mostLive, w.created = w.mostLive, w.created, w.live, 0
	return most, created
}

// newPacedScenario has a cluster and a manager of its own, since the pace is set by all Spreads.
func newPacedScenario(t *testing.T, zones ...harness.ZoneOptions) (*scenario, *harness.Process) {
	t.Helper()
	s := newScenarioOn(t, newCluster(t, harness.Options{Controllers: []string{"deployment-controller", "replicaset-controller"}, Scheduler: true, Zones: zones}))
	must(t, s.Install(s.ctx))
	return s, startManager(t, s.Cluster, harness.ManagerOptions{Args: []string{"--leader-elect=false", "-v=2"}})
}

func TestSpreadPolicyOverAFleet(t *testing.T) {
	t.Parallel()
	applyChangeAndDeleteOverAFleet(t, 10, 3*harness.Patience)
}

func TestSlowFaultSpreadPolicyOver400Workloads(t *testing.T) {
	takesMinutes(t)
	applyChangeAndDeleteOverAFleet(t, 400, 30*time.Minute)
}

// applyChangeAndDeleteOverAFleet uses examples/fleet.yaml on running workloads.
func applyChangeAndDeleteOverAFleet(t *testing.T, workloads int, patience time.Duration) {
	const name, replicas = "mostly-spot", 3
	var sites []harness.ZoneOptions
	for _, pool := range []string{"on-demand", "spot"} {
		for _, zone := range []string{"a", "b", "c"} {
			sites = append(sites, harness.ZoneOptions{Name: pool + "-" + zone, Labels: map[string]string{"karpenter.sh/capacity-type": pool, corev1.LabelTopologyZone: zone}})
		}
	}
	s, _ := newPacedScenario(t, sites...)
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	s.ctx = ctx
	// All start on on-demand, so that two pods of each have to move.
	s.kubectl("cordon", "--selector=karpenter.sh/capacity-type=spot")
	var team *scenario
	for i := range workloads {
		if i%(workloads/5) == 0 {
			team = newScenarioOn(t, s.Cluster)
			s.kubectl("label", "namespace", team.namespace, "spread=spot")
		}
		team.create(fixture.Deployment(fmt.Sprint("w", i)).Replicas(replicas))
	}
	all, total := int32(workloads), workloads*replicas
	// settled checks that there are only the workloads' own pods, all Ready, and returns their nodes.
	settled := func() (nodes map[string][]string) {
		must(t, harness.Poll(ctx, func(context.Context) error {
			list, err := s.Client.CoreV1().Pods(corev1.NamespaceAll).List(ctx, fixturePods)
			if err != nil {
				return err
			}
			if len(list.Items) != total {
				return fmt.Errorf("there are %d pods, want %d", len(list.Items), total)
			}
			nodes = map[string][]string{}
			for _, pod := range list.Items {
				if !harness.PodReady(&pod) || isExtraPod(&pod) {
					return fmt.Errorf("%s is extra, or not Ready", pod.Name)
				}
				nodes[pod.Labels[fixture.WorkloadLabel]] = append(nodes[pod.Labels[fixture.WorkloadLabel]], pod.Spec.NodeName)
			}
			return nil
		}))
		return nodes
	}
	settled()
	s.kubectl("uncordon", "--selector=karpenter.sh/capacity-type=spot")
	pods := s.watchFleet()
	step := func(what string, act func()) {
		start := time.Now()
		act()
		took := time.Since(start).Round(time.Second)
		most, created := pods.require(replicas, total+total/10)
		t.Logf("%s over %d workloads: %s, %d pods created, at most %d beyond the %d replicas", what, workloads, took, created, most-total, total)
	}
	waitOnSpot := func(want int) {
		s.waitSpreadPolicy(name, hasWorkloadCounts(all, all, 0, 0))
		for workload, nodes := range settled() {
			zones := sets.New[string]()
			for _, node := range nodes {
				zones.Insert(node[len(node)-len("a-0"):])
			}
			if strings.Count(fmt.Sprint(nodes), "spot") != want || len(zones) != replicas {
				t.Fatalf("%s is on %v, want %d on spot and one in each zone", workload, nodes, want)
			}
		}
	}
	setWeights := func(onDemand, spot v1alpha1.Weight) {
		s.editSpreadPolicy(name, func(spec *v1alpha1.SpreadPolicySpec) {
			spec.Template.Policy.Proportions.TargetProportions = map[string]v1alpha1.Weight{"on-demand": onDemand, "spot": spot}
		})
	}

	step("applying", func() {
		s.applyExample("fleet.yaml")
		waitOnSpot(2)
	})
	step("changing", func() {
		setWeights(70, 30)
		waitOnSpot(1)
	})
	// With no room on spot, the next moves cannot end before the policy goes.
	s.kubectl("cordon", "--selector=karpenter.sh/capacity-type=spot")
	setWeights(0, 100)
	eventually(t, func() error {
		extra, err := s.Client.CoreV1().Pods(corev1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.ExtraLabel})
		if err == nil && len(extra.Items) == 0 {
			return fmt.Errorf("no move of %s has begun", name)
		}
		return err
	})
	step("deleting in the middle of a move", func() {
		s.kubectl("delete", "spreadpolicy", name)
		eventually(t, func() error {
			if left := s.kubectl("get", "spreads", "--all-namespaces", "--output=name"); left != "" {
				return fmt.Errorf("%d Spreads are left", strings.Count(left, "\n")+1)
			}
			return nil
		})
		settled()
	})
}

// twoPools has a node in the pool "regular", and one in "spot".
var twoPools = []harness.ZoneOptions{
	{Name: "regular", Labels: map[string]string{sitePool: "regular", "disk": "fast"}}, {Name: "spot", Labels: map[string]string{sitePool: "spot"}},
}

// allOnSpot returns a policy whose pods fall back to regular.
func (s *scenario) allOnSpot(unschedulableSeconds int32) *v1alpha1.SpreadPolicy {
	template := fixture.BuildSpread("", poolOfSites("regular"), poolOfSites("spot")).
		Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: 3600, UnschedulableTimeoutSeconds: &unschedulableSeconds, StabilizationSeconds: new(int32(1))})
	template.Spec.Policy.PolicyName, template.Spec.Policy.Priorities = v1alpha1.PriorityPolicy, &v1alpha1.Priorities{TargetOrder: []string{"spot", "regular"}}
	return s.spreadPolicy("", template)
}

// neverOnSpot returns a workload that no spot node suits, though its template does not say so.
func neverOnSpot(name string) fixture.DeploymentBuilder {
	return fixture.Deployment(name).Replicas(2).Pod(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"disk": "fast"} })
}

func TestAMoveThatFailsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s, manager := newPacedScenario(t, twoPools...)
	s.kubectl("cordon", "spot-0")
	s.create(neverOnSpot("stuck"), fixture.Deployment("a").Replicas(2), fixture.Deployment("b").Replicas(2))
	s.waitRunning(split{"stuck": 2, "a": 2, "b": 2})
	pods := s.watchFleet()

	// With no room on spot, each gets its turn to find that out.
	name := s.createSpreadPolicy(s.allOnSpot(2))
	s.waitSpreadPolicy(name, hasWorkloadCounts(3, 0, 3, 0))
	s.waitSpreadPolicy(name, hasPolicyCondition(v1alpha1.ConditionDegraded, true, v1alpha1.ReasonWorkloadsDegraded, "3 workloads", "target spot"))

	// A new leader does not wait for a workload about which it can decide nothing.
	manager.Kill()
	must(t, harness.Update(s.ctx, s.Client.RbacV1().ClusterRoles(), "balancer-manager:spread-controller", func(role *rbacv1.ClusterRole) {
		role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "persistentvolumes") })
	}))
	s.waitAccess(harness.ManagerUser, "list", "", "persistentvolumes", false)
	elsewhere := newScenarioOn(t, s.Cluster)
	elsewhere.create(anywhere(), fixture.Deployment("web").Replicas(0).Pod(func(pod *corev1.PodSpec) {
		pod.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	}))
	elsewhere.waitKubectlPrints("0", "get", "replicasets", "--output=jsonpath={.items[*].spec.replicas}")
	must(t, manager.Start(s.ctx))

	// Then each gets its turn to probe, and to move back.
	s.kubectl("uncordon", "spot-0")
	s.waitSpreadPolicy(name, hasWorkloadCounts(3, 2, 1, 0))
	pods.require(2, 6+1)
}

// failCreates has a webhook fail the creates of a resource in the scenario's namespace, and returns how
// often it has been called. Probe makes a dry run of one.
func (s *scenario) failCreates(group, resource string, delay time.Duration, probe func() error) *atomic.Int64 {
	s.t.Helper()
	var calls atomic.Int64
	down := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		time.Sleep(delay)
		w.WriteHeader(http.StatusBadGateway)
	}))
	s.t.Cleanup(down.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: down.Certificate().Raw})
	s.apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %[1]s}, webhooks: [{
  name: down.example.com, clientConfig: {url: %[2]q, caBundle: %[3]q}, admissionReviewVersions: [v1], sideEffects: None,
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, rules: [{apiGroups: [%[4]q], apiVersions: ["*"], resources: [%[5]s], operations: [CREATE]}]}]}`,
		s.namespace, down.URL, base64.StdEncoding.EncodeToString(authority), group, resource))
	eventually(s.t, func() error {
		if err := probe(); calls.Load() == 0 {
			return errors.Join(errors.New("the webhook is not in force"), err)
		}
		return nil
	})
	return &calls
}

func TestSpreadPolicyReportsWhileItsWritesAreSlow(t *testing.T) {
	s := newScenario(t)
	const workloads = 20
	for i := range workloads {
		s.create(fixture.Deployment(fmt.Sprint("w", i)).Replicas(0))
	}
	s.failCreates(v1alpha1.GroupName, "spreads", time.Second, func() error {
		_, err := s.Balancers.BalancerV1alpha1().Spreads(s.namespace).Create(s.ctx, anywhere().Spread, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	watcher, err := s.spreadPolicies().Watch(s.ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + s.namespace})
	must(t, err)
	name := s.createSpreadPolicy(s.spreadPolicy("", anywhere()))
	ctx, cancel := context.WithTimeout(s.ctx, harness.Patience)
	defer cancel()
	first, err := watchtools.UntilWithoutRetry(ctx, watcher, func(event watch.Event) (bool, error) {
		policy, ok := event.Object.(*v1alpha1.SpreadPolicy)
		return ok && policy.Status.LeftOutWorkloads > 0, nil
	})
	must(t, err)
	if refused := first.Object.(*v1alpha1.SpreadPolicy).Status.LeftOutWorkloads; refused == workloads {
		t.Errorf("the first status came after all %d writes", refused)
	}
	s.kubectl("delete", "validatingwebhookconfiguration", s.namespace)
	s.waitSpreadPolicy(name, hasWorkloadCounts(workloads, workloads, 0, 0))
}

func TestAMoveIsNotRetriedAtOnceWhileAWebhookIsDown(t *testing.T) {
	s := newScenario(t)
	s.apply(spreadManifest("web", inZones(1, 0)))
	s.create(fixture.Deployment("web").Replicas(1))
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonBalanced)
	calls := s.failCreates(corev1.GroupName, "pods", 0, func() error {
		_, err := s.Kubectl(s.ctx, "run", "probe", "--namespace="+s.namespace, "--image=none", "--dry-run=server")
		return err
	})

	before, start := calls.Load(), time.Now()
	s.apply(spreadManifest("web", inZones(0, 1)))
	eventually(t, func() error {
		if calls.Load() < before+3 {
			return errors.New("the move has not been tried three times")
		}
		return nil
	})
	if took := time.Since(start); took < 5*time.Second {
		t.Errorf("the move was tried three times in %v", took)
	}
	s.kubectl("delete", "validatingwebhookconfiguration", s.namespace)
	eventually(t, func() error { return s.zonesOfPods().is("the pods", split{zoneA: 0, zoneB: 1, "not Ready": 0}) })
}

func TestCoverDoesNotWaitForItsTurn(t *testing.T) {
	t.Parallel()
	s, manager := newPacedScenario(t, twoPools...)
	s.kubectl("cordon", "regular-0")
	s.create(fixture.Deployment("web").Replicas(4))
	s.waitRunning(split{"web": 4})
	s.kubectl("uncordon", "regular-0")
	s.create(neverOnSpot("stuck"), neverOnSpot("waiting"))
	s.kubectl("annotate", "deployment/waiting", v1alpha1.OptOutAnnotation+"=true")
	s.waitRunning(split{"stuck": 2, "waiting": 2})
	pods := s.watchFleet()

	s.createSpreadPolicy(s.allOnSpot(3600))
	holder := s.waitExtraPods(1)[0].Name
	// A new leader learns from the pods that the one turn is taken.
	manager.Kill()
	s.kubectl("annotate", "deployment/waiting", v1alpha1.OptOutAnnotation+"-")
	startManager(t, s.Cluster, harness.ManagerOptions{Args: []string{"--leader-elect=false", "-v=2"}})
	s.waitNamedSpreadCondition("waiting.deployment", v1alpha1.ConditionReady, false, v1alpha1.ReasonProgressing, "waiting for its turn")
	pods.require(2, 8+1)

	s.kubectl("taint", "node", "spot-0", "cloud.google.com/impending-node-termination:NoSchedule")
	eventually(t, func() error {
		for _, pod := range s.pods(fixture.WorkloadLabel + "=web") {
			if pod.Spec.NodeName == "spot-0" {
				return fmt.Errorf("%s is still on the node that is going", pod.Name)
			}
		}
		return nil
	})
	s.kubectl("get", "pod", holder)
	pods.require(2, 8+1+4)
}
