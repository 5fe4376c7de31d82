package prune

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/randfill"
)

var wire = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// filled returns a random object as it is after a trip over the wire, and its encoding.
func filled[T any, Object interface {
	*T
	runtime.Object
}](t *testing.T, seed int64, kind string,
) (Object, []byte) {
	t.Helper()
	object := Object(new(T))
	randfill.NewWithSeed(seed).NilChance(0.1).NumElements(1, 2).Fill(object)
	object.GetObjectKind().SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(kind))
	data, err := runtime.Encode(wire, object)
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := wire.Decode(data, nil, object); err != nil {
		t.Fatal(err)
	}
	return object, data
}

// clientOf returns a client that prunes Deployments, of a server with one answer.
func clientOf(t *testing.T, answer []byte) *rest.RESTClient {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		_, _ = w.Write(answer)
	}))
	t.Cleanup(server.Close)
	const template = 3
	client, err := Client(&rest.Config{Host: server.URL}, appsv1.SchemeGroupVersion.WithKind("Deployment"),
		Fields{Metadata: {ManagedFields: nil}, Spec: {template: nil}})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func receive(t *testing.T, answer []byte) (runtime.Object, error) {
	t.Helper()
	return clientOf(t, answer).Get().Do(t.Context()).Get()
}

func TestOnlyTheNamedFieldsOfTheNamedKindGo(t *testing.T) {
	for seed := range int64(10) {
		deployment, prunable := filled[appsv1.Deployment](t, seed, "Deployment")
		deployment.TypeMeta, deployment.ManagedFields, deployment.Spec.Template = metav1.TypeMeta{}, nil, corev1.PodTemplateSpec{}
		replicaSet, other := filled[appsv1.ReplicaSet](t, seed, "ReplicaSet")
		replicaSet.TypeMeta = metav1.TypeMeta{}

		list, prunableList := filled[appsv1.DeploymentList](t, seed, "DeploymentList")
		list.TypeMeta = metav1.TypeMeta{}
		for i := range list.Items {
			list.Items[i].TypeMeta, list.Items[i].ManagedFields, list.Items[i].Spec.Template = metav1.TypeMeta{}, nil, corev1.PodTemplateSpec{}
		}

		for want, answer := range map[runtime.Object][]byte{deployment: prunable, list: prunableList, replicaSet: other} {
			got, err := receive(t, answer)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Fatalf("seed %d: error %v; -want +got:\n%s", seed, err, diff)
			}
		}
	}
}

func TestTruncatedObjectIsAnError(t *testing.T) {
	_, data := filled[appsv1.Deployment](t, 1, "Deployment")
	if object, err := receive(t, data[:len(data)/2]); err == nil {
		t.Errorf("got %v", object)
	}
}

func TestWatchedObjectsOutliveTheirFrames(t *testing.T) {
	var want []watch.Event
	var stream bytes.Buffer
	frames := protobuf.LengthDelimitedFramer.NewFrameWriter(&stream)
	for seed, change := range []watch.EventType{watch.Added, watch.Modified, watch.Deleted} {
		object, data := filled[appsv1.ReplicaSet](t, int64(seed), "ReplicaSet")
		object.TypeMeta = metav1.TypeMeta{}
		want = append(want, watch.Event{Type: change, Object: object})
		frame, err := (&metav1.WatchEvent{Type: string(change), Object: runtime.RawExtension{Raw: data}}).Marshal()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = frames.Write(frame) // A buffer does not fail.
	}
	watcher, err := clientOf(t, stream.Bytes()).Get().Watch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var got []watch.Event
	for event := range watcher.ResultChan() {
		got = append(got, event)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
