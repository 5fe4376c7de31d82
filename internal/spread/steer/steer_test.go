package steer_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestPodSpec(t *testing.T) {
	const hard = "maxSkew: 1, whenUnsatisfiable: DoNotSchedule"
	const constraints = "topologySpreadConstraints: [{topologyKey: zone, minDomains: 3, " + hard + "}, " +
		"{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}, {topologyKey: host, " + hard + "}]"
	const sized = "containers: [{name: app, resources: {requests: {cpu: 1}}}]"
	const resize = "patch: {spec: {containers: [{name: app, resources: {requests: {cpu: 2}}}]}}"
	for name, c := range map[string]struct{ pool, value, metadata, spec, want string }{
		"the pool's selector wins": {
			pool: "nodeSelector: {kind: spot}, spreadBy: zone", value: "a",
			spec: "nodeSelector: {kind: regular, os: linux}", want: "nodeSelector: {kind: spot, os: linux, zone: a}",
		},
		"the pool's toleration replaces a default": {
			pool: "tolerations: [{key: gone, operator: Exists, effect: NoExecute, tolerationSeconds: 900}]",
			spec: "tolerations: [{key: gone, operator: Exists, effect: NoExecute, tolerationSeconds: 300}, {key: own}]",
			want: "tolerations: [{key: own}, {key: gone, operator: Exists, effect: NoExecute, tolerationSeconds: 900}]",
		},
		"a pinned pod loses its constraints": {
			pool: "spreadBy: zone", value: "a",
			spec: constraints, want: "nodeSelector: {zone: a}, topologySpreadConstraints: [{topologyKey: host, " + hard + "}]",
		},
		"another keeps one as a preference": {
			spec: constraints, want: "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}, {topologyKey: host, " + hard + "}]",
		},
		"a patch sets resources":  {pool: resize, spec: sized, want: "containers: [{name: app, resources: {requests: {cpu: 2}}}]"},
		"the VPA's resources win": {pool: resize, metadata: "annotations: {vpaUpdates: cpu}", spec: sized, want: sized},
	} {
		t.Run(name, func(t *testing.T) {
			spread := fixture.Spread("web", decode[v1alpha1.Pool](t, "name: pool, "+c.pool), v1alpha1.Pool{Name: "other", SpreadBy: "zone"})
			pod := decode[corev1.Pod](t, "metadata: {"+c.metadata+"}, spec: {"+c.spec+"}")
			original := pod.DeepCopy()
			steered, err := steer.Pod(&pod, spread, new(split.NewTarget(&spread.Spec.Pools[0], c.value)), 5)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(decode[corev1.PodSpec](t, c.want), steered.Spec, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("the steered pod differs (-want +got):\n%s", diff)
			}
			if cost, own := steer.Cost(steered); cost != 5 || own {
				t.Errorf("the cost is %d, and the application's: %t", cost, own)
			}
			if diff := cmp.Diff(original, &pod); diff != "" {
				t.Errorf("the original has changed:\n%s", diff)
			}
		})
	}
}

func TestExclusive(t *testing.T) {
	for _, c := range []struct {
		modes          string
		readOnly, want bool
	}{
		{"ReadWriteOnce", true, true},
		{"ReadWriteOncePod", false, true},
		{"ReadWriteOnce, ReadWriteMany", false, false},
		{"ReadOnlyMany", false, false},
		{"ReadWriteOnce, ReadOnlyMany", true, false},
		{"ReadWriteOnce, ReadOnlyMany", false, true},
	} {
		claim := decode[corev1.PersistentVolumeClaim](t, "spec: {accessModes: ["+c.modes+"]}")
		if got := steer.Exclusive(&claim, &corev1.PersistentVolumeClaimVolumeSource{ReadOnly: c.readOnly}); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
