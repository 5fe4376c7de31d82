package evacuate

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

var operators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// newEvacuation returns the Evacuation of a selector. Its name is the same however that is spelt.
func newEvacuation(selector labels.Selector) (*v1alpha1.Evacuation, error) {
	e := &v1alpha1.Evacuation{Spec: v1alpha1.EvacuationSpec{NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{}}}}
	nodes := &e.Spec.NodeSelector
	var words []string
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		operator, values := operators[r.Operator()], r.Values().List()
		switch _, taken := nodes.MatchLabels[r.Key()]; {
		case operator == "":
			return nil, fmt.Errorf("an Evacuation cannot select by %q", &r)
		case operator == metav1.LabelSelectorOpIn && len(values) == 1 && !taken:
			nodes.MatchLabels[r.Key()] = values[0]
		default:
			nodes.MatchExpressions = append(nodes.MatchExpressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: values})
		}
		if operator == metav1.LabelSelectorOpNotIn || operator == metav1.LabelSelectorOpDoesNotExist {
			words = append(words, "not")
		}
		words = append(append(words, path.Base(r.Key())), values...)
	}
	readable := notInNames.ReplaceAllString(strings.ToLower(strings.Join(words, "-")), "-")
	e.Name = strings.Trim(fmt.Sprintf("%.50s", readable), "-") + "-" + split.Digest([]byte(metav1.FormatLabelSelector(nodes)))
	return e, nil
}

// selectsAs reports whether an Evacuation has the same selector as one from [newEvacuation].
func selectsAs(stored, wanted *v1alpha1.Evacuation) bool {
	selector, err := evacuation.SelectorOf(stored)
	if err != nil {
		return false
	}
	equivalent, err := newEvacuation(selector)
	return err == nil && equivalent.Name == wanted.Name
}

// begin creates an Evacuation, or renews the one of its name. A nil duration keeps the expiry of one
// that is in force, and 0 means that it lasts.
func (c *clients) begin(ctx context.Context, wanted *v1alpha1.Evacuation, duration *time.Duration) (stored *v1alpha1.Evacuation, _ error) {
	expireAfter := func(age time.Duration) *metav1.Duration {
		if duration == nil || *duration == 0 {
			return nil
		}
		return &metav1.Duration{Duration: (age + *duration).Round(time.Second)}
	}
	wanted.Spec.ExpireAfter = expireAfter(0)
	stored, err := c.evacuations.Create(ctx, wanted, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		return stored, err
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		if stored, err = c.evacuations.Get(ctx, wanted.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		if stored.DeletionTimestamp != nil {
			return fmt.Errorf("it is being deleted, and waits for the finalizers %v", stored.Finalizers)
		}
		if stored.Spec.NodeSelector = wanted.Spec.NodeSelector; duration != nil || evacuation.Ended(stored, time.Now()) {
			stored.Spec.ExpireAfter = expireAfter(max(0, time.Since(stored.CreationTimestamp.Time)))
		}
		stored, err = c.evacuations.Update(ctx, stored, metav1.UpdateOptions{})
		return err
	})
	return stored, err
}

// awaitEnd returns why an Evacuation is over, or the context's error. It outlasts an API server's restart.
func (c *clients) awaitEnd(ctx context.Context, name string) error {
	return wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		stored, err := c.evacuations.Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err), err == nil && stored.DeletionTimestamp != nil:
			return true, fmt.Errorf("the Evacuation %s was deleted before all stand-ins were Ready", name)
		case err == nil && evacuation.Ended(stored, time.Now()):
			return true, fmt.Errorf("the Evacuation %s expired before all stand-ins were Ready", name)
		}
		return false, nil
	})
}
