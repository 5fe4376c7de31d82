package validation

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	textvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// ValidateSpreadPolicy returns all that is wrong with a SpreadPolicy.
func ValidateSpreadPolicy(policy *v1alpha1.SpreadPolicy) field.ErrorList {
	spec, path := &policy.Spec, field.NewPath("spec")
	errs := check(textvalidation.IsDNS1123Subdomain, policy.Name, field.NewPath("metadata", "name"))
	if spec.NamespaceSelector == nil {
		errs = append(errs, field.Required(path.Child("namespaceSelector"), "use {} for all namespaces"))
	}
	kinds := []string{v1alpha1.DeploymentKind, v1alpha1.RolloutKind}
	for i, kind := range spec.WorkloadKinds {
		switch path := path.Child("workloadKinds").Index(i); {
		case !slices.Contains(kinds, kind):
			errs = append(errs, field.NotSupported(path, kind, kinds))
		case slices.Contains(spec.WorkloadKinds[:i], kind):
			errs = append(errs, field.Duplicate(path, kind))
		}
	}
	return slices.Concat(errs, validatePolicySelector(spec.NamespaceSelector, path.Child("namespaceSelector")),
		validatePolicySelector(spec.Selector, path.Child("selector")), validateTemplate(&spec.Template, path.Child("template")))
}

// validatePolicySelector sorts its errors, which come from a map and go into a status.
func validatePolicySelector(selector *metav1.LabelSelector, path *field.Path) field.ErrorList {
	errs := metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return errs
}
