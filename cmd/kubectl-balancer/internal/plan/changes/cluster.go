package changes

import (
	"context"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/room"
	"github.com/balancermanager/balancer-manager/internal/spreadpolicy"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned"
)

// Cluster is what a cluster holds, as far as some files need it.
type Cluster struct {
	live.Snapshot
	policies   []*v1alpha1.SpreadPolicy
	namespaces []*corev1.Namespace
	workloads  map[spreadpolicy.Key]*workload
	// pods has the live pods of each workload, and sizes the replicas of the Balancers' targets.
	pods        map[spreadpolicy.Key][]pod
	sizes       map[live.Ref]int64
	nodes       []*corev1.Node
	nodesByName map[string]*corev1.Node
	// tenants are all pods, cut down to what they take of their nodes. Room is what is left.
	tenants []*corev1.Pod
	room    *room.Room
	claims  map[types.NamespacedName]*corev1.PersistentVolumeClaim
	quotas  map[string][]*corev1.ResourceQuota
}

func newCluster() *Cluster {
	return &Cluster{
		workloads: map[spreadpolicy.Key]*workload{}, pods: map[spreadpolicy.Key][]pod{}, sizes: map[live.Ref]int64{},
		nodesByName: map[string]*corev1.Node{},
		claims:      map[types.NamespacedName]*corev1.PersistentVolumeClaim{}, quotas: map[string][]*corev1.ResourceQuota{},
	}
}

// Read lists what the files need, in all namespaces.
func Read(ctx context.Context, getter genericclioptions.RESTClientGetter, files *Files, warnings io.Writer) (*Cluster, error) {
	config, err := getter.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	custom, err := versioned.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}

	// Each of these fills fields of its own.
	c, core := newCluster(), kube.CoreV1()
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		_, c.Snapshot, err = live.Open(groupCtx, dynamicClient, metav1.NamespaceAll, warnings)
		return err
	})
	group.Go(func() error {
		return live.Each(groupCtx, "deployments", kube.AppsV1().Deployments(metav1.NamespaceAll).List, func(d *appsv1.Deployment) { c.add(fromDeployment(d)) })
	})
	if len(files.Spreads)+len(files.Policies) > 0 {
		group.Go(func() error { return live.Each(groupCtx, "pods", core.Pods(metav1.NamespaceAll).List, c.addPod) })
		group.Go(func() error { return live.Each(groupCtx, "nodes", core.Nodes().List, c.addNode) })
		group.Go(func() error {
			return live.Each(groupCtx, "persistentvolumeclaims", core.PersistentVolumeClaims(metav1.NamespaceAll).List, func(claim *corev1.PersistentVolumeClaim) {
				c.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
			})
		})
		group.Go(func() error {
			return live.Each(groupCtx, "resourcequotas", core.ResourceQuotas(metav1.NamespaceAll).List, func(quota *corev1.ResourceQuota) {
				c.quotas[quota.Namespace] = append(c.quotas[quota.Namespace], quota)
			})
		})
	}
	var lacksPolicyCRD bool
	if len(files.Policies) > 0 {
		group.Go(func() error {
			return live.Each(groupCtx, "namespaces", core.Namespaces().List, func(n *corev1.Namespace) { c.namespaces = append(c.namespaces, n) })
		})
		group.Go(func() error {
			err := live.Each(groupCtx, "spreadpolicies", custom.BalancerV1alpha1().SpreadPolicies().List, func(p *v1alpha1.SpreadPolicy) { c.policies = append(c.policies, p) })
			if lacksPolicyCRD = apierrors.IsNotFound(err); lacksPolicyCRD {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if lacksPolicyCRD {
		fmt.Fprintln(warnings, "Warning: this cluster has no SpreadPolicy CRD. Install it before you apply the files.")
	}
	if c.needsRollouts(files) {
		err := live.Each(ctx, "rollouts", dynamicClient.Resource(spreadpolicy.Rollouts).List, func(r *unstructured.Unstructured) { c.add(fromRollout(r)) })
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return c, c.readSizes(ctx, getter, dynamicClient, files.Balancers)
}

func (c *Cluster) add(w *workload) { c.workloads[w.Key()] = w }

func (c *Cluster) addNode(node *corev1.Node) {
	c.nodes, c.nodesByName[node.Name] = append(c.nodes, node), node
}

func (c *Cluster) needsRollouts(files *Files) bool {
	return slices.ContainsFunc(files.Spreads, func(s *v1alpha1.Spread) bool { return s.Spec.WorkloadRef.Kind == v1alpha1.RolloutKind }) ||
		slices.ContainsFunc(slices.Concat(files.Policies, c.policies), func(p *v1alpha1.SpreadPolicy) bool {
			return slices.Contains(p.Spec.Kinds(), v1alpha1.RolloutKind)
		})
}

// readSizes leaves out the targets that do not exist, or cannot be scaled.
func (c *Cluster) readSizes(ctx context.Context, getter genericclioptions.RESTClientGetter, client dynamic.Interface, balancers []*v1alpha1.Balancer) error {
	mapper, err := getter.ToRESTMapper()
	if err != nil {
		return err
	}
	for _, balancer := range balancers {
		for _, target := range balancer.Spec.Targets {
			ref := live.Ref{Namespace: balancer.Namespace, WorkloadID: target.ScaleTargetRef.ID()}
			if key, isDeployment := deploymentKey(ref); isDeployment {
				if w := c.workloads[key]; w != nil {
					c.sizes[ref] = w.size()
				}
				continue
			}
			// A kind in lower case is the resource's singular name.
			resource, err := mapper.ResourceFor(schema.GroupVersionResource{Group: ref.Group, Resource: ref.Kind})
			var scale *unstructured.Unstructured
			if err == nil {
				scale, err = client.Resource(resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}, "scale")
			}
			if err == nil {
				c.sizes[ref], _, _ = unstructured.NestedInt64(scale.Object, "spec", "replicas") // A scale leaves out 0.
			} else if !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
				return fmt.Errorf("reading the scale of %s %s/%s: %w", target.ScaleTargetRef.Kind, ref.Namespace, ref.Name, err)
			}
		}
	}
	return nil
}

func deploymentKey(ref live.Ref) (key spreadpolicy.Key, isDeployment bool) {
	return spreadpolicy.Key{Namespace: ref.Namespace, Kind: v1alpha1.DeploymentKind, Name: ref.Name}, ref.Group == appsv1.GroupName && ref.Kind == "deployment"
}
