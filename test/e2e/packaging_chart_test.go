//go:build packaging

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// helm runs Helm in the repository's root, on the release's namespace. Without a kubeconfig it has no cluster.
func helm(t *testing.T, kubeconfig string, args ...string) (string, error) {
	t.Helper()
	return helmIn(t, kubeconfig, harness.ManagerNamespace, args...)
}

func helmIn(t *testing.T, kubeconfig, namespace string, args ...string) (string, error) {
	t.Helper()
	root, err := harness.RepoPath()
	must(t, err)
	command := exec.CommandContext(t.Context(), "helm", append(args, "--namespace="+namespace)...)
	command.Dir, command.Env = root, []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("helm %v: %w: %s", args, err, output)
	}
	return string(output), nil
}

func (s *scenario) helmUpgrade(args ...string) {
	s.t.Helper()
	_, err := helm(s.t, s.Kubeconfig, append([]string{"upgrade", "balancer-manager", "deploy/chart", "--install", "--create-namespace"}, args...)...)
	must(s.t, err)
}

// TestPackagingChartLifecycle follows docs/install.md, with Helm.
func TestPackagingChartLifecycle(t *testing.T) {
	t.Parallel()
	s := newInstallScenario(t)
	must(t, s.ApplyFiles(s.ctx, "", "test/e2e/testdata/earlier-crd.yaml"))
	untouched := s.createBalancedService()
	refusals := s.recordRefusals()
	s.kubectl("create", "namespace", harness.ManagerNamespace)
	s.kubectl("label", "namespace", harness.ManagerNamespace, "pod-security.kubernetes.io/enforce=restricted")

	s.helmUpgrade("--take-ownership", "--force-conflicts")
	manager := s.startInstalledManager()
	s.waitBalancer("web", isBalanced)
	s.requirePoliciesWellTyped()
	manager.Stop()

	s.helmUpgrade("--set=useServiceAccountCredentials=true,controllers.vpaAdmission.enabled=true")
	s.waitAccess(harness.ManagerUser, "update", "apps", "deployments/scale", false)
	manager = s.startInstalledManager(s.vpaArgs()...)
	s.waitManagerActs()
	s.createSpreadService()
	s.kubectl("wait", "--for=create", "mutatingwebhookconfiguration/vpa-webhook-config", "--timeout="+harness.Patience.String())
	s.kubectl("wait", "--for=create", "lease/vpa-admission-controller", "--namespace=kube-system", "--timeout="+harness.Patience.String())
	refusals.requireNone()
	for _, controller := range []string{"balancer", "spread", "log-level", "vpa-admission"} {
		requests, err := refusals.log.Requests("system:serviceaccount:" + harness.ManagerNamespace + ":" + controller + "-controller")
		if len(requests) == 0 {
			t.Errorf("%s-controller made no request under its own name (%v)", controller, err)
		}
	}

	manager.Stop()
	for range 2 {
		_, err := helm(t, s.Kubeconfig, "uninstall", "balancer-manager", "--ignore-not-found")
		must(t, err)
	}
	s.requireUninstalled()
	untouched()

	// What an uninstall keeps does not stand in the way of the next install.
	s.helmUpgrade()
}

// vpaArgs mounts the chart's certificate as the Deployment would, and keeps the webhook on loopback.
// It serves only a namespace that has no pods, since the certificate is for the Service.
func (s *scenario) vpaArgs() []string {
	s.t.Helper()
	secret, err := s.Client.CoreV1().Secrets(harness.ManagerNamespace).Get(s.ctx, "vpa-webhook-tls", metav1.GetOptions{})
	must(s.t, err)
	port, err := harness.FreePort()
	must(s.t, err)
	args := []string{
		"--vpa-bind-address=" + harness.Loopback, "--vpa-port=" + strconv.Itoa(port), "--vpa-shutdown-delay=0s",
		"--vpa-register-by-url", "--vpa-webhook-address=https://" + harness.Address(port), "--vpa-object-namespace=default",
	}
	for flag, key := range map[string]string{"client-ca-file": "ca.crt", "tls-cert-file": "tls.crt", "tls-private-key": "tls.key"} {
		path := filepath.Join(s.t.TempDir(), key)
		must(s.t, os.WriteFile(path, secret.Data[key], 0o600))
		args = append(args, "--vpa-"+flag+"="+path)
	}
	return args
}

func (s *scenario) requirePoliciesWellTyped() {
	s.t.Helper()
	for _, resource := range []string{"balancers", "spreads"} {
		eventually(s.t, func() error {
			policy, err := s.Client.AdmissionregistrationV1().ValidatingAdmissionPolicies().Get(s.ctx, resource+"."+v1alpha1.GroupName, metav1.GetOptions{})
			if err == nil && (policy.Status.TypeChecking == nil || len(policy.Status.TypeChecking.ExpressionWarnings) > 0) {
				return fmt.Errorf("type checking of %s: %+v", policy.Name, policy.Status.TypeChecking)
			}
			return err
		})
	}
}

