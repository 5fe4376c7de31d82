package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

const karpenterTaint = "karpenter.sh/disrupted"

func twoNodes(zone *harness.ZoneOptions) { zone.Nodes = 2 }

// createBudget lets one pod of the service be unavailable, and waits until the budget is in force.
func (s *scenario) createBudget() {
	s.t.Helper()
	s.create(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MaxUnavailable: new(intstr.FromInt32(1)),
			Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{fixture.AppLabel: fixture.App}},
		},
	})
	s.waitBudget(true)
}

func (s *scenario) waitBudget(open bool) {
	s.t.Helper()
	eventually(s.t, func() error {
		budget, err := s.Client.PolicyV1().PodDisruptionBudgets(s.namespace).Get(s.ctx, "web", metav1.GetOptions{})
		if err == nil && (budget.Status.DisruptionsAllowed > 0) != open {
			return fmt.Errorf("the budget allows %d disruptions", budget.Status.DisruptionsAllowed)
		}
		return err
	})
}

// reclaim marks nodes as Karpenter does on a spot interruption: tainted, deleted, and held by a finalizer.
func (s *scenario) reclaim(zone *harness.Zone) {
	s.t.Helper()
	must(s.t, zone.UpdateNodes(s.ctx, func(node *corev1.Node) { node.Finalizers = []string{"karpenter.sh/termination"} }))
	s.t.Cleanup(func() {
		must(s.t, zone.UpdateNodes(context.WithoutCancel(s.ctx), func(node *corev1.Node) { node.Finalizers = nil }))
	})
	must(s.t, s.Client.CoreV1().Nodes().DeleteCollection(s.ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: zone.Selector()}))
	taintMark(karpenterTaint)(s, zone, true)
}

// evictFrom evicts the pods on nodes, as far as budgets allow, until none is left.
func (s *scenario) evictFrom(nodes ...string) {
	s.t.Helper()
	eventually(s.t, func() error { return s.tryEvictFrom(nodes...) })
}

// tryEvictFrom evicts pods until one is refused. It returns nil if the nodes were empty already.
func (s *scenario) tryEvictFrom(nodes ...string) error {
	s.t.Helper()
	left := slices.DeleteFunc(s.pods(""), func(pod corev1.Pod) bool { return !slices.Contains(nodes, pod.Spec.NodeName) })
	if len(left) == 0 {
		return nil
	}
	notEmpty := fmt.Errorf("%d pods are left on the nodes", len(left))
	for _, pod := range left {
		err := s.Client.CoreV1().Pods(s.namespace).EvictV1(s.ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}})
		if err != nil && !apierrors.IsNotFound(err) {
			return errors.Join(notEmpty, err)
		}
	}
	return notEmpty
}

// The nodes must be empty within harness.Patience. That is when reclaimed nodes die, and no default
// timeout for a new pod is shorter, so none can be what starts the stand-ins.
func TestReclaimOfAllSpotNodesEmptiesThemInTime(t *testing.T) {
	t.Parallel()
	cordon := func(s *scenario, zone *harness.Zone) { cordonMark(s, zone, true) }
	notice := func(s *scenario, zone *harness.Zone) {
		taintMark("aws-node-termination-handler/spot-itn")(s, zone, true)
	}
	for name, test := range map[string]struct {
		mark  func(*scenario, *harness.Zone)
		order []string
		// spareNode leaves the zone a node with no mark, and no room.
		spareNode bool
		// scaleUp has a new pod wait for a node as the reclaim begins.
		scaleUp bool
	}{
		"karpenter":                   {mark: (*scenario).reclaim, order: []string{"spot", "on-demand"}},
		"cordon":                      {mark: cordon, order: []string{"spot", "on-demand"}},
		"cordon of part of a zone":    {mark: cordon, order: []string{"spot", "on-demand"}, spareNode: true},
		"karpenter, refused stand-in": {mark: (*scenario).reclaim, order: []string{"spot", "other-spot", "on-demand"}},
		"karpenter, in a scale-up":    {mark: (*scenario).reclaim, order: []string{"spot", "other-spot", "on-demand"}, scaleUp: true},
		"notice, refused stand-in":    {mark: notice, order: []string{"spot", "other-spot", "on-demand"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			zone := s.addZone("spot", twoNodes)
			if test.spareNode {
				s.addZone("spare", func(spare *harness.ZoneOptions) {
					spare.Labels = map[string]string{corev1.LabelTopologyZone: zone.Name}
				})
			}
			s.create(fixture.Deployment("spot").InZone(zone.Name), s.unschedulable("other-spot"), fixture.Deployment("on-demand"),
				fixture.Balancer("web", test.order...).Replicas(10).Priority(test.order...).Fallback(defaultFallback()))
			s.waitBalancer("web", isBalanced)
			s.createBudget()
			if test.scaleUp {
				// The new pod's timeout would end just within our patience.
				s.patchFallback("web", fmt.Sprintf(`{"unschedulableTimeoutSeconds": %d}`, never))
				taintMark("example.com/full")(s, zone, true)
				s.scaleBalancer("web", 11)
				s.waitBudget(false)
			}
			replicas := *s.balancer("web").Spec.Replicas
			pods, scales := s.recordPods(), s.recordScales()

			began := time.Now()
			test.mark(s, zone)
			s.evictFrom(zone.NodeNames...)
			t.Logf("The nodes were empty after %s.", time.Since(began).Round(time.Second))

			s.waitRunning(split{"on-demand": replicas})
			pods.requireNoDip(int(replicas) - 1)
			pods.requireAtMost(2 * int(replicas))
			scales.requireOnePeak("on-demand", replicas)
		})
	}
}

