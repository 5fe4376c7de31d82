// Package flux applies, awaits and prunes our kinds with the libraries of Flux's kustomize-controller.
package flux

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/balancermanager/balancer-manager/test/harness"
)

// spreads put "web" and "api" on three zones. Zone c is full, so each has a probe pod that is Pending.
const spreads = `
apiVersion: balancer.x-k8s.io/v1alpha1
kind: Spread
metadata: {name: web, namespace: default}
spec:
  workloadRef: {name: web}
  pools: [{name: all, spreadBy: topology.kubernetes.io/zone, values: [a, b, c]}]
  policy: {fallback: {unschedulableTimeoutSeconds: 1}}
---
apiVersion: balancer.x-k8s.io/v1alpha1
kind: SpreadPolicy
metadata: {name: zones}
spec:
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}
  template:
    pools: [{name: all, spreadBy: topology.kubernetes.io/zone, values: [a, b, c]}]
    policy: {fallback: {unschedulableTimeoutSeconds: 1}}`

func deployments(image string, progressDeadline time.Duration) (manifests string) {
	for _, name := range []string{"api", "web"} {
		manifests += fmt.Sprintf(`
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: default}
spec:
  replicas: 4
  progressDeadlineSeconds: %.0[3]f
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: %[2]s}]}`, name, image, progressDeadline.Seconds())
	}
	return manifests
}

func TestFlux(t *testing.T) {
	f := start(t)
	good, bad := deployments(harness.ImageHealthy, time.Hour), deployments(harness.ImageCrashing, time.Second)
	covered := map[string]int{"api a": 2, "api b": 2, "api Pending": 1, "web a": 2, "web b": 2, "web Pending": 1}

	t.Log("Our kinds are not healthy before the manager has seen them.")
	requireError(t, f.wait(f.apply(spreads), 5*time.Second), "timeout", "Spread/default/web", "SpreadPolicy/zones")

	t.Log("They are while stand-ins cover a zone.")
	manager, err := f.StartManager(t.Context(), harness.ManagerOptions{Args: []string{"--leader-elect=false", "--spread-max-moving=100"}})
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(manager.LogTail(30))
		}
	})
	must(t, f.wait(f.apply(spreads+good), harness.Patience))
	before := f.awaitPods(covered)

	t.Log("Applying them again finds no drift.")
	for range 3 {
		changes := f.apply(spreads + good)
		if slices.ContainsFunc(changes.Entries, func(entry ssa.ChangeSetEntry) bool { return entry.Action != ssa.UnchangedAction }) {
			t.Fatalf("the changes are:\n%s", changes)
		}
		must(t, f.wait(changes, harness.Patience))
	}
	if after := f.awaitPods(covered); !after.Equal(before) {
		t.Errorf("the Ready pods were %v, and are %v", sets.List(before), sets.List(after))
	}

	t.Log("A bad image fails before the timeout, and its fix succeeds at the first attempt.")
	requireError(t, f.wait(f.apply(spreads+bad), harness.Patience), "failed early", "Deployment/default/")
	f.kubectl("wait", "spreads", "--all", `--for=jsonpath={.status.conditions[?(@.type=="RolledOut")].reason}=RolloutFailed`, "--timeout="+harness.Patience.String())
	// Flux may read the Spreads before the manager has seen the fix, and must keep waiting.
	requireError(t, f.wait(f.apply(spreads), 5*time.Second), "timeout")
	must(t, f.wait(f.apply(spreads+deployments(harness.ImageSlow, time.Hour)), harness.Patience))
	before = f.awaitPods(covered)

	t.Log("Pruning our kinds leaves the Ready pods, and nothing else.")
	f.prune(spreads)
	if after := f.awaitPods(map[string]int{"api a": 2, "api b": 2, "web a": 2, "web b": 2}); !after.Equal(before) {
		t.Errorf("the Ready pods were %v, and are %v", sets.List(before), sets.List(after))
	}

	t.Log("Pruning everything leaves no pod.")
	must(t, f.wait(f.apply(spreads+good), harness.Patience))
	f.awaitPods(covered)
	f.prune(spreads + good)
	f.awaitPods(map[string]int{})
}

// flux is a cluster with our CRDs, and what kustomize-controller does to it.
type flux struct {
	*harness.Cluster
	t         *testing.T
	resources *ssa.ResourceManager
}

func start(t *testing.T) flux {
	t.Helper()
	cluster, err := harness.Start(t.Context(), harness.Options{Scheduler: true, Zones: []harness.ZoneOptions{{Name: "a"}, {Name: "b"}, {Name: "c"}},
		Controllers: []string{"deployment-controller", "garbage-collector-controller", "replicaset-controller"},
	})
	must(t, err)
	t.Cleanup(cluster.Stop)
	must(t, cluster.Install(t.Context()))
	log.SetLogger(klog.Background())
	kube, err := client.New(cluster.Config, client.Options{})
	must(t, err)
	poller := polling.NewStatusPoller(kube, kube.RESTMapper(), polling.Options{})
	f := flux{cluster, t, ssa.NewResourceManager(kube, poller, ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})}
	f.kubectl("patch", "node/c-0", "--subresource=status", `--patch={"status": {"allocatable": {"pods": "0"}}}`)
	return f
}

func (f flux) read(manifests string) []*unstructured.Unstructured {
	f.t.Helper()
	objects, err := utils.ReadObjects(strings.NewReader(manifests))
	must(f.t, err)
	must(f.t, normalize.UnstructuredList(objects))
	f.resources.SetOwnerLabels(objects, "shop", "flux-system")
	return objects
}

func (f flux) apply(manifests string) *ssa.ChangeSet {
	f.t.Helper()
	changes, err := f.resources.ApplyAllStaged(f.t.Context(), f.read(manifests), ssa.DefaultApplyOptions())
	must(f.t, err)
	return changes
}

func (f flux) wait(changes *ssa.ChangeSet, timeout time.Duration) error {
	return f.resources.WaitForSetWithContext(f.t.Context(), changes.ToObjMetadataSet(), ssa.WaitOptions{Interval: time.Second, Timeout: timeout, FailFast: true})
}

func (f flux) prune(manifests string) {
	f.t.Helper()
	options := ssa.DefaultDeleteOptions()
	options.Inclusions = f.resources.GetOwnerLabels("shop", "flux-system")
	changes, err := f.resources.DeleteAll(f.t.Context(), f.read(manifests), options)
	must(f.t, err)
	must(f.t, f.resources.WaitForSetTermination(changes, ssa.WaitOptions{Interval: time.Second, Timeout: harness.Patience}))
}

func (f flux) kubectl(args ...string) {
	f.t.Helper()
	_, err := f.Kubectl(f.t.Context(), args...)
	must(f.t, err)
}

// awaitPods waits for these counts of pods, by "APP ZONE" or else "APP PHASE", and returns the names of the Ready ones.
func (f flux) awaitPods(want map[string]int) (ready sets.Set[string]) {
	f.t.Helper()
	must(f.t, harness.Poll(f.t.Context(), func(ctx context.Context) error {
		pods, err := f.Client.CoreV1().Pods(corev1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		got := map[string]int{}
		ready = sets.New[string]()
		for _, pod := range pods.Items {
			where := string(pod.Status.Phase)
			if harness.PodReady(&pod) {
				where = strings.TrimSuffix(pod.Spec.NodeName, "-0")
				ready.Insert(pod.Name)
			}
			got[pod.Labels["app"]+" "+where]++
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the pods are %v, want %v", got, want)
		}
		return nil
	}))
	return ready
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Fatalf("the error is %v, want one with %q", err, parts)
	}
}
