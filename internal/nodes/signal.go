// Package nodes tells from the marks on nodes whether they are going.
package nodes

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// SignalSource is where on a node a signal is found.
type SignalSource string

// The sources of signals.
const (
	Taint     SignalSource = "taint"
	Label     SignalSource = "label"
	Condition SignalSource = "condition"
)

// Signal is a mark by which a platform says that a node is going.
type Signal struct {
	State  facts.NodeState
	Source SignalSource
	Key    string
	// Value is the taint's or the label's value, or the condition's status. If it is empty, any
	// value matches, but only a true condition.
	Value string
}

// DefaultSignals returns the signals of Kubernetes, the node autoscalers and the large clouds.
func DefaultSignals() []Signal {
	return []Signal{
		{facts.NodeDown, Taint, corev1.TaintNodeNotReady, ""},
		{facts.NodeDown, Taint, corev1.TaintNodeUnreachable, ""},
		{facts.NodeDown, Taint, corev1.TaintNodeOutOfService, ""},
		{facts.NodeDown, Taint, "node.cloudprovider.kubernetes.io/shutdown", ""},

		{facts.NodeNotice, Taint, v1alpha1.EvacuateTaint, ""},
		{facts.NodeNotice, Taint, "aws-node-termination-handler/spot-itn", ""},
		{facts.NodeNotice, Taint, "aws-node-termination-handler/asg-lifecycle-termination", ""},
		{facts.NodeNotice, Taint, "aws-node-termination-handler/scheduled-maintenance", ""},
		{facts.NodeNotice, Taint, "cloud.google.com/impending-node-termination", ""},
		{facts.NodeNotice, Label, "cloud.google.com/active-node-maintenance", "ONGOING"},
		{facts.NodeNotice, Condition, "PreemptionScheduled", ""},
		{facts.NodeNotice, Taint, "remediator.kubernetes.azure.com/unschedulable", ""},
		{facts.NodeNotice, Taint, "ignore-taint.cluster-autoscaler.kubernetes.io/oke-impending-node-termination", ""},

		{facts.NodeDrain, Taint, "karpenter.sh/disrupted", ""},
		{facts.NodeDrain, Taint, "ToBeDeletedByClusterAutoscaler", ""},
	}
}

// ParseSignal reads a signal written as CLASS:SOURCE:KEY or CLASS:SOURCE:KEY=VALUE.
func ParseSignal(text string) (Signal, error) {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) != 3 {
		return Signal{}, fmt.Errorf("%q is not of the form CLASS:SOURCE:KEY[=VALUE], as in notice:taint:example.com/reclaim", text)
	}
	state, known := map[string]facts.NodeState{"down": facts.NodeDown, "notice": facts.NodeNotice, "drain": facts.NodeDrain}[parts[0]]
	if !known {
		return Signal{}, fmt.Errorf("the class %q is not down, notice or drain", parts[0])
	}
	signal := Signal{State: state, Source: SignalSource(parts[1])}
	if !slices.Contains([]SignalSource{Taint, Label, Condition}, signal.Source) {
		return Signal{}, fmt.Errorf("the source %q is not taint, label or condition", parts[1])
	}
	signal.Key, signal.Value, _ = strings.Cut(parts[2], "=")
	if problems := append(content.IsLabelKey(signal.Key), content.IsLabelValue(signal.Value)...); len(problems) > 0 {
		return Signal{}, fmt.Errorf("%q is not a key with an optional value: %s", parts[2], strings.Join(problems, "; "))
	}
	if signal.Source == Condition && !slices.Contains([]string{"", "True", "False", "Unknown"}, signal.Value) {
		return Signal{}, fmt.Errorf("the status %q is not True, False or Unknown", signal.Value)
	}
	return signal, nil
}

// StateOf returns the highest state that a node signals. A cordon or a deletion is always a drain.
func StateOf(node *corev1.Node, signals []Signal) facts.NodeState {
	if node.Spec.Unschedulable {
		return max(facts.NodeDrain, markedState(node, signals))
	}
	return markedState(node, signals)
}

// markedState is a node's state, its cordon aside.
func markedState(node *corev1.Node, signals []Signal) facts.NodeState {
	state := facts.NodeUp
	if node.DeletionTimestamp != nil {
		state = facts.NodeDrain
	}
	for _, signal := range signals {
		if signal.State > state && signal.marks(node) {
			state = signal.State
		}
	}
	return state
}

func (s Signal) marks(node *corev1.Node) bool {
	switch s.Source {
	case Taint:
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Key == s.Key && (s.Value == "" || taint.Value == s.Value)
		})
	case Label:
		value, found := node.Labels[s.Key]
		return found && (s.Value == "" || value == s.Value)
	case Condition:
		return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return string(c.Type) == s.Key && (string(c.Status) == s.Value || s.Value == "" && c.Status == corev1.ConditionTrue)
		})
	}
	return false
}
