package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// pluginCommand prepares "kubectl balancer" as a user runs it: through kubectl, from the PATH.
func (s *scenario) pluginCommand(args ...string) *exec.Cmd {
	s.t.Helper()
	plugin, err := harness.Build(s.ctx, "cmd/kubectl-balancer")
	must(s.t, err)
	cmd, err := s.KubectlCommand(s.ctx, append([]string{"balancer", "--namespace=" + s.namespace}, args...)...)
	must(s.t, err)
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(plugin))
	return cmd
}

// pluginExits runs the plugin, and checks its exit code and that each pattern is in its output.
func (s *scenario) pluginExits(code int, args string, patterns ...string) string {
	s.t.Helper()
	cmd := s.pluginCommand(strings.Fields(args)...)
	output, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code {
		s.t.Fatalf("%s exits with %d, want %d:\n%s", args, got, code, output)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(output) {
			s.t.Errorf("%s does not print %q:\n%s", args, pattern, output)
		}
	}
	if strings.ContainsAny(string(output), "\x1b\u009b") {
		s.t.Errorf("%s sends a control sequence to a pipe: %q", args, output)
	}
	return string(output)
}

func TestPluginStatusExplainsAFallback(t *testing.T) {
	s := newScenario(t)
	s.pluginExits(0, "status", "There is no Spread or Balancer in namespace")
	s.pluginExits(1, "status web --wait", `found no Spread or Balancer named "web"`)

	s.create(fixture.Deployment("a"), fixture.Deployment("b").InZone("nowhere"), fixture.Balancer("web", "a", "b").Replicas(4))
	s.waitReplicas(split{"a": 2, "b": 2})
	s.pluginExits(1, "status --wait --timeout=3s", "not settled after 3s", "Balancer .*/web: ")

	s.kubectl("patch", "balancer", "web", "--type=merge", `--patch={"spec":{"policy":{"fallback":{"startupTimeoutSeconds":600,"unschedulableTimeoutSeconds":1}}}}`)
	s.pluginExits(0, "status web --wait --timeout=2m", `Balancer .*/web  4/4 ready  Covered`, `a  ██▓▓  2 ready, 2 stand-in\n│ +\w+`, `b  ×+ +\d blocked\n +\w+`)
	s.pluginExits(0, "status -A", "Balancer "+s.namespace+"/web")

	var list v1alpha1.BalancerList
	must(t, json.Unmarshal([]byte(s.pluginExits(0, "status -o json")), &list))
	if len(list.Items) != 1 || list.Items[0].Status.ReadyReplicas != 4 {
		t.Errorf("the JSON holds %+v", list.Items)
	}
}

func TestPluginStatusWaitsForASpreadsRollout(t *testing.T) {
	s := newScenario(t)
	s.create(fixture.Deployment("web").Replicas(2))
	s.apply(fmt.Sprintf(`{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Spread, metadata: {name: web}, spec: {workloadRef: {name: web},
  pools: [{name: zones, spreadBy: topology.kubernetes.io/zone, values: [%s, %s]}]}}`, zoneA, zoneB))
	s.pluginExits(0, "status web --wait --timeout=2m", `^Spread .*/web  2/2 ready  Balanced\n├─ zones/`+zoneA+` +█ +1 ready`)

	s.editDeployment("web", func(d fixture.DeploymentBuilder) { d.Image(harness.ImageSlow) })
	s.pluginExits(0, "status spread/web --wait --timeout=2m")
	for _, pod := range s.pods("") {
		if harness.PodReady(&pod) && pod.Spec.Containers[0].Image != harness.ImageSlow {
			t.Errorf("--wait has returned, but %s still runs the old image", pod.Name)
		}
	}

	// The old pods stay Ready, so only the words can tell.
	s.editDeployment("web", func(d fixture.DeploymentBuilder) { d.Image(harness.ImageCrashing) })
	eventually(t, func() error {
		if output := s.pluginExits(0, "status web"); !regexp.MustCompile(`Pod web-\S+ is crashing`).MatchString(output) {
			return fmt.Errorf("status does not say that a pod is crashing:\n%s", output)
		}
		return nil
	})
	s.pluginExits(1, "status web --wait --timeout=1s", "not settled after 1s")
}

