package spread

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/balancermanager/balancer-manager/internal/nodes"
)

// topology groups the nodes by the labels that Spreads ask for, once for all Spreads.
type topology struct {
	nodes   corelisters.NodeLister
	signals []nodes.Signal

	mu sync.Mutex
	// changes counts the changes to nodes that may matter to a layout.
	changes int64
	groups  map[string]map[string][]*corev1.Node
}

func (t *topology) changed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changes, t.groups = t.changes+1, nil
}

func (t *topology) version() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.changes
}

// nodesBy maps each value of a label to its nodes. Those without the label, and so all for an empty
// key, are under the empty value. The result must not be changed.
func (t *topology) nodesBy(key string) map[string][]*corev1.Node {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.groups == nil {
		t.groups = map[string]map[string][]*corev1.Node{}
	}
	if t.groups[key] == nil {
		t.groups[key] = map[string][]*corev1.Node{}
		all, _ := t.nodes.List(labels.Everything()) // An informer's lister does not fail.
		for _, node := range all {
			t.groups[key][node.Labels[key]] = append(t.groups[key][node.Labels[key]], node)
		}
	}
	return t.groups[key]
}
