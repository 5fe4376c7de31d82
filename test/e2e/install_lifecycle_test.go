package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// TestSwitchUpgradeAndUninstall follows docs/install.md, with kubectl.
func TestSwitchUpgradeAndUninstall(t *testing.T) {
	t.Parallel()
	s := newInstallScenario(t)
	must(t, s.ApplyFiles(s.ctx, "", "test/e2e/testdata/earlier-crd.yaml"))
	untouched := s.createBalancedService()
	refusals := s.recordRefusals()

	must(t, s.Install(s.ctx))
	manager := s.startInstalledManager()
	s.waitBalancer("web", isBalanced)
	s.createSpreadService()

	// An upgrade applies the manifests again, and replaces the pods one at a time.
	must(t, s.Install(s.ctx))
	successor := s.startInstalledManager()
	manager.Stop()
	s.waitManagerActs()
	refusals.requireNone()

	successor.Stop()
	s.uninstall()
	s.requireUninstalled()
	untouched()
}

// uninstall removes what deploy/install.yaml has installed.
func (s *scenario) uninstall() {
	s.t.Helper()
	manifest, err := harness.RepoPath("deploy/install.yaml")
	must(s.t, err)
	_, err = s.Kubectl(s.ctx, "delete", "--filename="+manifest, "--selector=app.kubernetes.io/name=balancer-manager", "--ignore-not-found")
	must(s.t, err)
}

// tryCRDsKept fails unless the API server refuses to delete a CRD of ours.
func (s *scenario) tryCRDsKept() error {
	if _, err := s.Kubectl(s.ctx, "delete", "crd/balancers."+v1alpha1.GroupName, "--dry-run=server"); !strings.Contains(fmt.Sprint(err), "this CRD is kept") {
		return errors.Join(errors.New("deleting the CRD is not refused"), err)
	}
	return nil
}

// waitCRDsKept waits for the API server to load the policy.
func (s *scenario) waitCRDsKept() {
	s.t.Helper()
	eventually(s.t, s.tryCRDsKept)
}

// deleteCRD deletes one of our CRDs, past the policy that keeps it.
func (s *scenario) deleteCRD(resource string) {
	s.t.Helper()
	name := "crd/" + resource + "." + v1alpha1.GroupName
	s.kubectl("annotate", name, "helm.sh/resource-policy-")
	s.kubectl("delete", name)
}

// newInstallScenario has a cluster of its own, with nothing installed.
func newInstallScenario(t *testing.T) *scenario {
	t.Helper()
	return newScenarioOn(t, newCluster(t, harness.Options{
		Controllers: []string{"deployment-controller", "replicaset-controller", "garbage-collector-controller", "validatingadmissionpolicy-status-controller"},
		Scheduler:   true,
		Audit:       true,
		Zones:       []harness.ZoneOptions{{Name: zoneA}},
	}))
}

// createBalancedService leaves the Balancer "web" and its Deployments as upstream's controller
// would. The function that it returns fails the test if they have since been resized or replaced.
func (s *scenario) createBalancedService() (requireUntouched func()) {
	s.t.Helper()
	s.create(fixture.Deployment("a").Replicas(4), fixture.Deployment("b").Replicas(1))
	s.apply(`
apiVersion: balancer.x-k8s.io/v1alpha1
kind: Balancer
metadata: {name: web}
spec:
  replicas: 5
  selector: {matchLabels: {app: web}}
  targets:
  - {name: a, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
  - {name: b, scaleTargetRef: {apiVersion: apps/v1beta2, kind: deployment, name: b}}
  policy:
    policyName: proportional
    proportions: {targetProportions: {a: 70, b: 30}}
    fallback: {startupTimeoutSeconds: 600}
`)
	s.kubectl("patch", "balancer/web", "--subresource=status", "--type=merge", `--patch={"status":{"replicas":5,"selector":"app=web"}}`)
	s.waitRunning(split{"a": 4, "b": 1})
	scales, before := s.recordScales(), s.balancer("web")
	return func() {
		s.t.Helper()
		scales.requireSizes("a", 4)
		scales.requireSizes("b", 1)
		if after := s.balancer("web"); after.UID != before.UID || after.Generation != before.Generation {
			s.t.Errorf("the Balancer was replaced or changed: %+v", after)
		}
	}
}

