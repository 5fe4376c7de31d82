package autoscaler

import (
	"fmt"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/yaml"
)

func TestOverloaded(t *testing.T) {
	const utilization, value = "averageUtilization", "averageValue"
	for name, c := range map[string]struct {
		source, measure  string
		current, desired int
		behavior, active string
		want             bool
	}{
		"above the target":         {"resource", utilization, 60, 2, "", "True", true},
		"one container":            {"containerResource", utilization, 60, 2, "", "True", true},
		"a metric of pods":         {"pods", value, 60, 2, "", "True", true},
		"not an average over pods": {"external", value, 60, 2, "", "True", false},
		"within the tolerance":     {"resource", utilization, 55, 2, "", "True", false},
		"within its own tolerance": {"resource", utilization, 60, 2, "scaleUp: {tolerance: 0.3}", "True", false},
		"it may not scale up":      {"resource", utilization, 60, 2, "scaleUp: {selectPolicy: Disabled}", "True", false},
		"at the maximum":           {"resource", utilization, 60, 9, "", "True", false},
		"the metrics are stale":    {"resource", utilization, 60, 2, "", "False", false},
	} {
		hpa := &autoscalingv2.HorizontalPodAutoscaler{}
		text := fmt.Appendf(nil, `{spec: {maxReplicas: 9, metrics: [{%[1]s: {target: {%[2]s: 50}}}], behavior: {%[5]s}},
status: {desiredReplicas: %[4]d, currentMetrics: [{%[1]s: {current: {%[2]s: %[3]d}}}], conditions: [{type: ScalingActive, status: %[6]q}]}}`,
			c.source, c.measure, c.current, c.desired, c.behavior, c.active)
		if err := yaml.UnmarshalStrict(text, hpa); err != nil {
			t.Fatal(err)
		}
		if got := Overloaded(hpa); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
