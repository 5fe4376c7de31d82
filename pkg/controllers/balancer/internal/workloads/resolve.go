package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/scale"
	"k8s.io/utils/ptr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/mirror"
)

// errNoPaths means that only the scale subresource knows where a kind keeps its replicas.
var errNoPaths = errors.New("no readable CustomResourceDefinition gives the paths of its scale subresource")

// definition is all that the API server says about scaling a kind.
type definition struct {
	resource  schema.GroupVersionResource
	kind      string
	scaleKind schema.GroupVersionKind
	// The paths are those of a custom resource's scale, and otherwise empty.
	replicasPath, statusReplicasPath, selectorPath string
}

// resource is a kind that can be scaled, with the means to.
type resource struct {
	definition
	get    func(ctx context.Context, namespace, name string) (*autoscalingv1.Scale, error)
	update func(ctx context.Context, scale *autoscalingv1.Scale) (*autoscalingv1.Scale, error)
	follow func(ctx context.Context, sink mirror.Sink[*Scale]) error
}

// resolve looks a kind up. The error is a [*Problem] if the API server's answer is a clear no.
func (c *Cache) resolve(ctx context.Context, kind Kind) (*resource, error) {
	if builtIn := builtInResource(c.clients, kind); builtIn != nil {
		return builtIn, nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	found, err := c.discover(ctx, kind)
	if err != nil {
		return nil, err
	}
	if err := c.readScalePaths(ctx, &found); err != nil {
		return nil, err
	}
	scales, err := scale.NewForConfig(rest.CopyConfig(c.clients.Config), found, dynamic.LegacyAPIPathResolverFunc, found)
	if err != nil {
		return nil, fmt.Errorf("making a scale client: %w", err)
	}
	groupResource := found.resource.GroupResource()
	return &resource{
		definition: found,
		get: func(ctx context.Context, namespace, name string) (*autoscalingv1.Scale, error) {
			return scales.Scales(namespace).Get(ctx, groupResource, name, metav1.GetOptions{})
		},
		update: func(ctx context.Context, s *autoscalingv1.Scale) (*autoscalingv1.Scale, error) {
			return scales.Scales(s.Namespace).Update(ctx, groupResource, s, updateOptions)
		},
		follow: func(ctx context.Context, sink mirror.Sink[*Scale]) error {
			return followCustom(ctx, c.clients.Dynamic, found, sink)
		},
	}, nil
}

// discover asks about the one group, so that another group's broken API server does not matter.
// The host's REST mapper would not do: it knows no subresources, and never sees a new kind.
func (c *Cache) discover(ctx context.Context, kind Kind) (definition, error) {
	get := func(path ...string) rest.Result {
		return c.clients.Kube.Discovery().RESTClient().Get().AbsPath(path...).Do(ctx)
	}
	root, versions := "/api", []metav1.GroupVersionForDiscovery{{Version: "v1"}}
	if kind.Group != "" {
		var group metav1.APIGroup
		if err := get("/apis", kind.Group).Into(&group); err != nil && !apierrors.IsNotFound(err) {
			return definition{}, err
		}
		root, versions = "/apis/"+kind.Group, group.Versions
	}

	for _, version := range versions {
		var list metav1.APIResourceList
		if err := get(root, version.Version).Into(&list); err != nil && !apierrors.IsNotFound(err) {
			return definition{}, err
		}
		for _, r := range list.APIResources {
			if strings.EqualFold(r.Kind, kind.Name) && !strings.Contains(r.Name, "/") {
				return definitionOf(schema.GroupVersion{Group: kind.Group, Version: version.Version}, r, list.APIResources)
			}
		}
	}
	if kind.Group == "" {
		return definition{}, problem(v1alpha1.TargetNotScalable, `scaleTargetRef.apiVersion names no group, and the core group has no kind %q; set it, as in "apps/v1"`, kind.Name)
	}
	return definition{}, problem(v1alpha1.TargetNotScalable, "the API server has no kind %q in the group %q", kind.Name, kind.Group)
}

func definitionOf(version schema.GroupVersion, r metav1.APIResource, all []metav1.APIResource) (definition, error) {
	if !r.Namespaced {
		return definition{}, problem(v1alpha1.TargetNotScalable, "the kind %s is cluster-scoped, and a target must be namespaced", r.Kind)
	}
	i := slices.IndexFunc(all, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/scale" })
	if i < 0 {
		return definition{}, problem(v1alpha1.TargetNotScalable, "the kind %s has no scale subresource", r.Kind)
	}
	found := definition{resource: version.WithResource(r.Name), kind: r.Kind, scaleKind: version.WithKind(all[i].Kind)}
	if all[i].Group != "" && all[i].Version != "" {
		found.scaleKind.Group, found.scaleKind.Version = all[i].Group, all[i].Version
	}
	return found, nil
}

func (c *Cache) readScalePaths(ctx context.Context, found *definition) error {
	crd, err := c.clients.CRDs.Get(ctx, found.resource.GroupResource().String(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, version := range crd.Spec.Versions {
		if version.Name == found.resource.Version && version.Subresources != nil && version.Subresources.Scale != nil {
			paths := version.Subresources.Scale
			found.replicasPath, found.statusReplicasPath = paths.SpecReplicasPath, paths.StatusReplicasPath
			found.selectorPath = ptr.Deref(paths.LabelSelectorPath, "")
		}
	}
	return nil
}

// ResourceFor and ScaleForResource answer a scale client that serves only this kind.
func (d definition) ResourceFor(schema.GroupVersionResource) (schema.GroupVersionResource, error) {
	return d.resource, nil
}

func (d definition) ScaleForResource(schema.GroupVersionResource) (schema.GroupVersionKind, error) {
	return d.scaleKind, nil
}
