package nodes

import (
	"cmp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/internal/facts"
)

func TestStateOf(t *testing.T) {
	tainted := func(keys ...string) (node corev1.Node) {
		for _, key := range keys {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: "any"})
		}
		return node
	}
	labelled := func(value string) corev1.Node {
		return corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"cloud.google.com/active-node-maintenance": value}}}
	}
	conditioned := func(kind corev1.NodeConditionType, status corev1.ConditionStatus) corev1.Node {
		return corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: kind, Status: status}}}}
	}
	for name, test := range map[string]struct {
		node corev1.Node
		want facts.NodeState
	}{
		"the worst of several marks":  {tainted("karpenter.sh/disrupted", corev1.TaintNodeUnreachable), facts.NodeDown},
		"spot interruption":           {tainted("aws-node-termination-handler/spot-itn"), facts.NodeNotice},
		"a mere deletion candidate":   {tainted("DeletionCandidateOfClusterAutoscaler"), facts.NodeUp},
		"maintenance under way":       {labelled("ONGOING"), facts.NodeNotice},
		"maintenance of another kind": {labelled("PENDING"), facts.NodeUp},
		"preemption":                  {conditioned("PreemptionScheduled", corev1.ConditionTrue), facts.NodeNotice},
		"no preemption":               {conditioned("PreemptionScheduled", corev1.ConditionFalse), facts.NodeUp},
		"a freeze":                    {conditioned("VMEventScheduled", corev1.ConditionTrue), facts.NodeUp},
		"a cordon":                    {corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}, facts.NodeDrain},
		"a deletion":                  {corev1.Node{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}}, facts.NodeDrain},
	} {
		if got := StateOf(&test.node, DefaultSignals()); got != test.want {
			t.Errorf("%s: got state %d, want %d", name, got, test.want)
		}
	}
}

func TestParseSignal(t *testing.T) {
	got, err := ParseSignal("down:label:example.com/state=gone")
	if want := (Signal{facts.NodeDown, Label, "example.com/state", "gone"}); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for text, cause := range map[string]string{
		"example.com/reclaim":          "CLASS:SOURCE:KEY",
		"gone:taint:x":                 "class",
		"notice:annotation:x":          "source",
		"notice:taint:":                "not a key",
		"notice:taint:x:NoSchedule":    "not a key",
		"notice:condition:Doomed=true": "True, False or Unknown",
	} {
		if _, err := ParseSignal(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want an error about %q", text, err, cause)
		}
	}
}

// FuzzParseSignal checks that a signal which is accepted matches a node that has just that mark.
func FuzzParseSignal(f *testing.F) {
	for _, text := range []string{"notice:taint:example.com/reclaim", "drain:label:a=b", "down:condition:Sick=Unknown", "::", "notice:taint:=\x1b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		signal, err := ParseSignal(text)
		if err != nil {
			return
		}
		node := &corev1.Node{}
		switch signal.Source {
		case Taint:
			node.Spec.Taints = []corev1.Taint{{Key: signal.Key, Value: signal.Value}}
		case Label:
			node.Labels = map[string]string{signal.Key: signal.Value}
		case Condition:
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeConditionType(signal.Key), Status: corev1.ConditionStatus(cmp.Or(signal.Value, "True"))}}
		}
		if got := StateOf(node, []Signal{signal}); got != signal.State || got == facts.NodeUp {
			t.Errorf("%q gives %+v, and its node the state %d", text, signal, got)
		}
	})
}
