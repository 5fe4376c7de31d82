package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

const (
	// siteOwner is on the nodes of a scenario's sites, and sitePool says which pool they are in.
	siteOwner, sitePool = "harness.test/namespace", "harness.test/pool"
	// notReady is where waitSites counts the pods that are not Ready.
	notReady = "not Ready"
)

// addSite gives the test a node that only its siteDeployment enters. A site named "spot-a" is in
// the pool "spot" and the zone "a".
func (s *scenario) addSite(name string, changes ...func(*harness.ZoneOptions)) *harness.Zone {
	s.t.Helper()
	pool, zone, _ := strings.Cut(name, "-")
	site := s.addZone(name, append([]func(*harness.ZoneOptions){func(options *harness.ZoneOptions) {
		options.Labels = map[string]string{siteOwner: s.namespace, sitePool: pool, corev1.LabelTopologyZone: zone}
		options.Taints[0].Value = s.namespace
	}}, changes...)...)
	// The node lifecycle controller lifts the taint of a new node a moment after it is Ready.
	eventually(s.t, func() error {
		nodes, err := s.Client.CoreV1().Nodes().List(s.ctx, metav1.ListOptions{LabelSelector: site.Selector()})
		if err == nil && slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool {
			return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady })
		}) {
			return errors.New("a new node is still tainted")
		}
		return err
	})
	return site
}

func roomFor(pods int) func(*harness.ZoneOptions) {
	return func(options *harness.ZoneOptions) { options.PodsPerNode = pods }
}

// setRoom changes how many pods each of a site's nodes takes.
func (s *scenario) setRoom(site *harness.Zone, pods int) {
	s.t.Helper()
	for _, node := range site.NodeNames {
		s.kubectl("patch", "node", node, "--subresource=status", fmt.Sprintf(`--patch={"status":{"allocatable":{"pods":"%d"}}}`, pods))
	}
}

// siteDeployment returns the Deployment "web", whose pods run on any of the scenario's sites.
func (s *scenario) siteDeployment(replicas int32) fixture.DeploymentBuilder {
	return fixture.Deployment("web").Replicas(replicas).Pod(func(pod *corev1.PodSpec) {
		pod.NodeSelector = map[string]string{siteOwner: s.namespace}
		pod.Tolerations = []corev1.Toleration{{Key: fixture.PrivateTaint, Value: s.namespace}}
	})
}

func poolOfSites(name string) v1alpha1.Pool {
	return v1alpha1.Pool{Name: name, NodeSelector: map[string]v1alpha1.LabelValue{sitePool: v1alpha1.LabelValue(name)}}
}

// regularAndSpot returns the Spread "web" over the sites of those two pools.
func regularAndSpot(regular, spot v1alpha1.Weight) fixture.SpreadBuilder {
	return fixture.BuildSpread("web", poolOfSites("regular"), poolOfSites("spot")).Weights(regular, spot)
}

// overZones returns the Spread "web" over the zones of all sites.
func overZones() fixture.SpreadBuilder { return fixture.BuildSpread("web", fixture.ZonalPool("all")) }

func (s *scenario) editSpread(change func(fixture.SpreadBuilder)) {
	s.t.Helper()
	must(s.t, harness.Update(s.ctx, s.Balancers.BalancerV1alpha1().Spreads(s.namespace), "web", func(spread *v1alpha1.Spread) {
		change(fixture.SpreadBuilder{Spread: spread})
	}))
}

func (s *scenario) siteOf(pod *corev1.Pod) string {
	node := strings.TrimPrefix(pod.Spec.NodeName, s.namespace+"-")
	return node[:max(0, strings.LastIndex(node, "-"))]
}

func isExtraPod(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.ExtraLabel] != "" }

// ownPods returns the pods that are neither extra nor being deleted.
func (s *scenario) ownPods() []corev1.Pod {
	s.t.Helper()
	return slices.DeleteFunc(s.pods(""), func(pod corev1.Pod) bool { return isExtraPod(&pod) || pod.DeletionTimestamp != nil })
}

func (s *scenario) checkSites(want split) error {
	got := split{}
	for _, pod := range s.ownPods() {
		if harness.PodReady(&pod) {
			got[s.siteOf(&pod)]++
		} else {
			got[notReady]++
		}
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the workload's pods are %v, want %v", got, want)
	}
	return nil
}

