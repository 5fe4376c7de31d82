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
	var group errgroup.Group
	group.SetLimit(requestsInFlight)
	var asked []*node
	for _, n := range f.nodes {
		var known bool
		if n.crashing, known = c.found[n.object.GetUID()]; known || !n.waitsForPods() {
			continue
		}
		asked = append(asked, n)
		group.Go(func() error {
			list, err := c.pods.Pods(n.object.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(n.selector)})
			if apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
				return nil // The latter is an invalid selector, which a condition reports.
			} else if err != nil {
				return fmt.Errorf("%v: listing its pods: %w", n, err)
			}
			for i := range list.Items {
				if isCrashing(&list.Items[i]) {
					n.crashing = append(n.crashing, list.Items[i].Name)
				}
			}
			return nil
		})
	}
	err := group.Wait()
	for _, n := range asked {
		c.found[n.object.GetUID()] = n.crashing
	}
	return err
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
