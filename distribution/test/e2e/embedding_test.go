package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestCustomManagerExample(t *testing.T) {
	example := startExample(t, cluster, harness.ManagerOptions{
		Folder: "examples/embedding/custom-manager",
		Args:   append(harness.PatientLease(), "--leader-elect-resource-name=balancer-manager"),
	})
	namespace := newNamespace(t, "embedded")
	apply(t, namespace, "%s", deployment("a", 0, onSteadyNode)+deployment("b", 0, onSteadyNode)+balancer(3, map[string]int{"a": 2, "b": 1}))
	awaitReadyPods(t, namespace, map[string]int{"a": 2, "b": 1})
	kubectl(t, "scale", "--namespace="+namespace, "balancer/web", "--replicas=6")
	awaitReadyPods(t, namespace, map[string]int{"a": 4, "b": 2})
	awaitLog(t, example, `node="`+steadyZone+`-0"`)
}

// startExample runs a program until the test ends.
func startExample(t *testing.T, on *harness.Cluster, options harness.ManagerOptions) *harness.Process {
	t.Helper()
	example, err := on.StartManager(t.Context(), options)
	must(t, err)
	t.Cleanup(func() {
		example.Stop()
		if t.Failed() {
			t.Log(example.LogTail(30))
		}
	})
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
