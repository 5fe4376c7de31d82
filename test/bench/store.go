package main

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strconv"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

const storeWriters = 32

// kind is a resource, and where the API server keeps it in etcd.
type kind struct {
	schema.GroupVersionResource
	prefix string
	// custom resources are stored as JSON, and built-in ones as protobuf.
	custom bool
}

var (
	nodes       = kind{corev1.SchemeGroupVersion.WithResource("nodes"), "/registry/minions/", false}
	pods        = kind{corev1.SchemeGroupVersion.WithResource("pods"), "/registry/pods/", false}
	events      = kind{corev1.SchemeGroupVersion.WithResource("events"), "/registry/events/", false}
	deployments = kind{appsv1.SchemeGroupVersion.WithResource("deployments"), "/registry/deployments/", false}
	replicaSets = kind{appsv1.SchemeGroupVersion.WithResource("replicasets"), "/registry/replicasets/", false}
	balancers   = customKind(v1alpha1.SchemeGroupVersion.WithResource("balancers"))
	spreads     = customKind(v1alpha1.SchemeGroupVersion.WithResource("spreads"))
	workloads   = customKind(schema.GroupVersionResource{Group: "bench.example.com", Version: "v1", Resource: "workloads"})

	storedKinds = []kind{nodes, pods, events, deployments, replicaSets, balancers, spreads, workloads}
)

func customKind(resource schema.GroupVersionResource) kind {
	return kind{resource, path.Join("/registry", resource.Group, resource.Resource) + "/", true}
}

type object interface {
	metav1.Object
	runtime.Object
}

// record is an object to store.
type record struct {
	kind   kind
	object object
}

func (r record) key() string {
	return path.Join(r.kind.prefix, r.object.GetNamespace(), r.object.GetName())
}

var protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func (r record) encode() ([]byte, error) {
	if r.kind.custom {
		return json.Marshal(r.object)
	}
	return runtime.Encode(protobufCodec, r.object)
}

// store writes objects straight into the API server's etcd. That is many times faster than going
// through the server, and can undo all that a contender did. The server serves and watches them
// like any others. Nothing that is timed goes through the store.
type store struct {
	etcd   clientv3.KV
	server dynamic.Interface

	mu sync.Mutex
	// pristine holds the revision at which reset last wrote each key.
	pristine map[string]int64
}

// reset makes the records all that there is of their kinds, rewriting only those that changed.
func (s *store) reset(ctx context.Context, records iter.Seq[record]) error {
	present := map[string]int64{}
	for _, kind := range storedKinds {
		listed, err := s.etcd.Get(ctx, kind.prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
		if err != nil {
			return fmt.Errorf("listing %s in etcd: %w", kind.Resource, err)
		}
		for _, entry := range listed.Kvs {
			present[string(entry.Key)] = entry.ModRevision
		}
	}
	changed := func(yield func(record) bool) {
		for r := range records {
			key := r.key()
			revision, exists := present[key]
			delete(present, key)
			s.mu.Lock()
			intact := exists && revision == s.pristine[key]
			s.mu.Unlock()
			if !intact && !yield(r) {
				return
			}
		}
	}
	err := each(ctx, storeWriters, changed, func(ctx context.Context, r record) error {
		revision, err := s.write(ctx, r)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pristine[r.key()] = revision
		return err
	})
	if err != nil {
		return err
	}
	if err := each(ctx, storeWriters, maps.Keys(present), s.deleteKey); err != nil {
		return err
	}
	return s.awaitServer(ctx)
}

// put stores the records, and returns once the API server has seen them.
func (s *store) put(ctx context.Context, records []record) error {
	err := each(ctx, storeWriters, slices.Values(records), func(ctx context.Context, r record) error {
		_, err := s.write(ctx, r)
		return err
	})
	if err != nil {
		return err
	}
	return s.awaitServer(ctx)
}

func (s *store) remove(ctx context.Context, records []record) error {
	return each(ctx, storeWriters, slices.Values(records), func(ctx context.Context, r record) error {
		return s.deleteKey(ctx, r.key())
	})
}

// write uses no batches, as the API server expects each revision to change one key.
func (s *store) write(ctx context.Context, r record) (revision int64, err error) {
	value, err := r.encode()
	if err != nil {
		return 0, err
	}
	response, err := s.etcd.Put(ctx, r.key(), string(value))
	if err != nil {
		return 0, fmt.Errorf("writing %s to etcd: %w", r.key(), err)
	}
	return response.Header.Revision, nil
}

func (s *store) deleteKey(ctx context.Context, key string) error {
	_, err := s.etcd.Delete(ctx, key)
	return err
}

// awaitServer waits until the API server's caches have caught up with etcd, so that no contender
// competes with that work.
func (s *store) awaitServer(ctx context.Context) error {
	now, err := s.etcd.Get(ctx, "/")
	if err != nil {
		return err
	}
	options := metav1.ListOptions{
		ResourceVersion:      strconv.FormatInt(now.Header.Revision, 10),
		ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
		FieldSelector:        "metadata.name=none",
	}
	for _, kind := range storedKinds {
		err := retry.OnError(wait.Backoff{Steps: 10}, apierrors.IsTimeout, func() error {
			_, err := s.server.Resource(kind.GroupVersionResource).List(ctx, options)
			return err
		})
		if err != nil {
			return fmt.Errorf("waiting for the API server's cache of %s: %w", kind.Resource, err)
		}
	}
	return nil
}
