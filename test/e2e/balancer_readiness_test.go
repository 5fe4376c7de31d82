package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// breakPod turns one healthy pod not Ready, until mend is called.
func (s *scenario) breakPod(name string) (mend func()) {
	s.t.Helper()
	setImage := func(image string) {
		must(s.t, harness.Update(s.ctx, s.Client.CoreV1().Pods(s.namespace), name, func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = image }))
	}
	setImage(harness.ImageManual)
	must(s.t, s.SetPodReady(s.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name}}, false))
	return func() { setImage(harness.ImageHealthy) }
}

// turnPods plays the readiness probes of those manual pods that run, and are not so already.
func (s *scenario) turnPods(ready bool, pods ...corev1.Pod) {
	s.t.Helper()
	for _, pod := range pods {
		if canTurn(pod, ready) {
			if err := s.SetPodReady(s.ctx, &pod, ready); !apierrors.IsNotFound(err) {
				must(s.t, err)
			}
		}
	}
}

func canTurn(pod corev1.Pod, ready bool) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && harness.PodReady(&pod) != ready
}

// waitTurningReady is waitRunning for manual pods. They turn Ready one by one, as real ones do.
func (s *scenario) waitTurningReady(want split) {
	s.t.Helper()
	eventually(s.t, func() error {
		pods := s.pods("")
		if next := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return canTurn(pod, true) }); next >= 0 {
			s.turnPods(true, pods[next])
		}
		if err := s.replicas().is("replicas", want); err != nil {
			return err
		}
		return s.readyPods().is("Ready pods", want)
	})
}

func TestOneStuckPodCostsOneStandIn(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		balancer fixture.BalancerBuilder
		// shares are those of 30 replicas.
		shares split
	}{
		"spot first":  {fixture.Balancer("web", "a", "b").Priority("a", "b"), split{"a": 30, "b": 0}},
		"three zones": {fixture.Balancer("web", "a", "b", "c"), split{"a": 10, "b": 10, "c": 10}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.createDeployments(slices.Collect(maps.Keys(test.shares))...)
			s.create(test.balancer.Replicas(10).Fallback(quickUnreadyFallback()))
			s.waitBalancer("web", isBalanced)
			mend := s.breakPod(s.podsOf("a")[0].Name)
			s.waitBalancer("web", isCovered)
			scales := s.recordScales()

			s.scaleBalancer("web", 30)
			s.waitBalancer("web", isCovered)
			must(t, s.readyPods().sumsTo(30))
			must(t, s.replicas().sumsTo(31))
			for target, share := range test.shares {
				if sizes := scales.sizes(target); slices.Max(sizes) > share+1 || sizes[len(sizes)-1] < share {
					t.Fatalf("%s was scaled %v, want its share of %d and at most one stand-in", target, sizes, share)
				}
			}

			mend()
			s.waitRunning(test.shares)
		})
	}
}

func TestFlappingPodsAreCoveredCalmly(t *testing.T) {
	s := newScenario(t)
	// No spell is as long as the timeout that it would have to reach.
	const unreadyFor, readyFor = 5 * time.Second, time.Second
	fallback := defaultFallback()
	fallback.UnreadyTimeoutSeconds = new(int32(15))
	s.create(manual("a"), fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Replicas(4).Priority("a", "b").Fallback(fallback))
	s.setReadyPods("a", 4)
	s.waitBalancer("web", isBalanced)
	scales := s.recordScales()
	flapOnce := func() error {
		s.turnPods(false, s.podsOf("a")...)
		time.Sleep(unreadyFor)
		s.turnPods(true, s.podsOf("a")...)
		time.Sleep(readyFor)
		return s.readyPods().is("Ready pods", split{"b": 4})
	}

	eventually(t, flapOnce)
	consistently(t, 4*(unreadyFor+readyFor), flapOnce)

	s.patchFallback("web", `{"stabilizationSeconds": 1}`)
	s.waitTurningReady(split{"a": 4, "b": 0})
	scales.requireOnePeak("b", 4)
	scales.requireCalm("a")
}

