package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
	typed "github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned/typed/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// anywhere returns a Spread that any node suits.
func anywhere() fixture.SpreadBuilder { return fixture.BuildSpread("web", v1alpha1.Pool{Name: "all"}) }

func TestSpreadPolicyFollowsWorkloadsAndNamespaces(t *testing.T) {
	s := newScenario(t)
	policy := s.spreadPolicy("", anywhere())
	policy.Spec.NamespaceSelector.MatchLabels = map[string]string{"fleet": s.namespace}
	policy.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "front"}}
	name := s.createSpreadPolicy(policy)
	kept := "web.deployment=" + name
	// The labels of its pods do not count.
	s.create(fixture.Deployment("web"), fixture.Deployment("db").Label("tier", "front"))
	s.kubectl("label", "deployment/web", "tier=front")
	s.waitSpreadPolicy(name, hasPolicyCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonNoWorkloads))

	s.kubectl("label", "namespace", s.namespace, "fleet="+s.namespace)
	s.waitSpreadsKept(kept)
	s.waitSpreadPolicy(name, hasWorkloadCounts(1, 1, 0, 0))
	if got := strings.Join(strings.Fields(s.kubectl("get", "spreadpolicies", name)), " "); !strings.HasPrefix(got,
		"NAME MATCHED BALANCED DEGRADED LEFT OUT STATUS AGE "+name+" 1 1 0 0 Balanced ") {
		t.Errorf("kubectl get shows %q", got)
	}

	s.kubectl("patch", "spread/web.deployment", "--type=merge", `--patch={"spec":{"pools":[{"name":"edited"}]}}`)
	s.kubectl("wait", "spread/web.deployment", "--for=jsonpath={.spec.pools[0].name}=all", "--timeout="+harness.Patience.String())
	s.kubectl("delete", "spread/web.deployment", "--wait=false")
	s.waitSpreadsKept(kept)

	s.kubectl("label", "deployment/db", "tier=front")
	s.kubectl("delete", "deployment/web")
	s.waitSpreadsKept("db.deployment=" + name)
	s.kubectl("label", "namespace", s.namespace, "fleet-")
	s.waitSpreadsKept()
}

func TestSpreadPolicyLeavesOutWhatItShouldNotTouch(t *testing.T) {
	s := newScenario(t)
	notOnSpot := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: sitePool, Operator: "NotIn", Values: []string{"spot"}}}}},
	}}}
	s.create(fixture.Deployment("web"), fixture.Deployment("shy"), fixture.Deployment("a"), fixture.Deployment("b"),
		fixture.Deployment("selects").Pod(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{sitePool: "regular"} }),
		fixture.Deployment("avoids").Pod(func(pod *corev1.PodSpec) { pod.Affinity = notOnSpot }))
	name := s.createSpreadPolicy(s.spreadPolicy("", regularAndSpot(3, 7)))
	all := []string{"web.deployment=" + name, "shy.deployment=" + name, "a.deployment=" + name, "b.deployment=" + name}
	s.waitSpreadsKept(all...)

	// The own Spread is the newer one, and must not for a moment be told that its workload is taken.
	spreads := record[*v1alpha1.Spread](s, s.Balancers.BalancerV1alpha1().RESTClient(), "spreads")
	s.create(anywhere(), fixture.Balancer("ab", "a", "b").Replicas(0))
	s.kubectl("annotate", "deployment/shy", v1alpha1.OptOutAnnotation+"=true")
	s.waitSpreadsKept("web")
	s.waitSpreadPolicy(name, leavesOut(map[string]v1alpha1.LeftOutReason{
		"web": v1alpha1.LeftOutOwnSpread, "shy": v1alpha1.LeftOutOptedOut, "a": v1alpha1.LeftOutBalancerTarget, "b": v1alpha1.LeftOutBalancerTarget,
		"selects": v1alpha1.LeftOutPlacementConflict, "avoids": v1alpha1.LeftOutPlacementConflict,
	}))
	s.waitSpreadPolicy(name, hasWorkloadCounts(6, 0, 0, 6))
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonBalanced)
	for _, state := range spreads.history() {
		if own := state["web"]; own != nil && strings.Contains(fmt.Sprint(own.Status.Conditions), v1alpha1.ReasonWorkloadTaken) {
			t.Fatalf("the workload's own Spread had %v", own.Status.Conditions)
		}
	}

	s.kubectl("delete", "spread/web", "balancer/ab")
	s.kubectl("annotate", "deployment/shy", v1alpha1.OptOutAnnotation+"-")
	s.waitSpreadsKept(all...)
}

