package main

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/test/harness"
)

// cluster is an API server with the project installed, and no controller.
type cluster struct {
	*harness.Cluster
	// admin is Client with protobuf, which costs the benchmark least.
	admin kubernetes.Interface
	// contender and contenderKubeconfig have the manager's identity, which all contenders use.
	contender           kubernetes.Interface
	contenderKubeconfig string
	etcd                *clientv3.Client
	store               *store
}

func startCluster(ctx context.Context, o *options, s shape) (*cluster, error) {
	base, err := harness.Start(ctx, harness.Options{APIServerArgs: o.apiServerArgs()})
	if err != nil {
		return nil, err
	}
	c := &cluster{Cluster: base}
	if err := c.prepare(ctx, s); err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

func (c *cluster) prepare(ctx context.Context, s shape) (err error) {
	if err := c.Install(ctx); err != nil {
		return err
	}
	if err := c.Apply(ctx, "", customWorkloadManifests); err != nil {
		return err
	}
	if c.admin, err = protobufClient(c.Config); err != nil {
		return err
	}
	identity, err := c.ServiceAccountConfig(ctx, harness.ManagerNamespace, harness.ManagerServiceAccount)
	if err != nil {
		return err
	}
	if c.contender, err = protobufClient(identity); err != nil {
		return err
	}
	if c.contenderKubeconfig, err = c.WriteKubeconfig(identity); err != nil {
		return err
	}
	if c.etcd, err = clientv3.New(clientv3.Config{Endpoints: []string{c.EtcdURL}}); err != nil {
		return fmt.Errorf("connecting to etcd: %w", err)
	}
	c.store = &store{etcd: c.etcd, server: c.Dynamic, pristine: map[string]int64{}}
	for n := range s.namespaces {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace(n)}}
		if _, err := c.admin.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return c.classifyRequests(ctx)
}

// collectGarbage makes the API server collect now. With a fleet in its caches that takes seconds,
// which would otherwise fall into the timing of one contender or another by chance.
func (c *cluster) collectGarbage(ctx context.Context) error {
	if _, err := c.admin.CoreV1().RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").DoRaw(ctx); err != nil {
		return fmt.Errorf("making the API server collect its garbage: %w", err)
	}
	return nil
}

func protobufClient(config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.ContentType, config.QPS = runtime.ContentTypeProtobuf, -1
	return kubernetes.NewForConfig(config)
}

func (c *cluster) stop() {
	if c.etcd != nil {
		_ = c.etcd.Close() // The server goes next.
	}
	c.Stop()
}
