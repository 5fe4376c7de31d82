package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// planLive runs plan --live on manifests, and checks that each pattern is in its output.
func (s *scenario) planLive(manifests string, patterns ...string) {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "manifests.yaml")
	must(s.t, os.WriteFile(path, []byte(manifests), 0o600))
	s.pluginExits(0, "plan --live -f "+path, patterns...)
}

// inZones returns the pools and the policy of a Spread with a pool for each of the first zones.
func inZones(weights ...int) string {
	var pools, proportions []string
	for i, weight := range weights {
		name := string(rune('a' + i))
		pools = append(pools, fmt.Sprintf("{name: %s, nodeSelector: {topology.kubernetes.io/zone: zone-%[1]s}}", name))
		proportions = append(proportions, fmt.Sprintf("%s: %d", name, weight))
	}
	return fmt.Sprintf("pools: [%s], policy: {policyName: proportional, proportions: {targetProportions: {%s}}}", strings.Join(pools, ", "), strings.Join(proportions, ", "))
}

func spreadManifest(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Spread, metadata: {name: %s}, spec: {workloadRef: {name: %[1]s}, %s}}\n", name, spec)
}

func TestPluginPlansTheMovesOfAChangedSpread(t *testing.T) {
	s := newScenario(t)
	s.apply(spreadManifest("web", inZones(3, 1)))
	s.create(fixture.Deployment("web").Replicas(8))
	eventually(t, func() error { return s.zonesOfPods().is("the pods", split{zoneA: 6, zoneB: 2, "not Ready": 0}) })
	s.pluginExits(0, "status web --wait --timeout=2m")
	s.pluginExits(0, "status -A", `(?m)^POOL +SHARE +READY`, `(?m)^a +\d+ +\d+ +\d+%`)
	s.pluginExits(0, "status --problems", "^Nothing needs attention")

	pods := s.recordPods()
	s.planLive(spreadManifest("web", inZones(3, 1)), `Deployment .*/web +Spread web +0 +a 6, b 2\n`)
	s.planLive(spreadManifest("web", inZones(1, 1))+"---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 12}}", `web +0 +a 6, b 2→6\n`)
	s.planLive(spreadManifest("web", inZones(1, 3)), `web +4 +a 6→2, b 2→6\n`, "4 pods to move, in 1 of 1 workload. Held up: 0")
	s.planLive(spreadManifest("web", inZones(3, 1))+"---\n{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Evacuation, metadata: {name: east}}", "leaves out the Evacuation")
	if generation := s.kubectl("get", "spread/web", "--output=jsonpath={.metadata.generation}"); generation != "1" {
		t.Errorf("after planning, the Spread has the generation %s", generation)
	}

	s.apply(spreadManifest("web", inZones(1, 3)))
	s.waitOneToThree(8)
	if created := pods.everCreated() - 8; created != 4 {
		t.Errorf("%d pods were moved, and the plan said 4", created)
	}
}

