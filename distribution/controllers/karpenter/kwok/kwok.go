// Package kwok plugs in Karpenter's simulated cloud, whose machines are Node objects that kwok
// keeps alive. It is also the pattern for plugging in a real one.
package kwok

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	kwokcloud "sigs.k8s.io/karpenter/kwok/cloudprovider"
	kwokoptions "sigs.k8s.io/karpenter/kwok/options"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/balancermanager/balancer-manager/distribution/controllers/karpenter"
)

// Provider returns the simulated cloud.
func Provider() karpenter.Provider {
	return karpenter.Provider{
		Options: &kwokoptions.Options{},
		New: func(ctx context.Context, mgr manager.Manager) (cloudprovider.CloudProvider, error) {
			if err := cloudprovider.SetCapacityTypeClassResolver(kwokcloud.CapacityTypes); err != nil {
				return nil, err
			}
			cloudprovider.SetNodeClaimPriceProvider(kwokcloud.NodeClaimPriceProvider{})
			instanceTypes, err := kwokcloud.ConstructInstanceTypes(ctx)
			if err != nil {
				return nil, err
			}
			return kwokcloud.NewCloudProvider(ctx, mgr.GetClient(), instanceTypes), nil
		},
	}
}
