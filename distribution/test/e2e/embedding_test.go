package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestCustomManagerExample(t *testing.T) {
	example := runBalancerIn(t, "examples/embedding/custom-manager", append(harness.PatientLease(), "--leader-elect-resource-name=balancer-manager")...)
	awaitLog(t, example, `node="`+steadyZone+`-0"`)
}

func TestCloudControllerManagerExample(t *testing.T) {
	webhook, err := harness.WebhookFlag()
	must(t, err)
	runBalancerIn(t, "examples/embedding/cloud-controller-manager",
		"--cloud-provider=example", "--leader-elect=false", "--webhook-secure-port=0", "--concurrency=2", webhook)

	// Nothing schedules these pods, so only admission can have put them in their pools.
	namespace := newNamespace(t, "embedded")
	apply(t, namespace, "%s", `
apiVersion: balancer.x-k8s.io/v1alpha1
kind: Spread
metadata: {name: a}
spec: {workloadRef: {name: a}, pools: [{name: one}, {name: two}]}`+deployment("a", 0, "schedulerName: none"))
	kubectl(t, "wait", "--namespace="+namespace, "spread/a", "--for=condition=Steering", "--timeout="+harness.Patience.String())
	kubectl(t, "scale", "--namespace="+namespace, "deployment/a", "--replicas=4")
	eventually(t, func(context.Context) error {
		pools := kubectl(t, "get", "pods", "--namespace="+namespace, `--output=jsonpath={.items[*].metadata.labels.balancer\.x-k8s\.io/pool}`)
		if strings.Count(pools, "one") != 2 || strings.Count(pools, "two") != 2 {
			return fmt.Errorf("the pods are in the pools %q", pools)
		}
		return nil
	})

	// Once its own Spread is gone, a policy takes the workload.
	apply(t, namespace, `{apiVersion: balancer.x-k8s.io/v1alpha1, kind: SpreadPolicy, metadata: {name: %[1]s},
  spec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, template: {pools: [{name: all}]}}}`, namespace)
	kubectl(t, "delete", "--namespace="+namespace, "spread/a")
	kubectl(t, "wait", "--namespace="+namespace, "spread/a.deployment", "--for=create", "--timeout="+harness.Patience.String())
	kubectl(t, "delete", "--namespace="+namespace, "spreadpolicy/"+namespace, "deployment/a")

	apply(t, namespace, `{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Evacuation, metadata: {name: %[1]s}, spec: {nodeSelector: {matchLabels: {%[1]s: gone}}}}`, namespace)
	kubectl(t, "wait", "evacuation/"+namespace, "--for=condition=Ready", "--timeout="+harness.Patience.String())
	kubectl(t, "delete", "evacuation/"+namespace)
}

// runBalancerIn starts a program, and expects it to split a Balancer and to follow a change.
func runBalancerIn(t *testing.T, folder string, args ...string) *harness.Process {
	t.Helper()
	example, err := cluster.StartManager(t.Context(), harness.ManagerOptions{Folder: folder, Args: args})
	must(t, err)
	t.Cleanup(func() {
		example.Stop()
		if t.Failed() {
			t.Log(example.LogTail(30))
		}
	})
	namespace := newNamespace(t, "embedded")
	apply(t, namespace, "%s", deployment("a", 0, onSteadyNode)+deployment("b", 0, onSteadyNode)+balancer(3, map[string]int{"a": 2, "b": 1}))
	awaitReadyPods(t, namespace, map[string]int{"a": 2, "b": 1})
	kubectl(t, "scale", "--namespace="+namespace, "balancer/web", "--replicas=6")
	awaitReadyPods(t, namespace, map[string]int{"a": 4, "b": 2})
	return example
}

func TestImportingTheBalancerLinksNoOtherController(t *testing.T) {
	const (
		module    = "github.com/balancermanager/balancer-manager"
		vpa       = "k8s.io/autoscaler/"
		serviceLB = "k8s.io/cloud-provider/controllers/"
	)
	root, err := harness.RepoPath()
	must(t, err)
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	must(t, err)
	// With the versions spelt out, as `go mod tidy` would leave them, go needs no network.
	requirements, err := os.ReadFile(filepath.Join(root, "go.mod"))
	must(t, err)
	outside := t.TempDir()
	write := func(name, content string) {
		must(t, os.WriteFile(filepath.Join(outside, name), []byte(content), 0o600))
	}
	write("go.sum", string(sums))
	write("go.mod", strings.Replace(string(requirements), module, "example.com/outside", 1)+
		fmt.Sprintf("require %[1]s v0.0.0\nreplace %[1]s => %[2]q\n", module, root))
	linkedBy := func(packages ...string) string {
		source := "package main\n"
		for _, name := range packages {
			source += fmt.Sprintf("import _ %q\n", module+"/pkg/"+name)
		}
		write("main.go", source+"func main() {}\n")
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", ".")
		list.Dir = outside
		output, err := list.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}

	linked := linkedBy("controllers/balancer", "manager")
	for _, unwanted := range []string{vpa, serviceLB, "k8s.io/kubernetes/", "sigs.k8s.io/karpenter/", "sigs.k8s.io/controller-runtime"} {
		if strings.Contains(linked, unwanted) {
			t.Errorf("the Balancer and its host link %s", unwanted)
		}
	}
	linked = linkedBy("controllers/vpaadmission", "controllers/servicelb")
	if !strings.Contains(linked, vpa) || !strings.Contains(linked, serviceLB) {
		t.Errorf("the check is blind: it does not see %s and %s where they are imported", vpa, serviceLB)
	}
}