// createSpreadService makes the Spread "shop", with two Ready pods.
func (s *scenario) createSpreadService() {
	s.t.Helper()
	s.create(fixture.Deployment("shop").Label(fixture.AppLabel, "shop").Replicas(2))
	s.apply(`{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Spread, metadata: {name: shop}, spec: {workloadRef: {name: shop}, pools: [{name: all}]}}`)
	s.kubectl("wait", "spread/shop", "--for=condition=Ready", "--timeout="+harness.Patience.String())
}

// waitManagerActs waits for the manager to serve a new Balancer. By then it has seen the older ones.
func (s *scenario) waitManagerActs() {
	s.t.Helper()
	other := newScenarioOn(s.t, s.Cluster)
	other.create(fixture.Deployment("a"), fixture.Deployment("b"), fixture.Balancer("web", "a", "b").Replicas(2))
	other.waitRunning(split{"a": 1, "b": 1})
	other.waitBalancer("web", isBalanced)
}

// startInstalledManager waits until the installed Deployment's pods have been admitted and placed,
// and then runs the binary in their stead: with their arguments and their ServiceAccount's token.
func (s *scenario) startInstalledManager(extraArgs ...string) *harness.Process {
	s.t.Helper()
	var deployment *appsv1.Deployment
	eventually(s.t, func() (err error) {
		deployment, err = s.Client.AppsV1().Deployments(harness.ManagerNamespace).Get(s.ctx, "balancer-manager", metav1.GetOptions{})
		if err == nil && (deployment.Status.ObservedGeneration != deployment.Generation || deployment.Status.UpdatedReplicas != 2 || deployment.Status.Replicas != 2 || deployment.Status.ReadyReplicas != 2) {
			return fmt.Errorf("want two current pods of the manager, got %+v", deployment.Status)
		}
		return err
	})
	pod := deployment.Spec.Template.Spec
	kubeconfig, err := s.ServiceAccountKubeconfig(s.ctx, harness.ManagerNamespace, pod.ServiceAccountName)
	must(s.t, err)
	args := slices.Concat(pod.Containers[0].Args, harness.PatientLease(), extraArgs)
	return startManager(s.t, s.Cluster, harness.ManagerOptions{Kubeconfig: kubeconfig, Args: args})
}

// refusalRecording finds requests of the manager's ServiceAccounts that their roles do not allow.
type refusalRecording struct {
	t   *testing.T
	log *harness.AuditLog
}

func (s *scenario) recordRefusals() refusalRecording {
	s.t.Helper()
	log, err := s.AuditLog()
	must(s.t, err)
	return refusalRecording{s.t, log}
}

func (r refusalRecording) requireNone() {
	r.t.Helper()
	requests, err := r.log.Requests("")
	must(r.t, err)
	if len(requests) == 0 {
		r.t.Fatal("the audit log is empty")
	}
	for _, request := range requests {
		if request.ResponseStatus != nil && request.ResponseStatus.Code == http.StatusForbidden {
			r.t.Fatalf("%s was refused %s %s", request.User.Username, request.Verb, request.RequestURI)
		}
	}
}

// requireUninstalled checks that the manager, its rights and its webhook are gone, and that the
// Spread and its pods are not.
func (s *scenario) requireUninstalled() {
	s.t.Helper()
	const kinds = "deployments,serviceaccounts,services,poddisruptionbudgets,roles,rolebindings,clusterroles,clusterrolebindings," +
		"priorityclasses,validatingadmissionpolicies,validatingadmissionpolicybindings,mutatingwebhookconfigurations"
	for object := range strings.FieldsSeq(s.kubectl("get", kinds, "--all-namespaces", "--output=name")) {
		if strings.Contains(object, "balancer") && !strings.HasSuffix(object, "/crds."+v1alpha1.GroupName) {
			s.t.Errorf("%s is left", object)
		}
	}
	must(s.t, s.tryCRDsKept())
	s.waitRunning(split{"shop": 2})
	// Nothing waits for the manager.
	s.kubectl("delete", "spread/shop", "--timeout="+harness.Patience.String())
}
