package room

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTake(t *testing.T) {
	nodeIn := func(zone string, taints ...corev1.Taint) *corev1.Node {
		return &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: zone, Labels: map[string]string{"zone": zone}},
			Spec:       corev1.NodeSpec{Taints: taints},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse("2"), "pods": resource.MustParse("5")}},
		}
	}
	asking := func(name corev1.ResourceName, amount string, change func(*corev1.Pod)) *corev1.Pod {
		requests := corev1.ResourceList{name: resource.MustParse(amount)}
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}}}
		if change != nil {
			change(pod)
		}
		return pod
	}
	nodes := []*corev1.Node{nodeIn("a"), nodeIn("b"), nodeIn("spot", corev1.Taint{Key: "spot", Effect: corev1.TaintEffectNoSchedule})}
	running := []*corev1.Pod{
		asking("cpu", "1200m", func(p *corev1.Pod) { p.Spec.NodeName = "a" }),
		asking("cpu", "2", func(p *corev1.Pod) { p.Spec.NodeName, p.Status.Phase = "b", corev1.PodSucceeded }),
	}
	for name, test := range map[string]struct {
		pod  *corev1.Pod
		want int64
	}{
		"whole pods on each node": {asking("cpu", "700m", nil), 1 + 2},
		"the number of pods":      {asking("cpu", "0", nil), 4 + 5},
		"a resource they lack":    {asking("example.com/gpu", "1", nil), 0},
		"a selector":              {asking("cpu", "700m", func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"zone": "b"} }), 2},
		"a toleration":            {asking("cpu", "700m", func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Key: "spot"}} }), 1 + 2 + 2},
	} {
		r := New(nodes, running)
		if got, again := r.Take(test.pod, 100), r.Take(test.pod, 100); got != test.want || again != 0 {
			t.Errorf("%s: %d fit, and then %d more; want %d, and no more", name, got, again, test.want)
		}
	}
}
