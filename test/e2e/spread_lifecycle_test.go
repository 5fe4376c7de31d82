package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestSpreadLetsPodsThatItChangedBeRefused(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	s.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: cpu}, spec: {hard: {requests.cpu: "2"}}}`)
	s.kubectl("wait", "resourcequota/cpu", "--for=jsonpath={.status.used}", "--timeout="+harness.Patience.String())
	spread := regularAndSpot(0, 1)
	spread.Spec.Pools[1].Patch = &runtime.RawExtension{Raw: []byte(`{"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "3"}}}]}}`)}
	deployment := s.siteDeployment(4).Pod(func(pod *corev1.PodSpec) { pod.NodeSelector[sitePool] = "regular" })
	s.startSpread(deployment, spread)
	s.waitSites(split{"regular-a": 4})
	s.waitSpreadCondition(v1alpha1.ConditionMovable, false, v1alpha1.ReasonPodRefused, "exceeded quota")
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonMisplaced, "exceeded quota")
	s.rollOut()

	s.kubectl("delete", "resourcequota/cpu")
	s.waitBalancedOn(split{"spot-a": 4})
}

func TestSpreadSaysThatAPolicyRefusesItsPatch(t *testing.T) {
	s := newScenario(t)
	s.kubectl("label", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=baseline")
	s.addSite("spot-a")
	spread := overZones()
	spread.Spec.Pools[0].Patch = &runtime.RawExtension{Raw: []byte(`{"spec": {"hostPID": true}}`)}
	s.startSpread(s.siteDeployment(4), spread)
	s.waitSites(split{"spot-a": 4})
	s.waitSpreadCondition(v1alpha1.ConditionSteering, false, v1alpha1.ReasonPodRefused, "hostPID")
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonBalanced, "missing from 4 pods")
}

func TestSpreadsProbeGivesWayInAQuota(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods}, spec: {hard: {pods: "3"}}}`)
	s.kubectl("wait", "resourcequota/pods", "--for=jsonpath={.status.used}", "--timeout="+harness.Patience.String())
	s.startSpread(s.siteDeployment(2), regularAndSpot(1, 1).Fallback(quickFallback()))
	s.waitSites(split{"regular-a": 2})
	s.waitExtraPods(1)
	s.scaleWeb(3)
	s.waitSites(split{"regular-a": 3})
}

func TestSpreadsProbeGivesWayToAnotherWorkloadsRollout(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods}, spec: {hard: {pods: "5"}}}`)
	s.kubectl("wait", "resourcequota/pods", "--for=jsonpath={.status.used}", "--timeout="+harness.Patience.String())
	s.startSpread(s.siteDeployment(2), regularAndSpot(1, 1).Fallback(quickFallback()))
	s.waitSites(split{"regular-a": 2})
	s.create(rollBy(fixture.Deployment("other").Replicas(2), 1, 0))
	s.kubectl("rollout", "status", "deployment/other", "--timeout="+harness.Patience.String())
	s.waitExtraPods(1)

	s.kubectl("rollout", "restart", "deployment/other")
	s.kubectl("rollout", "status", "deployment/other", "--timeout="+harness.Patience.String())
	s.kubectl("scale", "deployment/other", "--replicas=4")
	s.waitSpreadCondition(v1alpha1.ConditionMovable, false, v1alpha1.ReasonPodRefused, "ReplicaSet other-")
}

