package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestOffByDefault(t *testing.T) {
	audit := auditRefusals(t)
	defaults := startHost(t)
	defaults.awaitReady(t)
	defaults.awaitMetrics(t, `running_managed_controllers{.*name="`+balancerController)

	scrape, err := defaults.get(t.Context(), "/metrics")
	must(t, err)
	for _, controller := range allControllers[1:] {
		if strings.Contains(scrape, `name="`+controller) {
			t.Errorf("%s runs", controller)
		}
	}
	if strings.Contains(scrape, "karpenter_") || strings.Contains(scrape, "scheduler_") {
		t.Error("/metrics has series of controllers that are off")
	}
	requests, err := audit.Requests(harness.ManagerUser)
	must(t, err)
	theirs := []string{"leases", "daemonsets", "services", "persistentvolumes", "volumeattachments", "nodepools"}
	for _, request := range requests {
		// Ours watch the nodes' Leases, and node-lifecycle-controller those of all namespaces.
		if request.Verb == "watch" && slices.Contains(theirs, request.ObjectRef.Resource) && request.ObjectRef.Namespace != corev1.NamespaceNodeLease {
			t.Errorf("it watches %s", request.RequestURI)
		}
	}
}

func TestBadFlagsNameTheCause(t *testing.T) {
	const schedulerConfig = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
	for _, test := range []struct {
		controller string
		flags      []string
		want       string
	}{
		{hpaController, []string{"--concurrent-horizontal-pod-autoscaler-syncs=0"}, "syncs must be greater than 0"},
		{hpaController, []string{"--horizontal-pod-autoscaler-sync-period=0s"}, "sync-period must be above 0"},
		{nodeLifecycle, []string{"--unhealthy-zone-threshold=55"}, "--unhealthy-zone-threshold must be a fraction"},
		{serviceLB, []string{"--cloud-provider=nimbus"}, `"nimbus" is not built into this binary`},
		{serviceLB, []string{"--cloud-provider=nimbus", "--cloud-config=absent.conf"}, "--cloud-config: open absent.conf"},
		{scheduler, []string{"--scheduler-config=" + writeFile(t, schedulerConfig+"paralelism: 1")}, "paralelism"},
		{scheduler, []string{"--scheduler-config=" + writeFile(t, schedulerConfig+"parallelism: -1")}, "parallelism: Invalid value"},
		{scheduler, []string{"--scheduler-name=c", "--scheduler-config=" + writeFile(t, schedulerConfig+"profiles: [{schedulerName: a}, {schedulerName: b}]")}, "cannot name the 2 profiles"},
		{karpenter, []string{"--karpenter-preference-policy=Maybe"}, `PREFERENCE_POLICY "Maybe"`},
		{karpenter, []string{"--karpenter-instance-types-file-path=absent.json"}, "open absent.json"},
	} {
		t.Run(test.want, func(t *testing.T) {
			process, err := cluster.StartManager(t.Context(), harness.ManagerOptions{Folder: managerFolder, Args: append(test.flags, "--controllers="+test.controller)})
			must(t, err)
			defer process.Kill()
			ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
			defer cancel()
			state, err := process.Wait(ctx)
			must(t, err)
			log := strings.ReplaceAll(process.Log(), `\"`, `"`)
			if state.ExitCode() != 1 || !strings.Contains(log, test.want) {
				t.Errorf("%v ended with %s:\n%s", test.flags, state, log)
			}
		})
	}
}
