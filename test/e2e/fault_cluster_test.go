package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

const faultyManager = "test/e2e/testdata/faulty-manager"

// TestFaultsOfTheCluster takes away what the manager depends on. No pod is needed to see it grow a
// target, so the cluster is only an API server.
func TestFaultsOfTheCluster(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t, harness.Options{})
	must(t, cluster.Install(t.Context()))
	t.Run("a sync panics", func(t *testing.T) { faultPanics(newScenarioOn(t, cluster)) })

	// The manager also has to start with the API down.
	metrics, err := cluster.StartMetricsServer(t.Context())
	must(t, err)
	metrics.Close()
	manager := startManager(t, cluster, harness.ManagerOptions{Args: []string{"--leader-elect=false"}})

	t.Run("an aggregated API is down", func(t *testing.T) { faultDownsAnAPI(newScenarioOn(t, cluster)) })
	t.Run("a permission is withdrawn", func(t *testing.T) { faultWithdrawsAPermission(newScenarioOn(t, cluster)) })
	t.Run("CRDs are deleted and recreated", func(t *testing.T) { faultDeletesCRDs(newScenarioOn(t, cluster), manager) })
}

// requireBalancing shows that the manager serves a new Balancer, over two Deployments of its own.
func (s *scenario) requireBalancing(name string) {
	s.t.Helper()
	a, b := name+"-a", name+"-b"
	s.create(fixture.Deployment(a), fixture.Deployment(b), fixture.Balancer(name, a, b).Replicas(2))
	s.waitReplicas(split{a: 1, b: 1})
}

func faultPanics(s *scenario) {
	port := newHostPort(s.t)
	manager := startManager(s.t, s.Cluster, harness.ManagerOptions{
		Folder: faultyManager, Args: []string{port.flag(), "--leader-elect=false", "--faulty-keys=panics,another"},
	})
	waitLog(s.t, manager, "Syncing another")
	requireText(s.t, manager.Log(), "panic: on purpose", "faulty-manager/main.go", `key="panics"`)
	s.requireBalancing("web")

	counted := regexp.MustCompile(`balancer_sync_panics_total{queue="faulty"} [1-9]`)
	if page := port.waitGet(s.t, "/metrics", s.Config.BearerToken, http.StatusOK); !counted.MatchString(page) {
		s.t.Errorf("/metrics lacks %s", counted)
	}
	port.waitGet(s.t, "/livez", "", http.StatusOK)
}

func faultDownsAnAPI(s *scenario) {
	const group = "metrics.k8s.io"
	s.create(fixture.Deployment("a"), fixture.Balancer("web", "a", "b").Replicas(4).Kind("b", group+"/v1beta1", "PodMetrics"))
	s.waitBalancer("web", isNotBalancing(v1alpha1.TargetUnreadable, "cannot look up its kind"))
	s.waitReplicas(split{"a": 2})
	s.requireBalancing("other")

	// Once the API is back, the manager can tell what is really wrong with the kind.
	metrics, err := s.StartMetricsServer(s.ctx)
	must(s.t, err)
	defer metrics.Close()
	s.waitBalancer("web", isNotBalancing(v1alpha1.TargetNotScalable, "no scale subresource"))
}

func faultWithdrawsAPermission(s *scenario) {
	const resource = "statefulsets/scale"
	s.create(fixture.Deployment("a"), fixture.Deployment("b").AsStatefulSet(),
		fixture.Balancer("web", "a", "b").Replicas(0).Kind("b", "apps/v1", "StatefulSet"))
	var granted []rbacv1.PolicyRule
	setRules := func(change func(*rbacv1.ClusterRole)) {
		must(s.t, harness.Update(s.ctx, s.Client.RbacV1().ClusterRoles(), "balancer-manager:balancer-controller", change))
	}
	setRules(func(role *rbacv1.ClusterRole) {
		granted = slices.Clone(role.Rules)
		role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, resource) })
	})
	eventually(s.t, func() error {
		// It fails when the answer is no.
		if _, err := s.Kubectl(s.ctx, "auth", "can-i", "update", "statefulsets", "--subresource=scale", "--as="+harness.ManagerUser); err == nil {
			return fmt.Errorf("the manager may still update %s", resource)
		}
		return nil
	})

	s.scaleBalancer("web", 4)
	s.waitBalancer("web", isNotBalancing(v1alpha1.TargetWriteRefused, "forbidden", resource))
	s.waitReplicas(split{"a": 2})

	setRules(func(role *rbacv1.ClusterRole) { role.Rules = granted })
	s.waitBalancer("web", hasCondition(v1alpha1.ConditionBalancing, metav1.ConditionTrue, ""),
		hasTarget("b", "2 replicas", func(b v1alpha1.TargetStatus) bool { return b.Replicas == 2 }))
}

func faultDeletesCRDs(s *scenario, manager *harness.Process) {
	s.deleteCRD("spreads")
	waitLog(s.t, manager, `name="spreads.`+v1alpha1.GroupName)
	s.requireBalancing("before")

	s.deleteCRD("balancers")
	waitLog(s.t, manager, "The Balancer CRD is not installed")
	must(s.t, s.ApplyFiles(s.ctx, "", "deploy/crds"))
	s.requireBalancing("after")
	s.create(fixture.Deployment("web").Replicas(2), fixture.Spread("web", fixture.ZonalPool("zone", zoneA, zoneB)))
	eventually(s.t, func() error {
		spread, err := s.Balancers.BalancerV1alpha1().Spreads(s.namespace).Get(s.ctx, "web", metav1.GetOptions{})
		if err == nil && spread.Status.ObservedGeneration != spread.Generation {
			return fmt.Errorf("the Spread has the status %+v", spread.Status)
		}
		return err
	})
	must(s.t, s.replicas().is("the replicas that a deleted Balancer left", split{"before-a": 1, "before-b": 1}))
}