func TestOutageOfADependencyIsBoundedAndCalm(t *testing.T) {
	t.Parallel()
	targets := []string{"spot-a", "spot-b", "spot-c", "on-demand"}
	for name, test := range map[string]struct {
		first   func(*scenario) fixture.DeploymentBuilder
		working split
	}{
		"alone": {
			func(*scenario) fixture.DeploymentBuilder { return fixture.Deployment("spot-a") },
			split{"spot-a": 4, "spot-b": 4, "spot-c": 4, "on-demand": 0},
		},
		"beside a full zone": {
			func(s *scenario) fixture.DeploymentBuilder { return s.unschedulable("spot-a") },
			split{"spot-b": 6, "spot-c": 6, "on-demand": 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			const replicas = 12
			s.create(test.first(s).Image(harness.ImageManual), manual("spot-b"), manual("spot-c"), manual("on-demand"),
				fixture.Balancer("web", targets...).Replicas(replicas).Fallback(quickFallback()).
					Tiered(tier(fixture.Weights{"spot-a": 1, "spot-b": 1, "spot-c": 1}), tier(fixture.Weights{"on-demand": 1})))
			s.waitTurningReady(test.working)
			s.waitBalancer("web", isSettled)
			scales := s.recordScales()

			// The timeouts are short only while no pod can turn Ready, so that a slow machine fails none.
			s.turnPods(false, s.pods("")...)
			s.patchFallback("web", `{"startupTimeoutSeconds": 3, "unreadyTimeoutSeconds": 2, "stabilizationSeconds": 3}`)
			s.waitBalancer("web", isDegraded)
			consistently(t, 20*time.Second, func() error {
				if sizes := s.replicas(); int(sizes.sum()) > replicas+len(targets) {
					return fmt.Errorf("the targets have %v, want at most %d and a probe for each", sizes, replicas)
				}
				return nil
			})

			s.patchFallback("web", fmt.Sprintf(`{"startupTimeoutSeconds": %d}`, never))
			s.waitTurningReady(test.working)
			s.waitBalancer("web", isSettled)
			scales.requireCalm(targets...)
		})
	}
}

func TestMoveWaitsForMinReadySeconds(t *testing.T) {
	t.Parallel()
	const replicas, minReadySeconds = 6, 8
	availableAt := func(at time.Time, pods []*corev1.Pod) (available int) {
		for _, pod := range pods {
			if harness.PodReady(pod) && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && at.Sub(c.LastTransitionTime.Time) >= minReadySeconds*time.Second
			}) {
				available++
			}
		}
		return available
	}
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			s := newScenario(t)
			a, b := fixture.Deployment("a"), fixture.Deployment("b")
			a.Spec.MinReadySeconds, b.Spec.MinReadySeconds = minReadySeconds, minReadySeconds
			if s.create(a); kind == "Deployment" {
				s.create(b)
			} else {
				set := b.AsStatefulSet()
				set.Spec.MinReadySeconds = minReadySeconds
				s.create(set)
			}
			s.create(fixture.Balancer("web", "a", "b").Kind("b", "apps/v1", kind).Replicas(replicas).Priority("a", "b"))
			s.waitBalancer("web", isBalanced)
			s.kubectl("wait", "deployment/a", fmt.Sprint("--for=jsonpath={.status.availableReplicas}=", replicas), "--timeout=2m")
			pods := s.recordPods()

			s.editBalancer("web", func(b fixture.BalancerBuilder) { b.Priority("b", "a") })
			s.waitReadyPods(split{"a": 0, "b": replicas})

			// The workloads' own counts lag behind each other, so count the pods as each old one is deleted.
			deleted := map[string]bool{}
			for _, state := range pods.history() {
				for name, pod := range state {
					if pod.DeletionTimestamp == nil || deleted[name] {
						continue
					}
					deleted[name] = true
					at := pod.DeletionTimestamp.Add(-time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
					if available := availableAt(at, slices.Collect(maps.Values(state))); available < replicas {
						t.Fatalf("deleting %s left %d pods available, want %d", name, available, replicas)
					}
				}
			}
			if len(deleted) != replicas {
				t.Errorf("%d pods were deleted, want %d", len(deleted), replicas)
			}
		})
	}
}
