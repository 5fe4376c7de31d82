package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// withAndWithoutASpread runs a test on a plain Deployment "web", which shows that the test expects
// only what Kubernetes does, and on one that is spread. waitPods also checks the split there.
func withAndWithoutASpread(t *testing.T, test func(s *scenario, waitPods func(total int32))) {
	t.Run("plain", func(t *testing.T) {
		s := newScenario(t)
		test(s, s.waitOnlyReadyPods)
	})
	t.Run("spread", func(t *testing.T) {
		s := newScenario(t)
		s.apply(oneToThree)
		s.waitRegistered()
		test(s, s.waitOneToThree)
	})
}

func TestKubectlScalesAndRollsOutASpreadDeployment(t *testing.T) {
	t.Parallel()
	withAndWithoutASpread(t, func(s *scenario, waitPods func(int32)) {
		rolloutStatus := func() error {
			_, err := s.Kubectl(s.ctx, "--namespace="+s.namespace, "rollout", "status", "deployment/web", "--timeout="+harness.Patience.String())
			return err
		}
		s.create(fixture.Deployment("web").Replicas(4))
		must(s.t, rolloutStatus())
		for _, size := range []int32{8, 0, 8} {
			s.kubectl("scale", "deployment/web", fmt.Sprint("--replicas=", size))
			waitPods(size)
		}

		pods := s.recordPods()
		s.kubectl("rollout", "restart", "deployment/web")
		must(s.t, rolloutStatus())
		waitPods(8)

		s.kubectl("patch", "deployment/web", "--patch",
			`{"spec":{"progressDeadlineSeconds":3,"template":{"spec":{"containers":[{"name":"app","image":"`+harness.ImageCrashing+`"}]}}}}`)
		requireText(s.t, fmt.Sprint(rolloutStatus()), "exceeded its progress deadline")
		s.kubectl("patch", "deployment/web", `--patch={"spec":{"progressDeadlineSeconds":600}}`)
		s.kubectl("rollout", "undo", "deployment/web")
		waitPods(8)
		eventually(s.t, rolloutStatus)
		pods.requireNoDip(6) // A quarter may be unavailable.
	})
}

func TestRepeatedServerSideAppliesChangeNothing(t *testing.T) {
	t.Parallel()
	withAndWithoutASpread(t, func(s *scenario, waitPods func(int32)) {
		manifest, err := json.Marshal(fixture.Deployment("web").Replicas(8).Deployment)
		must(s.t, err)
		// Without --force-conflicts, this fails if anyone else has written a field.
		apply := func() {
			_, err := s.KubectlWithInput(s.ctx, strings.NewReader(string(manifest)),
				"--namespace="+s.namespace, "apply", "--server-side", "--field-manager=gitops", "--filename=-")
			must(s.t, err)
			waitPods(8)
		}
		apply()
		pods := s.recordPods()
		for range 3 {
			apply()
		}
		s.holdReplicas(split{"web": 8})
		if created, generation := pods.everCreated(), s.kubectl("get", "deployment/web", "--output=jsonpath={.metadata.generation}"); created != 8 || generation != "1" {
			s.t.Errorf("there have been %d pods and %s generations of the Deployment, want 8 and 1", created, generation)
		}
	})
}
