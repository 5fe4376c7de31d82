package e2e

import (
	"testing"

	"github.com/balancermanager/balancer-manager/test/faults"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// runsDeployments is the cheapest cluster in which pods run.
var runsDeployments = harness.Options{
	Controllers: []string{"deployment-controller", "replicaset-controller"},
	Scheduler:   true,
	Zones:       []harness.ZoneOptions{{Name: zoneA}},
}

// newClusterWithPods starts an installed cluster for this test alone, in which Deployments run.
func newClusterWithPods(t *testing.T) *harness.Cluster {
	t.Helper()
	cluster := newCluster(t, runsDeployments)
	must(t, cluster.Install(t.Context()))
	return cluster
}

// startProxiedManager runs a manager, with no election, whose requests all pass through a proxy.
func startProxiedManager(t *testing.T, cluster *harness.Cluster, args ...string) (*faults.Proxy, *harness.Process) {
	t.Helper()
	proxy, err := faults.StartProxy(t.Context(), cluster)
	must(t, err)
	t.Cleanup(proxy.Cut)
	args = append([]string{"--leader-elect=false", "-v=2"}, args...)
	return proxy, startManager(t, cluster, harness.ManagerOptions{Kubeconfig: proxy.Kubeconfig, Args: args})
}
