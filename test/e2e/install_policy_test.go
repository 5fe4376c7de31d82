package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	typed "github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned/typed/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

// newPolicyScenario waits until the API server, which takes a moment to, has loaded the policies.
func newPolicyScenario(t *testing.T) *scenario {
	t.Helper()
	t.Parallel()
	s := newScenarioOn(t, sharedCluster(t))
	author := s.newAuthor()
	eventually(t, func() error {
		for _, err := range []error{author.tryBalancer(numberedReferences("apps/v1", "Deployment", 2)), author.trySpread("apps/v1", "Deployment")} {
			if !apierrors.IsForbidden(err) {
				return errors.Join(errors.New("a user without rights to workloads is not refused"), err)
			}
		}
		return nil
	})
	return s
}

func TestPolicyChecksNewBalancer(t *testing.T) {
	s := newPolicyScenario(t)
	deployments := func(count int) []v1alpha1.WorkloadReference {
		return numberedReferences("apps/v1", "Deployment", count)
	}
	kinds := func(kinds, count int) []v1alpha1.WorkloadReference {
		targets := numberedReferences("example.com/v1", "", count)
		for i := range targets {
			targets[i].Kind = fmt.Sprint("Kind", i%kinds)
		}
		return targets
	}
	scale := allowing("update", "apps", "deployments/scale")

	for name, test := range map[string]struct {
		targets []v1alpha1.WorkloadReference
		rules   []rbacv1.PolicyRule
		refusal string
	}{
		"no rights":                 {deployments(2), nil, `may not scale deployments.apps "w0"; grant update or patch on deployments/scale in namespace ` + s.namespace},
		"only reads":                {deployments(2), allowing("get", "apps", "*"), `deployments.apps "w0"`},
		"updates the scale":         {deployments(2), scale, ""},
		"patches the scale":         {deployments(2), allowing("patch", "apps", "deployments/scale"), ""},
		"updates the workload":      {deployments(2), allowing("update", "apps", "deployments"), ""},
		"patches the workload":      {deployments(2), allowing("patch", "apps", "deployments"), ""},
		"kind in another case":      {numberedReferences("apps/v9", "dEPLOYMENT", 2), scale, ""},
		"and without rights":        {numberedReferences("apps/v9", "dEPLOYMENT", 2), nil, `deployments.apps "w0"`},
		"another kind":              {append(deployments(2), numberedReferences("apps/v1", "StatefulSet", 1)...), scale, `statefulsets.apps "w0"`},
		"another group":             {numberedReferences("example.com/v1", "Deployment", 2), scale, `deployments.example.com "w0"`},
		"no apiVersion":             {numberedReferences("", "Deployment", 2), scale, `deployments "w0"`},
		"the core group":            {numberedReferences("v1", "ReplicationController", 2), allowing("update", "", "replicationcontrollers/scale"), ""},
		"a custom kind":             {numberedReferences("example.com/v1", "Rollout", 2), allowing("update", "example.com", "rollouts/scale"), ""},
		"a plural in -ies":          {numberedReferences("example.com/v1", "Proxy", 2), allowing("update", "example.com", "proxies/scale"), ""},
		"a plural in -es":           {numberedReferences("example.com/v1", "Box", 2), allowing("update", "example.com", "boxes/scale"), ""},
		"an irregular plural":       {numberedReferences("example.com/v1", "Mouse", 2), allowing("update", "example.com", "mice/scale"), `mouses.example.com "w0"`},
		"and with a wildcard":       {numberedReferences("example.com/v1", "Mouse", 2), allowing("update", "example.com", "*/scale"), ""},
		"Balancers it only changes": {numberedReferences("balancer.x-k8s.io/v1alpha1", "Balancer", 2), nil, `balancers.balancer.x-k8s.io "w0"`},
		"Balancers it scales":       {numberedReferences("balancer.x-k8s.io/v1alpha1", "Balancer", 2), allowing("update", v1alpha1.GroupName, "balancers/scale"), ""},

		// Patching the workload is the last thing checked, so these spend the most of the cost budget.
		"seven by name":        {deployments(7), allowing("patch", "apps", "deployments", numberedNames(7)...), ""},
		"six of seven by name": {deployments(7), allowing("patch", "apps", "deployments", numberedNames(6)...), `deployments.apps "w6"`},
		"eight by name":        {deployments(8), allowing("patch", "apps", "deployments", numberedNames(8)...), "all deployments.apps, as is needed for more than 7 targets"},
		"the most targets":     {kinds(7, v1alpha1.MaxTargets), allowing("patch", "example.com", "*"), ""},
		"all but the last":     {append(kinds(6, v1alpha1.MaxTargets-1), deployments(1)...), allowing("patch", "example.com", "*"), "all deployments.apps"},
		"too many kinds":       {kinds(8, 8), allowing("patch", "example.com", "*"), "more than 7 kinds"},
		"the most kinds":       {kinds(v1alpha1.MaxTargets, v1alpha1.MaxTargets), allowing("patch", "*", "*"), ""},
	} {
		checkVerdict(t, name, s.newAuthor(test.rules...).tryBalancer(test.targets), test.refusal)
	}
}

