// Package prune makes clients that skip unwanted fields while they decode protobuf. Most of a pod
// or a Deployment is its containers, and decoding those only to drop them is most of a watch's cost.
//
// With client-go's plain decoding, a manager with 9,000 pods took 3.1 s of CPU instead of 2.4 s over
// a benchmark run, and peaked at 123 MiB instead of 113 MiB.
package prune

import (
	"bytes"
	"cmp"

	"google.golang.org/protobuf/encoding/protowire"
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
// that kind, and does so in watches that speak protobuf.
func Client(config *rest.Config, kind schema.GroupVersionKind, unwanted Fields) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath = new(kind.GroupVersion()), "/apis"
	if kind.Group == "" {
		config.APIPath = "/api"
	}
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	config.NegotiatedSerializer = codecs{
		NegotiatedSerializer: rest.CodecFactoryForGeneratedClient(scheme.Scheme, scheme.Codecs).WithoutConversion(),
		header:               headerOf(kind),
		unwanted:             unwanted,
	}
	return rest.RESTClientFor(config)
}

// On the wire, an object is a magic number and a runtime.Unknown, which has these fields.
const (
	magic               = "k8s\x00"
	typeField, rawField = 1, 2
)

// headerOf returns what every encoded object of a kind begins with.
func headerOf(kind schema.GroupVersionKind) []byte {
	const apiVersionField, kindField = 1, 2
	typeMeta := appendField(nil, apiVersionField, []byte(kind.GroupVersion().String()))
	return appendField([]byte(magic), typeField, appendField(typeMeta, kindField, []byte(kind.Kind)))
}

type codecs struct {
	runtime.NegotiatedSerializer
	header   []byte
	unwanted Fields
}

func (c codecs) DecoderToVersion(serializer runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return decoder{c.NegotiatedSerializer.DecoderToVersion(serializer, version), c.header, Fields{rawField: c.unwanted}}
}

type decoder struct {
	whole    runtime.Decoder
	header   []byte
	unwanted Fields
}

func (d decoder) Decode(data []byte, kind *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if body, found := bytes.CutPrefix(data, d.header); found {
		data = appendWithout(bytes.Clone(d.header), body, d.unwanted)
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
			out = appendField(out, number, appendWithout(nil, value, inner))
		}
		message = message[size:]
	}
	return out
}

func appendField(out []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), value)
}
