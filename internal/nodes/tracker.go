package nodes

import (
	"context"
	"iter"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/facts"
)

const (
	// goneTime is longer than the garbage collector takes to delete the pods of a deleted node.
	goneTime    = 5 * time.Minute
	readTimeout = 5 * time.Second
)

// Tracker knows the state of every node. It is safe for concurrent use.
type Tracker struct {
	signals []Signal
	client  typedcorev1.NodeInterface
	changed func(node string)
	synced  cache.DoneChecker
	leases  *leases
	// gone has the names of nodes that were found not to exist.
	gone *utilcache.Expiring

	mu    sync.RWMutex
	nodes map[string]node
	// groups has the nodes that are not down.
	groups map[group]sets.Set[string]
}

type node struct {
	state facts.NodeState
	group
}

// group is the nodes of a zone that have the same kind of cordon.
type group struct {
	zone   string
	cordon cordon
}

type cordon uint8

const (
	noCordon cordon = iota
	plainCordon
	// markedCordon is on a node that a signal marks too, as when an autoscaler drains it.
	markedCordon
)

// Track follows the nodes, and tells changed of each whose state may have changed.
func Track(factory informers.SharedInformerFactory, client typedcorev1.NodeInterface, signals []Signal, changed func(node string)) (*Tracker, error) {
	t := &Tracker{
		signals: signals, client: client, changed: changed, gone: utilcache.NewExpiring(),
		nodes: map[string]node{}, groups: map[group]sets.Set[string]{},
	}
	handler, err := factory.Core().V1().Nodes().TypedInformer().AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[*corev1.Node]{
		AddFunc:    func(added *corev1.Node) { t.set(added.Name, added) },
		UpdateFunc: func(_, after *corev1.Node) { t.set(after.Name, after) },
		DeleteFunc: func(deleted cache.DeletedObject[*corev1.Node]) { t.set(deleted.GetName(), nil) },
	})
	if err != nil {
		return nil, err
	}
	t.synced = handler.HasSyncedChecker()
	t.leases, err = sharedLeases(factory, changed)
	return t, err
}

// Synced is done once the nodes have been listed. Until then, they all count as up.
func (t *Tracker) Synced() cache.DoneChecker { return t.synced }

// States returns the states of the named nodes. One that does not exist is down: its pods look Ready
// until the garbage collector gets to them, a minute later.
//
// A manager takes some seconds from its start to notice a silent zone. WasSilent says that the last
// status showed one, and keeps the nodes that are still overdue silent meanwhile.
func (t *Tracker) States(ctx context.Context, names iter.Seq[string], wasSilent bool) facts.Nodes {
	if wasSilent && !cache.IsDone(t.leases.listed) {
		patient, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		cache.WaitFor(patient, "", t.leases.listed)
	}
	states, unknown := facts.Nodes{}, sets.New[string]()
	t.mu.RLock()
	for name := range names {
		switch n, known := t.nodes[name]; {
		case !known && name != "":
			unknown.Insert(name)
		case n.state != facts.NodeDown && (t.leases.isSilent(name) || wasSilent && t.leases.isOverdue(name)):
			states[name] = facts.NodeSilent
		case n.state == facts.NodeDrain && t.evacuated(n.zone):
			states[name] = facts.NodeNotice
		case n.state != facts.NodeUp:
			states[name] = n.state
		}
	}
	t.mu.RUnlock()
	for name := range unknown {
		if cache.IsDone(t.synced) && !t.exists(ctx, name) {
			states[name] = facts.NodeDown
		}
	}
	return states
}

// exists asks the API server about a node that the cache lacks, as that may only be behind. Without
// an answer, the cache is believed.
func (t *Tracker) exists(ctx context.Context, name string) bool {
	if _, gone := t.gone.Get(name); gone {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	_, err := t.client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		t.gone.Set(name, nil, goneTime)
	}
	return err == nil
}

// evacuated reports whether all of a zone is cordoned, which is how a zonal shift shows. That takes
// the pods out of their Services, and evicts none. It goes on while an autoscaler removes some of the nodes.
func (t *Tracker) evacuated(zone string) bool {
	return zone != "" && t.groups[group{zone, plainCordon}].Len() > 0 && t.groups[group{zone, noCordon}].Len() == 0
}

// set enters a node, which is nil if it has been deleted.
func (t *Tracker) set(name string, object *corev1.Node) {
	next := node{state: facts.NodeDown}
	if object != nil {
		next = node{StateOf(object, t.signals), group{object.Labels[corev1.LabelTopologyZone], t.cordonOf(object)}}
	} else {
		t.gone.Set(name, nil, goneTime)
	}

	t.mu.Lock()
	previous, known := t.nodes[name]
	if known && previous == next && object != nil {
		t.mu.Unlock()
		return
	}
	zones := map[string]bool{previous.zone: t.evacuated(previous.zone), next.zone: t.evacuated(next.zone)}
	t.groups[previous.group].Delete(name)
	if next.state != facts.NodeDown {
		if t.groups[next.group] == nil {
			t.groups[next.group] = sets.New[string]()
		}
		t.groups[next.group].Insert(name)
	}
	if t.nodes[name] = next; object == nil {
		delete(t.nodes, name)
	}
	affected := []string{name}
	for zone, was := range zones {
		if t.evacuated(zone) != was {
			affected = append(affected, t.groups[group{zone, plainCordon}].Union(t.groups[group{zone, markedCordon}]).UnsortedList()...)
		}
	}
	t.mu.Unlock()

	for _, name := range affected {
		t.changed(name)
	}
}

func (t *Tracker) cordonOf(object *corev1.Node) cordon {
	switch {
	case !object.Spec.Unschedulable:
		return noCordon
	case markedState(object, t.signals) == facts.NodeUp:
		return plainCordon
	}
	return markedCordon
}
