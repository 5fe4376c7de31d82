package evacuate

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/room"
	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/evacuation/cover"
)

// survey reads the cluster, and fills in a report of what leaving the nodes would mean.
func (c *clients) survey(ctx context.Context, r *report, nodes nodeSelection, evacuated evacuation.Set, warnings io.Writer) (source *live.Source, _ error) {
	cluster := cover.Cluster{Selected: sets.New(nodes.selected...), Leaving: nodes.leaving}
	var group errgroup.Group
	group.Go(func() (err error) {
		var snapshot live.Snapshot
		source, snapshot, err = live.Open(ctx, c.dynamic, metav1.NamespaceAll, warnings)
		cluster.Spreads, cluster.Balancers = snapshot.Spreads, snapshot.Balancers
		return err
	})
	group.Go(func() error {
		return live.Each(ctx, "pods", c.core.Pods(metav1.NamespaceAll).List, func(pod *corev1.Pod) { cluster.Pods = append(cluster.Pods, lean(*pod)) })
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	t := &templates{clients: c, byKind: map[schema.GroupKind]map[cache.ObjectName]map[string]any{}}
	r.Balancers, r.Uncovered = assess(cluster, nodes, evacuated, func(w cover.Workload) *corev1.Pod { return t.newPod(ctx, w) })
	return source, t.err
}

// lean drops the large parts of a pod that have no bearing on where it can run.
func lean(pod corev1.Pod) *corev1.Pod {
	pod.ManagedFields = nil
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		}
	}
	return &pod
}

// assess says which Spreads and Balancers can cover their pods, and what else runs on the nodes.
func assess(cluster cover.Cluster, nodes nodeSelection, evacuated evacuation.Set, newPod func(cover.Workload) *corev1.Pod) (covers []coverage, gaps []gap) {
	f := &forecaster{
		nodes: nodes.all, evacuated: evacuated, room: room.New(nodes.refuges, cluster.Pods), newPod: newPod, prospects: map[*cover.Dependent]prospect{},
	}
	covers, gaps = []coverage{}, []gap{}
	for _, d := range cover.Assess(cluster, f.forecast) {
		subject := subject{Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, Pods: d.PodsThere()}
		if d.Obstacle != "" {
			gaps = append(gaps, gap{subject: subject, Reason: d.Obstacle, fails: d.Managed()})
			continue
		}
		covers = append(covers, coverage{
			subject: subject, ReadyElsewhere: d.ReadyElsewhere, Wanted: d.Wanted(),
			NeedNodes: f.prospects[d].withoutRoom, RoomUnknown: f.prospects[d].unchecked,
		})
	}
	return covers, gaps
}

func pointersTo[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}