func TestPluginWatchesOnATerminal(t *testing.T) {
	s := newScenario(t)
	const hostile = "\x1b]0;title\a\u009b2J"
	balancer := fixture.Balancer("web", "a", "b").Replicas(2)
	balancer.Target("b").Name = hostile
	s.create(fixture.Deployment("a"), fixture.Deployment("b"), balancer.Priority("a", hostile))

	cmd := s.pluginCommand("status", "--watch")
	cmd.Env = append(slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, "NO_COLOR=") }), "TERM=xterm")
	screen, terminal, err := pty.Open()
	must(t, err)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	must(t, cmd.Start())
	must(t, terminal.Close())
	defer func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), screen.Close() }()
	defer time.AfterFunc(harness.Patience, func() { _ = cmd.Process.Kill() }).Stop()

	var seen strings.Builder
	lines := bufio.NewScanner(io.TeeReader(screen, &seen))
	readUntil := func(text string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("%q was not shown: %q", text, seen.String())
	}
	readUntil("2/2 ready")
	s.kubectl("scale", "balancer/web", "--replicas=3")
	readUntil("\x1b[32m███\x1b[0m")
	if !strings.HasPrefix(seen.String(), "\x1b[H\x1b[J") || !strings.Contains(seen.String(), `\u001b]0;title`) || strings.ContainsAny(seen.String(), "\a\u009b") {
		t.Errorf("want a cleared screen, and the target's name spelt out: %q", seen.String())
	}
}

func TestPluginPlansWhatTheControllerDoes(t *testing.T) {
	s := newScenario(t)
	s.create(fixture.Deployment("a"), fixture.Deployment("b"), fixture.Deployment("c"),
		fixture.Balancer("web", "a", "b", "c").Replicas(4).Tiered(v1alpha1.Tier{TargetProportions: fixture.Weights{"a": 1, "b": 1, "c": 1}}))
	s.waitReplicas(s.pluginPlan(4))
}

func TestPluginPlansWhatASpreadDoes(t *testing.T) {
	s := newScenario(t)
	s.create(fixture.Deployment("web").Replicas(4), fixture.Spread("web", fixture.ZonalPool("p", zoneA, zoneB, zoneC)))
	planned := split{}
	for name, replicas := range s.pluginPlan(4) {
		planned[strings.TrimPrefix(name, "p/")] = replicas
	}
	s.pluginExits(0, "status web --wait --timeout=2m")
	eventually(t, func() error { return s.zonesOfPods().is("the pods", planned) })
}

// pluginPlan returns the plan for the namespace's one Balancer or Spread, which must place this total.
func (s *scenario) pluginPlan(total int32) split {
	s.t.Helper()
	cmd := s.pluginCommand("plan", "-f", "-", "-o", "json", "--kubeconfig="+os.DevNull)
	cmd.Stdin = strings.NewReader(s.kubectl("get", "deployments,balancers,spreads", "-o", "yaml"))
	output, err := cmd.Output()
	must(s.t, err)
	var result struct {
		Plans []struct {
			Splits []struct{ Targets []v1alpha1.TargetStatus }
		}
	}
	must(s.t, json.Unmarshal(output, &result))
	planned := split{}
	for _, target := range result.Plans[0].Splits[0].Targets {
		planned[target.Name] = target.Replicas
	}
	must(s.t, planned.sumsTo(total))
	return planned
}

func TestPluginEvacuates(t *testing.T) {
	s := newEvacuationScenario(t)
	zone := s.addZone("doomed")
	taints := func() (keys []string) {
		node, err := s.Client.CoreV1().Nodes().Get(s.ctx, zone.NodeNames[0], metav1.GetOptions{})
		must(t, err)
		for _, taint := range node.Spec.Taints {
			keys = append(keys, taint.Key)
		}
		return keys
	}
	s.create(fixture.Deployment("a").Image(harness.ImageSlow), fixture.Deployment("b").InZone(zone.Name),
		fixture.Balancer("web", "a", "b").Replicas(4).Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: 600, StabilizationSeconds: new(int32(1))}))
	s.waitRunning(split{"a": 2, "b": 2})
	alone := fixture.Deployment("alone").InZone(zone.Name).Replicas(1)
	alone.Spec.Selector.MatchLabels = map[string]string{fixture.WorkloadLabel: "alone"}
	alone.Spec.Template.Labels = alone.Spec.Selector.MatchLabels
	s.create(alone)
	s.waitReadyPods(split{"alone": 1})
	before, evacuate := taints(), "evacuate "+corev1.LabelTopologyZone+"="+zone.Name

	s.pluginExits(1, "evacuate "+corev1.LabelHostname+" --dry-run", "selects every node")
	s.pluginExits(1, "evacuate no=such", "no node has labels that match")
	s.pluginExits(0, evacuate+" --dry-run", "Would taint", `/web +2 .* 2/4 +Can be covered`, `Deployment .*/alone +1 +It has no Spread or Balancer`)
	s.kubectl("patch", "balancer", "web", "--type=merge", `--patch={"spec":{"suspend":true}}`)
	s.pluginExits(1, evacuate+" --dry-run -o yaml", "reason: It is suspended", "1 of 1 Spreads and Balancers cannot cover")
	s.kubectl("patch", "balancer", "web", "--type=merge", `--patch={"spec":{"suspend":false}}`)
	if got := taints(); !slices.Equal(got, before) {
		t.Fatalf("a dry run left the taints %v", got)
	}

	s.pluginExits(0, evacuate+" --timeout=2m", `4/4 +Covered`)
	must(t, s.readyPods().is("Ready pods once it has returned", split{"a": 4}))
	s.pluginExits(0, evacuate, `Tainted`)
	if got := taints(); !slices.Equal(got, append(slices.Clone(before), v1alpha1.EvacuateTaint)) {
		t.Errorf("after evacuating twice, the taints are %v", got)
	}

	s.pluginExits(0, evacuate+" --undo", "Deleted Evacuation", "Removed the taint")
	s.waitTainted(zone, false)
	if got := taints(); !slices.Equal(got, before) {
		t.Errorf("--undo left the taints %v", got)
	}
	s.pluginExits(0, evacuate+" --undo", "None of those nodes has the taint")
	s.waitRunning(split{"a": 2, "b": 2})
}

