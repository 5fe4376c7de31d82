package spread

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// migrate returns the conditions that override the engine's while a stored Spread is migrated.
func (*controller) migrate(context.Context, *v1alpha1.Spread) ([]metav1.Condition, error) {
	return nil, nil
}
