package evacuation

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// An Evacuation that took a failed list for an empty one would be Ready, and a drain would follow.
func TestOnlyAKindThatIsNotInstalledIsKnownWithoutAList(t *testing.T) {
	spreads := v1alpha1.SchemeGroupVersion.WithResource("spreads")
	for name, test := range map[string]struct {
		err   error
		known bool
	}{
		"no CRD":        {apierrors.NewNotFound(spreads.GroupResource(), ""), true},
		"no permission": {apierrors.NewForbidden(spreads.GroupResource(), "", errors.New("no role")), false},
		"a busy server": {apierrors.NewServiceUnavailable("try later"), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{spreads: "SpreadList"})
			lists := make(chan struct{})
			client.PrependReactor("list", spreads.Resource, func(clienttesting.Action) (bool, runtime.Object, error) {
				select {
				case lists <- struct{}{}:
				case <-t.Context().Done():
				}
				return true, nil, test.err
			})
			c, err := newLazyCache[v1alpha1.Spread](client, spreads.Resource, cache.ResourceEventHandlerFuncs{})
			if err != nil {
				t.Fatal(err)
			}
			c.want()
			c.run(t.Context())
			// The second list begins once the first one's error has been handled.
			<-lists
			<-lists
			if _, known := c.list(); known != test.known {
				t.Errorf("known is %t, want %t", known, test.known)
			}
		})
	}
}
