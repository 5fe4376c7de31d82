package facts

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPodPhase(t *testing.T) {
	at := func(second int64) metav1.Time { return metav1.Unix(second, 0) }
	running := func(readySince int64) *corev1.Pod {
		return &corev1.Pod{
			Spec: corev1.PodSpec{NodeName: "up"},
			Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(at(50)), Conditions: []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: at(readySince)},
			}},
		}
	}
	pending := func(reason string) *corev1.Pod {
		return &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason}}}}
	}
	for name, test := range map[string]struct {
		pod      *corev1.Pod
		previous *Pod
		want     PodPhase
	}{
		"never ready":               {running(50), nil, Starting},
		"unready since later":       {running(51), nil, Unready},
		"seen ready in that second": {running(50), &Pod{Phase: Ready}, Unready},
		"refused":                   {pending(corev1.PodReasonUnschedulable), nil, Unschedulable},
		"gated":                     {pending(corev1.PodReasonSchedulingGated), nil, Unscheduled},
		"evicted":                   {&corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed}}, nil, Finished},
	} {
		if got := NewPod(test.pod, test.previous).Phase; got != test.want {
			t.Errorf("%s: got phase %d, want %d", name, got, test.want)
		}
	}
}
