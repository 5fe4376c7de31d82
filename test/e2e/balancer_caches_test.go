package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// The tests here need a short polling period, or disturb etcd, so they take turns on their own cluster.
func TestBalancerCaches(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t, harness.Options{Controllers: []string{"clusterrole-aggregation-controller"}})
	must(t, cluster.Install(t.Context()))
	startManager(t, cluster, harness.ManagerOptions{Args: []string{"--leader-elect=false", "--reprocess-period-sec=1", "-v=2"}})

	t.Run("a polled kind shows a competing writer", func(t *testing.T) { testPolledKindIsContested(newScenarioOn(t, cluster)) })
	t.Run("etcd is restored with a higher revision", func(t *testing.T) { testRestore(newScenarioOn(t, cluster), true) })
	t.Run("etcd is restored with a lower revision", func(t *testing.T) { testRestore(newScenarioOn(t, cluster), false) })
}

func testPolledKindIsContested(s *scenario) {
	const freeRepairs = 3
	s.defineWidgets("get")
	s.createWidget("w", 0, "app=web,workload=w")
	s.create(podless("a"), s.balancerOfWidget("web", "a", "w").Replicas(4))
	for range freeRepairs + 1 {
		s.waitWidget("w", 2)
		s.waitBalancer("web", isUncontested)
		s.resizeWidget("w", 1)
	}
	s.waitBalancer("web", hasCondition(v1alpha1.ConditionContested, metav1.ConditionTrue, v1alpha1.TargetCompetingWriter))
}

// testRestore has the manager read scales that a restore then undoes. With bump, the revision then jumps
// ahead, as with "etcdutl snapshot restore --bump-revision".
func testRestore(s *scenario, bump bool) {
	s.create(podless("a").Replicas(1), podless("b").Replicas(1))
	backup := s.backUpEtcd()

	s.advanceEtcd(1000)
	for _, name := range []string{"a", "b"} {
		s.editDeployment(name, func(d fixture.DeploymentBuilder) { d.Replicas(3) })
	}
	// Suspended, or it might scale the restored targets in the moment before it is seen to be gone.
	adopting := fixture.Balancer("web", "a", "b").Suspend(true)
	adopting.Spec.Replicas = nil
	s.create(adopting, autoscaler("undone", "apps/v1", "Deployment", "a"))
	s.waitEvent("web", "spec.replicas to 6")
	s.waitBalancer("web", hasCondition(v1alpha1.ConditionContested, metav1.ConditionTrue, v1alpha1.ReasonAutoscalerOnTarget))

	s.APIServer.Kill()
	s.Etcd.Kill()
	must(s.t, os.RemoveAll(s.etcdDir()))
	must(s.t, os.CopyFS(s.etcdDir(), os.DirFS(backup)))
	must(s.t, s.Etcd.Start(s.ctx))
	if bump {
		s.advanceEtcd(2000)
	}
	must(s.t, s.APIServer.Start(s.ctx))
	must(s.t, s.replicas().is("the restored replicas", split{"a": 1, "b": 1}))

	s.create(fixture.Balancer("web", "a", "b").Replicas(6))
	s.waitReplicas(split{"a": 3, "b": 3})
	// The HPA is in one of the host's shared informers, as pods and nodes are.
	s.waitBalancer("web", isUncontested)
}

func (s *scenario) etcdDir() string { return filepath.Join(s.Dir, "etcd") }

// backUpEtcd copies etcd's files while it is frozen, and returns the folder.
func (s *scenario) backUpEtcd() string {
	s.t.Helper()
	backup := s.t.TempDir()
	must(s.t, s.Etcd.Signal(syscall.SIGSTOP))
	err := os.CopyFS(backup, os.DirFS(s.etcdDir()))
	must(s.t, s.Etcd.Signal(syscall.SIGCONT))
	must(s.t, err)
	return backup
}

// advanceEtcd raises etcd's revision, as the hours between a backup and its restore would.
func (s *scenario) advanceEtcd(revisions int) {
	s.t.Helper()
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{s.EtcdURL}, Context: s.ctx})
	must(s.t, err)
	defer etcd.Close()
	for range revisions {
		_, err := etcd.Put(s.ctx, "/filler", "")
		must(s.t, err)
	}
}

func TestEventsSpellOutControlCharacters(t *testing.T) {
	const name = "red\x1b[31m\nforged"
	s := newScenario(t)
	balancer := fixture.Balancer("web", "a", name).Replicas(2)
	balancer.Target(name).ScaleTargetRef.Name = "b"
	s.create(podless("a"), podless("b"), balancer)
	s.waitEvent("web", `^Scaled target red\\u001b\[31m\\u000aforged from 0 to 1`)
}
