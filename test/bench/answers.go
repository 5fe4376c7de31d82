package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/balancermanager/balancer-manager/test/harness"
)

// askThePlugin times the plugin's answers about a whole fleet of Spreads, from its start to its exit.
func (t *trial) askThePlugin(ctx context.Context) error {
	if t.isFloor {
		return nil
	}
	plugin, err := harness.Build(ctx, "cmd/kubectl-balancer")
	if err != nil {
		return err
	}
	// Every Spread gives up its last zone.
	var manifests strings.Builder
	for b := range t.fleet.balancers {
		fmt.Fprintf(&manifests, "---\n{apiVersion: balancer.x-k8s.io/v1alpha1, kind: Spread, metadata: {namespace: %s, name: %s}, "+
			"spec: {workloadRef: {name: %[2]s}, pools: [{name: zones, spreadBy: %s, values: [%s, %s]}]}}\n",
			t.fleet.namespace(b), appName(b), corev1.LabelTopologyZone, zoneName(0), zoneName(1))
	}
	file := filepath.Join(t.cluster.Dir, "spreads.yaml")
	if err := os.WriteFile(file, []byte(manifests.String()), 0o600); err != nil {
		return err
	}
	last := t.fleet.namespace(t.fleet.balancers-1) + "/" + appName(t.fleet.balancers-1)
	for _, question := range []struct {
		name, want string
		args       []string
	}{
		{"`status -A`", last, []string{"status", "-A"}},
		{"`plan --live`", fmt.Sprintf("%d pods to move", t.fleet.balancers*t.fleet.podsPerTarget), []string{"plan", "--live", "-f", file}},
		{"`evacuate --dry-run`", last, []string{"evacuate", "--dry-run", corev1.LabelTopologyZone + "=" + zoneName(0)}},
	} {
		start := time.Now()
		command := exec.CommandContext(ctx, plugin, append(question.args, "--kubeconfig="+t.cluster.Kubeconfig)...)
		output, err := command.CombinedOutput()
		if err != nil || !strings.Contains(string(output), question.want) {
			return fmt.Errorf("%s does not print %q: %w\n%s", question.name, question.want, err, output[max(0, len(output)-1000):])
		}
		t.record(seconds(question.name), time.Since(start).Seconds())
		t.record(seconds(question.name+", CPU of the plugin"), (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds())
	}
	return nil
}
