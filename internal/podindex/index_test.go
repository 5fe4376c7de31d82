package podindex

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

func TestIndexAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	notified := sets.New[cache.ObjectName]()
	index := New(func(owner cache.ObjectName) { notified.Insert(owner) })
	pods, queries := map[types.UID]*corev1.Pod{}, map[cache.ObjectName]*Query{}
	scan := func(query *Query) sets.Set[string] {
		found := sets.New[string]()
		for uid, pod := range pods {
			if pod.Namespace == query.owner.Namespace && query.selector.Matches(labels.Set(pod.Labels)) {
				found.Insert(string(uid) + " on " + pod.Spec.NodeName)
			}
		}
		return found
	}

	for range 3000 {
		before := map[*Query]sets.Set[string]{}
		for _, query := range queries {
			before[query] = scan(query)
		}
		notified.Clear()
		namespace := pick("x", "y")
		uid, owner := types.UID(fmt.Sprint(namespace, random.IntN(8))), cache.NewObjectName(namespace, pick("p", "q", "r"))
		switch random.IntN(6) {
		case 0:
			delete(pods, uid)
			index.Remove(uid)
		case 1:
			if query := queries[owner]; query != nil {
				query.Close()
			}
			selector, err := labels.Parse(pick("app=1", "app in (1,2),zone=", "zone", "app!=1", "!zone", "app notin (2),zone", "app>1"))
			if err != nil {
				t.Fatal(err)
			}
			queries[owner] = index.Follow(owner, selector)
		default:
			pods[uid] = &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{UID: uid, Namespace: namespace, Labels: map[string]string{"app": pick("1", "2", "3"), pick("zone", "tier"): pick("", "a")}},
				Spec:       corev1.PodSpec{NodeName: pick("", "n1", "n2")},
			}
			index.Put(pods[uid])
		}

		for owner, query := range queries {
			got, want := sets.New[string](), scan(query)
			for match := range query.Matches {
				for _, pod := range match.Pods {
					got.Insert(string(pod.UID) + " on " + pod.Node)
					if pod.Node != "" && !sets.New(index.OwnersOn(pod.Node)...).Has(owner) {
						t.Fatalf("%v is not found from the node %s", owner, pod.Node)
					}
				}
			}
			if !got.Equal(want) {
				t.Fatalf("%q: got %v, want %v", query.selector, got, want)
			}
			if was, existed := before[query]; existed && !was.Equal(want) && !notified.Has(owner) {
				t.Fatalf("%v was not told of a change", owner)
			}
		}
	}

	for uid := range pods {
		index.Remove(uid)
	}
	for _, query := range queries {
		query.Close()
	}
	if left := len(index.pods) + len(index.groups) + len(index.groupsByTerm) + len(index.queriesByTerm) + len(index.onNode); left > 0 {
		t.Errorf("an emptied index holds %d entries", left)
	}
}
