package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// upgradeCase is one Spread's way through the upgrade.
type upgradeCase struct {
	name string
	// before runs under the released manager, between while no manager runs, and after under the new one.
	before, between, after func(*scenario)
	// floor is the number of Ready pods that there must be from the end of before on.
	floor int
}

// TestUpgradeMigratesSpreads upgrades one cluster, with a namespace for each case.
func TestUpgradeMigratesSpreads(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t, harness.Options{
		Controllers: []string{"clusterrole-aggregation-controller", "deployment-controller", "replicaset-controller", "garbage-collector-controller"},
		Scheduler:   true,
		Zones:       []harness.ZoneOptions{{Name: zoneA}, {Name: zoneB}, {Name: zoneC}},
	})
	must(t, cluster.InstallReleased(t.Context()))
	released := startManager(t, cluster, harness.ManagerOptions{Released: true, Args: []string{"--leader-elect=false"}})

	cases := upgradeCases()
	scenarios, recordings := make([]*scenario, len(cases)), make([]podRecording, len(cases))
	for i, c := range cases {
		scenarios[i] = newScenarioOn(t, cluster)
		t.Logf("%s: in namespace %s", c.name, scenarios[i].namespace)
		c.before(scenarios[i])
		recordings[i] = scenarios[i].recordPods()
	}

	// In a rolling update, the released manager goes on for a while under the new CRDs and roles.
	must(t, cluster.Install(t.Context()))
	scenarios[0].holdReplicas(scenarios[0].replicas())
	if state := released.Stop(); !state.Success() {
		t.Fatalf("under the new CRDs, the released manager ended with %s", state)
	}
	for i, c := range cases {
		if c.between != nil {
			c.between(scenarios[i])
		}
	}
	startManager(t, cluster, harness.ManagerOptions{Args: []string{"--leader-elect=false", "-v=2"}})
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := *scenarios[i]
			s.t, recordings[i].s = t, &s
			c.after(&s)
			recordings[i].requireNoDip(c.floor)
		})
	}
}

func upgradeCases() []upgradeCase {
	even := split{zoneA: 2, zoneB: 2}
	atRest := func(s *scenario) { s.startReleasedSpread(fixture.Deployment("web"), 4, "", zoneA, zoneB) }
	migrated := func(want split) func(*scenario) { return func(s *scenario) { s.waitMigrated(want) } }
	rollingOut := func(image string) func(*scenario) {
		return func(s *scenario) {
			atRest(s)
			s.editDeployment("web", func(d fixture.DeploymentBuilder) { d.Image(image) })
			s.kubectl("wait", "spread/web", "--for=jsonpath={.status.updatedReplicas}=1", "--timeout="+harness.Patience.String())
		}
	}
	deletes := func(cascade string) func(*scenario) {
		return func(s *scenario) { s.kubectl("delete", "spread/web", "--wait=false", "--cascade="+cascade) }
	}
	handedBack := func(s *scenario) {
		s.waitObjects("deployment.apps/web")
		s.waitOnlyReadyPods(4)
	}
	return []upgradeCase{{
		name: "at rest", floor: 4, before: atRest,
		after: func(s *scenario) {
			s.waitMigrated(even)
			s.kubectl("scale", "deployment/web", "--replicas=6")
			s.waitMigrated(split{zoneA: 3, zoneB: 3})
		},
	}, {
		name: "in a fallback", floor: 4, after: migrated(split{zoneA: 4}),
		before: func(s *scenario) { s.startReleasedSpread(fixture.Deployment("web"), 4, "", zoneA, "nowhere") },
	}, {
		name: "in a rollout", floor: 4, before: rollingOut(harness.ImageManual),
		after: func(s *scenario) {
			s.waitUpgradedCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonMigrating)
			eventually(s.t, func() error {
				s.turnPods(true, s.pods("")...)
				return s.checkMigrated(even)
			})
		},
	}, {
		name: "in a rollout of a bad image", floor: 4, before: rollingOut(harness.ImageCrashing),
		after: func(s *scenario) {
			s.waitUpgradedCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonMigrating, "Deployment web")
			consistently(s.t, 3*time.Second, func() error { return s.readyPods().is("Ready pods", split{"web": 4}) })
			s.kubectl("rollout", "undo", "deployment/web")
			s.waitMigrated(even)
		},
	}, {
		name: "with a Balancer that disagrees", floor: 4, before: atRest, after: migrated(even),
		between: func(s *scenario) { s.scaleBalancer("web", 5) },
	}, {
		name: "suspended, and scaled by hand", floor: 6, after: migrated(split{zoneA: 3, zoneB: 3}),
		before: func(s *scenario) {
			atRest(s)
			s.editBalancer("web", func(b fixture.BalancerBuilder) { b.Suspend(true) })
			s.waitBalancer("web")
			s.kubectl("scale", "deployment", "--selector="+v1alpha1.TargetLabel, "--replicas=3")
			s.waitOnlyReadyPods(6)
		},
	}, {
		name: "in the middle of a hand-back", floor: 4, after: handedBack,
		before: func(s *scenario) {
			atRest(s)
			s.editBalancer("web", func(b fixture.BalancerBuilder) { b.Suspend(true) })
			s.waitBalancer("web")
			deletes("background")(s)
			s.waitUpgradedCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, "HandingBack")
		},
	}, {
		name: "deleted in the foreground", floor: 4, before: atRest, between: deletes("foreground"), after: handedBack,
	}, {
		name: "without its Balancer and its copies", before: atRest, after: migrated(even),
		between: func(s *scenario) { s.kubectl("delete", "balancers,deployments", "--selector="+v1alpha1.SpreadLabel) },
	}, {
		name: "without its Deployment", floor: 4, before: atRest,
		between: func(s *scenario) { s.kubectl("delete", "deployment/web") },
		after: func(s *scenario) {
			s.waitUpgradedCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonMigrating, "does not exist")
			s.create(fixture.Deployment("web").Replicas(1))
			s.waitMigrated(even)
		},
	}, {
		name: "one pod on each node", floor: 2, after: migrated(split{zoneA: 1, zoneB: 1, zoneC: 1}),
		before: func(s *scenario) {
			alone := fixture.Deployment("web").Pod(func(pod *corev1.PodSpec) {
				pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
					TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{fixture.AppLabel: fixture.App}},
				}}}}
			})
			s.startReleasedSpread(alone, 3, "strategy: {maxUnavailable: 1}, rollout: {maxConcurrentTargets: 2},", zoneA, zoneB, zoneC)
		},
	}, {
		name: "at zero, under an autoscaler",
		before: func(s *scenario) {
			s.startReleasedSpread(fixture.Deployment("web"), 0, "", zoneA)
			s.apply(autoscalerOnSpread)
		},
		after: func(s *scenario) {
			s.waitMigrated(split{zoneA: 1})
			s.waitUpgradedCondition(v1alpha1.ConditionContested, metav1.ConditionTrue, v1alpha1.ReasonAutoscalerOnSpread, "keda-hpa-web", "Deployment web")
			s.kubectl("patch", "hpa/keda-hpa-web", `--patch={"spec":{"scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment"}}}`)
			s.waitUpgradedCondition(v1alpha1.ConditionContested, metav1.ConditionFalse, "")
		},
	}, {
		name: "at zero", after: migrated(split{}),
		before: func(s *scenario) { s.startReleasedSpread(fixture.Deployment("web"), 0, "", zoneA) },
	}}
}