func TestPolicyChecksNewSpread(t *testing.T) {
	s := newPolicyScenario(t)
	for _, workload := range []struct{ group, version, kind, resource string }{
		{"apps", "v1", "Deployment", "deployments"},
		{"argoproj.io", "v1alpha1", "Rollout", "rollouts"},
	} {
		group, resource := workload.group, workload.resource
		refusal := fmt.Sprintf(`may not change %s.%s "w0"`, resource, group)
		otherKind := map[string][]rbacv1.PolicyRule{"Deployment": allowing("*", "argoproj.io", "*"), "Rollout": allowing("*", "apps", "*")}
		for name, test := range map[string]struct {
			rules   []rbacv1.PolicyRule
			refusal string
		}{
			"no rights":       {nil, refusal},
			"only scales":     {allowing("update", group, resource+"/scale"), refusal},
			"changes another": {allowing("update", group, resource, "w1"), refusal},
			"the other kind":  {otherKind[workload.kind], refusal},
			"updates it":      {allowing("update", group, resource, "w0"), ""},
			"patches it":      {allowing("patch", group, resource), ""},
		} {
			checkVerdict(t, resource+": "+name, s.newAuthor(test.rules...).trySpread(group+"/"+workload.version, workload.kind), test.refusal)
		}
	}
}

func TestBuiltInRolesReachOurKinds(t *testing.T) {
	s := newPolicyScenario(t)
	for _, role := range []string{"view", "edit"} {
		s.kubectl("create", "rolebinding", role, "--clusterrole="+role, "--user="+role)
	}
	for _, resource := range []string{"balancers", "spreads"} {
		s.waitAccess("view", "list", v1alpha1.GroupName, resource, true)
		s.waitAccess("view", "update", v1alpha1.GroupName, resource, false)
		s.waitAccess("edit", "create", v1alpha1.GroupName, resource, true)
		s.waitAccess("edit", "update", v1alpha1.GroupName, resource+"/status", false)
	}
	s.waitAccess("view", "update", v1alpha1.GroupName, "balancers/scale", false)
}

func TestPolicyChecksChanges(t *testing.T) {
	s := newPolicyScenario(t)
	s.create(balancerOfReferences(numberedReferences("apps/v1", "Deployment", 2)), spreadOfFirstName())

	const (
		replicas = `{"spec":{"replicas":0}}`
		strategy = `{"spec":{"replicas":0,"strategy":{"maxUnavailable":"100%"}}}`
		refusal  = `deployments.apps "w0"`
		metadata = `{"metadata":{"labels":{"a":"b"},"finalizers":["example.com/wait"]}}`
		podPatch = `{"spec":{"pools":[{"name":"all","patch":{"spec":{"serviceAccountName":"admin"}}}]}}`
	)
	scale, workloads := allowing("patch", v1alpha1.GroupName, "balancers/scale"), allowing("patch", "apps", "deployments")
	for name, test := range map[string]struct {
		resource    string
		rules       []rbacv1.PolicyRule
		subresource []string
		patch       string
		refusal     string
	}{
		"metadata":                     {"balancers", nil, nil, metadata, ""},
		"replicas":                     {"balancers", nil, nil, replicas, refusal},
		"the scale, as an HPA does":    {"balancers", scale, []string{"scale"}, replicas, ""},
		"replicas, if it may scale":    {"balancers", scale, nil, replicas, ""},
		"more, if it may only scale":   {"balancers", scale, nil, strategy, refusal},
		"more, with workloads' rights": {"balancers", workloads, nil, strategy, ""},

		"a Spread's metadata":                    {"spreads", nil, nil, metadata, ""},
		"a pool's patch":                         {"spreads", nil, nil, podPatch, refusal},
		"a pool's patch, if it may only scale":   {"spreads", allowing("patch", "apps", "deployments/scale"), nil, podPatch, refusal},
		"a pool's patch, with workloads' rights": {"spreads", workloads, nil, podPatch, ""},
	} {
		err := s.newAuthor(test.rules...).client.RESTClient().Patch(types.MergePatchType).
			Namespace(s.namespace).Resource(test.resource).Name(test.resource).SubResource(test.subresource...).
			Param("dryRun", metav1.DryRunAll).Body([]byte(test.patch)).Do(s.ctx).Error()
		checkVerdict(t, name, err, test.refusal)
	}
}

