package harness

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeGracePeriod is how long after its last heartbeat a node is marked down.
const NodeGracePeriod = 12 * time.Second

// zoneOwnerLabel says which kwok plays a node's kubelet.
const zoneOwnerLabel = "harness.test/zone"

//go:embed stages.yaml
var stages []byte

// ZoneOptions describe a group of nodes that fail together.
type ZoneOptions struct {
	// Name is unique in the cluster. It begins the nodes' names, and is their topology zone unless
	// Labels give another.
	Name string
	// Nodes is the number of nodes. The default is 1.
	Nodes int
	// PodsPerNode is each node's capacity. The default is 1000.
	PodsPerNode int
	// Labels and Taints go on each node. A taint keeps the pods of other tests out of a zone.
	Labels map[string]string
	Taints []corev1.Taint
}

// Zone is a group of nodes whose kubelets one kwok process plays.
type Zone struct {
	Name      string
	NodeNames []string
	// Kwok.Kill is an outage: the nodes fall silent, are marked down after [NodeGracePeriod], and
	// their pods neither start nor go. Kwok.Start ends it.
	Kwok *Process

	cluster *Cluster
}

// Zone returns a zone that the cluster has, or nil.
func (c *Cluster) Zone(name string) *Zone {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.zones[name]
}

// AddZone creates nodes, and waits until they are Ready.
func (c *Cluster) AddZone(ctx context.Context, options ZoneOptions) (*Zone, error) {
	zone := &Zone{Name: options.Name, cluster: c}
	for i := range cmp.Or(options.Nodes, 1) {
		node, err := c.Client.CoreV1().Nodes().Create(ctx, options.node(i), metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		zone.NodeNames = append(zone.NodeNames, node.Name)
	}
	var err error
	if zone.Kwok, err = c.StartKwok(ctx, "--manage-nodes-with-label-selector="+zone.Selector()); err != nil {
		return nil, err
	}
	c.mutex.Lock()
	c.zones[zone.Name] = zone
	c.mutex.Unlock()
	return zone, zone.Kwok.Await(ctx, zone.ready)
}

// StartKwok plays the kubelets of nodes that something else creates. The flag says which, as in
// "--manage-nodes-with-label-selector=k=v".
func (c *Cluster) StartKwok(ctx context.Context, manageFlag string) (*Process, error) {
	config, err := c.writeTemp("stages-*.yaml", stages)
	if err != nil {
		return nil, err
	}
	// A lease is renewed four times in its duration.
	leaseSeconds := "8"
	if c.defaultNodeTimings {
		leaseSeconds = "40"
	}
	return c.runProgram(ctx, Kwok, nil, "--kubeconfig="+c.Kubeconfig, "--config="+config, manageFlag,
		"--node-lease-duration-seconds="+leaseSeconds, "--cidr=127.128.0.0/16", "--v=WARN")
}

func (o ZoneOptions) node(index int) *corev1.Node {
	name := fmt.Sprintf("%s-%d", o.Name, index)
	labels := map[string]string{
		zoneOwnerLabel:           o.Name,
		corev1.LabelTopologyZone: o.Name,
		corev1.LabelHostname:     name,
		corev1.LabelOSStable:     "linux",
	}
	maps.Copy(labels, o.Labels)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("1000"),
		corev1.ResourceMemory: resource.MustParse("4Ti"),
		corev1.ResourcePods:   *resource.NewQuantity(int64(cmp.Or(o.PodsPerNode, 1000)), resource.DecimalSI),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.NodeSpec{Taints: o.Taints},
		Status:     corev1.NodeStatus{Capacity: capacity, Allocatable: capacity},
	}
}

// Selector is the label selector of the zone's nodes.
func (z *Zone) Selector() string { return zoneOwnerLabel + "=" + z.Name }

func (z *Zone) ready(ctx context.Context) error {
	nodes, err := z.cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: z.Selector()})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if !NodeReady(&node) {
			return fmt.Errorf("node %s is not Ready", node.Name)
		}
	}
	return nil
}

// NodeReady says whether the node's Ready condition is true.
func NodeReady(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

// UpdateNodes changes each of the zone's nodes, status aside.
func (z *Zone) UpdateNodes(ctx context.Context, change func(*corev1.Node)) error {
	for _, name := range z.NodeNames {
		if err := Update(ctx, z.cluster.Client.CoreV1().Nodes(), name, change); err != nil {
			return err
		}
	}
	return nil
}

// Remove ends the zone's kwok and deletes its nodes.
func (z *Zone) Remove(ctx context.Context) error {
	z.Kwok.Kill()
	return z.cluster.Client.CoreV1().Nodes().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: z.Selector()})
}
