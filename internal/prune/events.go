package prune

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// withoutCopies returns the media types, with an [eventSerializer] for watches that speak protobuf.
func withoutCopies(types []runtime.SerializerInfo) []runtime.SerializerInfo {
	types = slices.Clone(types)
	for i, info := range types {
		if info.MediaType == runtime.ContentTypeProtobuf {
			stream := *info.StreamSerializer
			stream.Serializer = eventSerializer{stream.Serializer}
			types[i].StreamSerializer = &stream
		}
	}
	return types
}

// eventSerializer leaves a watch event's object in the frame, which client-go keeps until it has
// decoded that object. A copy of it, before it is pruned, would be a quarter of all garbage.
type eventSerializer struct{ runtime.Serializer }

func (s eventSerializer) Decode(frame []byte, kind *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	const eventType, object, raw = 1, 2, 1
	event, ok := into.(*metav1.WatchEvent)
	if !ok {
		return s.Serializer.Decode(frame, kind, into)
	}
	// client-go refuses an event that lacks either.
	event.Type, event.Object.Raw = string(valueOf(frame, eventType)), valueOf(valueOf(frame, object), raw)
	return event, kind, nil
}

// valueOf returns a message's field, or nil.
func valueOf(message []byte, wanted protowire.Number) []byte {
	for {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == wanted && wireType == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):size])
			return value
		}
		message = message[size:]
	}
}
