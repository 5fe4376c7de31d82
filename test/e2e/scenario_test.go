package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// scenario is a test's namespace. Its methods fail the test on any error, and those that begin with
// "wait" block until their condition holds.
type scenario struct {
	*harness.Cluster
	t         *testing.T
	ctx       context.Context
	namespace string
}

// newScenario marks the test as parallel, and gives it a namespace that the shared manager serves.
func newScenario(t *testing.T) *scenario {
	t.Helper()
	t.Parallel()
	sharedCluster(t)
	must(t, startSharedManager())
	return shared.newScenario(t)
}

// newScenario also shows the manager's log of the namespace if the test fails.
func (i *installation) newScenario(t *testing.T) *scenario {
	t.Helper()
	s := newScenarioOn(t, i.cluster)
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		lines := slices.DeleteFunc(strings.Split(i.manager.Log(), "\n"), func(line string) bool { return !strings.Contains(line, s.namespace) })
		t.Logf("the manager's log:\n%s", strings.Join(lines[max(0, len(lines)-30):], "\n"))
	})
	return s
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// newScenarioOn gives the test a namespace in any cluster, and describes it if the test fails. The
// namespace is left behind: deleting one costs more than most tests do.
func newScenarioOn(t *testing.T, cluster *harness.Cluster) *scenario {
	t.Helper()
	prefix := notInNames.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix[:min(len(prefix), 30)] + "-"}}
	namespace, err := cluster.Client.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	must(t, err)
	s := &scenario{Cluster: cluster, t: t, ctx: t.Context(), namespace: namespace.Name}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.describe(context.WithoutCancel(s.ctx)))
		}
	})
	return s
}

func (s *scenario) describe(ctx context.Context) string {
	var text strings.Builder
	if balancers, err := s.Balancers.BalancerV1alpha1().Balancers(s.namespace).List(ctx, metav1.ListOptions{Limit: 5}); err == nil {
		for _, balancer := range balancers.Items {
			status, _ := json.Marshal(balancer.Status)
			fmt.Fprintf(&text, "\nstatus of %s: %s", balancer.Name, status)
		}
	}
	for _, args := range [][]string{
		{"get", "deployments,statefulsets,horizontalpodautoscalers,pods"},
		{"get", "events", "--field-selector=involvedObject.apiVersion=" + v1alpha1.SchemeGroupVersion.String()},
	} {
		table, _ := s.Kubectl(ctx, append(args, "--namespace="+s.namespace)...)
		lines := strings.Split(table, "\n")
		fmt.Fprintf(&text, "\n%s", strings.Join(lines[:min(len(lines), 40)], "\n"))
	}
	return text.String()
}

// create creates objects: builders of package fixture, built-in types, or any with its TypeMeta set.
func (s *scenario) create(objects ...runtime.Object) {
	s.t.Helper()
	for _, object := range objects {
		must(s.t, s.tryCreate(object))
	}
}

func (s *scenario) tryCreate(object runtime.Object) error {
	// The copy of a builder is the object that it embeds.
	object = object.DeepCopyObject()
	if kinds, _, err := scheme.Scheme.ObjectKinds(object); err == nil {
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	resource, _ := meta.UnsafeGuessKindToResource(object.GetObjectKind().GroupVersionKind())
	_, err = s.Dynamic.Resource(resource).Namespace(s.namespace).Create(s.ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{})
	return err
}

// apply runs kubectl apply on YAML in the namespace.
func (s *scenario) apply(manifests string) {
	s.t.Helper()
	must(s.t, s.Apply(s.ctx, s.namespace, manifests))
}

// kubectl runs kubectl in the namespace, and returns its output.
func (s *scenario) kubectl(args ...string) string {
	s.t.Helper()
	output, err := s.Kubectl(s.ctx, append([]string{"--namespace=" + s.namespace}, args...)...)
	must(s.t, err)
	return output
}

// zoneName makes a zone's name unique to this test. A workload can be pinned to it before it exists.
func (s *scenario) zoneName(name string) string { return s.namespace + "-" + name }

// addZone gives the test a private zone of one node, named zoneName(name), to kill, taint or drain.
func (s *scenario) addZone(name string, changes ...func(*harness.ZoneOptions)) *harness.Zone {
	s.t.Helper()
	options := fixture.PrivateZone(s.zoneName(name))
	for _, change := range changes {
		change(&options)
	}
	zone, err := s.AddZone(s.ctx, options)
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, zone.Remove(context.WithoutCancel(s.ctx))) })
	return zone
}

