package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/balancermanager/balancer-manager/test/harness"
)

// TestShortSoak is a small run with the quick faults. It then does what no manager may, to show that
// the watcher would have told.
func TestShortSoak(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var o options
	flags := pflag.NewFlagSet("soak", pflag.ContinueOnError)
	o.addFlags(flags)
	must(flags.Parse([]string{
		"--seed=1", "--duration=15s", "--services=8", "--zones=3", "--edit-interval=500ms", "--fault-duration=3s", "--patience=4m",
		"--zone-faults=reclaim,evacuation", "--faults=sigterm,500s,lost-answers,lagging-watches,webhook-deleted,webhook-bypassed", "--judge-times=false",
	}))
	must(o.validate())

	s, err := start(t.Context(), &o)
	must(err)
	t.Cleanup(func() {
		must(s.stop())
		if len(s.replicas.crashes) > 0 {
			t.Error(s.replicas.crashes)
		}
	})
	err = s.rounds(t.Context())
	found := s.watcher.Findings()
	if err != nil || len(s.breaches()) > 0 || found.Writes == 0 || found.Extras == 0 || found.Fallbacks == 0 || s.fleet.edits == 0 {
		t.Fatalf("want edits, fallbacks, writes and extra pods, with no breach: %v\n%s", err, s.report())
	}
	t.Log(s.report())

	must(harness.Update(t.Context(), s.cluster.Client.AppsV1().Deployments(canaryNamespace), "a", func(d *appsv1.Deployment) {
		d.Spec.Replicas = new(int32(0))
	}))
	_, err = s.watcher.Settle(t.Context(), o.patience)
	must(err)
	if !slices.ContainsFunc(s.breaches(), func(breach string) bool { return strings.HasPrefix(breach, "no dip: canary") }) {
		t.Errorf("the watcher missed a Deployment that was scaled to 0: %q", s.breaches())
	}
}
