package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
)

const requestsInFlight = 8

// crashFinder reads the pods of objects that wait for some. A status cannot tell a crash loop from a
// slow start until the startup timeout, since the manager keeps no container statuses.
type crashFinder struct {
	pods corev1client.PodsGetter
	// found has the names of each object's crashing pods. It is emptied at expiry.
	found  map[types.UID][]string
	expiry time.Time
}

// mark sets the crashing pods of each node. A user who may not list pods sees none.
func (c *crashFinder) mark(ctx context.Context, f *forest) error {
	if now := time.Now(); now.After(c.expiry) {
		c.found, c.expiry = map[types.UID][]string{}, now.Add(live.RefreshInterval)
	}
	var asked []*node
	for _, n := range f.nodes {
		var known bool
		if n.crashing, known = c.found[n.object.GetUID()]; !known && n.waitsForPods() {
			asked = append(asked, n)
		}
	}
	var group errgroup.Group
	group.SetLimit(requestsInFlight)
	for q, nodes := range queriesFor(asked) {
		group.Go(func() error { return c.find(ctx, q, nodes) })
	}
	err := group.Wait()
	for _, n := range asked {
		c.found[n.object.GetUID()] = n.crashing
	}
	return err
}

// query is one list of pods.
type query struct{ namespace, selector string }

// queriesFor says which list has the pods of which nodes. The API server goes through a whole
// namespace for each, so many in one, as in a zone's outage, share a list.
func queriesFor(nodes []*node) map[query][]*node {
	inNamespace := map[string]int{}
	for _, n := range nodes {
		inNamespace[n.object.GetNamespace()]++
	}
	queries := map[query][]*node{}
	for _, n := range nodes {
		q := query{namespace: n.object.GetNamespace()}
		if inNamespace[q.namespace] <= requestsInFlight {
			q.selector = metav1.FormatLabelSelector(n.selector)
		}
		queries[q] = append(queries[q], n)
	}
	return queries
}

func (c *crashFinder) find(ctx context.Context, q query, nodes []*node) error {
	list, err := c.pods.Pods(q.namespace).List(ctx, metav1.ListOptions{LabelSelector: q.selector})
	if apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return nil // The latter is an invalid selector, which a condition reports.
	} else if err != nil {
		return fmt.Errorf("listing the pods of namespace %s: %w", q.namespace, err)
	}
	markCrashing(nodes, list.Items)
	return nil
}

func markCrashing(nodes []*node, pods []corev1.Pod) {
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !isCrashing(&pod) })
	for _, n := range nodes {
		selector, err := metav1.LabelSelectorAsSelector(n.selector)
		for i := range pods {
			if err == nil && selector.Matches(labels.Set(pods[i].Labels)) {
				n.crashing = append(n.crashing, pods[i].Name)
			}
		}
	}
}

func (n *node) waitsForPods() bool {
	return slices.ContainsFunc(n.branches, func(b branch) bool {
		status := b.target.status
		return status != nil && status.StartingReplicas+status.BlockedReplicas > 0
	})
}

func isCrashing(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff" || c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
	})
}
