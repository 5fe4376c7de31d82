package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	typed "github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned/typed/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

var startEvacuatedCluster = sync.OnceValue(func() (err error) {
	ctx, i := context.Background(), &shared.evacuated
	i.cluster, err = harness.Start(ctx, harness.Options{Controllers: harness.DefaultControllers(), Scheduler: true, Zones: []harness.ZoneOptions{{Name: zoneA}}})
	if err != nil {
		return err
	}
	if err := i.cluster.Install(ctx); err != nil {
		return err
	}
	return i.startManager()
})

// newEvacuationScenario is newScenario for a test that creates an Evacuation. Its cluster has only zoneA.
func newEvacuationScenario(t *testing.T) *scenario {
	t.Helper()
	t.Parallel()
	must(t, startEvacuatedCluster())
	return shared.evacuated.newScenario(t)
}

func (s *scenario) evacuations() typed.EvacuationInterface {
	return s.Balancers.BalancerV1alpha1().Evacuations()
}

// sitesIn returns the labels of the scenario's sites in a zone.
func (s *scenario) sitesIn(zone string) labels.Set {
	return labels.Set{siteOwner: s.namespace, corev1.LabelTopologyZone: zone}
}

// evacuate creates an Evacuation of the scenario's sites in a zone, and returns its name.
func (s *scenario) evacuate(zone string) string {
	s.t.Helper()
	e := &v1alpha1.Evacuation{
		ObjectMeta: metav1.ObjectMeta{Name: s.zoneName(zone)},
		Spec:       v1alpha1.EvacuationSpec{NodeSelector: *metav1.SetAsLabelSelector(s.sitesIn(zone))},
	}
	_, err := s.evacuations().Create(s.ctx, e, metav1.CreateOptions{})
	must(s.t, err)
	s.t.Cleanup(func() { _ = s.evacuations().Delete(context.WithoutCancel(s.ctx), e.Name, metav1.DeleteOptions{}) }) // It may be gone.
	return e.Name
}

// expireSoon makes an Evacuation expire two seconds from now.
func (s *scenario) expireSoon(name string) {
	s.t.Helper()
	must(s.t, harness.Update(s.ctx, s.evacuations(), name, func(e *v1alpha1.Evacuation) {
		e.Spec.ExpireAfter = &metav1.Duration{Duration: time.Since(e.CreationTimestamp.Time) + 2*time.Second}
	}))
}

// waitEvacuation waits for the reason of its Ready condition, and for its status to pass the checks.
func (s *scenario) waitEvacuation(name, reason string, checks ...func(v1alpha1.EvacuationStatus) bool) (status v1alpha1.EvacuationStatus) {
	s.t.Helper()
	eventually(s.t, func() error {
		e, err := s.evacuations().Get(s.ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		status = e.Status
		ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		if ready == nil || ready.Reason != reason || status.ObservedGeneration != e.Generation ||
			slices.ContainsFunc(checks, func(check func(v1alpha1.EvacuationStatus) bool) bool { return !check(status) }) {
			return fmt.Errorf("the status is %+v, want the reason %s", status, reason)
		}
		return nil
	})
	return status
}

func hasNodesAndPods(nodes, pods int32) func(v1alpha1.EvacuationStatus) bool {
	return func(status v1alpha1.EvacuationStatus) bool { return status.Nodes == nodes && status.Pods == pods }
}

func namesUncovered(kind, name string, pods int32, messageParts ...string) func(v1alpha1.EvacuationStatus) bool {
	return func(status v1alpha1.EvacuationStatus) bool {
		return slices.ContainsFunc(status.Uncovered, func(w v1alpha1.UncoveredWorkload) bool {
			return w.Kind == kind && w.Name == name && w.Pods == pods && containsAll(w.Message, messageParts...)
		})
	}
}

func (s *scenario) checkTainted(zone *harness.Zone, want bool) error {
	node, err := s.Client.CoreV1().Nodes().Get(s.ctx, zone.NodeNames[0], metav1.GetOptions{})
	if err == nil && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1alpha1.EvacuateTaint }) != want {
		return fmt.Errorf("node %s has the taints %v", node.Name, node.Spec.Taints)
	}
	return err
}

func (s *scenario) waitTainted(zone *harness.Zone, want bool) {
	s.t.Helper()
	eventually(s.t, func() error { return s.checkTainted(zone, want) })
}

// deploymentOn returns one whose pods run on those of the scenario's sites that have a label.
func (s *scenario) deploymentOn(name, key, value string) fixture.DeploymentBuilder {
	return fixture.Deployment(name).Pod(func(pod *corev1.PodSpec) {
		pod.NodeSelector = map[string]string{siteOwner: s.namespace, key: value}
		pod.Tolerations = []corev1.Toleration{{Key: fixture.PrivateTaint, Value: s.namespace}}
	})
}

// requireNoNewPodFits fails if a pod that was made since the recording began could run on a node with
// these labels. An autoscaler would then add one for it.
func (r podRecording) requireNoNewPodFits(nodeLabels labels.Set) {
	r.s.t.Helper()
	history := r.history()
	for _, pods := range history {
		for name, pod := range pods {
			fits, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: nodeLabels}})
			if must(r.s.t, err); fits && history[0][name] == nil {
				r.s.t.Fatalf("the new pod %s fits a node with the labels %v", name, nodeLabels)
			}
		}
	}
}

// requireUntouched fails if a pod has been added or removed since the recording began.
func (r podRecording) requireUntouched() {
	r.s.t.Helper()
	if live := r.counts(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil }); len(live) != 1 {
		r.s.t.Fatalf("the number of pods went %v", live)
	}
}