func TestPluginEvacuatesASpread(t *testing.T) {
	s := newEvacuationScenario(t)
	zone := s.addZone("doomed")
	pool := fixture.ZonalPool("p", zoneA, v1alpha1.LabelValue(zone.Name))
	pool.Tolerations = []v1alpha1.Toleration{{Key: fixture.PrivateTaint, Value: v1alpha1.LabelValue(zone.Name)}}
	s.create(fixture.Deployment("web").Replicas(4).Image(harness.ImageSlow), fixture.Spread("web", pool))
	eventually(t, func() error { return s.zonesOfPods().is("the pods", split{zoneA: 2, zone.Name: 2, "not Ready": 0}) })
	s.pluginExits(0, "status web --wait --timeout=2m")
	evacuate, pods := "evacuate "+corev1.LabelTopologyZone+"="+zone.Name, s.recordPods()

	s.pluginExits(0, evacuate+" --dry-run", `Spread .*/web +2 .* 2/4 +Can be covered`)
	s.pluginExits(0, evacuate+" --timeout=2m", `Spread .*/web +2 .* 4/4 +Covered`)
	must(t, s.zonesOfPods().is("the pods once it has returned", split{zoneA: 4}))
	pods.requireNoDip(4)
}

func TestPluginStopsWaitingForWhatIsDeleted(t *testing.T) {
	s := newEvacuationScenario(t)
	zone := s.addZone("doomed")
	s.create(fixture.Deployment("a").Image(harness.ImageManual), fixture.Deployment("b").InZone(zone.Name),
		fixture.Balancer("web", "a", "b").Priority("b", "a").Replicas(1).Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: 600}))
	s.waitRunning(split{"b": 1})

	var output strings.Builder
	cmd := s.pluginCommand("evacuate", corev1.LabelTopologyZone+"="+zone.Name, "--timeout="+(2*harness.Patience).String())
	cmd.Stdout, cmd.Stderr = &output, &output
	must(t, cmd.Start())
	s.waitReplicas(split{"a": 1}) // The stand-in never turns Ready.
	s.kubectl("delete", "balancer/web")
	if err := cmd.Wait(); err != nil || !regexp.MustCompile(`Balancer .*/web +1 +It has been deleted`).MatchString(output.String()) {
		t.Errorf("got %v:\n%s", err, &output)
	}
}

func TestPluginCompletesThroughKubectl(t *testing.T) {
	s := newScenario(t)
	s.create(fixture.Balancer("web", "a", "b").Replicas(0))
	plugin, err := harness.Build(s.ctx, "cmd/kubectl-balancer")
	must(t, err)
	links := t.TempDir()
	must(t, os.Symlink(plugin, filepath.Join(links, "kubectl_complete-balancer")))
	for words, want := range map[string]string{
		"eva":                             "evacuate",
		"status -n " + s.namespace + " w": "web",
		"status -n " + s.namespace[:len(s.namespace)-1]:   s.namespace,
		"evacuate " + corev1.LabelTopologyZone + "=zone-": corev1.LabelTopologyZone + "=" + zoneA,
	} {
		// Completion offers nothing when the API server is slow to answer.
		eventually(t, func() error {
			cmd, err := s.KubectlCommand(s.ctx, append([]string{"__complete", "balancer"}, strings.Fields(words)...)...)
			must(t, err)
			cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(plugin)+string(os.PathListSeparator)+links)
			output, err := cmd.Output()
			must(t, err)
			if !strings.HasPrefix(string(output), want) {
				return fmt.Errorf("%q completes to %q, want %q", words, output, want)
			}
			return nil
		})
	}
}
