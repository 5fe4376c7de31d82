package validation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	textvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// maxPoolEntries bounds a pool's node selector, and its tolerations.
const maxPoolEntries = 32

// ValidateSpread returns all that is wrong with a Spread.
func ValidateSpread(spread *v1alpha1.Spread) field.ErrorList {
	spec, path := &spread.Spec, field.NewPath("spec")
	return slices.Concat(
		check(textvalidation.IsDNS1123Subdomain, spread.Name, field.NewPath("metadata", "name")),
		validateWorkloadRef(spec.WorkloadRef, path.Child("workloadRef")),
		validateTemplate(&v1alpha1.SpreadTemplate{Pools: spec.Pools, Policy: spec.Policy, Strategy: spec.Strategy}, path))
}

func validateTemplate(spec *v1alpha1.SpreadTemplate, path *field.Path) (errs field.ErrorList) {
	if len(spec.Pools) > v1alpha1.MaxPools {
		return field.ErrorList{field.TooMany(path.Child("pools"), len(spec.Pools), v1alpha1.MaxPools)}
	}
	if len(spec.Pools) == 0 {
		errs = append(errs, field.Required(path.Child("pools"), ""))
	}

	names, targets := sets.New[string](), 0
	for i := range spec.Pools {
		pool, path := &spec.Pools[i], path.Child("pools").Index(i)
		if names.Has(pool.Name) {
			errs = append(errs, field.Duplicate(path.Child("name"), pool.Name))
		}
		names.Insert(pool.Name)
		targets += max(1, len(pool.Values))
		errs = append(errs, validatePool(pool, path)...)
	}
	if targets > v1alpha1.MaxSpreadTargets {
		errs = append(errs, field.Invalid(path.Child("pools"), targets,
			fmt.Sprintf("must not make more than %d targets, one for each pool and value", v1alpha1.MaxSpreadTargets)))
	}
	return slices.Concat(errs, validatePoolPolicy(spec.Policy, names, path.Child("policy")), ValidateStrategy(spec.Strategy, path.Child("strategy")))
}

// ValidateNewSpread also refuses the fields that only a stored Spread may have.
func ValidateNewSpread(spread *v1alpha1.Spread) field.ErrorList {
	errs, path := ValidateSpread(spread), field.NewPath("spec")
	if spread.Spec.Replicas != nil {
		errs = append(errs, field.Forbidden(path.Child("replicas"), "is no longer supported: remove it, and scale the workload instead"))
	}
	if spread.Spec.Rollout != nil {
		errs = append(errs, field.Forbidden(path.Child("rollout"), "is no longer supported: remove it, and set the workload's own strategy instead"))
	}
	return errs
}

func validatePoolPolicy(policy *v1alpha1.PoolPolicy, pools sets.Set[string], path *field.Path) field.ErrorList {
	switch {
	case policy == nil:
		return nil
	case policy.PolicyName != "":
		errs := ValidatePolicy((*v1alpha1.BalancerPolicy)(policy), pools, path)
		for _, err := range errs {
			err.Detail = strings.Replace(err.Detail, "name of a target", "name of a pool", 1)
		}
		return errs
	case policy.Priorities != nil || policy.Proportions != nil || policy.Tiers != nil:
		return field.ErrorList{field.Required(path.Child("policyName"), "is required with priorities, proportions or tiers")}
	}
	return validateFallback(policy.Fallback, path.Child("fallback"))
}

func validateWorkloadRef(ref v1alpha1.SpreadWorkloadReference, path *field.Path) field.ErrorList {
	errs := append(emptyOr(ref.Kind, path.Child("kind"), v1alpha1.DeploymentKind, v1alpha1.RolloutKind),
		check(textvalidation.IsDNS1123Subdomain, ref.Name, path.Child("name"))...)
	want := v1alpha1.DeploymentAPIVersion
	if ref.Kind == v1alpha1.RolloutKind {
		want = v1alpha1.RolloutAPIVersion
	}
	if cmp.Or(ref.APIVersion, v1alpha1.DeploymentAPIVersion) != want {
		errs = append(errs, field.NotSupported(path.Child("apiVersion"), ref.APIVersion, []string{want}))
	}
	return errs
}

