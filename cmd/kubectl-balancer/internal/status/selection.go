package status

import (
	"fmt"
	"strings"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// selection says what to show. An empty field matches anything.
type selection struct{ namespace, kind, name string }

// parseSelection also takes what "kubectl get -o name" prints.
func parseSelection(argument string) (selection, error) {
	resource, name, qualified := strings.Cut(argument, "/")
	if !qualified && argument != "" {
		return selection{name: argument}, nil
	}
	resource = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(resource), "."+v1alpha1.GroupName), "s")
	for _, kind := range []string{v1alpha1.SpreadKind, v1alpha1.BalancerKind} {
		if strings.EqualFold(resource, kind) && name != "" {
			return selection{kind: kind, name: name}, nil
		}
	}
	return selection{}, fmt.Errorf("%q is not NAME, spread/NAME or balancer/NAME", argument)
}

// matches also finds a policy's Spread by the name of its workload, as nobody has chosen its own.
func (s selection) matches(n *node) bool {
	spread, isSpread := n.object.(*v1alpha1.Spread)
	return (s.kind == "" || s.kind == n.kind) &&
		(s.name == "" || s.name == n.object.GetName() || isSpread && spread.PolicyRef() != nil && s.name == spread.Spec.WorkloadRef.Name)
}

func (s selection) notFound() error { return fmt.Errorf("found %s", s.nothing()) }

func (s selection) nothing() string {
	what, where := "no Spread or Balancer", " in any namespace"
	if s.kind != "" {
		what = "no " + s.kind
	}
	if s.name != "" {
		what += fmt.Sprintf(" named %q", s.name)
	}
	if s.namespace != "" {
		where = fmt.Sprintf(" in namespace %q", s.namespace)
	}
	return what + where
}
