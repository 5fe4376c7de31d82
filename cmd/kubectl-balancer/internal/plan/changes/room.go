package changes

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// amounts is what pods take of a node.
type amounts struct{ pods, millicores, bytes int64 }

func amountsOf(list corev1.ResourceList) amounts {
	return amounts{list.Pods().Value(), list.Cpu().MilliValue(), list.Memory().Value()}
}

func requestsOf(pod *corev1.Pod) amounts {
	requests := amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	requests.pods = 1
	return requests
}

func (a amounts) plus(b amounts, times int64) amounts {
	return amounts{a.pods + times*b.pods, a.millicores + times*b.millicores, a.bytes + times*b.bytes}
}

// book takes room for up to count pods on the nodes, and returns for how many there was some.
func (c *Cluster) book(nodes []*corev1.Node, requests amounts, count int64) (booked int64) {
	for _, node := range nodes {
		if booked == count {
			break
		}
		free := amountsOf(node.Status.Allocatable).plus(c.used[node.Name], -1)
		fitting := min(count-booked, free.pods)
		if requests.millicores > 0 {
			fitting = min(fitting, free.millicores/requests.millicores)
		}
		if requests.bytes > 0 {
			fitting = min(fitting, free.bytes/requests.bytes)
		}
		if fitting > 0 {
			c.used[node.Name] = c.used[node.Name].plus(requests, fitting)
			booked += fitting
		}
	}
	return booked
}

// fullQuota names a quota that has no room for one more such pod. It leaves out those with scopes.
func (c *Cluster) fullQuota(namespace string, pod *corev1.Pod) (name string, full corev1.ResourceName) {
	if len(c.quotas[namespace]) == 0 {
		return "", ""
	}
	one := *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		usage[name], usage["requests."+name] = amount, amount
	}
	for name, amount := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		usage["limits."+name] = amount
	}
	for _, quota := range c.quotas[namespace] {
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			continue
		}
		for _, resource := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			if needed, counted := usage[resource]; counted {
				needed = needed.DeepCopy()
				if needed.Add(quota.Status.Used[resource]); needed.Cmp(quota.Spec.Hard[resource]) > 0 {
					return quota.Name, resource
				}
			}
		}
	}
	return "", ""
}