func TestPackagingRolesFollowValues(t *testing.T) {
	t.Parallel()
	s := newScenarioOn(t, newCluster(t, harness.Options{}))
	type access struct{ verb, group, resource string }
	var (
		scale   = access{"update", "apps", "deployments/scale"}
		pods    = access{"list", "", "pods"}
		nodes   = access{"list", "", "nodes"}
		evict   = access{"delete", "", "pods"}
		migrate = access{"delete", "apps", "deployments"}
		mice    = access{"update", "example.com", "mice/scale"}
		limits  = access{"list", "", "limitranges"}
		never   = []access{
			{"get", "", "secrets"}, {"list", "", "configmaps"}, {"update", "", "nodes"}, {"create", "", "serviceaccounts/token"},
			{"create", "apps", "deployments"}, {"update", "apps", "deployments"}, {"patch", "apps", "deployments"},
			{"update", "admissionregistration.k8s.io", "mutatingwebhookconfigurations"},
		}
	)
	for _, test := range []struct {
		values  string
		allowed []access
	}{
		{"", []access{scale, pods, nodes, evict, migrate}},
		{"controllers.spread.enabled=false", []access{scale, pods, nodes}},
		{"controllers.balancer.enabled=false,controllers.spread.migration=false", []access{pods, nodes, evict}},
		{"controllers.balancer.enabled=false,controllers.spread.enabled=false", []access{pods, nodes}},
		{"controllers.balancer.enabled=false,controllers.spread.enabled=false,controllers.evacuation.enabled=false," +
			"controllers.vpaAdmission.enabled=true", []access{limits}},
		{"useServiceAccountCredentials=true", []access{pods, nodes}},
		{"controllers.balancer.extraTargetKinds[0].group=example.com,controllers.balancer.extraTargetKinds[0].kind=Mouse," +
			"controllers.balancer.extraTargetKinds[0].resource=mice", []access{scale, pods, nodes, evict, migrate, mice}},
	} {
		t.Log("values:", test.values)
		s.helmUpgrade("--reset-values", "--set="+test.values)
		for _, a := range append(never, scale, pods, nodes, evict, migrate, mice, limits) {
			s.waitAccess(harness.ManagerUser, a.verb, a.group, a.resource, slices.Contains(test.allowed, a))
		}
	}

	// The policy learns the irregular plural from the same value.
	author := s.newAuthor(allowing("update", "example.com", "mice/scale")...)
	eventually(t, func() error { return author.tryBalancer(numberedReferences("example.com/v1", "Mouse", 2)) })
	checkVerdict(t, "another kind", author.tryBalancer(numberedReferences("example.com/v1", "Rat", 2)), "rats.example.com")
}

func TestPackagingChartTakesOverUpstreamsCRD(t *testing.T) {
	t.Parallel()
	upstream, err := harness.RepoPath("../shared/upstream")
	must(t, err)
	if _, err := os.Stat(upstream); errors.Is(err, os.ErrNotExist) {
		t.Skipf("upstream's CRD and examples are not in %s", upstream)
	}
	s := newScenarioOn(t, newCluster(t, harness.Options{}))
	must(t, s.ApplyFiles(s.ctx, "", filepath.Join(upstream, "crd.yaml")))
	must(t, s.ApplyFiles(s.ctx, s.namespace, filepath.Join(upstream, "nginx-priority.yaml")))
	before := s.balancer("nginx")

	s.helmUpgrade("--take-ownership", "--force-conflicts")
	eventually(t, func() error {
		_, err := s.Kubectl(s.ctx, "patch", "balancer/nginx", "--namespace="+s.namespace, "--type=merge", `--patch={"spec":{"suspend":true}}`)
		if err == nil && !s.balancer("nginx").Spec.Suspend {
			return errors.New("the CRD does not store our fields")
		}
		return err
	})
	if after := s.balancer("nginx"); after.UID != before.UID {
		t.Errorf("the Balancer was replaced")
	}
}

func TestPackagingChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		"replica=3":                        "replica",
		"replicas=-1":                      "replicas",
		"controllers.balancr.enabled=true": "balancr",
		"controllers.balancer.nodeSignals={spot}":    "nodeSignals",
		"image.repository=registry.invalid/image:v1": "repository",
		"controllers.spread.webhookPort=0":           "webhookPort",
		"logging.format=yaml":                        "format",
		"controllers.balancer.enabled=false,controllers.spread.enabled=false,controllers.spreadPolicy.enabled=false,controllers.evacuation.enabled=false,controllers.logLevel.enabled=false": "at least one",
	} {
		_, err := helm(t, "", "template", "deploy/chart", "--set="+values)
		// The error begins with the arguments, which name the cause too.
		if _, message, _ := strings.Cut(fmt.Sprint(err), "Error:"); !strings.Contains(message, cause) {
			t.Errorf("%s: got %v, want an error that names %q", values, err, cause)
		}
	}
}
