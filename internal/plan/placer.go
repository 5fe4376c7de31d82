package plan

import "github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"

// Placer returns a valid Balancer's core.Input.Place. It is for planning without a controller.
func Placer(balancer *v1alpha1.Balancer, replicas int64) func(caps []int64) []int64 {
	split, _ := splitOf(balancer, replicas)
	return split.Within
}
