package slim

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/balancermanager/balancer-manager/internal/paged"
	"github.com/balancermanager/balancer-manager/internal/prune"
	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

// Client returns the shared informers' client for a host that runs these controllers. It saves the
// work of decoding much of what transform, their [Transform], would drop. It is for informers only:
// a list of pods or nodes is one page, transformed already.
func Client(config *rest.Config, enabled []registry.Descriptor, transform cache.TransformFunc) (kubernetes.Interface, error) {
	whole, err := kubernetes.NewForConfig(config)
	if err != nil || !allowed(enabled, registry.Pods) {
		return whole, err
	}
	core, err := prune.Pods(config)
	return withCore{whole, pagedCore{typedcorev1.New(core), transform}}, err
}

type withCore struct {
	kubernetes.Interface
	core typedcorev1.CoreV1Interface
}

func (c withCore) CoreV1() typedcorev1.CoreV1Interface { return c.core }

type pagedCore struct {
	typedcorev1.CoreV1Interface
	transform cache.TransformFunc
}

func (c pagedCore) Pods(namespace string) typedcorev1.PodInterface {
	return pagedPods{c.CoreV1Interface.Pods(namespace), c.transform}
}

func (c pagedCore) Nodes() typedcorev1.NodeInterface {
	return pagedNodes{c.CoreV1Interface.Nodes(), c.transform}
}

type pagedPods struct {
	typedcorev1.PodInterface
	transform cache.TransformFunc
}

func (p pagedPods) List(ctx context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	return slimPage(ctx, p.PodInterface, options, p.transform)
}

type pagedNodes struct {
	typedcorev1.NodeInterface
	transform cache.TransformFunc
}

func (n pagedNodes) List(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
	return slimPage(ctx, n.NodeInterface, options, n.transform)
}

func slimPage[List runtime.Object](ctx context.Context, source paged.Source[List], options metav1.ListOptions, transform cache.TransformFunc) (List, error) {
	page, err := paged.Read(ctx, source, options)
	if err != nil {
		return page, err
	}
	return page, meta.EachListItem(page, func(object runtime.Object) error {
		_, err := transform(object) // It overwrites the object.
		return err
	})
}
