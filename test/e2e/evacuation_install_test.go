package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	typed "github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned/typed/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestEvacuationIsValidated(t *testing.T) {
	s := newEvacuationScenario(t)
	const zone = "nodeSelector: {matchLabels: {zone: a}}"
	for spec, want := range map[string]string{
		"":                 "nodeSelector: Required",
		"nodeSelector: {}": "would select every node",
		"nodeSelector: {matchExpressions: [{key: zone, operator: In}]}":              "must be In or NotIn with values",
		"nodeSelector: {matchExpressions: [{key: zone, operator: Gt, values: [a]}]}": "must be In or NotIn with values",
		zone + ", expireAfter: 2d":          "as in 90m or 2h",
		zone + ", expireAfter: -1h":         "as in 90m or 2h",
		zone + ", expireAfter: 0s":          "at least 1s",
		zone + ", expireAfter: 9999999999h": "spec.expireAfter",
		zone + ", expireAfter: 1h30m":       "created",
	} {
		manifest := fmt.Sprintf("{apiVersion: %s, kind: Evacuation, metadata: {name: x}, spec: {%s}}", v1alpha1.SchemeGroupVersion, spec)
		output, err := s.KubectlWithInput(s.ctx, strings.NewReader("---\n"+manifest), "create", "--dry-run=server", "-f", "-")
		if got := fmt.Sprint(output, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %q", spec, got, want)
		}
	}

	name := s.evacuate("a")
	s.kubectl("patch", "evacuation", name, "--type=merge", `--patch={"spec":{"nodeSelector":{"matchLabels":{"not a key":"a"}}}}`)
	s.waitEvacuation(name, v1alpha1.ReasonInvalidSpec)
}

func TestEvacuationNeedsTheRightToTaint(t *testing.T) {
	s := newEvacuationScenario(t)
	name := s.evacuate("a")
	dry := []string{metav1.DryRunAll}
	for user, test := range map[string]struct {
		rules   []rbacv1.PolicyRule
		allowed bool
	}{
		"reads":    {allowing("get", "", "nodes"), false},
		"one-node": {allowing("patch", "", "nodes", "zone-a-0"), false},
		"patches":  {allowing("patch", "", "nodes"), true},
		"updates":  {allowing("update", "", "nodes"), true},
	} {
		role := metav1.ObjectMeta{Name: s.zoneName(user)}
		_, roleErr := s.Client.RbacV1().ClusterRoles().Create(s.ctx,
			&rbacv1.ClusterRole{ObjectMeta: role, Rules: append(test.rules, allowing("*", v1alpha1.GroupName, "evacuations")...)}, metav1.CreateOptions{})
		_, bindingErr := s.Client.RbacV1().ClusterRoleBindings().Create(s.ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: role, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}},
		}, metav1.CreateOptions{})
		config := rest.CopyConfig(s.Config)
		config.Impersonate.UserName = role.Name
		client, err := typed.NewForConfig(config)
		must(t, errors.Join(roleErr, bindingErr, err))

		// The API server takes a moment to load roles and policies.
		eventually(t, func() error {
			e, err := client.Evacuations().Get(s.ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			e.Labels = map[string]string{"team": "a"}
			if _, err := client.Evacuations().Update(s.ctx, e, metav1.UpdateOptions{DryRun: dry}); err != nil {
				return fmt.Errorf("%s may not label it: %w", user, err)
			}
			owned := e.DeepCopy()
			owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: s.namespace, UID: "1"}}
			_, ownErr := client.Evacuations().Update(s.ctx, owned, metav1.UpdateOptions{DryRun: dry})
			e.Spec.NodeSelector.MatchLabels["more"] = "nodes"
			_, updateErr := client.Evacuations().Update(s.ctx, e, metav1.UpdateOptions{DryRun: dry})
			_, createErr := client.Evacuations().Create(s.ctx, &v1alpha1.Evacuation{ObjectMeta: role, Spec: e.Spec}, metav1.CreateOptions{DryRun: dry})
			deleteErr := client.Evacuations().Delete(s.ctx, name, metav1.DeleteOptions{DryRun: dry})
			for verb, err := range map[string]error{"update": updateErr, "give it an owner": ownErr, "create": createErr, "delete": deleteErr} {
				if refused := apierrors.IsForbidden(err) && strings.Contains(err.Error(), "may not taint nodes"); test.allowed && err != nil || !test.allowed && !refused {
					return errors.Join(fmt.Errorf("%s is allowed to %s: want %t", user, verb, test.allowed), err)
				}
			}
			return nil
		})
	}
}

