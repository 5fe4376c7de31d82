package changes

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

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
