package slim

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/internal/prune"
	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

// The largest fields of a pod's spec and status, by their numbers in generated.proto.
const (
	volumes, containers, affinity, initContainers, tolerations = 1, 2, 18, 20, 22
	containerStatuses, initContainerStatuses                   = 8, 10
)

// Client returns the shared informers' client for a host that runs these controllers. It saves the
// work of decoding much of what [Transform] would drop.
func Client(config *rest.Config, enabled []registry.Descriptor) (kubernetes.Interface, error) {
	whole, err := kubernetes.NewForConfig(config)
	if err != nil || !allowed(enabled, registry.Pods) {
		return whole, err
	}
	core, err := prune.Client(config, corev1.SchemeGroupVersion.WithKind("Pod"), prune.Fields{
		prune.Metadata: {prune.ManagedFields: nil},
		prune.Spec:     {volumes: nil, containers: nil, affinity: nil, initContainers: nil, tolerations: nil},
		prune.Status:   {containerStatuses: nil, initContainerStatuses: nil},
	})
	return withCore{whole, typedcorev1.New(core)}, err
}

type withCore struct {
	kubernetes.Interface
	core typedcorev1.CoreV1Interface
}

func (c withCore) CoreV1() typedcorev1.CoreV1Interface { return c.core }
