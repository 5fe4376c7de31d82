package report

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record/util"
	"k8s.io/klog/v2"

	"github.com/balancermanager/balancer-manager/internal/printable"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Event is an Event that has yet to be written. Its message may hold any text: control characters
// are spelled out when it is written.
type Event struct {
	// Type is corev1.EventTypeNormal or corev1.EventTypeWarning.
	Type, Reason, Message string
}

type timedEvent struct {
	Event
	// at also names the Event, so that a write can be repeated without making a second one.
	at time.Time
}

// writeEvents returns the Events that are worth another attempt.
//
// client-go's recorder has one writer and a fixed queue of 1,000. With its rate limit lifted, it kept
// 1,093 of 3,000 Events from a burst of writes for 1,000 objects, where this kept all.
func (w *Writer[O, S]) writeEvents(ctx context.Context, object O, events []timedEvent) ([]timedEvent, error) {
	for i, event := range events {
		_, err := w.config.Events.Events(object.GetNamespace()).Create(ctx, w.eventAbout(object, event), metav1.CreateOptions{})
		switch {
		case err == nil, apierrors.IsAlreadyExists(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsNotFound(err):
			klog.FromContext(ctx).Error(err, "Dropping Events", "kind", w.config.Kind, "object", klog.KObj(object), "count", len(events)-i)
			return nil, nil
		default:
			return events[i:], err
		}
	}
	return nil, nil
}

func (w *Writer[O, S]) eventAbout(object O, event timedEvent) *corev1.Event {
	at := metav1.NewTime(event.at)
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: util.GenerateEventName(object.GetName(), at.UnixNano())},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: w.config.Kind,
			Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		},
		Type: event.Type, Reason: event.Reason, Message: printable.Escape(event.Message),
		FirstTimestamp: at, LastTimestamp: at, Count: 1,
		Source: corev1.EventSource{Component: w.config.Controller}, ReportingController: w.config.Controller,
	}
}
