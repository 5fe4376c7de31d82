package slim

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/pkg/controllers/registry"
)

func TestClientSkipsOnlyWhatMayBeDropped(t *testing.T) {
	sent := filled[corev1.Pod]()
	sent.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		if err := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(sent, w); err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()
	receive := func(enabled ...registry.Descriptor) *corev1.Pod {
		client, err := Client(&rest.Config{Host: server.URL}, enabled, Transform(enabled))
		if err != nil {
			t.Fatal(err)
		}
		pod, err := client.CoreV1().Pods("default").Get(t.Context(), "web", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return pod
	}

	want := receive(both, registry.Descriptor{})
	spec, status := &want.Spec, &want.Status
	if len(spec.Containers) == 0 {
		t.Fatal("a controller that needs whole pods gets none")
	}
	want.ManagedFields, status.ContainerStatuses, status.InitContainerStatuses = nil, nil, nil
	spec.Volumes, spec.Containers, spec.Affinity, spec.InitContainers, spec.Tolerations = nil, nil, nil, nil, nil
	if diff := cmp.Diff(want, receive(both)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
