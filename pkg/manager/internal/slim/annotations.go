package slim

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

// recentAnnotations is how many different sets of annotations are on hand to be shared.
const recentAnnotations = 4096

// annotations picks out those that the controllers ask for. Pods that have the same share one map:
// the n-th replicas of all Spreads have one deletion cost, and a map takes over 300 bytes.
type annotations struct {
	keys   []string
	recent *lru.Cache
}

func newAnnotations(enabled []registry.Descriptor) *annotations {
	a := &annotations{recent: lru.New(recentAnnotations)}
	for _, d := range enabled {
		a.keys = append(a.keys, d.PodAnnotations...)
	}
	return a
}

func (a *annotations) of(pod *corev1.Pod) map[string]string {
	var text []byte
	for _, key := range a.keys {
		if value, found := pod.Annotations[key]; found {
			text = strconv.AppendQuote(append(text, key...), value)
		}
	}
	if text == nil {
		return nil
	}
	if known, found := a.recent.Get(string(text)); found {
		return known.(map[string]string)
	}
	kept := map[string]string{}
	for _, key := range a.keys {
		if value, found := pod.Annotations[key]; found {
			kept[key] = intern(value)
		}
	}
	a.recent.Add(string(text), kept)
	return kept
}
