package plan

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/json"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/plan/changes"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// mostListed bounds the mistakes, or the names, in one message.
const mostListed = 20

// manifests is what the input holds.
type manifests struct {
	// namespace is that of objects that state none.
	namespace string
	values    topologyValues

	subjects []*subject
	// seen holds the subjects, and others the kinds of all other objects.
	seen   sets.Set[live.Ref]
	others sets.Set[string]
	sizes  map[live.Ref]size
	// deployments is filled only if keepsDeployments is set.
	keepsDeployments bool
	deployments      []*appsv1.Deployment
}

// size is an object's replicas, or why they are not known.
type size struct {
	replicas int64
	unknown  error
}

var errNotReplicas = fmt.Errorf("has a spec.replicas that is not a number from 0 to %d", math.MaxInt32)

func sizeOf(object *unstructured.Unstructured) size {
	written, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "replicas")
	switch replicas, whole := written.(int64); {
	case written == nil && meantForUs(object):
		return size{unknown: errors.New("has none either")}
	case written == nil:
		return size{replicas: 1} // The default of every built-in workload.
	case !whole || replicas < 0 || replicas > math.MaxInt32:
		return size{unknown: errNotReplicas}
	default:
		return size{replicas: replicas}
	}
}

// replicasOf is for a subject that takes its total from its workloads.
func (m *manifests) replicasOf(workload live.Ref) (int64, error) {
	s, found := m.sizes[workload]
	if !found {
		return 0, errors.New("is not in the input")
	}
	return s.replicas, s.unknown
}

// readManifests finds the Balancers and Spreads in the input, and checks them.
func (o *options) readManifests(stdin io.Reader, namespace string) (*manifests, error) {
	if len(o.paths) == 0 {
		return nil, errors.New("name the input with -f FILE, or -f - for standard input")
	}
	m := &manifests{namespace: namespace, values: o.values, keepsDeployments: o.live, seen: sets.New[live.Ref](), others: sets.New[string](), sizes: map[live.Ref]size{}}
	switch err := read(o.paths, stdin, m.add); {
	case err != nil:
		return nil, err
	case len(m.sizes) == 0:
		return nil, errors.New("nothing to plan: the input holds no objects")
	case len(m.subjects) == 0 && m.hasEvacuation():
		return nil, errors.New("nothing to plan: " + evacuationHint)
	case len(m.subjects) == 0:
		return nil, shorten(fmt.Errorf("nothing to plan: the input holds no Balancer, Spread or SpreadPolicy, only %s", listOf(m.others)))
	}
	return m, nil
}

func (m *manifests) add(info *resource.Info) error {
	object, ok := info.Object.(*unstructured.Unstructured)
	if !ok {
		return fmt.Errorf("%s: unexpected %T", info.Source, info.Object)
	}
	object.SetNamespace(cmp.Or(object.GetNamespace(), m.namespace))
	ref := live.Ref{Namespace: object.GetNamespace(), WorkloadID: v1alpha1.WorkloadReference{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Name: object.GetName()}.ID()}
	m.sizes[ref] = sizeOf(object)
	if !meantForUs(object) {
		m.others.Insert(describeKind(object.GetKind(), object.GetAPIVersion()))
		return m.keepDeployment(object, info.Source)
	}
	s, err := newSubject(object, m.values)
	if err == nil && m.seen.Has(ref) {
		err = errors.New("it is in the input twice")
	}
	if err != nil {
		return fmt.Errorf("%s: %.100s %.253q: %w", info.Source, object.GetKind(), object.GetName(), err)
	}
	m.seen.Insert(ref)
	m.subjects = append(m.subjects, s)
	return nil
}

const evacuationHint = "to see what an Evacuation would do, run: kubectl balancer evacuate SELECTOR --dry-run"

func (m *manifests) hasEvacuation() bool {
	return m.others.Has(describeKind(v1alpha1.EvacuationKind, v1alpha1.SchemeGroupVersion.String()))
}

func describeKind(kind, apiVersion string) string { return kind + " (" + apiVersion + ")" }

