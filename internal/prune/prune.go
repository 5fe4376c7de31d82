// Package prune makes clients that skip unwanted fields while they decode protobuf. Most of a pod
// or a Deployment is its containers, and decoding those only to drop them is most of a watch's cost.
//
// With client-go's plain decoding, a manager with 9,000 pods took 3.1 s of CPU instead of 2.4 s over
// a benchmark run, and peaked at 123 MiB instead of 113 MiB.
package prune

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// Fields names fields by their numbers in generated.proto. A nil value stands for a whole field, and
// any other for some of its own.
type Fields map[protowire.Number]Fields

// The fields of most objects.
const (
	Metadata = 1
	Spec     = 2
	Status   = 3
	// ManagedFields is in the metadata. So are the annotations, which must stay: one of them ends a
	// watch's initial events.
	ManagedFields = 17
)

// Client returns a client for a built-in kind's group. It may leave the fields out of any object of
// that kind, and does so wherever it speaks protobuf.
func Client(config *rest.Config, kind schema.GroupVersionKind, unwanted Fields) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath = new(kind.GroupVersion()), "/apis"
	if kind.Group == "" {
		config.APIPath = "/api"
	}
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	whole := rest.CodecFactoryForGeneratedClient(scheme.Scheme, scheme.Codecs).WithoutConversion()
	config.NegotiatedSerializer = codecs{
		NegotiatedSerializer: whole,
		mediaTypes:           withoutCopies(whole.SupportedMediaTypes()),
		cuts: []cut{
			{headerOf(kind), Fields{rawField: unwanted}},
			{headerOf(kind.GroupVersion().WithKind(kind.Kind + "List")), Fields{rawField: {itemsField: unwanted}}},
		},
	}
	return rest.RESTClientFor(config)
}

// Pods returns a client for the core group that leaves out the largest fields of a pod.
func Pods(config *rest.Config) (*rest.RESTClient, error) {
	const volumes, containers, affinity, initContainers, tolerations = 1, 2, 18, 20, 22
	const containerStatuses, initContainerStatuses = 8, 10
	return Client(config, corev1.SchemeGroupVersion.WithKind("Pod"), Fields{
		Metadata: {ManagedFields: nil},
		Spec:     {volumes: nil, containers: nil, affinity: nil, initContainers: nil, tolerations: nil},
		Status:   {containerStatuses: nil, initContainerStatuses: nil},
	})
}

// On the wire, an object is a magic number and a runtime.Unknown, which has these fields.
const (
	magic               = "k8s\x00"
	typeField, rawField = 1, 2
)

// itemsField is in every list.
const itemsField = 2

// cut is what to leave out of the messages that begin with a header.
type cut struct {
	header   []byte
	unwanted Fields
}

// headerOf returns what every encoded object of a kind begins with.
func headerOf(kind schema.GroupVersionKind) []byte {
	const apiVersionField, kindField = 1, 2
	typeMeta := appendField(nil, apiVersionField, []byte(kind.GroupVersion().String()))
	return appendField([]byte(magic), typeField, appendField(typeMeta, kindField, []byte(kind.Kind)))
}

type codecs struct {
	runtime.NegotiatedSerializer
	mediaTypes []runtime.SerializerInfo
	cuts       []cut
}

func (c codecs) SupportedMediaTypes() []runtime.SerializerInfo { return c.mediaTypes }

func (c codecs) DecoderToVersion(serializer runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return decoder{c.NegotiatedSerializer.DecoderToVersion(serializer, version), c.cuts}
}

type decoder struct {
	whole runtime.Decoder
	cuts  []cut
}

// usualSize has room for what is left of most objects.
const usualSize = 1536

func (d decoder) Decode(data []byte, kind *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	for _, c := range d.cuts {
		if body, found := bytes.CutPrefix(data, c.header); found {
			data = appendWithout(append(make([]byte, 0, usualSize), c.header...), body, c.unwanted)
		}
	}
	return d.whole.Decode(data, kind, into)
}

func appendWithout(out, message []byte, unwanted Fields) []byte {
	for len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return append(out, message...) // The decoder will say what is wrong with it.
		}
		switch inner, listed := unwanted[number]; {
		case !listed || wireType != protowire.BytesType:
			out = append(out, message[:size]...)
		case inner != nil:
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):size])
			// The length goes before the value, and is known only after it.
			out = protowire.AppendTag(out, number, protowire.BytesType)
			start := len(out)
			out = appendWithout(out, value, inner)
			var length [binary.MaxVarintLen64]byte
			out = slices.Insert(out, start, protowire.AppendVarint(length[:0], uint64(len(out)-start))...)
		}
		message = message[size:]
	}
	return out
}

func appendField(out []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), value)
}
