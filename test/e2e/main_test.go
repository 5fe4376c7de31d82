// Package e2e tests the built binaries on a real control plane, under the RBAC that is shipped.
//
// Most tests begin with newScenario, which gives them a namespace on one shared cluster with one
// shared manager. A test that disturbs either, or needs other flags, begins with newCluster.
package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/balancermanager/balancer-manager/test/harness"
)

// The zones of the shared cluster. No test may disturb their nodes: see scenario.addZone.
const (
	zoneA = "zone-a"
	zoneB = "zone-b"
	zoneC = "zone-c"
)

// shared holds what has been started for all tests. Each part starts on first use, so that a run of
// a few tests pays only for what they need.
var shared struct {
	installation
	// evacuated is for the tests of Evacuations, each of which may replace the Pending pods of any Spread.
	evacuated installation
	metrics   *harness.MetricsServer
}

type installation struct {
	cluster *harness.Cluster
	manager *harness.Process
}

// stop reports whether the manager, if there is one, has ended well.
func (i *installation) stop() (clean bool) {
	clean = true
	if i.manager != nil {
		if state := i.manager.Stop(); !state.Success() || strings.Contains(i.manager.Log(), "Observed a panic") {
			fmt.Printf("FAIL: a shared manager panicked or did not end cleanly (%s):\n%s\n", state, i.manager.LogTail(200))
			clean = false
		}
	}
	if i.cluster != nil {
		i.cluster.Stop()
	}
	return clean
}

func TestMain(m *testing.M) {
	// These tests mostly wait, so the number of cores is too low a default.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	code := m.Run()
	for _, i := range []*installation{&shared.installation, &shared.evacuated} {
		if !i.stop() {
			code = 1
		}
	}
	if shared.metrics != nil {
		shared.metrics.Close()
	}
	os.Exit(code)
}

var startSharedCluster = sync.OnceValue(func() (err error) {
	ctx := context.Background()
	shared.cluster, err = harness.Start(ctx, harness.Options{
		Controllers: harness.DefaultControllers(),
		Scheduler:   true,
		Audit:       true,
		Zones:       []harness.ZoneOptions{{Name: zoneA}, {Name: zoneB}, {Name: zoneC}},
	})
	if err != nil {
		return err
	}
	return shared.cluster.Install(ctx)
})

var startSharedManager = sync.OnceValue(shared.startManager)

func (i *installation) startManager() (err error) {
	// On a starved machine, a lost lease would fail every test at once. And one test's moves must not
	// wait for another's, so the tests of pacing have managers of their own.
	options := harness.ManagerOptions{Args: []string{"--leader-elect=false", "--spread-max-moving=1000000", "-v=4"}}
	i.manager, err = i.cluster.StartManager(context.Background(), options)
	return err
}

var startSharedMetrics = sync.OnceValue(func() (err error) {
	shared.metrics, err = shared.cluster.StartMetricsServer(context.Background())
	return err
})

// sharedCluster returns the shared cluster, with deploy/install.yaml applied.
func sharedCluster(t *testing.T) *harness.Cluster {
	t.Helper()
	must(t, startSharedCluster())
	return shared.cluster
}

// sharedMetrics returns the shared cluster's metrics server.
func sharedMetrics(t *testing.T) *harness.MetricsServer {
	t.Helper()
	sharedCluster(t)
	must(t, startSharedMetrics())
	return shared.metrics
}

// ownClusters bounds how many API servers start at once, as each takes seconds of CPU to do so.
var ownClusters = make(chan struct{}, 2)

// newCluster starts a cluster for this test alone, with nothing installed. The zero options give
// only an API server, which costs a few seconds of CPU.
func newCluster(t *testing.T, options harness.Options) *harness.Cluster {
	t.Helper()
	ownClusters <- struct{}{}
	cluster, err := harness.Start(t.Context(), options)
	<-ownClusters
	must(t, err)
	t.Cleanup(cluster.Stop)
	return cluster
}

// startManager runs a manager on the test's own cluster until the test ends, and shows its log if
// the test fails.
func startManager(t *testing.T, cluster *harness.Cluster, options harness.ManagerOptions) *harness.Process {
	t.Helper()
	manager, err := cluster.StartManager(t.Context(), options)
	must(t, err)
	t.Cleanup(func() {
		manager.Kill()
		if strings.Contains(manager.Log(), "WARNING: DATA RACE") {
			t.Errorf("the manager has a data race:\n%s", manager.LogTail(200))
		} else if t.Failed() {
			t.Logf("the manager's log:\n%s", manager.LogTail(40))
		}
	})
	return manager
}