func (m *manifests) keepDeployment(object *unstructured.Unstructured, source string) error {
	if !m.keepsDeployments || object.GetAPIVersion() != v1alpha1.DeploymentAPIVersion || object.GetKind() != v1alpha1.DeploymentKind {
		return nil
	}
	deployment := &appsv1.Deployment{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, deployment); err != nil {
		return fmt.Errorf("%s: Deployment %.253q: %w", source, object.GetName(), shorten(err))
	}
	m.deployments = append(m.deployments, deployment)
	return nil
}

// files returns the objects by kind.
func (m *manifests) files() *changes.Files {
	files := &changes.Files{Deployments: m.deployments}
	for _, s := range m.subjects {
		switch object := s.object.(type) {
		case *v1alpha1.Spread:
			files.Spreads = append(files.Spreads, object)
		case *v1alpha1.SpreadPolicy:
			files.Policies = append(files.Policies, object)
		case *v1alpha1.Balancer:
			files.Balancers = append(files.Balancers, object)
		}
	}
	return files
}

// meantForUs also holds for an object with a misspelt kind or apiVersion, so that it is not skipped.
func meantForUs(object *unstructured.Unstructured) bool {
	return strings.HasPrefix(object.GetAPIVersion(), v1alpha1.GroupName) && object.GetKind() != v1alpha1.EvacuationKind ||
		slices.ContainsFunc([]string{v1alpha1.BalancerKind, v1alpha1.SpreadKind, v1alpha1.SpreadPolicyKind}, func(kind string) bool {
			return strings.EqualFold(object.GetKind(), kind)
		})
}

// decodeStrictly fills typed, and refuses unknown fields and bad names, as the API server would.
func decodeStrictly(object *unstructured.Unstructured, typed any) error {
	if object.GetName() == "" {
		return field.Required(field.NewPath("metadata", "name"), "")
	}
	delete(object.Object, "status")
	encoded, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	mistakes, err := json.UnmarshalStrict(encoded, typed)
	if err != nil {
		return shorten(explainType(err))
	}
	if len(mistakes) > 0 {
		return joinMistakes(mistakes)
	}
	var errs field.ErrorList
	for _, message := range apivalidation.NameIsDNSSubdomain(object.GetName(), false) {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), object.GetName(), message))
	}
	for _, message := range apivalidation.ValidateNamespaceName(object.GetNamespace(), false) {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "namespace"), object.GetNamespace(), message))
	}
	return joinMistakes(errs)
}

// expectedValues describe Go's kinds in the terms of a manifest.
var expectedValues = map[reflect.Kind]string{
	reflect.Bool: "true or false", reflect.Int32: "a whole number of at most 32 bits", reflect.Int64: "a whole number",
	reflect.String: "a string in quotes", reflect.Slice: "a list", reflect.Map: "a map", reflect.Struct: "a map",
}

// explainType rewords the decoder's error for a value of the wrong type, which names Go's structs.
func explainType(err error) error {
	if wrong, ok := errors.AsType[*stdjson.UnmarshalTypeError](err); ok && wrong.Field != "" && expectedValues[wrong.Type.Kind()] != "" {
		return fmt.Errorf("%s: expected %s, but got %s", wrong.Field, expectedValues[wrong.Type.Kind()], wrong.Value)
	}
	return err
}

// joinMistakes puts each of the first few on a line of its own.
func joinMistakes[E error](mistakes []E) error {
	var shown []error
	for _, mistake := range mistakes[:min(len(mistakes), mostListed)] {
		shown = append(shown, shorten(mistake))
	}
	if more := len(mistakes) - len(shown); more > 0 {
		shown = append(shown, fmt.Errorf("and %d more", more))
	}
	return errors.Join(shown...)
}

func listOf(names sets.Set[string]) string {
	sorted := sets.List(names)
	if len(sorted) > mostListed {
		sorted = append(slices.Clip(sorted[:mostListed]), "...")
	}
	return strings.Join(sorted, ", ")
}
