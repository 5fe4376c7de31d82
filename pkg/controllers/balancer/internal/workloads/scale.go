package workloads

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// FieldManager is the name under which the controller writes.
const FieldManager = "balancer-controller"

// One target that hangs must leave its sync the time for the others. A write outlasts the default
// timeout of an admission webhook, so that the API server's refusal is heard.
const (
	readTimeout  = 5 * time.Second
	writeTimeout = 12 * time.Second
)

var updateOptions = metav1.UpdateOptions{FieldManager: FieldManager}

var (
	// ErrNotYet means that the kind is still being looked up. The listener hears when it has been.
	ErrNotYet = errors.New("the kind is still being looked up")
	// ErrChanged means that the workload is no longer as the decision saw it.
	ErrChanged = errors.New("the workload has changed")
)

// Get returns a workload's scale, from the cache unless its kind is polled. The error is
// [ErrNotYet] or a [*Problem]. With a problem, the scale is the last one known, if any.
func (c *Cache) Get(ctx context.Context, key Key) (*Scale, error) { return c.get(ctx, key, false) }

// Read is Get, straight from the API server.
func (c *Cache) Read(ctx context.Context, key Key) (*Scale, error) { return c.get(ctx, key, true) }

func (c *Cache) get(ctx context.Context, key Key, direct bool) (*Scale, error) {
	k := c.kindOf(key)
	if k == nil {
		return nil, ErrNotYet
	}
	access, scale, current := k.lookup(key)
	switch {
	case !access.known:
		return nil, ErrNotYet
	case access.problem != nil:
		return nil, access.problem
	case access.outage != nil && !direct:
		return scale, access.outage
	case direct || !current:
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		answer, err := access.resource.get(ctx, key.Namespace, key.Name)
		if err != nil && !apierrors.IsNotFound(err) {
			unreadable := problem(v1alpha1.TargetUnreadable, "cannot read its scale: %v", err)
			if errors.Is(err, context.DeadlineExceeded) {
				k.noteOutage(unreadable)
			}
			return scale, unreadable
		}
		if err != nil {
			answer = nil
		}
		scale = k.recordRead(key, answer)
	}
	switch {
	case scale == nil:
		return nil, problem(v1alpha1.TargetNotFound, "the %s %q does not exist", key.Kind, key.Name)
	case scale.DeletionTimestamp != nil:
		return scale, problem(v1alpha1.TargetDeleting, "the %s %q is being deleted", key.Kind, key.Name)
	}
	return scale, nil
}

// Resize scales a workload, provided that it still has the replicas of from. The error is
// [ErrChanged], a [*Problem] if the API server refuses, or else one that is worth a retry.
func (c *Cache) Resize(ctx context.Context, key Key, from *Scale, to int32) error {
	k := c.kindOf(key)
	if k == nil {
		return ErrChanged
	}
	access, latest, _ := k.lookup(key)
	if access.resource == nil || latest == nil || latest.UID != from.UID || latest.Replicas != from.Replicas {
		return ErrChanged
	}
	request := &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, UID: from.UID, ResourceVersion: latest.ResourceVersion},
		Spec:       autoscalingv1.ScaleSpec{Replicas: to},
	}

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()

	// A scale has its workload's resourceVersion, so most conflicts are with a mere change of status.
	const attempts = 4
	for range attempts {
		answer, err := access.resource.update(ctx, request)
		if err == nil {
			k.recordWrite(key, answer)
			return nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return k.failed(key, from, to, err)
		}
		current, err := c.Read(ctx, key)
		if err != nil || current.UID != from.UID || current.Replicas != from.Replicas {
			break
		}
		request.ResourceVersion = current.ResourceVersion
	}
	return ErrChanged
}

// failed handles a write that was refused, or whose outcome is unknown.
func (k *kindCache) failed(key Key, from *Scale, to int32, err error) error {
	var status apierrors.APIStatus
	refused := errors.As(err, &status) && status.Status().Code < 500 && !apierrors.IsTooManyRequests(err) && !apierrors.IsUnauthorized(err)
	if !refused {
		k.recordDoubt(key, from, to)
	}
	// An admission webhook that is down shows as an internal error.
	if refused || apierrors.IsInternalError(err) {
		refusal := problem(v1alpha1.TargetWriteRefused, "the API server refuses to scale it: %v", err)
		refusal.Passing = !refused
		return refusal
	}
	return err
}

// LastWriter names the field manager that owns a workload's replicas, or "" if it cannot tell.
func (c *Cache) LastWriter(ctx context.Context, key Key) string {
	k := c.kindOf(key)
	if k == nil {
		return ""
	}
	access := k.currentAccess()
	if access.resource == nil {
		return ""
	}
	object, err := c.clients.Metadata.Resource(access.resource.resource).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	var path fieldpath.Path
	for _, name := range fieldsOf(cmp.Or(access.resource.replicasPath, ".spec.replicas")) {
		path = append(path, fieldpath.PathElement{FieldName: &name})
	}
	for _, entry := range slices.Backward(object.ManagedFields) {
		var owned fieldpath.Set
		if entry.Manager != FieldManager && entry.FieldsV1 != nil && owned.FromJSON(entry.FieldsV1.GetRawReader()) == nil && owned.Has(path) {
			return entry.Manager
		}
	}
	return ""
}
