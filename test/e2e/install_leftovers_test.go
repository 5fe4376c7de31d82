package e2e

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// TestUninstallInTheMiddleOfAMove follows docs/install.md, with a manager that runs and one that does not.
func TestUninstallInTheMiddleOfAMove(t *testing.T) {
	t.Parallel()
	t.Run("the replicas stop together", func(t *testing.T) {
		s := newWebhookScenario(t)
		leader, standby := s.newLoopbackService().startReplicas()
		requireNoLeftovers := s.stallAMove()

		must(t, errors.Join(leader.Signal(syscall.SIGTERM), standby.Signal(syscall.SIGTERM)))
		waitExit(t, leader.Process, 0)
		waitExit(t, standby.Process, 0)
		s.uninstall()
		requireNoLeftovers()
	})
	t.Run("the manager has crashed", func(t *testing.T) {
		s := newWebhookScenario(t)
		manager := startManager(t, s.Cluster, harness.ManagerOptions{Args: harness.PatientLease()})
		requireNoLeftovers := s.stallAMove()

		manager.Kill()
		s.uninstall()
		for _, selectors := range [][]string{
			{"--selector=" + v1alpha1.ExtraLabel},
			{"--selector=" + v1alpha1.SpreadLabel, "--field-selector=spec.nodeName="},
		} {
			_, err := s.Kubectl(s.ctx, append([]string{"delete", "pods", "--all-namespaces", "--wait=false"}, selectors...)...)
			must(t, err)
		}
		requireNoLeftovers()
	})
}

// stallAMove spreads two pods of "web" to a zone that takes none, and adds a third. That leaves an
// extra pod and one of the Deployment's own waiting for a node.
func (s *scenario) stallAMove() (requireNoLeftovers func()) {
	s.t.Helper()
	closed := s.addZone("closed")
	s.create(fixture.Deployment("web").Replicas(2))
	s.waitOnlyReadyPods(2)
	pods, before := s.recordPods(), s.pods("")

	s.create(fixture.Spread("web", v1alpha1.Pool{Name: "closed", NodeSelector: map[string]v1alpha1.LabelValue{corev1.LabelTopologyZone: v1alpha1.LabelValue(closed.Name)}}))
	s.waitSteered()
	s.kubectl("scale", "deployment/web", "--replicas=3")
	eventually(s.t, func() error {
		extra, own := s.pods(v1alpha1.ExtraLabel), s.pods(v1alpha1.PoolLabel+",!"+v1alpha1.ExtraLabel)
		if len(extra) == 0 || len(own) != 1 {
			return fmt.Errorf("the pool has %d extra pods and %d others", len(extra), len(own))
		}
		return nil
	})

	return func() {
		s.t.Helper()
		s.waitOnlyReadyPods(3)
		pods.requireNoDip(2)
		for _, pod := range before {
			s.kubectl("get", "pod", pod.Name)
		}
	}
}