func TestPluginNamesWhatWouldHoldUpAChange(t *testing.T) {
	s := newScenario(t)
	small := s.addZone("small", func(options *harness.ZoneOptions) { options.PodsPerNode = 1 })
	recreated, protected := fixture.Deployment("recreated"), fixture.Deployment("protected")
	recreated.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	protected.Spec.Template.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
	manifests, want := spreadManifest("absent", inZones(1, 1)), split{}
	toZone := func(zone string) string {
		return fmt.Sprintf("pools: [{name: p, nodeSelector: {%s: %s}, tolerations: [{key: %s, value: %[2]s}]}]", corev1.LabelTopologyZone, zone, fixture.PrivateTaint)
	}
	for d, zone := range map[*appsv1.Deployment]string{
		recreated.Deployment: zoneB, protected.Deployment: zoneB, fixture.Deployment("cramped").Deployment: small.Name, fixture.Deployment("lost").Deployment: "nowhere",
	} {
		s.create(fixture.DeploymentBuilder{Deployment: d}.Replicas(2).InZone(zoneA))
		manifests, want[d.Name] = manifests+spreadManifest(d.Name, toZone(zone)), 2
	}
	s.waitReadyPods(want)
	s.waitKubectlPrints("", "get", "node", small.NodeNames[0], `--output=jsonpath={.spec.taints[?(@.key=="`+corev1.TaintNodeNotReady+`")]}`)
	s.planLive(manifests, `absent +It does not exist`, `recreated +Its strategy is Recreate`, `protected +The application protects 2 pods`,
		`cramped +Target p has free room for 1 of 2 new pods`, `lost +Target p has no node`, `lost +Spread lost +2 +p 0→2, \(no pool\) 2→0`, "Held up: 5")

	s.kubectl("rollout", "pause", "deployment/cramped")
	s.kubectl("set", "env", "deployment/cramped", "RELEASE=2")
	s.waitKubectlPrints("", "get", "deployment/cramped", "--output=jsonpath={.status.updatedReplicas}")
	s.planLive(spreadManifest("cramped", toZone(zoneB)), `cramped +Its rollout has not finished`)

	s.kubectl("create", "quota", "full", "--hard=pods=8")
	s.waitKubectlPrints("8", "get", "quota/full", "--output=jsonpath={.status.used.pods}")
	s.planLive(spreadManifest("lost", toZone(zoneB)), `lost +ResourceQuota full has no pods left`)
}

func (s *scenario) waitKubectlPrints(want string, args ...string) {
	s.t.Helper()
	eventually(s.t, func() error {
		if got := s.kubectl(args...); got != want {
			return fmt.Errorf("kubectl %v prints %q, want %q", args, got, want)
		}
		return nil
	})
}

func TestPluginPlansAPolicy(t *testing.T) {
	s := newScenario(t)
	optedOut := fixture.Deployment("opted-out")
	optedOut.Annotations = map[string]string{v1alpha1.OptOutAnnotation: "true"}
	s.create(fixture.Deployment("web").Replicas(4), optedOut, fixture.Deployment("pinned").InZone(zoneC))
	s.waitReadyPods(split{"web": 4})
	policy := func(selector string) string {
		return fmt.Sprintf(`{apiVersion: balancer.x-k8s.io/v1alpha1, kind: SpreadPolicy, metadata: {name: %s},
  spec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, selector: {%s}, template: {%s}}}`, s.namespace, selector, inZones(1, 3))
	}
	zones := s.zonesOfPods()
	moves := max(0, 1-zones[zoneA]) + max(0, 3-zones[zoneB])
	s.planLive(policy(""), fmt.Sprintf(`/web +SpreadPolicy \S+ +%d +a (\d→)?1, b (\d→)?3`, moves), `/opted-out +\S+ +it has the annotation`, `/pinned +\S+ +\w+`)

	pods := s.recordPods()
	s.apply(policy(""))
	s.waitOneToThree(4)
	if created := pods.everCreated() - 4; created != int(moves) {
		t.Errorf("%d pods were moved, and the plan said %d", created, moves)
	}
	s.pluginExits(0, "status web", `^Spread \S+/web\.deployment`)
	s.planLive(policy("matchLabels: {absent: label}"), `/web +\S+ +it loses its Spread`, "matches no workload", "0 pods to move")
}

func TestPluginPlansAChangedBalancer(t *testing.T) {
	s := newScenario(t)
	s.create(fixture.Deployment("a"), fixture.Deployment("b").AsStatefulSet(), fixture.Balancer("web", "a", "b").Kind("b", "apps/v1", "StatefulSet").Replicas(4))
	s.waitReadyPods(split{"a": 2, "b": 2})
	s.planLive(`{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Balancer, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, targets: [
  {name: a, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}, {name: b, scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: b}},
  {name: c, scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: c}}], policy: {policyName: priority, priorities: {targetOrder: [b, a, c]}}}}`,
		`Balancer web +2 +a 2→0, b 2→4, c 0\n`, `Target c: StatefulSet c does not exist`)
}