func (s *scenario) editDeployment(name string, change func(fixture.DeploymentBuilder)) {
	s.t.Helper()
	must(s.t, harness.Update(s.ctx, s.Client.AppsV1().Deployments(s.namespace), name, func(deployment *appsv1.Deployment) {
		change(fixture.DeploymentBuilder{Deployment: deployment})
	}))
}

// split maps the names of workloads to numbers of replicas or pods.
type split map[string]int32

// is compares the workloads that want names, and takes one that is absent for 0.
func (got split) is(what string, want split) error {
	for name := range want {
		if got[name] != want[name] {
			return fmt.Errorf("%s are %v, want %v", what, got, want)
		}
	}
	return nil
}

func (got split) sum() (sum int32) {
	for _, count := range got {
		sum += count
	}
	return sum
}

func (got split) sumsTo(want int32) error {
	if got.sum() != want {
		return fmt.Errorf("the total is %d, want %d", got.sum(), want)
	}
	return nil
}

// replicas returns spec.replicas of each Deployment.
func (s *scenario) replicas() split {
	s.t.Helper()
	deployments, err := s.Client.AppsV1().Deployments(s.namespace).List(s.ctx, metav1.ListOptions{})
	must(s.t, err)
	replicas := split{}
	for _, deployment := range deployments.Items {
		replicas[deployment.Name] = *deployment.Spec.Replicas
	}
	return replicas
}

// pods returns the pods that a label selector matches, terminating ones included.
func (s *scenario) pods(selector string) []corev1.Pod {
	s.t.Helper()
	pods, err := s.Client.CoreV1().Pods(s.namespace).List(s.ctx, metav1.ListOptions{LabelSelector: selector})
	must(s.t, err)
	return pods.Items
}

// readyPods counts the Ready pods of each workload that package fixture built.
func (s *scenario) readyPods() split {
	s.t.Helper()
	ready := split{}
	for _, pod := range s.pods("") {
		if harness.PodReady(&pod) {
			ready[pod.Labels[fixture.WorkloadLabel]]++
		}
	}
	return ready
}

// waitReplicas waits until the Deployments are scaled so.
func (s *scenario) waitReplicas(want split) {
	s.t.Helper()
	eventually(s.t, func() error { return s.replicas().is("replicas", want) })
}

// waitReadyPods waits until the workloads have exactly so many Ready pods.
func (s *scenario) waitReadyPods(want split) {
	s.t.Helper()
	eventually(s.t, func() error { return s.readyPods().is("Ready pods", want) })
}

// waitRunning waits until the Deployments are scaled so, with all pods Ready.
func (s *scenario) waitRunning(want split) {
	s.t.Helper()
	s.waitReplicas(want)
	s.waitReadyPods(want)
}

// waitEvent waits for an Event about the named object whose message matches a regular expression.
func (s *scenario) waitEvent(objectName, pattern string) {
	s.t.Helper()
	expression := regexp.MustCompile(pattern)
	eventually(s.t, func() error {
		events, err := s.Client.CoreV1().Events(s.namespace).List(s.ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + objectName})
		if err != nil || slices.ContainsFunc(events.Items, func(event corev1.Event) bool { return expression.MatchString(event.Message) }) {
			return err
		}
		return fmt.Errorf("none of the %d events of %s matches %q", len(events.Items), objectName, pattern)
	})
}

// holdReplicas fails unless the Deployments stay scaled so for long enough that a write would show.
func (s *scenario) holdReplicas(want split) {
	s.t.Helper()
	consistently(s.t, 3*time.Second, func() error { return s.replicas().is("replicas", want) })
}
