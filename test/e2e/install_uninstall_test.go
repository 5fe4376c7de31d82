package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestUninstallingAgainAndAgainDeletesNoObjectOfTheUsers(t *testing.T) {
	t.Parallel()
	s := newScenarioOn(t, newCluster(t, harness.Options{Controllers: []string{"garbage-collector-controller", "namespace-controller"}}))
	root, err := harness.RepoPath()
	must(t, err)
	crds, err := filepath.Glob(filepath.Join(root, "deploy/crds/*.yaml"))
	must(t, err)
	must(t, s.Install(s.ctx))
	s.waitCRDsKept()
	s.create(fixture.Balancer("web", "a", "b"), spreadOfFirstName())
	s.apply(`{apiVersion: balancer.x-k8s.io/v1alpha1, kind: SpreadPolicy, metadata: {name: all}, spec: {namespaceSelector: {}, template: {pools: [{name: all}]}}}
---
{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Evacuation, metadata: {name: old}, spec: {nodeSelector: {matchLabels: {pool: old}}}}`)
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}
	_, err = s.Client.CoreV1().ConfigMaps(harness.ManagerNamespace).Create(s.ctx, settings, metav1.CreateOptions{})
	must(t, err)
	requireAllKept := func() {
		t.Helper()
		const deleted = "--output=jsonpath={.items[*].metadata.deletionTimestamp}"
		s.kubectl("get", "configmap/settings", "--namespace="+harness.ManagerNamespace)
		if when := s.kubectl("get", "balancer/web", "spread/spreads", "spreadpolicy/all", "evacuation/old", "namespace/"+harness.ManagerNamespace, deleted); when != "" {
			t.Fatalf("something was deleted at %s", when)
		}
	}

	for range 2 {
		for _, command := range documentedCommands(t, "## Uninstall") {
			must(t, s.runInCheckout(command))
		}
		for _, command := range []string{
			"kubectl delete -f deploy/install.yaml",
			"kubectl delete -f deploy/install.yaml --ignore-not-found",
			"kubectl delete -f deploy/install.yaml --ignore-not-found --force --cascade=orphan",
			"kubectl delete -k deploy",
			"kubectl delete -f deploy/crds",
		} {
			if err := s.runInCheckout(command); strings.Count(fmt.Sprint(err), "this CRD is kept") != len(crds) {
				t.Fatalf("want %s to keep %d CRDs, got %v", command, len(crds), err)
			}
			// The API server takes a moment to unload a policy, too.
			consistently(t, time.Second, s.tryCRDsKept)
		}
		requireAllKept()
		must(t, s.Install(s.ctx))
	}

	for _, command := range slices.Concat(documentedCommands(t, "## Uninstall"), documentedCommands(t, "### Delete everything")) {
		must(t, s.runInCheckout(command))
	}
	eventually(t, func() error {
		if left := s.kubectl("get", "--filename="+filepath.Join(root, "deploy/install.yaml"), "--namespace=", "--ignore-not-found", "--output=name"); left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
}

// documentedCommands returns the kubectl commands between a heading of docs/install.md and the next.
func documentedCommands(t *testing.T, heading string) (commands []string) {
	t.Helper()
	path, err := harness.RepoPath("docs/install.md")
	must(t, err)
	page, err := os.ReadFile(path)
	must(t, err)
	_, section, _ := strings.Cut(string(page), "\n"+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	for line := range strings.Lines(section) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "kubectl ") {
			commands = append(commands, line)
		}
	}
	if len(commands) == 0 {
		t.Fatalf("docs/install.md has no command under %q", heading)
	}
	return commands
}

// runInCheckout runs a kubectl command that has no space in any argument, and fails the test if it hangs.
func (s *scenario) runInCheckout(command string) error {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, harness.Patience)
	defer cancel()
	cmd, err := s.KubectlCommand(ctx, strings.Fields(strings.ReplaceAll(command, "'", ""))[1:]...)
	must(s.t, err)
	cmd.Dir, err = harness.RepoPath()
	must(s.t, err)
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		s.t.Fatalf("%s hangs: %s", command, output)
	}
	if err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return nil
}
