// Package watcher checks the invariants of Balancers and Spreads from the API alone. It shares no
// code with the controllers.
//
// It records every change of the objects that matter. One etcd numbers them all, so sorting by
// resourceVersion gives the order in which they really happened, however late they arrive. Each
// namespace is taken to hold one Balancer, with Deployments and StatefulSets as its targets, which
// nothing but the manager scales; or one Spread, with one pool that lists its zones. A SpreadPolicy
// is taken to select by the labels of Deployments alone, and to overlap with no other.
package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// silence is how long nothing may change for the cluster to count as settled. It is above the
// longest that the manager puts off a status.
const silence = 3 * time.Second

// Findings are what a Watcher has checked and found.
type Findings struct {
	// Breaches begin with the name of the invariant.
	Breaches []string
	// Writes counts the changes of a workload's replicas that were checked. Unseen counts those
	// that fell into a gap in the watches, which a restart of the API server leaves.
	Writes, Unseen int
	// Removals counts the Ready pods whose deletion was checked, and Statuses the statuses.
	Removals, Statuses int
	// Extras counts the extra pods of Spreads that were checked as they got a node.
	Extras int
	// Paced counts those that were also checked for the pace of moves, as they were created.
	Paced int
	// Rollouts, PolicyEdits and Unsteered count what the checks have met: new pod templates under a
	// Spread, changes of a SpreadPolicy, and new pods of a Spread that the webhook gave no zone.
	Rollouts, PolicyEdits, Unsteered int
	// Fallbacks counts the faults that statuses reported.
	Fallbacks int
	// Calm counts the targets that one fault alone caused to be scaled, and that were checked for it.
	Calm int
}

// Watcher follows a cluster.
type Watcher struct {
	streams []*stream
	judge   *judge
}

// Start follows the cluster until ctx ends.
func Start(ctx context.Context, kube kubernetes.Interface, custom versioned.Interface) *Watcher {
	core, apps, ours := kube.CoreV1().RESTClient(), kube.AppsV1().RESTClient(), custom.BalancerV1alpha1().RESTClient()
	w := &Watcher{judge: newJudge(), streams: []*stream{
		// Nodes come first, so that a pod's zone is known.
		newStream(core, "nodes", &corev1.Node{}),
		newStream(ours, "balancers", &v1alpha1.Balancer{}),
		newStream(ours, "spreadpolicies", &v1alpha1.SpreadPolicy{}),
		newStream(ours, "spreads", &v1alpha1.Spread{}),
		newStream(apps, "deployments", &appsv1.Deployment{}),
		newStream(apps, "statefulsets", &appsv1.StatefulSet{}),
		newStream(core, "pods", &corev1.Pod{}),
	}}
	for _, s := range w.streams {
		go s.run(klog.NewContext(ctx, logr.Discard()))
	}
	return w
}

// Findings returns all that has been found up to the last Settle.
func (w *Watcher) Findings() Findings { return w.judge.Findings }

// Settle waits until every service has its policy's split and nothing is written any more, and
// then checks all that has happened since the last call. It returns when the last change was. Not
// settling within the patience is a breach, and also an error.
func (w *Watcher) Settle(ctx context.Context, patience time.Duration) (time.Time, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := harness.Poll(waiting, w.settled)
	if err != nil && ctx.Err() == nil {
		w.judge.breach("calm", "the cluster has not settled %s after the last fault: %v", patience, err)
	}

	var changes []change
	var gaps []gap
	for _, s := range w.streams {
		c, g := s.drain()
		changes, gaps = append(changes, c...), append(gaps, g...)
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.version, b.version) })
	w.judge.replay(changes, gaps)
	return w.lastChange(), err
}

func (w *Watcher) lastChange() (last time.Time) {
	for _, s := range w.streams {
		if _, changed := s.present(); changed.After(last) {
			last = changed
		}
	}
	return last
}

// settled reads the cluster afresh, since a watch that is stuck is silent too.
func (w *Watcher) settled(ctx context.Context) error {
	if time.Since(w.lastChange()) < silence {
		return errors.Join(errors.New("objects keep changing"), w.converged())
	}
	if err := w.converged(); err != nil {
		return err
	}
	for _, s := range w.streams {
		listed, err := s.list(ctx)
		if err != nil {
			return err
		}
		watched, _ := s.present()
		if !maps.EqualFunc(listed, watched, func(a, b object) bool { return a.GetResourceVersion() == b.GetResourceVersion() }) {
			return fmt.Errorf("the watch of %s is behind", s.resource)
		}
	}
	// The watches may have caught up only now.
	if time.Since(w.lastChange()) < silence {
		return errors.New("objects keep changing")
	}
	return nil
}

func (w *Watcher) converged() error {
	now := newJudge()
	for _, s := range w.streams {
		objects, _ := s.present()
		for _, o := range objects {
			now.apply(change{object: o})
		}
	}
	return now.converged()
}
