package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestPluginEvacuatesForAWhile(t *testing.T) {
	s := newEvacuationScenario(t)
	site := s.addSite("one-a")
	evacuate := "evacuate " + s.sitesIn("a").String()
	run := func(flags string) *v1alpha1.Evacuation {
		var report struct{ Evacuations []string }
		must(t, json.Unmarshal([]byte(s.pluginExits(0, evacuate+" -o json "+flags)), &report))
		e, err := s.evacuations().Get(s.ctx, report.Evacuations[0], metav1.GetOptions{})
		must(t, err)
		return e
	}
	s.pluginExits(1, evacuate+" --for=-1h", "must be at least 1s")
	if e := run("--for=2h"); e.Spec.ExpireAfter.Duration != 2*time.Hour {
		t.Errorf("it expires after %v", e.Spec.ExpireAfter)
	}
	if e := run(""); e.Spec.ExpireAfter == nil {
		t.Error("running it again has dropped the expiry")
	}
	s.waitTainted(site, true)
	s.waitEvacuation(run("--for=1s").Name, v1alpha1.ReasonExpired)
	s.waitTainted(site, false)
	if e := run(""); e.Spec.ExpireAfter != nil {
		t.Errorf("after it had expired, it expires after %v", e.Spec.ExpireAfter)
	}

	// Undoing one leaves the nodes of another, and needs no node.
	wider := "evacuate " + siteOwner + "=" + s.namespace
	s.pluginExits(0, wider)
	s.pluginExits(0, wider+" --undo", "Deleted Evacuation", "Another Evacuation still covers "+site.NodeNames[0])
	must(t, s.checkTainted(site, true))
	must(t, site.Remove(s.ctx))
	s.pluginExits(0, evacuate+" --undo --dry-run", "Would delete Evacuation")
	s.pluginExits(0, evacuate+" --undo", "Deleted Evacuation")
	s.pluginExits(1, evacuate+" --undo", "no node has labels that match")
}

func TestPluginCountsFreeRoom(t *testing.T) {
	s := newEvacuationScenario(t)
	site := s.addSite("spot-a")
	s.addSite("regular-b")
	// A node has 1,000 CPUs.
	large := s.siteDeployment(3).Pod(func(pod *corev1.PodSpec) { pod.Containers[0].Resources.Requests["cpu"] = resource.MustParse("300") })
	spread := fixture.BuildSpread("web", poolOfSites("spot"), poolOfSites("regular"))
	spread.Spec.Policy = &v1alpha1.PoolPolicy{PolicyName: v1alpha1.PriorityPolicy, Priorities: &v1alpha1.Priorities{TargetOrder: []string{"spot", "regular"}}}
	s.startSpread(large, spread)
	s.waitBalancedOn(split{"spot-a": 3})
	dryRun := "evacuate " + s.sitesIn("a").String() + " --dry-run"
	s.pluginExits(0, dryRun, "Would create Evacuation", `Spread .*/web +3 .* 0/3 +Can be covered; down if the nodes fail first`)

	s.create(s.deploymentOn("other", sitePool, "regular").Replicas(1).Pod(func(pod *corev1.PodSpec) {
		pod.Containers[0].Resources.Requests["cpu"] = resource.MustParse("500")
	}))
	s.waitReadyPods(split{"other": 1})
	s.pluginExits(0, dryRun, `Spread .*/web +3 .* 0/3 +Needs new nodes for 2 pods`, "The stand-ins need new nodes: .* 2 pods of 1 workload")
	must(t, s.checkTainted(site, false))

	// The scheduler agrees.
	name := s.evacuate("a")
	s.waitEvacuation(name, v1alpha1.ReasonUncovered, namesUncovered(v1alpha1.SpreadKind, "web", 2, "1 of 3"))
}

func TestPluginStopsWaitingForAnEndedEvacuation(t *testing.T) {
	for what, want := range map[string]string{
		"the Evacuation":  "the Evacuation .* was deleted before all stand-ins were Ready",
		"the Deployments": `Balancer .*/web +1 +What it scales has been deleted`,
	} {
		t.Run(what, func(t *testing.T) {
			s := newEvacuationScenario(t)
			s.addSite("one-a")
			s.addSite("two-b")
			s.create(s.deploymentOn("a", sitePool, "one"), s.deploymentOn("b", sitePool, "two").Image(harness.ImageManual),
				fixture.Balancer("web", "a", "b").Priority("a", "b").Replicas(1).Fallback(quickReturn))
			s.waitRunning(split{"a": 1})

			var output strings.Builder
			cmd := s.pluginCommand("evacuate", s.sitesIn("a").String(), fmt.Sprint("--timeout=", 2*harness.Patience))
			cmd.Stdout, cmd.Stderr = &output, &output
			must(t, cmd.Start())
			s.waitReplicas(split{"b": 1}) // The stand-in never turns Ready.
			if undo := "evacuate --undo " + s.sitesIn("a").String(); what == "the Evacuation" {
				s.pluginExits(0, undo)
			} else {
				defer s.pluginExits(0, undo)
				s.kubectl("delete", "deployments", "a", "b")
			}
			if err := cmd.Wait(); (err != nil) != (what == "the Evacuation") || !regexp.MustCompile(want).MatchString(output.String()) {
				t.Errorf("got %v:\n%s", err, &output)
			}
		})
	}
}
