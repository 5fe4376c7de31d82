package vpaadmission

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource"
	podresource "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/pod"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/pod/patch"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/pod/recommendation"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/limitrange"
	vpautil "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/vpa"
	"sigs.k8s.io/randfill"
)

// recommendForAll has a VPA with a recommendation for each container of any pod.
type recommendForAll struct{}

func (recommendForAll) GetMatchingVPA(_ context.Context, pod *corev1.Pod) *vpav1.VerticalPodAutoscaler {
	vpa := &vpav1.VerticalPodAutoscaler{Status: vpav1.VerticalPodAutoscalerStatus{Recommendation: &vpav1.RecommendedPodResources{}}}
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		vpa.Status.Recommendation.ContainerRecommendations = append(vpa.Status.Recommendation.ContainerRecommendations, vpav1.RecommendedContainerResources{
			ContainerName: container.Name, Target: corev1.ResourceList{corev1.ResourceCPU: apiresource.MustParse("400m")},
		})
	}
	return vpa
}

// This fails if a release of the VPA comes to read another field.
func TestSizingOnlyChangesNoPatch(t *testing.T) {
	limits := limitrange.NewNoopLimitsCalculator()
	whole := podresource.NewResourceHandler(podresource.NewDefaultPreProcessor(), recommendForAll{}, []patch.Calculator{
		patch.NewResourceUpdatesCalculator(recommendation.NewProvider(limits, vpautil.NewCappingRecommendationProcessor(limits)), apiresource.QuantityValue{}),
		patch.NewObservedContainersCalculator(),
	})
	for seed := range int64(100) {
		pod := &corev1.Pod{}
		randfill.NewWithSeed(seed).NilChance(0.3).NumElements(1, 2).Funcs(
			func(*metav1.FieldsV1, randfill.Continue) {},
			func(list *corev1.ResourceList, c randfill.Continue) {
				if c.Bool() {
					*list = corev1.ResourceList{corev1.ResourceCPU: *apiresource.NewMilliQuantity(1+c.Int63n(2000), apiresource.DecimalSI)}
				}
			}).Fill(pod)
		raw, err := json.Marshal(pod)
		if err != nil {
			t.Fatal(err)
		}
		patchesOf := func(handler resource.Handler) string {
			patches, _, errs := handler.GetPatches(t.Context(), &admissionv1.AdmissionRequest{
				Resource: metav1.GroupVersionResource{Version: "v1", Resource: "pods"}, Object: runtime.RawExtension{Raw: raw},
			})
			text, err := json.Marshal(patches)
			if len(errs) > 0 || err != nil {
				t.Fatalf("seed %d: %v, %v", seed, errs, err)
			}
			return string(text)
		}
		want := patchesOf(whole)
		if len(pod.Spec.Containers) > 0 && !strings.Contains(want, `"400m"`) {
			t.Fatalf("seed %d: the pod is not sized: %s", seed, want)
		}
		if diff := cmp.Diff(want, patchesOf(sizingOnly{whole})); diff != "" {
			t.Errorf("seed %d: -whole +cut:\n%s", seed, diff)
		}
	}
}
