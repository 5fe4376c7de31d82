package store

import (
	"context"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/gentype"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned/scheme"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/mirror"
)

const (
	resource = "balancers"
	crdName  = resource + "." + v1alpha1.GroupName
)

// CRDState is what is known of the installed CRD.
type CRDState int32

const (
	// CRDUnknown means that the CRD is absent, or cannot be read.
	CRDUnknown CRDState = iota
	// CRDCurrent stores the whole status.
	CRDCurrent
	// CRDOutdated stores only the status of kubernetes/autoscaler's Balancer.
	CRDOutdated
)

// CRD returns the state of the installed CRD.
func (s *Store) CRD() CRDState { return CRDState(s.crd.Load()) }

// Name and Done make a Store a cache.DoneChecker.
func (s *Store) Name() string { return resource }

// Done closes once the store has all Balancers, or knows that their CRD is absent.
func (s *Store) Done() <-chan struct{} { return s.synced }

// Run keeps the store up to date until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	checked := make(chan struct{})
	group.Go(func() { s.followCRD(ctx, sync.OnceFunc(func() { close(checked) })) })
	mirror.Pause(ctx, 0, checked)

	logger := klog.FromContext(ctx)
	source := gentype.NewClientWithList(resource, s.client, scheme.ParameterCodec, metav1.NamespaceAll,
		func() *Balancer { return &Balancer{} }, func() *balancerList { return &balancerList{} })
	var awaiting mirror.Awaiting
	var failing metav1.StatusReason
	sink := mirror.Sink[*Balancer]{
		Store:   s.watched,
		Changed: func(before, after *Balancer) { s.listener.BalancerChanged(ctx, before, after) },
		Listed: func() {
			failing = ""
			s.markSynced()
		},
	}
	for ctx.Err() == nil {
		changed := s.definitions.Changed(v1alpha1.GroupName)
		err := mirror.Run(ctx, source, &Balancer{}, s.numbered, sink)
		news := apierrors.ReasonForError(err) != failing && ctx.Err() == nil
		if apierrors.IsNotFound(err) {
			if news {
				logger.Error(nil, "The Balancer CRD is not installed; waiting for it", "crd", crdName)
			}
			_ = sink.Replace(nil, "") // Only an object can make it fail.
			failing = metav1.StatusReasonNotFound
			awaiting.Wait(ctx, s.definitions, changed)
			continue
		}
		if err != nil && news {
			logger.Error(err, "Cannot watch Balancers; retrying")
		}
		failing = apierrors.ReasonForError(err)
		mirror.Pause(ctx, mirror.RetryDelay, nil)
	}
}

// followCRD keeps up the CRD's state, and calls checked after each attempt.
func (s *Store) followCRD(ctx context.Context, checked func()) {
	for ctx.Err() == nil {
		changed := s.definitions.Changed(v1alpha1.GroupName)
		crd, err := s.crds.Get(ctx, crdName, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			checked()
			mirror.Pause(ctx, mirror.RetryDelay, changed)
			continue
		}
		state := CRDUnknown
		if err == nil {
			state = stateOf(crd)
		}
		if CRDState(s.crd.Swap(int32(state))) != state {
			if state == CRDOutdated {
				klog.FromContext(ctx).Error(nil, "The installed Balancer CRD is upstream's. Balancing continues, but most of the status, "+
					"and the timers in it, cannot be stored until this release's CRD is applied over it", "crd", crdName)
			}
			s.listener.CRDChanged()
		}
		checked()
		mirror.Pause(ctx, 0, changed)
	}
}

func stateOf(crd *apiextensionsv1.CustomResourceDefinition) CRDState {
	for _, version := range crd.Spec.Versions {
		if version.Name == v1alpha1.SchemeGroupVersion.Version && version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			if _, found := version.Schema.OpenAPIV3Schema.Properties["status"].Properties["targets"]; found {
				return CRDCurrent
			}
		}
	}
	return CRDOutdated
}