// waitSites waits until the workload's own pods are exactly these.
func (s *scenario) waitSites(want split) {
	s.t.Helper()
	eventually(s.t, func() error { return s.checkSites(want) })
}

// waitBalancedOn also waits for the Spread to say so, and for all extra pods to go.
func (s *scenario) waitBalancedOn(want split) {
	s.t.Helper()
	s.waitSites(want)
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonBalanced)
	s.waitExtraPods(0)
	must(s.t, s.checkSites(want))
}

func (s *scenario) waitExtraPods(want int) (pods []corev1.Pod) {
	s.t.Helper()
	eventually(s.t, func() error {
		if pods = s.pods(v1alpha1.ExtraLabel); len(pods) != want {
			return fmt.Errorf("there are %d extra pods, want %d", len(pods), want)
		}
		return nil
	})
	return pods
}

// waitSpreadCondition waits for a condition of the Spread "web", as of its present spec.
func (s *scenario) waitSpreadCondition(kind string, holds bool, reason string, messageParts ...string) *v1alpha1.Spread {
	s.t.Helper()
	return s.waitNamedSpreadCondition("web", kind, holds, reason, messageParts...)
}

func (s *scenario) waitNamedSpreadCondition(name, kind string, holds bool, reason string, messageParts ...string) (spread *v1alpha1.Spread) {
	s.t.Helper()
	eventually(s.t, func() (err error) {
		if spread, err = s.Balancers.BalancerV1alpha1().Spreads(s.namespace).Get(s.ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		got := meta.FindStatusCondition(spread.Status.Conditions, kind)
		if got == nil || got.ObservedGeneration != spread.Generation || (got.Status == metav1.ConditionTrue) != holds ||
			got.Reason != reason || !containsAll(got.Message, messageParts...) {
			return fmt.Errorf("the condition %s is %+v, and the targets are %+v", kind, got, spread.Status.Targets)
		}
		return nil
	})
	return spread
}

// startSpread creates the Spread and then scales the workload up from 0, so that all pods are steered.
func (s *scenario) startSpread(deployment fixture.DeploymentBuilder, spread fixture.SpreadBuilder) {
	s.t.Helper()
	replicas := *deployment.Spec.Replicas
	s.create(deployment.Replicas(0), spread)
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonBalanced)
	s.scaleWeb(replicas)
}

func (s *scenario) scaleWeb(replicas int32) {
	s.t.Helper()
	s.editDeployment("web", func(d fixture.DeploymentBuilder) { d.Replicas(replicas) })
}

// rollOut starts a rollout of the Deployment "web", and waits for it to end.
func (s *scenario) rollOut() {
	s.t.Helper()
	s.editDeployment("web", func(d fixture.DeploymentBuilder) { d.Spec.Template.Labels["release"] = fmt.Sprint(d.Generation) })
	s.kubectl("rollout", "status", "deployment/web", "--timeout="+harness.Patience.String())
}

// setSitesReady plays the readiness probes of the running pods on these sites, extra ones too.
func (s *scenario) setSitesReady(ready bool, sites ...string) {
	s.t.Helper()
	for _, pod := range s.pods("") {
		if pod.Status.Phase == corev1.PodRunning && slices.Contains(sites, s.siteOf(&pod)) && harness.PodReady(&pod) != ready && pod.DeletionTimestamp == nil {
			if err := s.SetPodReady(s.ctx, &pod, ready); !apierrors.IsNotFound(err) {
				must(s.t, err)
			}
		}
	}
}

// waitSitesWorking waits as waitSites does, and meanwhile makes the pods on the working sites Ready.
func (s *scenario) waitSitesWorking(want split, working ...string) {
	s.t.Helper()
	eventually(s.t, func() error {
		s.setSitesReady(true, working...)
		return s.checkSites(want)
	})
}

// requireCreated fails unless there have been exactly so many pods.
func (r podRecording) requireCreated(want int) {
	r.s.t.Helper()
	if got := r.everCreated(); got != want {
		r.s.t.Errorf("there have been %d pods, want %d", got, want)
	}
}
