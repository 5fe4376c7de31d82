package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

// defaultFallback has the default of every setting.
func defaultFallback() v1alpha1.Fallback {
	fallback := quickFallback()
	fallback.UnschedulableTimeoutSeconds, fallback.StabilizationSeconds = nil, nil
	return fallback
}

// patientFallback has no timeout that a test reaches, and returns quickly.
func patientFallback() v1alpha1.Fallback {
	fallback := quickFallback()
	fallback.UnschedulableTimeoutSeconds, fallback.UnreadyTimeoutSeconds = new(int32(never)), new(int32(never))
	return fallback
}

// patchFallback merges a JSON object into a Balancer's fallback.
func (s *scenario) patchFallback(name, fields string) {
	s.t.Helper()
	patch := fmt.Appendf(nil, `{"spec": {"policy": {"fallback": %s}}}`, fields)
	_, err := s.Balancers.BalancerV1alpha1().Balancers(s.namespace).Patch(s.ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	must(s.t, err)
}

func TestEachFallbackFieldCanBeSetAlone(t *testing.T) {
	s := newScenario(t)
	s.createDeployments("a", "b")
	stored := func(fields string) map[string]any {
		t.Helper()
		s.apply(`
apiVersion: balancer.x-k8s.io/v1alpha1
kind: Balancer
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  targets:
  - {name: a, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
  - {name: b, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: b}}
  policy:
    policyName: priority
    priorities: {targetOrder: [a, b]}
    fallback: {` + fields + `}`)
		s.waitBalancer("web", isBalanced)
		balancer, err := s.Dynamic.Resource(v1alpha1.SchemeGroupVersion.WithResource("balancers")).Namespace(s.namespace).Get(s.ctx, "web", metav1.GetOptions{})
		must(t, err)
		fallback, found, err := unstructured.NestedMap(balancer.Object, "spec", "policy", "fallback")
		if err != nil || !found {
			t.Fatalf("with {%s}, no fallback is stored: %v", fields, err)
		}
		return fallback
	}

	defaults := stored("")
	for field, value := range map[string]any{
		"startupTimeoutSeconds": int64(7), "unschedulableTimeoutSeconds": int64(900), "unreadyTimeoutSeconds": int64(900),
		"stabilizationSeconds": int64(7), "maxProbes": int64(2), "onDrain": true,
	} {
		want := maps.Clone(defaults)
		want[field] = value
		if diff := cmp.Diff(want, stored(fmt.Sprint(field, ": ", value))); diff != "" {
			t.Errorf("with only %s, the fallback differs (-want +got):\n%s", field, diff)
		}
	}
}

func TestShortStartupTimeoutLeavesTheUnreadyTimeoutAlone(t *testing.T) {
	const defaultUnreadyTimeout = 30 * time.Second
	s := newScenario(t)
	s.createDeployments("a", "b")
	s.create(fixture.Balancer("web", "a", "b").Replicas(2).Priority("a", "b"))
	s.waitBalancer("web", isBalanced)
	// A pod that is not Ready so soon after its start could be taken for one that never was.
	s.holdReplicas(split{"a": 2, "b": 0})
	s.patchFallback("web", `{"startupTimeoutSeconds": 1}`)
	s.waitBalancer("web", isBalanced)

	// The API stores times in whole seconds.
	broken := time.Now().Truncate(time.Second)
	s.breakPod(s.podsOf("a")[0].Name)
	s.waitReplicas(split{"b": 1})
	if took := time.Since(broken); took < defaultUnreadyTimeout {
		t.Errorf("the stand-in came after %s, want %s or more", took, defaultUnreadyTimeout)
	}
}

func TestPodRefusedDuringAnothersTimeoutGetsItsOwn(t *testing.T) {
	t.Parallel()
	const timeout = 20 * time.Second
	for name, firstFindsANode := range map[string]bool{"the first stays refused": false, "the first finds a node": true} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.create(s.unschedulable("a"), fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Replicas(0).Priority("a", "b").Fallback(patientFallback()))
			for _, pod := range s.addRefusedPods(4) {
				s.bind(pod)
			}
			s.waitBalancer("web", isBalanced)
			s.patchFallback("web", fmt.Sprintf(`{"unschedulableTimeoutSeconds": %.0f}`, timeout.Seconds()))

			first := s.addRefusedPods(1)[0]
			time.Sleep(time.Until(first.CreationTimestamp.Add(timeout / 2)))
			second := s.addRefusedPods(1)[0]
			standIns := int32(2)
			if firstFindsANode {
				s.bind(first)
				standIns = 1
			}
			if time.Since(first.CreationTimestamp.Time) > timeout-time.Second {
				t.Skip("The machine was too slow to act within the first pod's timeout.")
			}

			s.waitReplicas(split{"b": standIns})
			if took := time.Since(second.CreationTimestamp.Time); took < timeout-time.Second {
				t.Errorf("the second pod had a stand-in after %s of its %s", took.Round(time.Second), timeout)
			}
		})
	}
}

// addRefusedPods scales the Balancer "web" up, and returns the new pods of its unschedulable target "a".
func (s *scenario) addRefusedPods(count int) (added []corev1.Pod) {
	s.t.Helper()
	before := s.podsOf("a")
	s.editBalancer("web", func(b fixture.BalancerBuilder) { *b.Spec.Replicas += int32(count) })
	eventually(s.t, func() error {
		added = slices.DeleteFunc(s.podsOf("a"), func(pod corev1.Pod) bool {
			return slices.ContainsFunc(before, func(old corev1.Pod) bool { return old.UID == pod.UID })
		})
		if len(added) != count {
			return fmt.Errorf("a has %d new pods, want %d", len(added), count)
		}
		return nil
	})
	return added
}

// bind gives a node to one pod that the scheduler refuses.
func (s *scenario) bind(pod corev1.Pod) {
	s.t.Helper()
	must(s.t, s.Client.CoreV1().Pods(s.namespace).Bind(s.ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Target:     corev1.ObjectReference{Kind: "Node", Name: s.Zone(zoneA).NodeNames[0]},
	}, metav1.CreateOptions{}))
}
