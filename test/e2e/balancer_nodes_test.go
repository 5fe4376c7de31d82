package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestDeadZoneIsCoveredAtOnce(t *testing.T) {
	s := newScenario(t)
	zone := s.addZone("c")
	// No timeout can be what starts the stand-ins.
	fallback := v1alpha1.Fallback{StartupTimeoutSeconds: never, UnreadyTimeoutSeconds: new(int32(never)), StabilizationSeconds: new(int32(1))}
	s.createDeployments("a", "b")
	s.create(fixture.Deployment("c").InZone(zone.Name), fixture.Balancer("web", "a", "b", "c").Replicas(9).Fallback(fallback))
	s.waitBalancer("web", isBalanced)
	scales := s.recordScales()

	zone.Kwok.Kill()
	s.waitReadyPods(split{"a": 5, "b": 4, "c": 0})
	s.waitReplicas(split{"a": 5, "b": 4, "c": 1})
	s.waitBalancer("web", isCovered, isDegradedBy("c", v1alpha1.TargetNodeDown))
	pods := s.recordPods()

	s.deletePodsOf("c")
	s.waitHangingPods("c", 1)
	s.holdReplicas(split{"a": 5, "b": 4, "c": 1})

	must(t, zone.Kwok.Start(s.ctx))
	s.waitRunning(split{"a": 3, "b": 3, "c": 3})
	s.waitBalancer("web", isBalanced, isNotDegraded)
	pods.requireNoDip(9)
	scales.requireOnePeak("a", 5)
	scales.requireOnePeak("b", 4)
}

func TestDeadZoneIsCoveredAfterItsPodsAreEvicted(t *testing.T) {
	s := newScenario(t)
	zone := s.addZone("c")
	s.create(fixture.Deployment("a").Replicas(3), fixture.Deployment("b").Replicas(3),
		fixture.Deployment("c").Replicas(3).InZone(zone.Name).Pod(func(pod *corev1.PodSpec) {
			pod.Tolerations = append(pod.Tolerations, corev1.Toleration{
				Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(0)),
			})
		}))
	s.waitRunning(split{"a": 3, "b": 3, "c": 3})
	zone.Kwok.Kill()
	s.waitHangingPods("c", 3)

	s.create(fixture.Balancer("web", "a", "b", "c").Replicas(9).Fallback(quickFallback()))
	s.waitRunning(split{"a": 5, "b": 4})
	s.waitBalancer("web", isCovered, hasCondition(v1alpha1.ConditionDegraded, metav1.ConditionTrue, ""))
}

// waitHangingPods waits until a workload has Terminating pods, and that many Pending replacements.
func (s *scenario) waitHangingPods(workload string, replacements int) {
	s.t.Helper()
	eventually(s.t, func() error {
		pods := s.podsOf(workload)
		live := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
		placed := slices.ContainsFunc(live, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
		if len(live) != replacements || len(live) == len(pods) || placed {
			return fmt.Errorf("%d of %d pods are terminating; some others have a node: %t", len(pods)-len(live), len(pods), placed)
		}
		return nil
	})
}

// nodeMark sets a signal on a zone's nodes, or withdraws it.
type nodeMark func(s *scenario, zone *harness.Zone, set bool)

func taintMark(key string) nodeMark {
	return func(s *scenario, zone *harness.Zone, set bool) {
		must(s.t, zone.UpdateNodes(s.ctx, func(node *corev1.Node) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
			if set {
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
			}
		}))
	}
}

func labelMark(key, value string) nodeMark {
	return func(s *scenario, zone *harness.Zone, set bool) {
		must(s.t, zone.UpdateNodes(s.ctx, func(node *corev1.Node) {
			delete(node.Labels, key)
			if set {
				node.Labels[key] = value
			}
		}))
	}
}