// A budget counts only the workloads that have pods. While the stand-ins have none, each replica
// that the drained target gives up would let one more pod be evicted.
func TestReclaimKeepsItsBudgetWhileStandInsAreNotCreated(t *testing.T) {
	s := newScenario(t)
	zone := s.addZone("spot")
	s.create(fixture.Deployment("spot").InZone(zone.Name),
		fixture.Deployment("on-demand").Pod(func(pod *corev1.PodSpec) { pod.PriorityClassName = "absent" }),
		fixture.Balancer("web", "spot", "on-demand").Replicas(10).Priority("spot", "on-demand").Fallback(defaultFallback()))
	s.waitBalancer("web", isBalanced)
	s.createBudget()
	pods := s.recordPods()

	s.reclaim(zone)
	drainIsHeldUp := func() error {
		if s.tryEvictFrom(zone.NodeNames...) == nil {
			t.Fatal("the node has been emptied")
		}
		return s.replicas().is("replicas", split{"on-demand": 10})
	}
	eventually(t, drainIsHeldUp)
	consistently(t, 20*time.Second, drainIsHeldUp)
	pods.requireNoDip(9)
}

func TestNoticeInEveryZoneIsCoveredOnTheFreeNodes(t *testing.T) {
	t.Parallel()
	for _, share := range []int32{1, 3} {
		t.Run(fmt.Sprint(share, " in each"), func(t *testing.T) {
			s := newScenario(t)
			// Each zone has a node that will go, and gets a free one once the pods run.
			var going []*harness.Zone
			var goingNodes []string
			for _, name := range []string{"a", "b", "c"} {
				zone := s.addZone(name)
				going, goingNodes = append(going, zone), append(goingNodes, zone.NodeNames...)
				s.create(fixture.Deployment(name).InZone(zone.Name))
			}
			s.create(fixture.Balancer("web", "a", "b", "c").Replicas(3 * share).Fallback(patientFallback()))
			s.waitBalancer("web", isBalanced)
			for i, zone := range going {
				s.addZone(fmt.Sprint("free-", i), func(free *harness.ZoneOptions) {
					free.Labels = map[string]string{corev1.LabelTopologyZone: zone.Name}
					free.Taints = fixture.PrivateZone(zone.Name).Taints
				})
			}
			pods := s.recordPods()

			for _, zone := range going {
				taintMark("aws-node-termination-handler/spot-itn")(s, zone, true)
			}
			eventually(t, func() error {
				safe := slices.DeleteFunc(s.pods(""), func(pod corev1.Pod) bool {
					return !harness.PodReady(&pod) || slices.Contains(goingNodes, pod.Spec.NodeName)
				})
				if len(safe) != int(3*share) {
					return fmt.Errorf("%d pods are Ready on the free nodes, want %d", len(safe), 3*share)
				}
				return nil
			})
			s.waitBalancer("web", isSettled, hasNoneUnplaced)

			s.evictFrom(goingNodes...)
			s.waitRunning(split{"a": share, "b": share, "c": share})
			s.waitBalancer("web", isBalanced, isNotDegraded)
			pods.requireNoDip(int(3 * share))
		})
	}
}

func hasNoneUnplaced(balancer *v1alpha1.Balancer) error {
	if unplaced := balancer.Status.UnplacedReplicas; unplaced != 0 {
		return fmt.Errorf("%d replicas are unplaced", unplaced)
	}
	return nil
}

