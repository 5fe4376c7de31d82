package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/faults"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

var slowFaults = flag.Bool("slow-faults", false, "Also run the tests that take minutes.")

func takesMinutes(t *testing.T) {
	t.Helper()
	if !*slowFaults {
		t.Skip("it takes minutes: run make test-faults")
	}
	t.Parallel()
}

func TestSlowFaultWedgedWorker(t *testing.T) {
	takesMinutes(t)
	s := newScenarioOn(t, newCluster(t, harness.Options{}))
	must(t, s.Install(s.ctx))
	port := newHostPort(t)
	manager := startManager(t, s.Cluster, harness.ManagerOptions{
		Folder: faultyManager, Args: []string{port.flag(), "--leader-elect=false", "--faulty-keys=hangs"},
	})
	waitLog(t, manager, "Syncing hangs")
	port.waitGet(t, "/livez", "", http.StatusOK)

	// A sync counts as wedged after two minutes, which is more than one wait allows.
	time.Sleep(time.Minute)
	requireText(t, port.waitGet(t, "/livez", "", http.StatusInternalServerError), "[-]faulty failed", "[+]balancer-controller ok")
	requireText(t, port.waitGet(t, "/livez/faulty", s.Config.BearerToken, http.StatusInternalServerError), "has been syncing", "hangs")
	s.requireBalancing("web")
}

func TestSlowFaultMinuteWithoutAControlPlane(t *testing.T) {
	takesMinutes(t)
	cluster := newClusterWithPods(t)
	proxy, _ := startProxiedManager(t, cluster)
	// The proxy goes first, so that the pods and the Balancer can change unseen.
	faultBlinds(newScenarioOn(t, cluster), proxy, proxy.Cut, func() {
		cluster.APIServer.Kill()
		cluster.Etcd.Kill()
		must(t, proxy.Restore())
		time.Sleep(time.Minute)
		restartAndServe(t, cluster, cluster.Etcd, cluster.APIServer)
	})
}

func TestSlowFaultTenThousandObjects(t *testing.T) {
	takesMinutes(t)
	s := newScenarioOn(t, newCluster(t, harness.Options{}))
	must(t, s.Install(s.ctx))
	port, err := faults.NewPort(s.Cluster)
	must(t, err)
	proxy, _ := startProxiedManager(t, s.Cluster, append(port.Args, "-v=0")...)

	// The first wave starts what is started once, and leaves maps and queues at their full size.
	const waves = 10
	created := s.churn(0)
	var before faults.Vitals
	eventually(t, func() (err error) {
		previous := before
		time.Sleep(3 * time.Second)
		if before, err = port.Vitals(s.ctx); err == nil && (before.Goroutines != previous.Goroutines || before.Series != previous.Series) {
			return fmt.Errorf("it has gone from %s to %s", previous, before)
		}
		return err
	})
	watches := proxy.Watches()
	for wave := range waves {
		s.churn(wave + 1)
	}

	eventually(t, func() error {
		after, err := port.Vitals(s.ctx)
		if err != nil {
			return err
		}
		// Keeping a hundred bytes of each object would show.
		if after.Heap > before.Heap+1_000_000 || after.Goroutines > before.Goroutines || after.Series > before.Series || proxy.Watches() > watches {
			return fmt.Errorf("it had %s and %d watches, and has %s and %d watches", before, watches, after, proxy.Watches())
		}
		t.Logf("before %d objects: %s, %d watches; after: %s, %d watches", waves*created, before, watches, after, proxy.Watches())
		return nil
	})
}

// churn creates objects under new names, waits until the manager has dealt with them, and deletes
// them. It returns how many it created.
func (s *scenario) churn(wave int) int {
	const balancerCount, spreadCount = 300, 50
	client := s.Balancers.BalancerV1alpha1()
	var group errgroup.Group
	group.SetLimit(8)
	create := func(objects ...runtime.Object) {
		for _, object := range objects {
			group.Go(func() error { return s.tryCreate(object) })
		}
	}
	for i := range balancerCount {
		name := fmt.Sprintf("balancer-%d-%d", wave, i)
		a, b := name+"-a", name+"-b"
		create(fixture.Deployment(a), fixture.Deployment(b).AsStatefulSet(),
			fixture.Balancer(name, a, b).Kind(b, "apps/v1", "StatefulSet").Replicas(2).Fallback(quickFallback()))
	}
	for i := range spreadCount {
		name := fmt.Sprintf("spread-%d-%d", wave, i)
		create(fixture.Deployment(name), fixture.Spread(name, fixture.ZonalPool("zone", zoneA, zoneB)))
	}
	must(s.t, group.Wait())

	var all metav1.ListOptions
	s.waitLong(func(ctx context.Context) error {
		list, err := client.Balancers(s.namespace).List(ctx, all)
		if err != nil {
			return err
		}
		if served := slices.DeleteFunc(list.Items, func(b v1alpha1.Balancer) bool { return len(b.Status.Targets) == 0 }); len(served) < balancerCount {
			return fmt.Errorf("only %d Balancers have a status", len(served))
		}
		return nil
	})
	s.waitLong(func(ctx context.Context) error {
		list, err := client.Spreads(s.namespace).List(ctx, all)
		if err == nil && slices.ContainsFunc(list.Items, func(spread v1alpha1.Spread) bool { return len(spread.Status.Targets) == 0 }) {
			return errors.New("a Spread has no status")
		}
		return err
	})

	must(s.t, client.Spreads(s.namespace).DeleteCollection(s.ctx, metav1.DeleteOptions{}, all))
	must(s.t, client.Balancers(s.namespace).DeleteCollection(s.ctx, metav1.DeleteOptions{}, all))
	must(s.t, s.Client.AppsV1().Deployments(s.namespace).DeleteCollection(s.ctx, metav1.DeleteOptions{}, all))
	must(s.t, s.Client.AppsV1().StatefulSets(s.namespace).DeleteCollection(s.ctx, metav1.DeleteOptions{}, all))
	return 3*balancerCount + 2*spreadCount
}

// waitLong is eventually, for a check that is costly and waits for much.
func (s *scenario) waitLong(check func(context.Context) error) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, 5*harness.Patience)
	defer cancel()
	must(s.t, harness.Poll(ctx, func(ctx context.Context) error {
		time.Sleep(time.Second)
		return check(ctx)
	}))
}