func TestSpreadReturnsToAPoolWhoseBadPatchIsCorrected(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	fallback := quickFallback()
	fallback.StartupTimeoutSeconds = 3
	spread := regularAndSpot(1, 1).Fallback(fallback)
	spread.Spec.Pools[1].Patch = &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"spec": {"containers": [{"name": "app", "image": %q}]}}`, harness.ImageCrashing)}
	s.startSpread(s.siteDeployment(4), spread)
	s.waitSites(split{"regular-a": 4})
	s.waitExtraPods(1)
	s.kubectl("wait", "pods", "--selector="+v1alpha1.ExtraLabel, "--for=condition=PodScheduled", "--timeout="+harness.Patience.String())

	s.editSpread(func(b fixture.SpreadBuilder) { b.Spec.Pools[1].Patch = nil })
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 2})
}

func TestDeletingASpreadInTheMiddleOfAMove(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.startSpread(s.siteDeployment(4), regularAndSpot(1, 0))
	s.waitBalancedOn(split{"regular-a": 4})
	pods := s.recordPods()

	// No node is in spot, so extra pods and the workload's own wait on our selector.
	s.editSpread(func(b fixture.SpreadBuilder) { b.Weights(0, 1) })
	s.waitExtraPods(4)
	s.scaleWeb(6)
	s.waitSites(split{"regular-a": 4, notReady: 2})
	s.kubectl("delete", "spread/web")
	s.waitSites(split{"regular-a": 6})
	s.waitExtraPods(0)
	pods.requireNoDip(4)
}

func TestOnlyTheOlderOfTwoSpreadsActs(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	s.create(regularAndSpot(1, 0))
	s.waitSpreadCondition(v1alpha1.ConditionReady, false, v1alpha1.ReasonWorkloadNotFound, "Deployment web")
	younger := regularAndSpot(0, 1)
	younger.Name = "younger"
	s.create(younger, s.siteDeployment(2))
	s.waitBalancedOn(split{"regular-a": 2})
	s.waitNamedSpreadCondition("younger", v1alpha1.ConditionStalled, true, v1alpha1.ReasonWorkloadTaken, "Spread web")
	s.kubectl("delete", "spread/web")
	s.waitSites(split{"spot-a": 2})
	s.waitNamedSpreadCondition("younger", v1alpha1.ConditionStalled, false, v1alpha1.ReasonCompleted)
}

// Argo's controller does not run here. The test plays its part: it owns a ReplicaSet for each revision.
func TestSpreadSteersAndCoversARollout(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	spot := s.addSite("spot-a")
	revision := func(name string, number int) *appsv1.ReplicaSet {
		d := s.siteDeployment(0).Label("rollouts-pod-template-hash", name)
		return &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{
				Name:        name,
				Annotations: map[string]string{"rollout.argoproj.io/revision": fmt.Sprint(number), "rollout.argoproj.io/desired-replicas": "8"},
				// The garbage collector leaves an object alone whose owner is of an unknown kind.
				OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.RolloutAPIVersion, Kind: v1alpha1.RolloutKind, Name: "web", UID: "1", Controller: new(true)}},
			},
			Spec: appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template},
		}
	}
	scale := func(name string, replicas int) {
		s.kubectl("scale", "replicaset/"+name, fmt.Sprint("--replicas=", replicas))
	}
	spread := regularAndSpot(1, 3)
	spread.Spec.WorkloadRef.APIVersion, spread.Spec.WorkloadRef.Kind = v1alpha1.RolloutAPIVersion, v1alpha1.RolloutKind
	s.create(revision("stable", 1), spread)
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonBalanced)
	s.waitSpreadCondition(v1alpha1.ConditionMovable, false, v1alpha1.ReasonArgoRollout, "next release")
	pods := s.recordPods()
	scale("stable", 8)
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 6})

	t.Log("A canary is spread like the rest.")
	s.create(revision("canary", 2))
	scale("canary", 4)
	s.waitSites(split{"regular-a": 3, "spot-a": 9})
	scale("stable", 4)
	s.waitSites(split{"regular-a": 2, "spot-a": 6})
	pods.requireCreated(12)

	t.Log("The release is aborted.")
	scale("stable", 8)
	scale("canary", 0)
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 6})

	spot.Kwok.Kill()
	s.waitSites(split{"regular-a": 8})
	must(t, spot.Kwok.Start(s.ctx))
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonMisplaced, "6 misplaced pods", "next release")
	s.waitSpreadCondition(v1alpha1.ConditionDegraded, false, v1alpha1.ReasonCompleted)
	if extra := pods.counts(isExtraPod); slices.Max(extra) > 0 {
		t.Errorf("the extra pods were %v", extra)
	}
}

func TestSpreadControllerWaitsForItsCRDAndItsFirstSpread(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t, harness.Options{Audit: true})
	s := newScenarioOn(t, cluster)
	must(t, cluster.Install(s.ctx))
	s.deleteCRD("spreads")
	audit, err := cluster.AuditLog()
	must(t, err)
	options := harness.ManagerOptions{Args: []string{"--controllers=spread", "--leader-elect=false", "--use-service-account-credentials=false"}}
	manager := startManager(t, cluster, options)
	eventually(t, func() error {
		if !containsAll(manager.Log(), "Waiting for a CustomResourceDefinition", "spreads.balancer.x-k8s.io") {
			return errors.New("the log does not name the missing CRD")
		}
		return nil
	})

	must(t, cluster.Install(s.ctx))
	eventually(t, func() error {
		requests, err := audit.Requests(harness.ManagerUser)
		must(t, err)
		for _, request := range requests {
			if strings.Contains(request.RequestURI, "/deployments") || strings.Contains(request.RequestURI, "/replicasets") {
				t.Fatalf("with no Spread, it asked for %s", request.RequestURI)
			}
		}
		for _, request := range requests {
			if request.Verb == "watch" && request.ObjectRef.Resource == "spreads" && request.ResponseStatus.Code == 200 {
				return nil
			}
		}
		return fmt.Errorf("none of %d requests watches Spreads", len(requests))
	})

	t.Log("A Spread that no controller has seen does not pass for healthy.")
	manager.Kill()
	s.create(overZones())
	if got := s.kubectl("get", "spread/web", "--output=jsonpath={.status.observedGeneration}"); got != "-1" {
		t.Errorf("observedGeneration is %s", got)
	}
}

func TestSpreadControllerCleansUpAfterASpreadThatWentWhileItWasDown(t *testing.T) {
	s := newWebhookScenario(t)
	options := harness.ManagerOptions{Args: []string{"--leader-elect=false", "--spread-max-moving=2"}}
	manager := startManager(t, s.Cluster, options)
	s.create(fixture.Deployment("web").Replicas(2))
	s.waitOnlyReadyPods(2)
	s.create(regularAndSpot(0, 1))
	s.waitExtraPods(2)
	manager.Kill()
	s.kubectl("delete", "spread/web")
	startManager(t, s.Cluster, options)
	s.waitOnlyReadyPods(2)
}

// podWrites returns a function that lists what the controller has since written to the namespace's pods.
func (s *scenario) podWrites() func() []string {
	s.t.Helper()
	audit, err := s.AuditLog()
	must(s.t, err)
	return func() (writes []string) {
		s.t.Helper()
		requests, err := audit.Requests("")
		must(s.t, err)
		for _, request := range requests {
			if ref := request.ObjectRef; strings.Contains(request.User.Username, harness.ManagerNamespace) && ref != nil && ref.Namespace == s.namespace &&
				ref.Resource == "pods" && request.Verb != "list" && !strings.Contains(request.RequestURI, "dryRun") {
				writes = append(writes, request.Verb)
			}
		}
		return writes
	}
}

func TestSpreadWritesToPodsOnlyToMoveThem(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.addSite("spot-a")
	writes := s.podWrites()
	s.startSpread(s.siteDeployment(40), regularAndSpot(1, 3))
	s.waitBalancedOn(split{"regular-a": 10, "spot-a": 30})
	s.scaleWeb(4)
	s.waitBalancedOn(split{"regular-a": 1, "spot-a": 3})
	s.rollOut()
	s.waitBalancedOn(split{"regular-a": 1, "spot-a": 3})
	if got := writes(); len(got) > 0 {
		t.Errorf("scaling and a rollout took the writes %v", got)
	}
	s.editSpread(func(b fixture.SpreadBuilder) { b.Weights(1, 1) })
	s.waitBalancedOn(split{"regular-a": 2, "spot-a": 2})
	if got := writes(); !slices.Contains(got, "create") || slices.Contains(got, "delete") {
		t.Errorf("a move took the writes %v", got)
	}
}

func TestSpreadLeavesAnExtraPodThatAFinalizerHolds(t *testing.T) {
	s := newScenario(t)
	s.addSite("regular-a")
	s.startSpread(s.siteDeployment(1), regularAndSpot(1, 0))
	s.waitBalancedOn(split{"regular-a": 1})
	s.editSpread(func(b fixture.SpreadBuilder) { b.Weights(0, 1) })
	held := s.waitExtraPods(1)[0].Name
	s.kubectl("patch", "pod", held, `--patch={"metadata":{"finalizers":["example.com/audit"]}}`)
	s.kubectl("patch", "pod", held, "--subresource=status", `--patch={"status":{"phase":"Failed"}}`)
	s.kubectl("wait", "pod/"+held, "--for=jsonpath={.metadata.deletionTimestamp}", "--timeout="+harness.Patience.String())

	// It is not Ready while it has a pod to delete.
	s.editSpread(func(b fixture.SpreadBuilder) { b.Weights(1, 0) })
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonBalanced)
	s.kubectl("patch", "pod", held, `--patch={"metadata":{"finalizers":null}}`)
}

func TestSpreadControllerGoesOnWhereItWasKilled(t *testing.T) {
	s := newWebhookScenario(t)
	options := harness.ManagerOptions{Args: []string{"--leader-elect=false"}}
	manager := startManager(t, s.Cluster, options)
	s.startSpread(fixture.Deployment("web").Replicas(4), fixture.BuildSpread("web", fixture.ZonalPool("all", zoneA, "no-nodes")).Fallback(quickFallback()))
	s.waitSites(split{zoneA: 4})
	s.waitExtraPods(1)
	s.waitSpreadCondition(v1alpha1.ConditionReady, true, v1alpha1.ReasonCovered)
	pods := s.recordPods()

	manager.Kill()
	startManager(t, s.Cluster, options)
	s.waitSteered()
	s.scaleWeb(6)
	s.waitSites(split{zoneA: 6})
	pods.requireCreated(6 + 1)
}
