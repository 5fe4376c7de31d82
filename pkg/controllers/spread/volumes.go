package spread

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/paged"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
)

// volumes knows where claims can be mounted. It watches them from when a workload first has one.
type volumes struct {
	claims  coreinformers.PersistentVolumeClaimIndexInformer
	volumes coreinformers.PersistentVolumeIndexInformer

	needed     chan struct{}
	markNeeded func()
}

func newVolumes(kube kubernetes.Interface) *volumes {
	v := &volumes{
		claims:  paged.NewInformer(kube.CoreV1().PersistentVolumeClaims(corev1.NamespaceAll), &corev1.PersistentVolumeClaim{}, slim, nil),
		volumes: paged.NewInformer(kube.CoreV1().PersistentVolumes(), &corev1.PersistentVolume{}, slim, nil),
		needed:  make(chan struct{}),
	}
	v.markNeeded = sync.OnceFunc(func() { close(v.needed) })
	return v
}

func (v *volumes) run(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-v.needed:
		var group sync.WaitGroup
		group.Go(func() { v.claims.RunWithContext(ctx) })
		v.volumes.RunWithContext(ctx)
		group.Wait()
	}
}

// listed reports whether a pod template can be looked up yet.
func (v *volumes) listed(pod *corev1.PodSpec) bool {
	if len(pod.Volumes) == 0 {
		return true
	}
	v.markNeeded()
	return v.claims.HasSynced() && v.volumes.HasSynced()
}

// mounts is what a pod template's claims ask of its nodes.
type mounts struct {
	// exclusive names a claim that only one node can mount, if there is one.
	exclusive string
	// selectors must all match a node.
	selectors []*corev1.NodeSelector
	// unknown names a claim that has not been seen, or whose volume has not.
	unknown string
}

func (v *volumes) mountsOf(namespace string, pod *corev1.PodSpec) (m mounts) {
	for _, source := range pod.Volumes {
		v.markNeeded()
		name := source.PersistentVolumeClaim.ClaimName
		claim := cached(v.claims, cache.NewObjectName(namespace, name))
		if claim == nil {
			m.unknown = name
			continue
		}
		if steer.Exclusive(claim, source.PersistentVolumeClaim) {
			m.exclusive = name
		}
		switch volume := cached(v.volumes, cache.NewObjectName("", claim.Spec.VolumeName)); {
		case claim.Spec.VolumeName == "":
			// The volume will be made where the first pod goes.
		case volume == nil:
			m.unknown = name
		case volume.Spec.NodeAffinity != nil && volume.Spec.NodeAffinity.Required != nil:
			m.selectors = append(m.selectors, volume.Spec.NodeAffinity.Required)
		}
	}
	return m
}