func TestEvacuationAfterAPartialUpgrade(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t, harness.Options{Controllers: harness.DefaultControllers(), Scheduler: true})
	must(t, cluster.InstallReleased(t.Context()))
	manager := startManager(t, cluster, harness.ManagerOptions{Args: []string{"--leader-elect=false"}})
	s := newScenarioOn(t, cluster)
	site := s.addSite("one-a")
	s.addSite("two-b")
	s.create(s.deploymentOn("a", sitePool, "one"), s.deploymentOn("b", sitePool, "two"), fixture.Balancer("web", "a", "b").Replicas(4).Fallback(quickReturn))
	s.waitRunning(split{"a": 2, "b": 2})
	waitLog(t, manager, "Evacuations have no effect until their CRD is installed")

	// Without the CRD, the plugin has only the taint.
	evacuate := "evacuate " + s.sitesIn("a").String()
	s.pluginExits(1, evacuate+" --for=1h", "--for needs an Evacuation, but this cluster has no Evacuation CRD")
	s.pluginExits(0, evacuate+" --timeout=2m", "Warning: only the taint is used", `4/4 +Covered`)
	s.pluginExits(0, evacuate+" --undo", "Removed the taint")
	s.waitRunning(split{"a": 2, "b": 2})

	// With the CRD but not the roles, a new manager also starts.
	must(t, cluster.ApplyFiles(s.ctx, "", "deploy/crds/balancer.x-k8s.io_evacuations.yaml"))
	name := s.evacuate("a")
	must(t, manager.Restart(s.ctx))
	waitLog(t, manager, "evacuations.balancer.x-k8s.io is forbidden")
	s.scaleBalancer("web", 2)
	s.waitRunning(split{"a": 1, "b": 1})
	s.scaleBalancer("web", 4)

	must(t, cluster.Install(s.ctx))
	s.waitRunning(split{"a": 0, "b": 4})
	s.waitBalancer("web", hasTargetReason("a", v1alpha1.TargetEvacuated))

	// A new manager starts no probe, and removes the taint of an Evacuation that went while it was away.
	scales := s.recordScales()
	must(t, manager.Restart(s.ctx))
	s.scaleBalancer("web", 6)
	s.waitRunning(split{"a": 0, "b": 6})
	scales.requireSizes("a", 0)
	manager.Kill()
	s.kubectl("delete", "evacuation", name)
	must(t, manager.Start(s.ctx))
	s.waitTainted(site, false)
	s.waitRunning(split{"a": 3, "b": 3})

	s.kubectl("patch", "clusterrole", "balancer-manager:evacuation-controller", "--type=json", `--patch=[{"op":"remove","path":"/rules/2"}]`)
	s.waitAccess(harness.ManagerUser, "patch", "", "nodes", false)
	s.waitEvacuation(s.evacuate("a"), v1alpha1.ReasonTaintFailed)

	eventually(t, func() error {
		_, err := s.Kubectl(s.ctx, "delete", "crd", "evacuations."+v1alpha1.GroupName, "--dry-run=server")
		if err == nil || !strings.Contains(err.Error(), "this CRD is kept") {
			return errors.Join(errors.New("the CRD is not protected"), err)
		}
		return nil
	})
}
