package store

import (
	jsonv2 "encoding/json/v2"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Balancer is a stored Balancer. Decoding one never fails, since a list or a watch would fail with
// it: a laxer CRD may have let in a number past int32. It is never changed once stored.
type Balancer struct {
	v1alpha1.Balancer
	// Undecodable is why the spec is empty, if it is.
	Undecodable error

	// arrival orders the Balancers that were created within one second.
	arrival uint64
}

// UnmarshalJSON keeps the metadata and the status of a Balancer whose spec cannot be decoded.
func (b *Balancer) UnmarshalJSON(data []byte) error {
	if b.Undecodable = jsonv2.Unmarshal(data, &b.Balancer); b.Undecodable != nil {
		var rest struct {
			metav1.PartialObjectMetadata `json:",inline"`
			Status                       v1alpha1.BalancerStatus `json:"status"`
		}
		// What of the status cannot be decoded is about to be overwritten.
		_ = json.Unmarshal(data, &rest)
		b.Balancer = v1alpha1.Balancer{TypeMeta: rest.TypeMeta, ObjectMeta: rest.ObjectMeta, Status: rest.Status}
	}
	b.ManagedFields = nil
	return nil
}

// DeepCopyObject implements runtime.Object.
func (b *Balancer) DeepCopyObject() runtime.Object {
	return &Balancer{Balancer: *b.DeepCopy(), Undecodable: b.Undecodable}
}

type balancerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Balancer `json:"items"`
}

func (l *balancerList) DeepCopyObject() runtime.Object {
	list := &balancerList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		list.Items = append(list.Items, Balancer{Balancer: *l.Items[i].DeepCopy(), Undecodable: l.Items[i].Undecodable})
	}
	return list
}

// newClient returns a client that decodes Balancers as [Balancer].
func newClient(config *rest.Config) (rest.Interface, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.BalancerKind), &Balancer{})
	scheme.AddKnownTypeWithName(v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.BalancerKind+"List"), &balancerList{})
	metav1.AddToGroupVersion(scheme, v1alpha1.SchemeGroupVersion)

	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &v1alpha1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for Balancers: %w", err)
	}
	return client, nil
}
