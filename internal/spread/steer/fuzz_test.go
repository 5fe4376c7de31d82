package steer_test

import (
	"encoding/json"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/validation"
	"github.com/balancermanager/balancer-manager/test/fixture"
)

// FuzzPatch checks that no patch which is valid changes whose pod it is.
func FuzzPatch(f *testing.F) {
	for _, patch := range []string{
		`{"metadata":{"labels":{"app":null,"tier":"spot"}}}`, `{"spec":{"containers":[{"name":"app","$patch":"delete"}]}}`,
		`{"metadata":{"$patch":"replace"}}`, `{"$retainKeys":["spec"]}`, `{"metadata":null}`, `{"spec":{"terminationGracePeriodSeconds":5}}`,
	} {
		f.Add([]byte(patch))
	}
	f.Fuzz(func(t *testing.T, patch []byte) {
		spread := fixture.Spread("web", v1alpha1.Pool{Name: "spot", Patch: &runtime.RawExtension{Raw: patch}})
		if !json.Valid(patch) || len(validation.ValidateSpread(spread)) > 0 {
			return
		}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", GenerateName: "web-", Labels: map[string]string{"app": "web"},
				OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web", UID: "1"}},
			},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}},
		}
		steered, err := steer.Pod(pod, spread, &split.New(spread, nil).Targets[0], 1)
		if err != nil {
			return
		}
		identity := steered.ObjectMeta
		identity.Labels, identity.Annotations = map[string]string{"app": steered.Labels["app"]}, nil
		if !reflect.DeepEqual(identity, pod.ObjectMeta) {
			t.Errorf("%s gives the metadata %+v", patch, steered.ObjectMeta)
		}
	})
}
