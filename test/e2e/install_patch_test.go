package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

func spreadWithPatch(patch string) *v1alpha1.Spread {
	return fixture.Spread("web", v1alpha1.Pool{Name: "all", Patch: &runtime.RawExtension{Raw: []byte(patch)}})
}

// Neither an extra pod nor a steered one gets what a template could not, and the workload still runs.
func TestAPatchGivesNoPower(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ patch, refusal string }{
		"pod security": {`{"spec":{"hostNetwork":true}}`, "violates PodSecurity"},
		"priority":     {`{"spec":{"priority":2000000000}}`, "priority"},
		"node":         {`{"spec":{"nodeName":"zone-a-0"}}`, "nodeName"},
		"finalizer":    {`{"metadata":{"finalizers":["example.com/stay"]}}`, "finalizers"},
		"owner":        {`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Node","name":"a","uid":"1"}]}}`, "ownerReferences"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.kubectl("label", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=baseline")
			s.create(fixture.Deployment("web").Replicas(1))
			s.waitOnlyReadyPods(1)
			pods := s.recordPods()
			// The pod runs elsewhere, so the Spread asks for an extra one.
			spread, zone := spreadWithPatch(test.patch), zoneA
			if s.zonesOfPods()[zoneA] > 0 {
				zone = zoneB
			}
			spread.Spec.Pools[0].NodeSelector = map[string]v1alpha1.LabelValue{corev1.LabelTopologyZone: v1alpha1.LabelValue(zone)}
			if err := s.tryCreate(spread); err != nil {
				requireText(t, err.Error(), test.refusal)
				return
			}
			s.waitSpreadSays(test.refusal)
			s.kubectl("scale", "deployment/web", "--replicas=3")
			s.waitOnlyReadyPods(3)
			for _, state := range pods.history() {
				for _, pod := range state {
					if pod.Spec.HostNetwork || *pod.Spec.Priority != 0 || len(pod.Finalizers) > 0 || len(pod.OwnerReferences) != 1 {
						t.Fatalf("the patch has reached %+v", pod)
					}
				}
			}
		})
	}
}

// The API server has worked out the priority from the template's class before it calls the webhook.
func TestAPatchCanNameAPriorityClass(t *testing.T) {
	s := newScenario(t)
	s.kubectl("create", "priorityclass", s.namespace, "--value=-5", "--preemption-policy=Never")
	s.create(spreadWithPatch(`{"spec":{"priorityClassName":"`+s.namespace+`"}}`), fixture.Deployment("web"))
	s.waitSteeringCondition(metav1.ConditionTrue, "", "")
	pods := s.recordPods()
	s.kubectl("scale", "deployment/web", "--replicas=2")
	s.waitOnlyReadyPods(2)
	for _, state := range pods.history() {
		for _, pod := range state {
			if *pod.Spec.Priority != -5 {
				t.Fatalf("%s has the priority %d", pod.Name, *pod.Spec.Priority)
			}
		}
	}
}

// waitSpreadSays waits until a condition of the Spread "web" has the text in its message.
func (s *scenario) waitSpreadSays(text string) {
	s.t.Helper()
	eventually(s.t, func() error {
		if messages := s.kubectl("get", "spread/web", "--output=jsonpath={.status.conditions[*].message}"); !strings.Contains(messages, text) {
			return fmt.Errorf("the Spread says %q", messages)
		}
		return nil
	})
}
