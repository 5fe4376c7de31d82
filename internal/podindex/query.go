package podindex

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/facts"
)

// term is a fact about a group: it is in a namespace, has a label, or has a label with a value.
type term struct {
	namespace, key, value string
	hasValue              bool
}

func (g *group) terms(yield func(term) bool) {
	if !yield(term{namespace: g.namespace}) {
		return
	}
	for key, value := range g.labels {
		if !yield(term{namespace: g.namespace, key: key}) || !yield(term{g.namespace, key, value, true}) {
			return
		}
	}
}

// Query is a selector whose matches are kept up to date until it is closed.
type Query struct {
	index    *Index
	owner    cache.ObjectName
	selector labels.Selector
	// anchors are terms of which every match has one.
	anchors []term
	groups  sets.Set[*group]
}

// Follow starts a query in its owner's namespace.
func (x *Index) Follow(owner cache.ObjectName, selector labels.Selector) *Query {
	x.mu.Lock()
	defer x.mu.Unlock()
	query := &Query{index: x, owner: owner, selector: selector, anchors: x.rarestTerms(owner.Namespace, selector), groups: sets.New[*group]()}
	for _, t := range query.anchors {
		x.queriesByTerm.add(t, query)
		for g := range x.groupsByTerm[t] {
			query.consider(g)
		}
	}
	return query
}

// rarestTerms picks the requirement that the fewest groups and other queries share. Of
// app=shop,zone=a that is the app, whatever the labels are called.
func (x *Index) rarestTerms(namespace string, selector labels.Selector) []term {
	rarest, lowest := []term{{namespace: namespace}}, -1
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		var terms []term
		switch requirement.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			for value := range requirement.Values() {
				terms = append(terms, term{namespace, requirement.Key(), value, true})
			}
		case selection.Exists, selection.GreaterThan, selection.LessThan:
			terms = []term{{namespace: namespace, key: requirement.Key()}}
		default:
			continue
		}
		var crowd int
		for _, t := range terms {
			crowd += len(x.groupsByTerm[t]) + len(x.queriesByTerm[t])
		}
		if lowest < 0 || crowd < lowest {
			rarest, lowest = terms, crowd
		}
	}
	return rarest
}

func (q *Query) consider(g *group) {
	if q.selector.Matches(g.labels) {
		q.groups.Insert(g)
		g.queries = append(g.queries, q)
	}
}

// Close ends the query.
func (q *Query) Close() {
	q.index.mu.Lock()
	defer q.index.mu.Unlock()
	for _, t := range q.anchors {
		q.index.queriesByTerm.remove(t, q)
	}
	for g := range q.groups {
		g.queries = slices.DeleteFunc(g.queries, func(other *Query) bool { return other == q })
	}
}

// Match is some of a query's pods, all with the same labels.
type Match struct {
	Labels labels.Set
	// Pods is valid only while the match is being yielded. The pods in it stay valid.
	Pods []*facts.Pod
	// Shared is set when another query of the same owner matches them too.
	Shared bool
}

// Matches yields the query's pods as of one moment. The index cannot change meanwhile.
func (q *Query) Matches(yield func(Match) bool) {
	q.index.mu.RLock()
	defer q.index.mu.RUnlock()
	for g := range q.groups {
		shared := slices.ContainsFunc(g.queries, func(other *Query) bool { return other != q && other.owner == q.owner })
		if !yield(Match{Labels: g.labels, Pods: g.pods, Shared: shared}) {
			return
		}
	}
}