func TestTheOlderOfTwoSpreadPoliciesWins(t *testing.T) {
	s := newScenario(t)
	s.create(fixture.Deployment("web"))
	older := s.createSpreadPolicy(s.spreadPolicy("-z", anywhere()))
	// Creation times are in seconds, and a tie would go to the first name.
	s.waitSpreadsKept("web.deployment=" + older)
	consistently(t, time.Second, func() error { return s.checkSpreadsKept("web.deployment=" + older) })
	newer := s.createSpreadPolicy(s.spreadPolicy("-a", overZones()))
	overlapping := func(message string) func(*v1alpha1.SpreadPolicyStatus) error {
		return hasPolicyCondition(v1alpha1.ConditionOverlapping, true, v1alpha1.ReasonOldestPolicyWins, message)
	}
	s.waitSpreadPolicy(newer, overlapping("SpreadPolicy "+older+" manages 1 workload"))
	s.waitSpreadPolicy(older, overlapping("this policy manages 1 workload that SpreadPolicy "+newer))
	s.waitSpreadPolicy(newer, leavesOut(map[string]v1alpha1.LeftOutReason{"web": v1alpha1.LeftOutOtherPolicy}))
	s.waitSpreadsKept("web.deployment=" + older)

	s.kubectl("delete", "spreadpolicy", older)
	s.waitSpreadsKept("web.deployment=" + newer)
	s.waitSpreadPolicy(newer, hasWorkloadCounts(1, 1, 0, 0))
	s.waitSpreadPolicy(newer, hasPolicyCondition(v1alpha1.ConditionOverlapping, false, v1alpha1.ReasonCompleted))
}

func TestSpreadPolicyKeepsItsSpreadsThroughAMistakeAndLetsThemBeOrphaned(t *testing.T) {
	s := newScenario(t)
	s.create(fixture.Deployment("web"))
	name := s.createSpreadPolicy(s.spreadPolicy("", anywhere()))
	s.waitSpreadsKept("web.deployment=" + name)
	identity := func() string {
		return s.kubectl("get", "spread/web.deployment", "--output=jsonpath={.metadata.uid} {.metadata.generation}")
	}
	before := identity()

	s.editSpreadPolicy(name, func(spec *v1alpha1.SpreadPolicySpec) {
		spec.Template.Pools[0].Patch = &runtime.RawExtension{Raw: []byte(`{"spec": {"nodeName": "a"}}`)}
	})
	s.waitSpreadPolicy(name, hasPolicyCondition(v1alpha1.ConditionStalled, true, v1alpha1.ReasonInvalidSpec, "spec.template.pools[0].patch"))
	s.editSpreadPolicy(name, func(spec *v1alpha1.SpreadPolicySpec) { spec.Template.Pools[0].Patch = nil })
	s.waitSpreadPolicy(name, hasWorkloadCounts(1, 1, 0, 0))

	s.kubectl("delete", "spreadpolicy", name, "--cascade=orphan", "--timeout="+harness.Patience.String())
	successor := s.createSpreadPolicy(s.spreadPolicy("-next", anywhere()))
	s.waitSpreadPolicy(successor, leavesOut(map[string]v1alpha1.LeftOutReason{"web": v1alpha1.LeftOutOwnSpread}))
	if after := identity(); after != before {
		t.Errorf("the Spread's UID and generation were %s, and are %s", before, after)
	}
}

