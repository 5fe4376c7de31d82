package evacuation

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Outlook says whether a workload whose pods we cannot change has anywhere else to run.
type Outlook uint8

const (
	// Open workloads can use a node that is not in the set.
	Open Outlook = iota
	// Unknown workloads have no node, so nothing shows where an autoscaler would add the next.
	Unknown
	// Closed workloads can use only nodes in the set.
	Closed
)

// OutlookOf judges a placement by what it asks for and, if that leaves a way out, by the nodes that
// it matches: a node group is often in one zone without its pods saying so.
func (s Set) OutlookOf(p Placement, nodes []*corev1.Node) Outlook {
	switch s = s.Around(p); {
	case s.Empty():
		return Open
	case s.Confines(p):
		return Closed
	}
	outlook := Unknown
	affinity := nodeaffinity.NewRequiredNodeAffinity(p.NodeSelector,
		&corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: p.Affinity}})
	for _, node := range nodes {
		// Like the scheduler, take a selector that does not parse as no match.
		if matches, _ := affinity.Match(node); matches {
			if !s.Covers(node) {
				return Open
			}
			outlook = Closed
		}
	}
	return outlook
}
