package balancer

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/internal/plan"
)

const (
	// listTimeout bounds how long a list that hangs can hold up the writes of its sync.
	listTimeout = 5 * time.Second
	relistDelay = 3 * time.Second
)

// confirmPods reads the pods of one target from the API server. If that fails, the decision goes on
// with the cached ones, and is told so.
func (p *pass) confirmPods(ctx context.Context, target int, observed []plan.Workload) {
	t, w := p.targets[target], &observed[target]
	w.Source, t.unconfirmed = facts.Fresh, false
	if t.pods == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := p.kube.CoreV1().Pods(p.name.Namespace).List(ctx, metav1.ListOptions{LabelSelector: t.selector})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Listing a target's pods", "balancer", p.name, "target", p.balancer.Spec.Targets[target].Name)
		w.Source, w.ListError, t.unconfirmed = facts.Unconfirmed, err.Error(), true
		return
	}
	elsewhere := sets.New[types.UID]()
	for _, other := range observed[:target] {
		for _, pod := range other.Pods {
			elsewhere.Insert(pod.UID)
		}
	}
	for i := range list.Items {
		if pod := p.pods.Summarise(&list.Items[i]); p.belongsTo(&pod, t.key) && !elsewhere.Has(pod.UID) {
			w.FreshPods = append(w.FreshPods, &pod)
		}
	}
}