func TestSpreadPolicySaysThatAQuotaRefusesASpread(t *testing.T) {
	s := newScenario(t)
	s.kubectl("create", "quota", "spreads", "--hard=count/spreads.balancer.x-k8s.io=0")
	eventually(t, func() error {
		_, err := s.Balancers.BalancerV1alpha1().Spreads(s.namespace).Create(s.ctx, anywhere().Spread, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("the quota is not in force"), err)
		}
		return nil
	})
	s.create(fixture.Deployment("web"))
	name := s.createSpreadPolicy(s.spreadPolicy("", anywhere()))
	s.waitSpreadPolicy(name, hasPolicyCondition(v1alpha1.ConditionReady, false, v1alpha1.ReasonSpreadRefused, s.namespace+"/web", "quota"))
	s.waitSpreadPolicy(name, leavesOut(map[string]v1alpha1.LeftOutReason{"web": v1alpha1.LeftOutSpreadRefused}))
	s.kubectl("delete", "quota", "spreads")
	s.waitSpreadPolicy(name, hasWorkloadCounts(1, 1, 0, 0))
}

// This begins as after an upgrade of the image alone, and goes on with a policy for all namespaces.
func TestSpreadPolicyOverAWholeCluster(t *testing.T) {
	t.Parallel()
	s := newScenarioOn(t, newCluster(t, harness.Options{}))
	const role = "clusterrolebinding/balancer-manager:spread-policy-controller"
	must(t, s.Install(s.ctx))
	s.deleteCRD("spreadpolicies")
	s.kubectl("delete", role)
	manager := startManager(t, s.Cluster, harness.ManagerOptions{Args: []string{"--leader-elect=false"}})
	waitLog(t, manager, `cannot list resource \"spreadpolicies\"`)
	s.create(fixture.Deployment("own"), fixture.BuildSpread("own", v1alpha1.Pool{Name: "all"}),
		fixture.Deployment("a"), fixture.Deployment("b"), fixture.Balancer("ab", "a", "b").Replicas(2))
	s.waitReplicas(split{"a": 1, "b": 1})
	s.waitNamedSpreadCondition("own", v1alpha1.ConditionStalled, false, v1alpha1.ReasonCompleted)
	s.planLive(`{apiVersion: balancer.x-k8s.io/v1alpha1, kind: SpreadPolicy, metadata: {name: all}, spec: {namespaceSelector: {}, template: {pools: [{name: all}]}}}`,
		"Warning: this cluster has no SpreadPolicy CRD", `/own +all +it has its own Spread`)
	s.kubectl("delete", "deployments,spreads,balancers", "--all")

	must(t, s.Install(s.ctx))
	system := *s
	system.namespace = metav1.NamespaceSystem
	system.create(fixture.Deployment("dns"))
	s.create(fixture.Deployment("web"))
	policy := s.spreadPolicy("", anywhere())
	policy.Spec.NamespaceSelector = &metav1.LabelSelector{}
	name := s.createSpreadPolicy(policy)
	s.waitSpreadPolicy(name, leavesOut(map[string]v1alpha1.LeftOutReason{"dns": v1alpha1.LeftOutSystemNamespace, "balancer-manager": v1alpha1.LeftOutManager}))
	s.waitSpreadsKept("web.deployment=" + name)
	system.waitSpreadsKept()

	s.editSpreadPolicy(name, func(spec *v1alpha1.SpreadPolicySpec) {
		spec.WorkloadKinds = []string{v1alpha1.DeploymentKind, v1alpha1.RolloutKind}
		spec.NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: []string{s.namespace, metav1.NamespaceSystem}},
		}
	})
	system.waitSpreadsKept("dns.deployment=" + name)
	s.waitSpreadPolicy(name, hasPolicyCondition(v1alpha1.ConditionReady, false, v1alpha1.ReasonWorkloadsUnreadable, "Rollout"))
	s.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: rollouts.argoproj.io},
  spec: {group: argoproj.io, scope: Namespaced, names: {kind: Rollout, plural: rollouts},
    versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	s.apply(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web}, spec: {workloadRef: {kind: Deployment, name: web}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: pinned}, spec: {template: {spec: {nodeName: one}}}}`)
	s.waitSpreadsKept("web.deployment="+name, "web.rollout="+name)
	s.waitSpreadPolicy(name, leavesOut(map[string]v1alpha1.LeftOutReason{"pinned": v1alpha1.LeftOutPlacementConflict}))

	// This cluster has no garbage collector.
	s.kubectl("delete", "spreadpolicy", name)
	s.waitSpreadsKept()
	system.waitSpreadsKept()
}

// The API server and the offline validation must refuse the same mistakes, and name the same field.
func TestSpreadPolicyMistakesAreRefused(t *testing.T) {
	s := newScenario(t)
	const all, pool = "namespaceSelector: {}, ", ", template: {pools: [{name: a}]}"
	for _, test := range [][2]string{
		{"selector: {}" + pool, "spec.namespaceSelector"},
		{"namespaceSelector: {matchExpressions: [{key: a, operator: in, values: [b]}]}" + pool, "spec.namespaceSelector.matchExpressions"},
		{all + "selector: {matchExpressions: [{key: a, operator: In}]}" + pool, "spec.selector.matchExpressions"},
		{all + "selector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}" + pool, "spec.selector.matchExpressions"},
		{all + "workloadKinds: [StatefulSet]" + pool, "spec.workloadKinds[0]"},
		{all + "template: {}", "spec.template.pools"},
		{all + "template: {pools: [{name: a}], policy: {policyName: priority, priorities: {targetOrder: [b]}}}", "spec.template.policy.priorities.targetOrder"},
		{all + "selector: {matchExpressions: [{key: a, operator: DoesNotExist}, {key: b, operator: NotIn, values: [c]}]}" + pool, ""},
	} {
		spec, field := test[0], test[1]
		object, policy := &unstructured.Unstructured{}, &v1alpha1.SpreadPolicy{}
		must(t, yaml.Unmarshal([]byte("{apiVersion: balancer.x-k8s.io/v1alpha1, kind: SpreadPolicy, metadata: {name: all}, spec: {"+spec+"}}"), object))
		must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, policy))
		_, err := s.Dynamic.Resource(v1alpha1.SchemeGroupVersion.WithResource("spreadpolicies")).Create(s.ctx, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		for who, err := range map[string]error{"the API server": err, "Validate": validation.ValidateSpreadPolicy(policy).ToAggregate()} {
			if (err == nil) != (field == "") || err != nil && !strings.Contains(err.Error(), field) {
				t.Errorf("{%s}: %s says %v, want an error for %q", spec, who, err, field)
			}
		}
	}
}

// newFleetAuthor makes a user who may write SpreadPolicies, and has rules in some namespaces, or in all for "".
func (s *scenario) newFleetAuthor(rules []rbacv1.PolicyRule, namespaces ...string) typed.SpreadPolicyInterface {
	s.t.Helper()
	user := "author-" + rand.String(10)
	grant := func(name, namespace string, rules []rbacv1.PolicyRule) {
		object, rbac := metav1.ObjectMeta{Name: name}, s.Client.RbacV1()
		role, subjects := rbacv1.RoleRef{Kind: "ClusterRole", Name: name}, []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
		_, err := rbac.ClusterRoles().Create(s.ctx, &rbacv1.ClusterRole{ObjectMeta: object, Rules: rules}, metav1.CreateOptions{})
		must(s.t, err)
		if namespace == "" {
			_, err = rbac.ClusterRoleBindings().Create(s.ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: object, RoleRef: role, Subjects: subjects}, metav1.CreateOptions{})
		} else {
			_, err = rbac.RoleBindings(namespace).Create(s.ctx, &rbacv1.RoleBinding{ObjectMeta: object, RoleRef: role, Subjects: subjects}, metav1.CreateOptions{})
		}
		must(s.t, err)
		there := *s
		there.namespace = namespace
		there.waitAccess(user, rules[0].Verbs[0], rules[0].APIGroups[0], rules[0].Resources[0], true)
	}
	grant(user, "", allowing("*", v1alpha1.GroupName, "spreadpolicies"))
	for _, namespace := range namespaces {
		grant(user+"-in-"+namespace, namespace, rules)
	}
	config := rest.CopyConfig(s.Config)
	config.Impersonate.UserName = user
	client, err := typed.NewForConfig(config)
	must(s.t, err)
	return client.SpreadPolicies()
}

func TestWritingASpreadPolicyNeedsPermissionToChangeItsWorkloads(t *testing.T) {
	s := newPolicyScenario(t)
	dryRun := []string{metav1.DryRunAll}
	var eight []string
	for range 8 {
		eight = append(eight, newScenarioOn(t, s.Cluster).namespace)
	}
	in := func(operator metav1.LabelSelectorOperator, names ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: corev1.LabelMetadataName, Operator: operator, Values: names}}}
	}
	policy := func(namespaces *metav1.LabelSelector, kinds ...string) *v1alpha1.SpreadPolicy {
		p := s.spreadPolicy("", anywhere())
		if p.Spec.WorkloadKinds = kinds; namespaces != nil {
			p.Spec.NamespaceSelector = namespaces
		}
		return p
	}
	create := func(author typed.SpreadPolicyInterface, p *v1alpha1.SpreadPolicy) error {
		_, err := author.Create(s.ctx, p, metav1.CreateOptions{DryRun: dryRun})
		return err
	}
	deployments := allowing("update", "apps", "deployments")
	stranger, scaler := s.newFleetAuthor(nil), s.newFleetAuthor(allowing("update", "apps", "deployments/scale"), "")
	local, global := s.newFleetAuthor(deployments, s.namespace), s.newFleetAuthor(deployments, "")
	// Patching is the last thing checked, so this one spends the most of the cost budget.
	regional := s.newFleetAuthor(append(allowing("patch", "apps", "deployments"), allowing("patch", "argoproj.io", "rollouts")...), eight...)
	eventually(t, func() error {
		if err := create(stranger, policy(nil)); !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("a user without permission to change workloads is not refused"), err)
		}
		return nil
	})

	const everywhere = "may not change all deployments.apps in all namespaces"
	here, byLabel := "all deployments.apps in namespace "+s.namespace, &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}
	both := []string{v1alpha1.DeploymentKind, v1alpha1.RolloutKind}
	checkVerdict(t, "no permission", create(stranger, policy(nil)), here)
	checkVerdict(t, "only scales", create(scaler, policy(nil)), here)
	checkVerdict(t, "its own namespace", create(local, policy(nil)), "")
	checkVerdict(t, "and another", create(local, policy(in("In", s.namespace, eight[0]))), "in namespace "+eight[0])
	checkVerdict(t, "all but its own", create(local, policy(in("NotIn", s.namespace))), everywhere)
	checkVerdict(t, "by label", create(local, policy(byLabel)), everywhere)
	checkVerdict(t, "by label, with permission everywhere", create(global, policy(byLabel)), "")
	checkVerdict(t, "all", create(global, policy(&metav1.LabelSelector{})), "")
	checkVerdict(t, "Rollouts too", create(global, policy(byLabel, both...)), "all rollouts.argoproj.io in all namespaces")
	checkVerdict(t, "seven namespaces", create(regional, policy(in("In", eight[:7]...), both...)), "")
	checkVerdict(t, "six of seven", create(regional, policy(in("In", append(eight[:6:6], s.namespace)...), both...)), here)
	checkVerdict(t, "eight namespaces", create(regional, policy(in("In", eight...))), everywhere)

	name := s.createSpreadPolicy(policy(nil))
	update := func(author typed.SpreadPolicyInterface, namespaces *metav1.LabelSelector) error {
		return harness.Update(s.ctx, author, name, func(p *v1alpha1.SpreadPolicy) { p.Spec.NamespaceSelector = namespaces })
	}
	checkVerdict(t, "taking it from its namespace", update(regional, in("In", eight[0])), here)
	checkVerdict(t, "widening it", update(local, byLabel), everywhere)
	checkVerdict(t, "changing it", update(local, in("In", s.namespace)), "")
	checkVerdict(t, "deleting another's", regional.Delete(s.ctx, name, metav1.DeleteOptions{}), here)
	checkVerdict(t, "deleting its own", local.Delete(s.ctx, name, metav1.DeleteOptions{}), "")

	// Only the manager is spared the check of a policy's Spread.
	spread := spreadOfFirstName()
	spread.OwnerReferences = []metav1.OwnerReference{{APIVersion: spread.APIVersion, Kind: v1alpha1.SpreadPolicyKind, Name: name, UID: "1", Controller: new(true)}}
	_, err := s.newAuthor().client.Spreads(s.namespace).Create(s.ctx, spread, metav1.CreateOptions{DryRun: dryRun})
	checkVerdict(t, "a Spread that says it is a policy's", err, `may not change deployments.apps "w0"`)
}
