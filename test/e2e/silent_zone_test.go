package e2e

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// silenceScenario runs a Balancer and a Spread of 6 replicas each over three zones, with Kubernetes'
// default timings. Each node has a kubelet of its own.
type silenceScenario struct {
	*scenario
	kubelets map[string][]*harness.Process
}

func newSilenceScenario(t *testing.T) silenceScenario {
	cluster := newCluster(t, harness.Options{
		Controllers: []string{"deployment-controller", "replicaset-controller", "node-lifecycle-controller"}, Scheduler: true, DefaultNodeTimings: true,
		// On a starved machine, Kubernetes must not be the first to notice.
		ControllerManagerArgs: []string{"--node-monitor-grace-period=5m"},
	})
	must(t, cluster.Install(t.Context()))
	s := silenceScenario{scenario: newScenarioOn(t, cluster), kubelets: map[string][]*harness.Process{}}
	for i := range 6 {
		name := []string{zoneA, zoneB, zoneC}[i%3]
		node, err := s.AddZone(s.ctx, harness.ZoneOptions{Name: fmt.Sprint(name, "-", i), Labels: map[string]string{corev1.LabelTopologyZone: name}})
		must(t, err)
		s.kubelets[name] = append(s.kubelets[name], node.Kwok)
	}
	return s
}

func (s silenceScenario) runServices() {
	s.t.Helper()
	for _, zone := range []string{zoneA, zoneB, zoneC} {
		s.create(fixture.Deployment(zone).InZone(zone))
	}
	s.create(fixture.Balancer("web", zoneA, zoneB, zoneC).Replicas(6).Fallback(quickFallback()),
		fixture.Spread("shop", fixture.ZonalPool("all")), fixture.Deployment("shop").Label(fixture.AppLabel, "shop").Replicas(6))
	s.waitReadyIn(split{zoneA: 4, zoneB: 4, zoneC: 4})
	s.kubectl("wait", "spread/shop", "balancer/web", "--for=condition=Ready", "--timeout=2m")
}

// waitReadyIn waits until the zones have so many Ready pods of both services together.
func (s silenceScenario) waitReadyIn(want split) {
	s.t.Helper()
	eventually(s.t, func() error {
		ready := split{}
		for _, pod := range s.pods("") {
			if harness.PodReady(&pod) {
				ready[pod.Spec.NodeName[:len(zoneA)]]++
			}
		}
		return ready.is("Ready pods", want)
	})
}

// freeze stops processes until the returned function is called.
func (s silenceScenario) freeze(processes ...*harness.Process) (thaw func()) {
	signal := func(signal syscall.Signal) {
		for _, process := range processes {
			must(s.t, process.Signal(signal))
		}
	}
	signal(syscall.SIGSTOP)
	return func() { signal(syscall.SIGCONT) }
}

// renewWithSkew renews a zone's Leases in place of its kubelets, until the returned function is called.
func (s silenceScenario) renewWithSkew(zone string, skew time.Duration) (stop func()) {
	thaw := s.freeze(s.kubelets[zone]...)
	nodes, err := s.Client.CoreV1().Nodes().List(s.ctx, metav1.ListOptions{LabelSelector: corev1.LabelTopologyZone + "=" + zone})
	must(s.t, err)
	ctx, cancel := context.WithCancel(s.ctx)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().Add(skew).UTC().Format(metav1.RFC3339Micro))
		for _, node := range nodes.Items {
			// If these fail, the zone is silent, and so the test fails.
			_, _ = s.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
	}, 5*time.Second)
	s.t.Cleanup(cancel)
	return func() {
		thaw()
		// A kubelet that finds its Lease changed may take a round to renew it.
		time.AfterFunc(15*time.Second, cancel)
	}
}

func (s silenceScenario) requireNoNodeMarked() {
	s.t.Helper()
	nodes, err := s.Client.CoreV1().Nodes().List(s.ctx, metav1.ListOptions{})
	must(s.t, err)
	if slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return !harness.NodeReady(&node) }) {
		s.t.Error("Kubernetes marked the nodes first")
	}
}

func (s silenceScenario) podNames() (names []string) {
	for _, pod := range s.pods("") {
		names = append(names, pod.Name)
	}
	return names
}