// A migration rewrites the Balancer that it takes for a Spread's, so marking one as a Spread's is no mere label.
func TestPolicyChecksWhoGivesABalancerToASpread(t *testing.T) {
	s := newPolicyScenario(t)
	holder, err := s.Client.CoreV1().ConfigMaps(s.namespace).Create(s.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "holder"}}, metav1.CreateOptions{})
	must(t, err)
	balancer := balancerOfReferences(numberedReferences("apps/v1", "Deployment", 2))
	balancer.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: holder.Name, UID: holder.UID, Controller: new(true)}}
	s.create(balancer)
	stranger, entitled := s.newAuthor(), s.newAuthor(allowing("update", "apps", "deployments/scale")...)

	const refusal = `deployments.apps "w0"`
	for metadata, want := range map[string]string{
		`{"annotations":{"balancer.x-k8s.io/source":"mine"}}`:                                              refusal,
		`{"ownerReferences":[{"apiVersion":"v1","kind":"Any","name":"mine","uid":"1","controller":true}]}`: refusal,
		`{"ownerReferences":[{"apiVersion":"v1","kind":"Any","name":"mine","uid":"1"}]}`:                   "",
		`{"ownerReferences":null}`:  "",
		`{"annotations":{"a":"b"}}`: "",
	} {
		patch := func(a author) error {
			_, err := a.client.Balancers(s.namespace).Patch(s.ctx, balancer.Name, types.MergePatchType,
				[]byte(`{"metadata":`+metadata+`}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			return err
		}
		checkVerdict(t, metadata, patch(stranger), want)
		checkVerdict(t, metadata+", with the targets' rights", patch(entitled), "")
	}
}

func checkVerdict(t *testing.T, name string, err error, refusal string) {
	t.Helper()
	if refusal == "" && err != nil {
		t.Errorf("%s: %v", name, err)
	} else if refusal != "" && (!apierrors.IsForbidden(err) || !strings.Contains(err.Error(), refusal)) {
		t.Errorf("%s: got %v, want a refusal with %q", name, err, refusal)
	}
}

// author is a user who may write Balancers and Spreads. Its attempts are dry runs.
type author struct {
	s      *scenario
	client typed.BalancerV1alpha1Interface
}

// newAuthor makes an author who has these rules besides.
func (s *scenario) newAuthor(rules ...rbacv1.PolicyRule) author {
	s.t.Helper()
	user := metav1.ObjectMeta{Name: "author-" + rand.String(10)}
	authoring := rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{v1alpha1.GroupName}, Resources: []string{"balancers", "spreads"}}
	s.create(&rbacv1.Role{ObjectMeta: user, Rules: append(rules, authoring)}, &rbacv1.RoleBinding{
		ObjectMeta: user,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: user.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user.Name}},
	})
	s.waitAccess(user.Name, "create", v1alpha1.GroupName, "balancers", true)

	config := rest.CopyConfig(s.Config)
	config.Impersonate.UserName = user.Name
	client, err := typed.NewForConfig(config)
	must(s.t, err)
	return author{s, client}
}

func (a author) tryBalancer(targets []v1alpha1.WorkloadReference) error {
	_, err := a.client.Balancers(a.s.namespace).Create(a.s.ctx, balancerOfReferences(targets), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func (a author) trySpread(apiVersion, kind string) error {
	spread := spreadOfFirstName()
	spread.Spec.WorkloadRef.APIVersion, spread.Spec.WorkloadRef.Kind = apiVersion, kind
	_, err := a.client.Spreads(a.s.namespace).Create(a.s.ctx, spread, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

// waitAccess waits until a user is allowed, or not, a verb on a RESOURCE[/SUBRESOURCE] in the namespace.
func (s *scenario) waitAccess(user, verb, group, resource string, want bool) {
	s.t.Helper()
	request := &authorizationv1.ResourceAttributes{Namespace: s.namespace, Verb: verb, Group: group}
	request.Resource, request.Subresource, _ = strings.Cut(resource, "/")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: request}}
	eventually(s.t, func() error {
		answer, err := s.Client.AuthorizationV1().SubjectAccessReviews().Create(s.ctx, review, metav1.CreateOptions{})
		if err == nil && answer.Status.Allowed != want {
			return fmt.Errorf("%s may %s %s: got %t, want %t", user, verb, resource, !want, want)
		}
		return err
	})
}

func allowing(verb, group, resource string, names ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{Verbs: []string{verb}, APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: names}}
}

func numberedNames(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("w", i))
	}
	return names
}

func numberedReferences(apiVersion, kind string, count int) (references []v1alpha1.WorkloadReference) {
	for _, name := range numberedNames(count) {
		references = append(references, v1alpha1.WorkloadReference{APIVersion: apiVersion, Kind: kind, Name: name})
	}
	return references
}

func balancerOfReferences(targets []v1alpha1.WorkloadReference) *v1alpha1.Balancer {
	balancer := fixture.Balancer("balancers", numberedNames(len(targets))...).Replicas(1)
	for i, reference := range targets {
		balancer.Spec.Targets[i].ScaleTargetRef = reference
	}
	return balancer.Balancer
}

func spreadOfFirstName() *v1alpha1.Spread {
	return &v1alpha1.Spread{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.SpreadKind},
		ObjectMeta: metav1.ObjectMeta{Name: "spreads"},
		Spec:       v1alpha1.SpreadSpec{WorkloadRef: v1alpha1.SpreadWorkloadReference{Name: "w0"}, Pools: []v1alpha1.Pool{{Name: "all"}}},
	}
}
