package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/internal/report"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/pkg/controllers/balancer/internal/workloads"
)

var errPruned = errors.New("the API server does not serve the new CRD yet")

// WriteStatus stores a status, unless the Balancer has it already.
func (s *Store) WriteStatus(ctx context.Context, b *Balancer, status v1alpha1.BalancerStatus) error {
	if s.CRD() == CRDOutdated {
		status = v1alpha1.BalancerStatus{Replicas: status.Replicas, Selector: status.Selector, Conditions: status.Conditions}
	}
	if same, err := report.SameWhenStored(b.Status, status); same || err != nil {
		return err
	}

	update := b.Balancer
	update.SetGroupVersionKind(v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.BalancerKind))
	update.Status = status
	answer := &Balancer{arrival: b.arrival}
	if err := s.put(ctx, b, "status", &update, answer); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}

	// Keeping the answer spares the next write a conflict.
	s.latest.Keep(answer)
	if s.CRD() == CRDCurrent && answer.Status.ObservedGeneration != status.ObservedGeneration {
		return errPruned
	}
	return nil
}

// WriteReplicas sets spec.replicas, provided that the Balancer has not changed.
func (s *Store) WriteReplicas(ctx context.Context, b *Balancer, replicas int32) error {
	scale := &autoscalingv1.Scale{
		TypeMeta:   metav1.TypeMeta{APIVersion: autoscalingv1.SchemeGroupVersion.String(), Kind: "Scale"},
		ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: b.Name, UID: b.UID, ResourceVersion: b.ResourceVersion},
		Spec:       autoscalingv1.ScaleSpec{Replicas: replicas},
	}
	if err := s.put(ctx, b, "scale", scale, &autoscalingv1.Scale{}); err != nil {
		return fmt.Errorf("writing spec.replicas: %w", err)
	}
	return nil
}

func (s *Store) put(ctx context.Context, b *Balancer, subresource string, object, answer any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	result := s.request(b, subresource).Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	raw, _ := result.Raw()
	return json.Unmarshal(raw, answer)
}

func (s *Store) request(b *Balancer, subresource string) *rest.Request {
	return s.client.Put().Namespace(b.Namespace).Resource(resource).Name(b.Name).SubResource(subresource).
		Param("fieldManager", workloads.FieldManager).
		// An outdated CRD would otherwise answer each write with a warning for each new field.
		Param("fieldValidation", metav1.FieldValidationIgnore).
		SetHeader("Content-Type", "application/json")
}
