package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// spotExamples has the labels of each cloud's on-demand and spot nodes, and the taint of the latter.
var spotExamples = map[string]struct {
	onDemand, spot map[string]string
	taint          string
}{
	"spot.yaml": {
		onDemand: map[string]string{"karpenter.sh/capacity-type": "on-demand"},
		spot:     map[string]string{"karpenter.sh/capacity-type": "spot"},
	},
	"spot-eks.yaml": {
		onDemand: map[string]string{"eks.amazonaws.com/capacityType": "ON_DEMAND"},
		spot:     map[string]string{"eks.amazonaws.com/capacityType": "SPOT"},
	},
	"spot-gke.yaml": {
		onDemand: map[string]string{"cloud.google.com/gke-provisioning": "standard"},
		spot:     map[string]string{"cloud.google.com/gke-provisioning": "spot"},
		taint:    "cloud.google.com/gke-spot=true:NoSchedule",
	},
	"spot-aks.yaml": {
		spot:  map[string]string{"kubernetes.azure.com/scalesetpriority": "spot"},
		taint: "kubernetes.azure.com/scalesetpriority=spot:NoSchedule",
	},
}

func (s *scenario) applyExample(name string) {
	s.t.Helper()
	must(s.t, s.ApplyFiles(s.ctx, s.namespace, filepath.Join("examples", name)))
}

func TestSpreadExamplesAreShortAndAllTested(t *testing.T) {
	pattern, err := harness.RepoPath("examples", "*.yaml")
	must(t, err)
	paths, err := filepath.Glob(pattern)
	must(t, err)
	var names []string
	for _, path := range paths {
		names = append(names, filepath.Base(path))
		content, err := os.ReadFile(path)
		must(t, err)
		if lines := strings.Count(string(content), "\n"); strings.Contains(string(content), "\nkind: Spread\n") && lines > 25 {
			t.Errorf("%s has %d lines", path, lines)
		}
	}
	tested := slices.AppendSeq([]string{"web.yaml", "fleet.yaml", "zones.yaml", "hpa.yaml", "keda.yaml"}, maps.Keys(spotExamples))
	if slices.Sort(tested); !slices.Equal(names, tested) {
		t.Errorf("the examples are %v, and the tests apply %v", names, tested)
	}
}

func TestSpreadSpotExamples(t *testing.T) {
	t.Parallel()
	for example, cloud := range spotExamples {
		t.Run(example, func(t *testing.T) {
			s := newScenario(t)
			s.addSite("regular-a", func(options *harness.ZoneOptions) { maps.Copy(options.Labels, cloud.onDemand) })
			var spot []*harness.Zone
			for _, name := range []string{"spot-a", "spot-b", "spot-c"} {
				site := s.addSite(name, func(options *harness.ZoneOptions) { maps.Copy(options.Labels, cloud.spot) })
				if spot = append(spot, site); cloud.taint != "" {
					s.kubectl("taint", "node", site.NodeNames[0], cloud.taint)
				}
			}
			s.create(s.siteDeployment(6))
			s.applyExample(example)
			s.waitBalancedOn(split{"regular-a": 3, "spot-a": 1, "spot-b": 1, "spot-c": 1})

			t.Log("All of spot goes, and on-demand takes over by the default fallback.")
			pods := s.recordPods()
			for _, site := range spot {
				taintMark(v1alpha1.EvacuateTaint)(s, site, true)
			}
			s.waitSites(split{"regular-a": 6})
			pods.requireNoDip(6)
		})
	}
}

func TestSpreadZonesAndHPAExamples(t *testing.T) {
	s := newScenario(t)
	metrics := sharedMetrics(t)
	s.applyExample("web.yaml")
	s.waitOnlyReadyPods(6)
	pods := s.recordPods()

	// The nodes of other tests are tainted, so the zones found are the shared three.
	s.applyExample("zones.yaml")
	s.kubectl("wait", "spread/web", "--for=condition=Ready", "--timeout="+harness.Patience.String())
	s.waitBalancedOn(split{zoneA: 2, zoneB: 2, zoneC: 2})

	metrics.SetCPULoad(s.namespace, 9*50)
	s.applyExample("hpa.yaml")
	s.waitBalancedOn(split{zoneA: 3, zoneB: 3, zoneC: 3})
	pods.requireNoDip(6)
}

// KEDA does not run here. The test stores the example, and scales its scaleTargetRef to zero and back.
func TestSpreadKEDAExample(t *testing.T) {
	s := newScenario(t)
	s.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: scaledobjects.keda.sh}, spec: {
		group: keda.sh, scope: Namespaced, names: {kind: ScaledObject, plural: scaledobjects}, versions: [{name: v1alpha1, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	for _, example := range []string{"web.yaml", "zones.yaml", "keda.yaml"} {
		s.applyExample(example)
	}
	target := "deployment/" + s.kubectl("get", "scaledobject/web", "--output=jsonpath={.spec.scaleTargetRef.name}")
	s.kubectl("scale", target, "--replicas=0")
	s.waitBalancedOn(split{})
	s.kubectl("scale", target, "--replicas=3")
	s.waitBalancedOn(split{zoneA: 1, zoneB: 1, zoneC: 1})
}
