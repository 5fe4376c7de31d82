package spreadpolicy

import (
	"cmp"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// ByPrecedence orders the Spreads of one workload. Its own come before a policy's, which is about to
// be deleted, and then the older comes first.
func ByPrecedence(a, b *v1alpha1.Spread) int {
	if aKept, bKept := a.PolicyRef() != nil, b.PolicyRef() != nil; aKept != bKept {
		if aKept {
			return 1
		}
		return -1
	}
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}
