// Package e2e tests distribution-manager and the embedding examples on a real control plane that
// has no stock scheduler, autoscaler, node lifecycle or taint eviction controller.
//
// The tests share the cluster, and each starts the controllers that it is about. So they run one
// after another, and only subtests are parallel.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/balancermanager/balancer-manager/test/harness"
)

var (
	cluster *harness.Cluster
	load    *harness.MetricsServer
)

func TestMain(m *testing.M) {
	if err := runWithCluster(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithCluster(ctx context.Context, m *testing.M) (err error) {
	cluster, err = harness.Start(ctx, harness.Options{
		Controllers: []string{"deployment-controller", "disruption-controller", "replicaset-controller"},
		Zones:       []harness.ZoneOptions{{Name: steadyZone}},
		Audit:       true,
	})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if err := errors.Join(cluster.Install(ctx), cluster.ApplyFiles(ctx, "", "distribution/deploy")); err != nil {
		return err
	}
	if load, err = cluster.StartMetricsServer(ctx); err != nil {
		return err
	}
	defer load.Close()
	m.Run()
	return nil
}

// installKarpenterCRDs applies the CRDs of the Karpenter version that is built in, and a node class.
func installKarpenterCRDs(t testing.TB) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/karpenter").Output()
	must(t, err)
	module := strings.TrimSpace(string(output))
	must(t, cluster.ApplyFiles(t.Context(), "", filepath.Join(module, "pkg/apis/crds"), filepath.Join(module, "kwok/apis/crds")))
	apply(t, "", `
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: default}`)
}
