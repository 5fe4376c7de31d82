// Package podindex finds the pods of a selector, and the selectors of a pod, at a cost that does
// not grow with the pods and selectors around them.
//
// Pods with equal labels form a group, so a selector is matched once for each revision of a
// workload, and a change of status matches nothing at all.
package podindex

import (
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/facts"
)

// Index holds a summary of every pod. It is safe for concurrent use.
type Index struct {
	// changed is told, under the lock, the owner of each query whose pods have changed.
	changed func(owner cache.ObjectName)

	mu     sync.RWMutex
	pods   map[types.UID]position
	groups map[string]*group
	// groupsByTerm has each group under all of its terms, and queriesByTerm each query under those
	// of one requirement.
	groupsByTerm  multimap[term, *group]
	queriesByTerm multimap[term, *Query]
	// onNode counts each group's pods on each node.
	onNode map[string]map[*group]int32
}

type group struct {
	key, namespace string
	labels         labels.Set
	pods           []*facts.Pod
	queries        []*Query
}

type position struct {
	group *group
	index int
}

// New returns an empty index.
func New(changed func(owner cache.ObjectName)) *Index {
	return &Index{
		changed:       changed,
		pods:          map[types.UID]position{},
		groups:        map[string]*group{},
		groupsByTerm:  multimap[term, *group]{},
		queriesByTerm: multimap[term, *Query]{},
		onNode:        map[string]map[*group]int32{},
	}
}

// Put adds or updates a pod.
func (x *Index) Put(pod *corev1.Pod) {
	x.mu.Lock()
	defer x.mu.Unlock()
	at, known := x.pods[pod.UID]
	if !known {
		x.add(x.groupOf(pod), facts.NewPod(pod, nil))
		return
	}
	previous := at.group.pods[at.index]
	summary := facts.NewPod(pod, previous)
	switch {
	case !maps.Equal(at.group.labels, pod.Labels):
		x.remove(pod.UID)
		x.add(x.groupOf(pod), summary)
	case summary != *previous:
		// Summaries are replaced, never changed: a sync may be reading the old one.
		at.group.pods[at.index] = &summary
		x.countOnNode(at.group, summary.Node, 1)
		x.countOnNode(at.group, previous.Node, -1)
		x.notify(at.group)
	}
}

// Remove forgets a pod.
func (x *Index) Remove(uid types.UID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(uid)
}

// Summarise returns what the index would hold of a pod that was read some other way.
func (x *Index) Summarise(pod *corev1.Pod) facts.Pod {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if at, known := x.pods[pod.UID]; known {
		return facts.NewPod(pod, at.group.pods[at.index])
	}
	return facts.NewPod(pod, nil)
}

// OwnersOn returns the owners of the queries that match a pod on a node. It may repeat them.
func (x *Index) OwnersOn(node string) []cache.ObjectName {
	x.mu.RLock()
	defer x.mu.RUnlock()
	var owners []cache.ObjectName
	for g := range x.onNode[node] {
		for _, query := range g.queries {
			owners = append(owners, query.owner)
		}
	}
	return owners
}

func (x *Index) add(g *group, summary facts.Pod) {
	x.pods[summary.UID] = position{g, len(g.pods)}
	g.pods = append(g.pods, &summary)
	x.countOnNode(g, summary.Node, 1)
	x.notify(g)
}

func (x *Index) remove(uid types.UID) {
	at, known := x.pods[uid]
	if !known {
		return
	}
	g, last := at.group, len(at.group.pods)-1
	x.countOnNode(g, g.pods[at.index].Node, -1)
	g.pods[at.index] = g.pods[last]
	x.pods[g.pods[last].UID] = at
	g.pods = slices.Delete(g.pods, last, last+1)
	delete(x.pods, uid)
	x.notify(g)
	if len(g.pods) > 0 {
		return
	}
	delete(x.groups, g.key)
	for t := range g.terms {
		x.groupsByTerm.remove(t, g)
	}
	for _, query := range g.queries {
		query.groups.Delete(g)
	}
}

func (x *Index) groupOf(pod *corev1.Pod) *group {
	// Neither a namespace nor a label can hold a space.
	var key strings.Builder
	key.WriteString(pod.Namespace)
	for _, name := range slices.Sorted(maps.Keys(pod.Labels)) {
		key.WriteString(" " + name + " " + pod.Labels[name])
	}
	if g := x.groups[key.String()]; g != nil {
		return g
	}
	g := &group{key: key.String(), namespace: pod.Namespace, labels: pod.Labels}
	x.groups[g.key] = g
	for t := range g.terms {
		x.groupsByTerm.add(t, g)
		for query := range x.queriesByTerm[t] {
			query.consider(g)
		}
	}
	return g
}

func (x *Index) countOnNode(g *group, node string, change int32) {
	if node == "" {
		return
	}
	if x.onNode[node] == nil {
		x.onNode[node] = map[*group]int32{}
	}
	counts := x.onNode[node]
	if counts[g] += change; counts[g] == 0 {
		delete(counts, g)
	}
	if len(counts) == 0 {
		delete(x.onNode, node)
	}
}

func (x *Index) notify(g *group) {
	for _, query := range g.queries {
		x.changed(query.owner)
	}
}

type multimap[K, V comparable] map[K]sets.Set[V]

func (m multimap[K, V]) add(key K, value V) {
	if m[key] == nil {
		m[key] = sets.New[V]()
	}
	m[key].Insert(value)
}

func (m multimap[K, V]) remove(key K, value V) {
	if m[key].Delete(value).Len() == 0 {
		delete(m, key)
	}
}