func TestSilentZoneIsCoveredBeforeItsNodesAreMarked(t *testing.T) {
	t.Parallel()
	s := newSilenceScenario(t)
	options := harness.ManagerOptions{Args: []string{"--leader-elect=false", "-v=2"}}
	first := startManager(t, s.Cluster, options)
	s.runServices()
	before, scales, pods := s.podNames(), s.recordScales(), s.recordPods()

	start, thaw := time.Now(), s.freeze(s.kubelets[zoneA]...)
	s.waitReadyIn(split{zoneA: 4, zoneB: 6, zoneC: 6})
	t.Logf("The stand-ins were Ready %.1f s after the zone fell silent.", time.Since(start).Seconds())
	s.requireNoNodeMarked()
	s.holdReplicas(split{zoneA: 2, zoneB: 3, zoneC: 3})

	t.Log("A manager that starts now keeps the stand-ins until it has heard the silence itself.")
	s.kubectl("wait", "spread/shop", "balancer/web", "--for=condition=Degraded", "--timeout=2m")
	first.Kill()
	waitLog(t, startManager(t, s.Cluster, options), "have stopped renewing their Leases")

	thaw()
	s.waitReadyIn(split{zoneA: 4, zoneB: 4, zoneC: 4})
	s.waitBalancer("web", isBalanced)
	scales.requireSizes(zoneA, 2)
	scales.requireOnePeak(zoneB, 3)
	pods.requireNoDip(12)
	if created := pods.everCreated(); created != len(before)+4 {
		t.Errorf("%d pods have existed, want the first %d and 4 stand-ins", created, len(before))
	}
	for _, pod := range pods.history()[0] {
		if pod.Spec.NodeName[:len(zoneA)] == zoneA && !slices.Contains(s.podNames(), pod.Name) {
			t.Errorf("a suspicion has cost the pod %s", pod.Name)
		}
	}
}

func TestSilenceOfAnythingButAZoneStartsNoStandIn(t *testing.T) {
	// Long enough for two renewals to be missed.
	const silence = 22 * time.Second
	t.Parallel()
	s := newSilenceScenario(t)
	proxy, _ := startProxiedManager(t, s.Cluster)
	s.runServices()
	pods := s.recordPods()

	for _, fault := range []struct {
		name  string
		begin func() (end func())
	}{
		{"one late node", func() func() { return s.freeze(s.kubelets[zoneA][0]) }},
		{"all nodes", func() func() {
			return s.freeze(slices.Concat(s.kubelets[zoneA], s.kubelets[zoneB], s.kubelets[zoneC])...)
		}},
		{"a zone whose clocks are an hour slow", func() func() { return s.renewWithSkew(zoneA, -time.Hour) }},
		{"a lagging watch", func() func() { return proxy.HoldWatches("leases") }},
		{"a stalled API server", func() func() { return s.freeze(s.APIServer) }},
		{"a restart of the API server", func() func() { restartAndServe(t, s.Cluster, s.APIServer); return func() {} }},
	} {
		end := fault.begin()
		time.Sleep(silence) // The length of the fault, and no wait for anything.
		end()
		consistently(t, 3*time.Second, func() error {
			if created := pods.everCreated(); created != 12 {
				return fmt.Errorf("after %s, %d pods have existed, want 12", fault.name, created)
			}
			return nil
		})
	}
}

func TestSlowFaultSilencesTheZoneOfTheLeader(t *testing.T) {
	takesMinutes(t)
	s := newSilenceScenario(t)
	leader := startManager(t, s.Cluster, harness.ManagerOptions{})
	s.runServices()
	standby := startManager(t, s.Cluster, harness.ManagerOptions{Args: []string{"-v=2"}})
	waitLog(t, standby, `type="*v1.Lease"`)

	start := time.Now()
	s.freeze(append(s.kubelets[zoneA], leader)...)
	s.waitReadyIn(split{zoneB: 6, zoneC: 6})
	t.Logf("The stand-ins were Ready %.1f s after the zone and the leader fell silent.", time.Since(start).Seconds())
	s.requireNoNodeMarked()
}
