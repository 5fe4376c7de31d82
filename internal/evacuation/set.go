// Package evacuation says which nodes the Evacuations cover, and what that means for a pod. Only
// watcher.go and taint.go do I/O.
package evacuation

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// SelectorOf returns the selector of an Evacuation's nodes, or why it has none.
func SelectorOf(evacuation *v1alpha1.Evacuation) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(&evacuation.Spec.NodeSelector)
	if err == nil && selector.Empty() {
		return nil, errors.New("it is empty, and would select every node")
	}
	return selector, err
}

// Expiry returns when an Evacuation ends, or zero if it lasts.
func Expiry(evacuation *v1alpha1.Evacuation) time.Time {
	if evacuation.Spec.ExpireAfter == nil {
		return time.Time{}
	}
	return evacuation.CreationTimestamp.Add(evacuation.Spec.ExpireAfter.Duration)
}

// Ended reports whether an Evacuation has expired, or is being deleted.
func Ended(evacuation *v1alpha1.Evacuation, now time.Time) bool {
	expiry := Expiry(evacuation)
	return evacuation.DeletionTimestamp != nil || !expiry.IsZero() && !now.Before(expiry)
}

// Set is the nodes of some Evacuations, present and future. It never changes, and its zero value is empty.
type Set struct {
	// named select nodes by their hostnames, so no other node can join them. Groups are the others.
	named, groups []labels.Selector
	digest        string
}

// InForce returns the set of the Evacuations that are valid and have not ended.
func InForce(evacuations []*v1alpha1.Evacuation, now time.Time) Set {
	var selectors []labels.Selector
	for _, evacuation := range evacuations {
		if selector, err := SelectorOf(evacuation); err == nil && !Ended(evacuation, now) {
			selectors = append(selectors, selector)
		}
	}
	return Set{}.With(selectors...)
}

// With returns the set with more nodes.
func (s Set) With(selectors ...labels.Selector) (more Set) {
	byText := map[string]labels.Selector{}
	for _, selector := range slices.Concat(s.named, s.groups, selectors) {
		byText[selector.String()] = selector
	}
	var groups []string
	for _, text := range slices.Sorted(maps.Keys(byText)) {
		if selector := byText[text]; namesNodes(selector) {
			more.named = append(more.named, selector)
		} else {
			more.groups, groups = append(more.groups, selector), append(groups, text)
		}
	}
	if len(groups) > 0 {
		sum := sha256.Sum256([]byte(strings.Join(groups, "\n")))
		more.digest = hex.EncodeToString(sum[:5])
	}
	return more
}

func namesNodes(selector labels.Selector) bool {
	requirements, _ := selector.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() == corev1.LabelHostname && (r.Operator() == selection.In || r.Operator() == selection.Equals)
	})
}

// Empty reports whether there is no Evacuation in the set.
func (s Set) Empty() bool { return len(s.named)+len(s.groups) == 0 }

// Covers reports whether a node is being evacuated.
func (s Set) Covers(node *corev1.Node) bool {
	return anyMatches(s.groups, node) || anyMatches(s.named, node)
}

func anyMatches(selectors []labels.Selector, node *corev1.Node) bool {
	return slices.ContainsFunc(selectors, func(selector labels.Selector) bool { return selector.Matches(labels.Set(node.Labels)) })
}

// Digest changes whenever [Set.Avoid] does. It is empty if that changes no pod.
func (s Set) Digest() string { return s.digest }