func conditionMark(conditionType string) nodeMark {
	return func(s *scenario, zone *harness.Zone, set bool) {
		status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[set]
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q}]}}`, conditionType, status)
		for _, node := range zone.NodeNames {
			_, err := s.Client.CoreV1().Nodes().Patch(s.ctx, node, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
			must(s.t, err)
		}
	}
}

func cordonMark(s *scenario, zone *harness.Zone, set bool) {
	must(s.t, zone.UpdateNodes(s.ctx, func(node *corev1.Node) { node.Spec.Unschedulable = set }))
}

// requireCoverWhileMarked shows that each mark starts stand-ins, which go when it is withdrawn.
func (s *scenario) requireCoverWhileMarked(marks ...nodeMark) {
	s.t.Helper()
	zone := s.addZone("a")
	s.create(fixture.Deployment("a").InZone(zone.Name), fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Replicas(4).Fallback(quickFallback()))
	s.waitBalancer("web", isBalanced)
	pods := s.recordPods()
	for _, mark := range marks {
		mark(s, zone, true)
		s.waitRunning(split{"b": 4})
		s.waitBalancer("web", isDegradedBy("a", v1alpha1.TargetNodeLeaving))

		mark(s, zone, false)
		s.waitRunning(split{"a": 2, "b": 2})
		s.waitBalancer("web", isBalanced, isNotDegraded)
	}
	pods.requireNoDip(4)
}

func TestTerminationNoticeStartsStandInsUntilWithdrawn(t *testing.T) {
	newScenario(t).requireCoverWhileMarked(
		taintMark("aws-node-termination-handler/spot-itn"),
		labelMark("cloud.google.com/active-node-maintenance", "ONGOING"),
		conditionMark("PreemptionScheduled"),
	)
}

func TestDrainCountsOnRequestAndEvacuationForEveryFallback(t *testing.T) {
	s := newScenario(t)
	zone := s.addZone("a")
	// A zone that is cordoned as a whole counts for every fallback, so this one has another node.
	s.addZone("spare", func(spare *harness.ZoneOptions) {
		spare.Labels = map[string]string{corev1.LabelTopologyZone: zone.Name}
	})
	onDrain := quickFallback()
	onDrain.OnDrain = true
	for name, fallback := range map[string]*v1alpha1.Fallback{"eager": &onDrain, "plain": new(quickFallback()), "none": nil} {
		balancer := fixture.Balancer(name, name+"-a", name+"-b").Selecting(fixture.AppLabel, name).Replicas(2)
		balancer.Spec.Policy.Fallback = fallback
		s.create(fixture.Deployment(name+"-a").Label(fixture.AppLabel, name).InZone(zone.Name), fixture.Deployment(name+"-b").Label(fixture.AppLabel, name), balancer)
		s.waitBalancer(name, isBalanced)
	}
	settlesAt := func(want split) {
		t.Helper()
		s.waitRunning(want)
		s.holdReplicas(want)
	}

	cordonMark(s, zone, true)
	settlesAt(split{"eager-b": 2, "plain-b": 1, "none-b": 1})
	cordonMark(s, zone, false)
	s.waitRunning(split{"eager-b": 1})

	taintMark(v1alpha1.EvacuateTaint)(s, zone, true)
	settlesAt(split{"eager-b": 2, "plain-b": 2, "none-b": 1})
}

func TestKubectlDrainFinishesDuringAFallback(t *testing.T) {
	s := newScenario(t)
	zone := s.addZone("b", func(zone *harness.ZoneOptions) { zone.Nodes = 2 })
	s.apply(`
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}`)
	s.create(s.unschedulable("a"), fixture.Deployment("b").InZone(zone.Name), fixture.Balancer("web", "a", "b").Replicas(4).Fallback(quickFallback()))
	s.waitReplicas(split{"a": 1, "b": 4})
	s.waitBalancer("web", isCovered)
	pods := s.recordPods()

	s.kubectl("drain", s.podsOf("b")[0].Spec.NodeName, "--timeout=2m")

	// The probe is back, though the node is still cordoned.
	s.waitReplicas(split{"a": 1, "b": 4})
	s.waitReadyPods(split{"b": 4})
	pods.requireNoDip(3)
}