func validatePool(pool *v1alpha1.Pool, path *field.Path) field.ErrorList {
	switch {
	case len(pool.NodeSelector) > maxPoolEntries:
		return field.ErrorList{field.TooMany(path.Child("nodeSelector"), len(pool.NodeSelector), maxPoolEntries)}
	case len(pool.Tolerations) > maxPoolEntries:
		return field.ErrorList{field.TooMany(path.Child("tolerations"), len(pool.Tolerations), maxPoolEntries)}
	case len(pool.Values) > v1alpha1.MaxSpreadTargets:
		return field.ErrorList{field.TooMany(path.Child("values"), len(pool.Values), v1alpha1.MaxSpreadTargets)}
	}
	errs := check(textvalidation.IsDNS1123Label, pool.Name, path.Child("name"))
	for _, key := range slices.Sorted(maps.Keys(pool.NodeSelector)) {
		errs = append(errs, metavalidation.ValidateLabelName(key, path.Child("nodeSelector"))...)
		errs = append(errs, check(textvalidation.IsValidLabelValue, pool.NodeSelector[key], path.Child("nodeSelector").Key(key))...)
	}
	for i, toleration := range pool.Tolerations {
		errs = append(errs, validateToleration(toleration, path.Child("tolerations").Index(i))...)
	}
	return slices.Concat(errs, validateTopology(pool, path), ValidateLimits(pool.MinReplicas, pool.MaxReplicas, path),
		validatePatch(pool.Patch, path.Child("patch")))
}

func validateTopology(pool *v1alpha1.Pool, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	switch _, selected := pool.NodeSelector[pool.SpreadBy]; {
	case pool.SpreadBy == "" && len(pool.Values) > 0:
		errs = append(errs, field.Required(path.Child("spreadBy"), "is required when values are listed"))
	case selected:
		errs = append(errs, field.Invalid(path.Child("spreadBy"), pool.SpreadBy, "must not also be a key of nodeSelector"))
	case pool.SpreadBy != "":
		errs = metavalidation.ValidateLabelName(pool.SpreadBy, path.Child("spreadBy"))
	}
	if pool.Values != nil && len(pool.Values) == 0 {
		errs = append(errs, field.TooFew(path.Child("values"), 0, 1))
	}
	for i, value := range pool.Values {
		path := path.Child("values").Index(i)
		switch {
		case value == "":
			errs = append(errs, field.Required(path, ""))
		case slices.Contains(pool.Values[:i], value):
			errs = append(errs, field.Duplicate(path, value))
		}
		errs = append(errs, check(textvalidation.IsValidLabelValue, value, path)...)
	}
	return errs
}

func validateToleration(t v1alpha1.Toleration, path *field.Path) field.ErrorList {
	errs := slices.Concat(
		emptyOr(t.Operator, path.Child("operator"), corev1.TolerationOpEqual, corev1.TolerationOpExists),
		emptyOr(t.Effect, path.Child("effect"), corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute),
		check(textvalidation.IsValidLabelValue, t.Value, path.Child("value")))
	if t.Key != "" {
		errs = append(errs, metavalidation.ValidateLabelName(t.Key, path.Child("key"))...)
	} else if t.Operator != corev1.TolerationOpExists {
		errs = append(errs, field.Invalid(path.Child("operator"), t.Operator, "must be Exists when there is no key"))
	}
	if t.Operator == corev1.TolerationOpExists && t.Value != "" {
		errs = append(errs, field.Invalid(path.Child("value"), t.Value, "must be empty when operator is Exists"))
	}
	if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		errs = append(errs, field.Invalid(path.Child("effect"), t.Effect, "must be NoExecute when tolerationSeconds is set"))
	}
	return errs
}

func check[T ~string](rule func(string) []string, text T, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for _, message := range rule(string(text)) {
		errs = append(errs, field.Invalid(path, text, message))
	}
	return errs
}

func emptyOr[T ~string](text T, path *field.Path, allowed ...T) field.ErrorList {
	if text == "" || slices.Contains(allowed, text) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, text, allowed)}
}