func TestZoneIsCoveredWhenAllItsNodesAreCordoned(t *testing.T) {
	s := newScenario(t)
	zone := s.addZone("c", twoNodes)
	s.createDeployments("a", "b")
	s.create(fixture.Deployment("c").InZone(zone.Name), fixture.Balancer("web", "a", "b", "c").Replicas(6).Fallback(patientFallback()))
	s.waitBalancer("web", isBalanced)
	pods, scales := s.recordPods(), s.recordScales()
	shares := split{"a": 2, "b": 2, "c": 2}

	t.Log("One cordoned node is maintenance, and an autoscaler's cordons are consolidation.")
	s.kubectl("cordon", s.podsOf("c")[0].Spec.NodeName)
	s.holdReplicas(shares)
	autoscalerMark := taintMark("ToBeDeletedByClusterAutoscaler")
	autoscalerMark(s, zone, true)
	cordonMark(s, zone, true)
	s.holdReplicas(shares)

	t.Log("In a zonal shift, the pods stay Ready and nothing evicts them.")
	autoscalerMark(s, zone, false)
	s.waitRunning(split{"a": 3, "b": 3})
	s.waitBalancer("web", isCovered, isDegradedBy("c", v1alpha1.TargetNodeLeaving))

	cordonMark(s, zone, false)
	s.waitRunning(shares)
	s.waitBalancer("web", isBalanced, isNotDegraded)
	pods.requireNoDip(6)
	scales.requireCalm("a", "b", "c")
}

// A zonal shift empties nodes, so an autoscaler soon removes some. Spot nodes go on being reclaimed.
func TestZoneStaysCoveredWhileOneOfItsCordonedNodesGoes(t *testing.T) {
	s := newScenario(t)
	zone := s.addZone("a", twoNodes)
	s.create(fixture.Deployment("a").InZone(zone.Name), manual("b"), fixture.Balancer("web", "a", "b").Replicas(4).Priority("a", "b").Fallback(patientFallback()))
	s.waitBalancer("web", isBalanced)
	cordonMark(s, zone, true)
	s.waitReplicas(split{"a": 4, "b": 4})

	for _, taint := range []string{karpenterTaint, "aws-node-termination-handler/spot-itn"} {
		s.kubectl("taint", "node", zone.NodeNames[0], taint+":NoSchedule")
		s.holdReplicas(split{"a": 4, "b": 4})
	}
}

func TestProbeLeavesABudgetOpenMostOfTheTime(t *testing.T) {
	s := newScenario(t)
	s.create(s.unschedulable("a"), fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Replicas(4).Priority("a", "b").Fallback(quickFallback()))
	s.waitRunning(split{"b": 4})
	s.waitBalancer("web", isCovered)
	pods, scales := s.recordPods(), s.recordScales()
	s.createBudget()

	// A stall of the machine can spoil one turn of the probe, so more are added until they outweigh it.
	var open, closed time.Duration
	timed := func(total *time.Duration, endsOpen bool) {
		began := time.Now()
		s.waitBudget(endsOpen)
		*total += time.Since(began)
	}
	for turn := 1; turn <= 2 || open <= closed; turn++ {
		if turn > 5 {
			t.Fatalf("the budget was open for %s, and closed for %s", open, closed)
		}
		timed(&open, false)
		timed(&closed, true)
	}
	t.Logf("The budget was open for %s, and closed for %s.", open.Round(time.Second), closed.Round(time.Second))
	scales.requireSizes("b", 4)

	s.grantCapacity()
	s.waitRunning(split{"a": 4, "b": 0})
	s.waitBalancer("web", isBalanced, isNotDegraded)
	pods.requireNoDip(4)
}

func TestPendingPodsGiveUpTheQuotaThatStandInsNeed(t *testing.T) {
	s := newScenario(t)
	zone := s.addZone("c")
	s.createDeployments("a", "b")
	s.create(fixture.Deployment("c").InZone(zone.Name), fixture.Balancer("web", "a", "b", "c").Replicas(6).Fallback(quickFallback()))
	s.waitBalancer("web", isBalanced)
	s.kubectl("create", "quota", "exact", "--hard=pods=6")
	s.waitQuotaRefuses(fixture.Deployment("one-more"))
	s.patchFallback("web", `{"startupTimeoutSeconds": 10}`)
	pods := s.recordPods()

	cordonMark(s, zone, true)
	s.evictFrom(zone.NodeNames...)
	must(t, zone.Remove(s.ctx))

	whole := func() error { return s.readyPods().sumsTo(6) }
	eventually(t, whole)
	// This is long enough for a probe to come back.
	consistently(t, 25*time.Second, whole)
	pods.requireNoDip(4)
}
