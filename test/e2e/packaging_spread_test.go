//go:build packaging

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/balancermanager/balancer-manager/test/harness"
)

// TestPackagingSpreadLeavesAChartAlone takes what `helm create` makes through a release's life.
func TestPackagingSpreadLeavesAChartAlone(t *testing.T) {
	t.Parallel()
	chart := filepath.Join(t.TempDir(), "web")
	_, err := helm(t, "", "create", chart)
	must(t, err)

	for name, size := range map[string]string{"fixed": "replicaCount=4", "autoscaled": "autoscaling.enabled=true,autoscaling.minReplicas=4"} {
		for _, wait := range []string{"watcher", "legacy"} {
			t.Run(name+" "+wait, func(t *testing.T) {
				t.Parallel()
				withAndWithoutASpread(t, func(s *scenario, waitPods func(int32)) {
					release{s, chart, size, wait}.live(waitPods)
				})
			})
		}
	}
}

// release is the Helm release "web".
type release struct {
	*scenario
	chart, values, wait string
}

const (
	goodImage, nextImage = harness.ImageHealthy + ":v1", harness.ImageHealthy + ":v2"
	// brokenTimeout is how long Helm waits for pods that never turn Ready.
	brokenTimeout = "--timeout=15s"
)

func (r release) live(waitPods func(int32)) {
	waitRunning := func(image string) {
		r.t.Helper()
		eventually(r.t, func() error {
			for _, pod := range r.pods("") {
				if got := pod.Spec.Containers[0].Image; got != image {
					return fmt.Errorf("%s runs %s, want %s", pod.Name, got, image)
				}
			}
			return nil
		})
		waitPods(4)
	}

	r.requireFailure(r.deploy(harness.ImageCrashing, "v1", brokenTimeout))
	must(r.t, r.helm("uninstall", "web"))
	waitPods(0)

	must(r.t, r.deploy(harness.ImageHealthy, "v1"))
	waitRunning(goodImage)
	pods := r.recordPods()
	must(r.t, r.deploy(harness.ImageHealthy, "v2"))
	waitRunning(nextImage)

	r.requireFailure(r.deploy(harness.ImageCrashing, "v1", brokenTimeout, "--rollback-on-failure"))
	waitRunning(nextImage)
	must(r.t, r.helm("rollback", "web", "1"))
	waitRunning(goodImage)
	pods.requireNoDip(3) // A quarter may be unavailable.

	must(r.t, r.helm("uninstall", "web"))
	waitPods(0)
}

func (r release) helm(verb string, args ...string) error {
	_, err := helmIn(r.t, r.Kubeconfig, r.namespace, append([]string{verb, "--wait=" + r.wait, "--timeout=" + harness.Patience.String()}, args...)...)
	return err
}

func (r release) deploy(repository, tag string, args ...string) error {
	return r.helm("upgrade", append([]string{"web", r.chart, "--install", "--set=" + r.values + ",image.repository=" + repository + ",image.tag=" + tag}, args...)...)
}

func (r release) requireFailure(err error) {
	r.t.Helper()
	requireText(r.t, fmt.Sprint(err), "context deadline exceeded")
}