const autoscalerOnSpread = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: keda-hpa-web}, spec: {
  scaleTargetRef: {apiVersion: balancer.x-k8s.io/v1alpha1, kind: Spread, name: web}, maxReplicas: 9}}`

// startReleasedSpread waits until the released manager runs all replicas in copies of the Deployment.
func (s *scenario) startReleasedSpread(deployment fixture.DeploymentBuilder, replicas int32, moreSpec string, zones ...string) {
	s.t.Helper()
	s.create(deployment)
	s.apply(fmt.Sprintf(`{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Spread, metadata: {name: web}, spec: {workloadRef: {name: web}, replicas: %d, %s
  pools: [{name: zones, spreadBy: topology.kubernetes.io/zone, values: [%s]}],
  policy: {policyName: tiered, tiers: [{targetProportions: {zones: 1}}],
    fallback: {startupTimeoutSeconds: 600, unschedulableTimeoutSeconds: 1, stabilizationSeconds: 1}}}}`, replicas, moreSpec, strings.Join(zones, ", ")))
	s.waitUpgradedCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, "")
	s.waitReadyPods(split{"web": replicas})
}

func (s *scenario) waitUpgradedCondition(conditionType string, status metav1.ConditionStatus, reason string, messageParts ...string) {
	s.t.Helper()
	eventually(s.t, func() error {
		spread, err := s.Balancers.BalancerV1alpha1().Spreads(s.namespace).Get(s.ctx, "web", metav1.GetOptions{})
		if err != nil {
			return err
		}
		return hasCondition(conditionType, status, reason, messageParts...)(&v1alpha1.Balancer{Status: v1alpha1.BalancerStatus{Conditions: spread.Status.Conditions}})
	})
}

// checkMigrated says what is left of the released Spread, or amiss with the Deployment's Ready pods.
func (s *scenario) checkMigrated(want split) error {
	s.t.Helper()
	spread, err := s.Balancers.BalancerV1alpha1().Spreads(s.namespace).Get(s.ctx, "web", metav1.GetOptions{})
	must(s.t, err)
	if len(spread.Finalizers) > 0 || spread.Spec.Replicas != nil || !meta.IsStatusConditionTrue(spread.Status.Conditions, v1alpha1.ConditionReady) {
		return fmt.Errorf("the Spread has the finalizers %v and the status %+v", spread.Finalizers, spread.Status)
	}
	zones := s.zonesOfPods()
	delete(zones, "not Ready") // A failed zone keeps a probe.
	if replicas := s.replicas(); !maps.Equal(zones, want) || !maps.Equal(replicas, split{"web": want.sum()}) {
		return fmt.Errorf("the Deployments are %v and the Ready pods %v, want %v", replicas, zones, want)
	}
	balancers, err := s.Balancers.BalancerV1alpha1().Balancers(s.namespace).List(s.ctx, metav1.ListOptions{})
	if err == nil && len(balancers.Items) > 0 {
		return errors.New("the Balancer is left")
	}
	return err
}

func (s *scenario) waitMigrated(want split) {
	s.t.Helper()
	eventually(s.t, func() error { return s.checkMigrated(want) })
}

// waitObjects waits until these are all the Deployments, Balancers and Spreads.
func (s *scenario) waitObjects(want ...string) {
	s.t.Helper()
	eventually(s.t, func() error {
		if got := strings.Fields(s.kubectl("get", "deployments,balancers,spreads", "--output=name")); !slices.Equal(got, want) {
			return fmt.Errorf("there are %v, want %v", got, want)
		}
		return nil
	})
}
