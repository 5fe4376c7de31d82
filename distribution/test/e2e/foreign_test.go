package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestCloudControllerManagerExample(t *testing.T) {
	t.Parallel()
	c := newForeignCluster(t, "deployment-controller", "replicaset-controller")
	webhook, err := harness.WebhookFlag()
	must(t, err)
	c.requireDefaultControllersWork(startExample(t, c.Cluster, harness.ManagerOptions{
		Folder: "examples/embedding/cloud-controller-manager",
		Args:   []string{"--cloud-provider=example", "--leader-elect=false", "--webhook-secure-port=0", "--concurrency=2", webhook, ownNotice},
	}))
}

func TestKubeControllerManagerExampleAsTheOnlyManager(t *testing.T) {
	t.Parallel()
	c := newForeignCluster(t)
	must(t, c.ApplyFiles(t.Context(), "", kubeControllerManager+"/rbac.yaml"))
	leader, healthOfLeader := c.startKubeControllerManager("*")
	c.awaitControllers(healthOfLeader, []string{"deployment-controller", "ttl-controller", "balancer-controller", "evacuation-controller"}, nil)
	_, healthOfStandby := c.startKubeControllerManager("*,-ttl,-evacuation")

	c.requireDefaultControllersWork(leader)
	c.apply(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: token, annotations: {kubernetes.io/service-account.name: default}}}`)
	c.wait("secret/token", "--for=jsonpath={.data.token}")

	// One Lease holds back both kinds of controller, and hands both over.
	c.awaitControllers(healthOfStandby, nil, []string{"deployment-controller", "balancer-controller"})
	if leases := c.kubectl("get", "leases", "--namespace="+harness.ManagerNamespace, "--output=name"); leases != "" {
		t.Errorf("our controllers have a Lease of their own: %s", leases)
	}
	leader.Kill()
	c.kubectl("delete", "lease/kube-controller-manager", "--namespace=kube-system")
	c.awaitControllers(healthOfStandby, []string{"deployment-controller", "balancer-controller"}, []string{"ttl-controller", "evacuation-controller"})
	c.kubectl("scale", "balancer/web", "--replicas=6")
	c.awaitReady("web", 3, 3)
}

const kubeControllerManager = "distribution/examples/kube-controller-manager"

// foreignCluster is for a host that is not ours. It has the zones a and b, and its tests use the
// namespace default.
type foreignCluster struct {
	*harness.Cluster
	t *testing.T
}

// lateNodeMarks keeps Kubernetes from being the first to notice a silent zone.
const lateNodeMarks = "--node-monitor-grace-period=10m"

// ownNotice sets a flag that two of our controllers define.
const ownNotice = "--node-signal=notice:taint:example.com/reclaim"

// newForeignCluster runs a stock kube-controller-manager only if it is given controllers.
func newForeignCluster(t *testing.T, controllers ...string) foreignCluster {
	t.Helper()
	started, err := harness.Start(t.Context(), harness.Options{
		Controllers: controllers, Scheduler: true, Zones: []harness.ZoneOptions{{Name: "a", Nodes: 2}, {Name: "b", Nodes: 2}},
	})
	must(t, err)
	t.Cleanup(started.Stop)
	c := foreignCluster{started, t}
	must(t, c.Install(t.Context()))
	c.kubectl("scale", "deployment/balancer-manager", "--namespace="+harness.ManagerNamespace, "--replicas=0")
	return c
}

func (c foreignCluster) kubectl(args ...string) string {
	c.t.Helper()
	output, err := c.Kubectl(c.t.Context(), args...)
	must(c.t, err)
	return output
}

func (c foreignCluster) wait(args ...string) {
	c.t.Helper()
	c.kubectl(append([]string{"wait", "--timeout=" + harness.Patience.String()}, args...)...)
}

func (c foreignCluster) apply(manifests string) {
	c.t.Helper()
	must(c.t, c.Apply(c.t.Context(), "", manifests))
}

// requireDefaultControllersWork gives work to each controller that is on by default. It leaves the
// Balancer "web" with two pods in each zone.
func (c foreignCluster) requireDefaultControllersWork(host *harness.Process) {
	c.t.Helper()
	inZone := func(zone string) string { return "nodeSelector: {" + corev1.LabelTopologyZone + ": " + zone + "}" }
	const fallback = "startupTimeoutSeconds: 90, stabilizationSeconds: 1"
	c.apply(deployment("a", 0, inZone("a")) + deployment("b", 0, inZone("b")) +
		strings.Replace(balancer(4, map[string]int{"a": 1, "b": 1}), "startupTimeoutSeconds: 90", fallback, 1) +
		strings.ReplaceAll(deployment("shop", 0, "priority: 0"), "app: web", "app: shop"))
	c.awaitReady("web", 2, 2)

	c.apply(`{apiVersion: balancer.x-k8s.io/v1alpha1, kind: SpreadPolicy, metadata: {name: all}, spec: {namespaceSelector: {}, template: {
  pools: [{name: zone, spreadBy: topology.kubernetes.io/zone}], policy: {fallback: {` + fallback + `}}}}}`)
	c.wait("spread/shop.deployment", "--for=create")
	c.wait("spread/shop.deployment", "--for=condition=Steering")
	c.kubectl("scale", "deployment/shop", "--replicas=4")
	c.awaitReady("shop", 2, 2)
	// The scheduler may have split them evenly too, but only the webhook gives a pod a node selector.
	if zones := c.kubectl("get", "pods", "--selector="+v1alpha1.SpreadLabel, "--output=jsonpath={.items[*].spec.nodeSelector}"); zones == "" {
		c.t.Error("the webhook has steered no pod")
	}
	awaitBoth := func(a, b int) {
		c.t.Helper()
		c.awaitReady("web", a, b)
		c.awaitReady("shop", a, b)
	}

	c.apply(`{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Evacuation, metadata: {name: a}, spec: {nodeSelector: {matchLabels: {topology.kubernetes.io/zone: a}}}}`)
	awaitBoth(0, 4)
	c.wait("evacuation/a", "--for=condition=Ready")
	c.kubectl("delete", "evacuation/a")
	awaitBoth(2, 2)

	zoneA := "--selector=" + corev1.LabelTopologyZone + "=a"
	c.kubectl("taint", "nodes", zoneA, "example.com/reclaim:NoSchedule")
	awaitBoth(0, 4)
	c.kubectl("taint", "nodes", zoneA, "example.com/reclaim-")
	awaitBoth(2, 2)

	// Only the nodes' Leases tell of this.
	must(c.t, c.Zone("a").Kwok.Signal(syscall.SIGSTOP))
	awaitBoth(2, 4)
	must(c.t, c.Zone("a").Kwok.Signal(syscall.SIGCONT))
	awaitBoth(2, 2)

	c.kubectl("create", "configmap", "balancer-manager-logging", "--namespace="+harness.ManagerNamespace, "--from-literal=verbosity=1")
	awaitLog(c.t, host, "Changed the log verbosity")
}

// awaitReady waits until an app has so many Ready pods in the zones a and b.
func (c foreignCluster) awaitReady(app string, a, b int) {
	c.t.Helper()
	eventually(c.t, func(ctx context.Context) error {
		pods, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{LabelSelector: "app=" + app})
		if err != nil {
			return err
		}
		got, want := map[string]int{"a": 0, "b": 0}, map[string]int{"a": a, "b": b}
		for _, pod := range pods.Items {
			if zone, _, _ := strings.Cut(pod.Spec.NodeName, "-"); harness.PodReady(&pod) {
				got[zone]++
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the Ready pods of %s are %v, want %v", app, got, want)
		}
		return nil
	})
}

// startKubeControllerManager runs the example as kubeadm runs the stock one: under that one's name,
// with a ServiceAccount for each of Kubernetes' controllers. It returns a client of its secure port.
func (c foreignCluster) startKubeControllerManager(controllers string) (*harness.Process, rest.Interface) {
	c.t.Helper()
	kubeconfig, kubeconfigErr := c.WriteKubeconfig(c.Config)
	webhook, webhookErr := harness.WebhookFlag()
	port, portErr := harness.FreePort()
	client, clientErr := discovery.NewDiscoveryClientForConfig(&rest.Config{
		Host: "https://" + harness.Address(port), TLSClientConfig: rest.TLSClientConfig{Insecure: true}, QPS: -1, // Its certificate is self-signed.
	})
	must(c.t, errors.Join(kubeconfigErr, webhookErr, portErr, clientErr))
	c.kubectl("config", "set", "users.loopback.act-as", "system:kube-controller-manager", "--kubeconfig="+kubeconfig)
	return startExample(c.t, c.Cluster, harness.ManagerOptions{
		Folder: kubeControllerManager, Kubeconfig: kubeconfig,
		Args: append(harness.PatientLease(), "--controllers="+controllers, webhook, ownNotice, lateNodeMarks, fmt.Sprint("--secure-port=", port),
			"--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig, "--use-service-account-credentials",
			"--service-account-private-key-file="+filepath.Join(c.Dir, "sa.key"), "--flex-volume-plugin-dir="+filepath.Join(c.Dir, "flex")),
	}), client.RESTClient()
}

// awaitControllers waits until /healthz passes, with a check of each controller that is to run.
func (c foreignCluster) awaitControllers(port rest.Interface, running, notRunning []string) {
	c.t.Helper()
	eventually(c.t, func(ctx context.Context) error {
		checks, err := port.Get().AbsPath("/healthz").Param("verbose", "").DoRaw(ctx)
		runs := func(name string) bool { return strings.Contains(string(checks), "[+]"+name+" ok") }
		if err != nil || slices.ContainsFunc(running, func(name string) bool { return !runs(name) }) || slices.ContainsFunc(notRunning, runs) {
			return errors.Join(fmt.Errorf("want %q and not %q in /healthz:\n%s", running, notRunning, checks), err)
		}
		return nil
	})
}
