package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/balancermanager/balancer-manager/test/harness"
)

// recording holds every state that a namespace's objects of one kind have been in since it began.
// Unlike polling, it cannot miss a state that lasted a moment.
type recording[T metav1.Object] struct {
	s      *scenario
	source *cache.ListWatch

	mutex  sync.Mutex
	states []map[string]T
}

func record[T metav1.Object](s *scenario, client cache.Getter, resource string) *recording[T] {
	s.t.Helper()
	r := &recording[T]{s: s, source: cache.NewListWatchFromClient(client, resource, s.namespace, fields.Everything())}
	state, version := r.list()
	r.states = append(r.states, state)
	watcher, err := watchtools.NewRetryWatcherWithContext(s.ctx, version, r.source)
	must(s.t, err)
	context.AfterFunc(s.ctx, watcher.Stop)
	go func() {
		for event := range watcher.ResultChan() {
			object, ok := event.Object.(T)
			if !ok {
				return // The watch has failed, which history reports as never catching up.
			}
			state = maps.Clone(state)
			state[object.GetName()] = object
			if event.Type == watch.Deleted {
				delete(state, object.GetName())
			}
			r.mutex.Lock()
			r.states = append(r.states, state)
			r.mutex.Unlock()
		}
	}()
	return r
}

func (r *recording[T]) list() (state map[string]T, resourceVersion string) {
	r.s.t.Helper()
	list, err := r.source.ListWithContext(r.s.ctx, metav1.ListOptions{})
	must(r.s.t, err)
	state = map[string]T{}
	must(r.s.t, meta.EachListItem(list, func(item runtime.Object) error {
		state[item.(T).GetName()] = item.(T)
		return nil
	}))
	return state, list.(metav1.ListInterface).GetResourceVersion()
}

// history returns all states up to the present, once the watch has delivered them.
func (r *recording[T]) history() (states []map[string]T) {
	r.s.t.Helper()
	present, _ := r.list()
	isPresent := func(state map[string]T) bool {
		return maps.EqualFunc(state, present, func(a, b T) bool { return a.GetResourceVersion() == b.GetResourceVersion() })
	}
	eventually(r.s.t, func() error {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if states = r.states; !slices.ContainsFunc(states, isPresent) {
			return fmt.Errorf("the watch has not caught up after %d events", len(states)-1)
		}
		return nil
	})
	return states
}

// podRecording checks the invariants from pod events alone.
type podRecording struct{ *recording[*corev1.Pod] }

func (s *scenario) recordPods() podRecording {
	s.t.Helper()
	return podRecording{record[*corev1.Pod](s, s.Client.CoreV1().RESTClient(), "pods")}
}

// counts returns each value that the number of matching pods has taken, in order.
func (r podRecording) counts(matches func(*corev1.Pod) bool) []int {
	r.s.t.Helper()
	var counts []int
	for _, pods := range r.history() {
		count := 0
		for _, pod := range pods {
			if matches(pod) {
				count++
			}
		}
		counts = append(counts, count)
	}
	return slices.Compact(counts)
}

// requireNoDip fails if there ever were fewer Ready pods than floor.
func (r podRecording) requireNoDip(floor int) {
	r.s.t.Helper()
	if ready := r.counts(harness.PodReady); slices.Min(ready) < floor {
		r.s.t.Fatalf("the Ready pods dipped below %d: %v", floor, ready)
	}
}

// requireAtMost fails if more pods than ceiling, terminating ones aside, ever held a node.
func (r podRecording) requireAtMost(ceiling int) {
	r.s.t.Helper()
	holding := r.counts(func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil })
	if slices.Max(holding) > ceiling {
		r.s.t.Fatalf("the pods on nodes rose above %d: %v", ceiling, holding)
	}
}

// scaleRecording sees every write to the Deployments.
type scaleRecording struct{ *recording[*appsv1.Deployment] }

func (s *scenario) recordScales() scaleRecording {
	s.t.Helper()
	return scaleRecording{record[*appsv1.Deployment](s, s.Client.AppsV1().RESTClient(), "deployments")}
}

// sizes returns each value that a Deployment's spec.replicas has taken, in order.
func (r scaleRecording) sizes(name string) []int32 {
	r.s.t.Helper()
	var sizes []int32
	for _, deployments := range r.history() {
		if deployment, exists := deployments[name]; exists {
			sizes = append(sizes, *deployment.Spec.Replicas)
		}
	}
	return slices.Compact(sizes)
}

// requireSizes fails unless the Deployment has had exactly these sizes.
func (r scaleRecording) requireSizes(name string, want ...int32) {
	r.s.t.Helper()
	if got := r.sizes(name); !slices.Equal(got, want) {
		r.s.t.Fatalf("%s was scaled %v, want %v", name, got, want)
	}
}

// requireOnePeak fails unless the Deployment only grew until it had peak replicas, and then only shrank.
func (r scaleRecording) requireOnePeak(name string, peak int32) {
	r.s.t.Helper()
	sizes := r.sizes(name)
	top := slices.Index(sizes, peak)
	if top < 0 || !slices.IsSorted(sizes[:top+1]) || !slices.IsSortedFunc(sizes[top:], func(a, b int32) int { return int(b - a) }) {
		r.s.t.Fatalf("%s was scaled %v, want one rise to %d and at most one fall", name, sizes, peak)
	}
}

// requireCalm fails if a Deployment went up, down and up again, each time by more than a probe.
func (r scaleRecording) requireCalm(names ...string) {
	r.s.t.Helper()
	for _, name := range names {
		sizes := r.sizes(name)
		swings, direction, extreme := 0, int32(1), sizes[0]
		for _, size := range sizes {
			if change := (size - extreme) * direction; change > 1 {
				swings, direction, extreme = swings+1, -direction, size
			} else if change < 0 {
				extreme = size
			}
		}
		if swings >= 3 {
			r.s.t.Errorf("%s was scaled up, down and up again: %v", name, sizes)
		}
	}
}
