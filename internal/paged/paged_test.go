package paged

import (
	"context"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// server has pods, and cannot stream them. Its list expires once, after the first page.
type server struct {
	pods    int
	expired bool
	sizes   []int
}

func (s *server) List(_ context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	if options.Continue != "" && !s.expired {
		s.expired = true
		return nil, apierrors.NewResourceExpired("too old")
	}
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
	for n, _ := strconv.Atoi(options.Continue); n < s.pods; n++ {
		if options.ResourceVersion != "0" && options.Limit > 0 && len(list.Items) == int(options.Limit) {
			list.Continue = strconv.Itoa(n)
			break
		}
		list.Items = append(list.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(n)}, Spec: corev1.PodSpec{Hostname: "whole"}})
	}
	s.sizes = append(s.sizes, len(list.Items))
	return list, nil
}

func (*server) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		return nil, apierrors.NewBadRequest("the feature WatchList is off")
	}
	return watch.NewFake(), nil
}

func TestAListThatExpiresIsReadAgainInPages(t *testing.T) {
	source := &server{pods: 2*pageSize + 1}
	informer := NewInformer(source, &corev1.Pod{}, func(object any) (any, error) {
		object.(*corev1.Pod).Spec = corev1.PodSpec{}
		return object, nil
	}, nil)
	go informer.RunWithContext(t.Context())
	<-informer.HasSyncedChecker().Done()

	if want := []int{pageSize, pageSize, pageSize, 1}; !slices.Equal(source.sizes, want) {
		t.Errorf("got pages of %v, want %v", source.sizes, want)
	}
	pods := informer.GetStore().List()
	if len(pods) != source.pods || slices.ContainsFunc(pods, func(pod any) bool { return pod.(*corev1.Pod).Spec.Hostname != "" }) {
		t.Errorf("got %d pods, want %d, all slim", len(pods), source.pods)
	}
}
