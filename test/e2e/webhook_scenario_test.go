package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// oneToThree spreads the Deployment "web" over zone-a and zone-b.
const oneToThree = `
apiVersion: balancer.x-k8s.io/v1alpha1
kind: Spread
metadata: {name: web}
spec:
  workloadRef: {name: web}
  pools:
  - {name: a, nodeSelector: {topology.kubernetes.io/zone: zone-a}}
  - {name: b, nodeSelector: {topology.kubernetes.io/zone: zone-b}}
  policy:
    policyName: proportional
    proportions: {targetProportions: {a: 1, b: 3}}
`

// newWebhookScenario has a cluster of its own, installed but with no manager running. Pods that are
// not steered also go to zone-c, which is in no pool.
func newWebhookScenario(t *testing.T) *scenario {
	t.Helper()
	t.Parallel()
	s := newScenarioOn(t, newCluster(t, harness.Options{
		Controllers: []string{"deployment-controller", "replicaset-controller"},
		Scheduler:   true,
		Audit:       true,
		Zones:       []harness.ZoneOptions{{Name: zoneA}, {Name: zoneB}, {Name: zoneC}},
	}))
	must(t, s.Install(s.ctx))
	return s
}

func (s *scenario) webhookConfiguration() *admissionregistrationv1.MutatingWebhookConfiguration {
	s.t.Helper()
	configuration, err := s.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(s.ctx, "balancer-manager", metav1.GetOptions{})
	must(s.t, err)
	return configuration
}

// waitNamespaceSelector waits until the webhook is registered for these namespaces.
func (s *scenario) waitNamespaceSelector(matches func(selector string) bool) {
	s.t.Helper()
	eventually(s.t, func() error {
		webhooks := s.webhookConfiguration().Webhooks
		if len(webhooks) != 1 {
			return fmt.Errorf("%d webhooks are registered", len(webhooks))
		}
		if selector := metav1.FormatLabelSelector(webhooks[0].NamespaceSelector); !matches(selector) {
			return fmt.Errorf("the webhook is registered for %s", selector)
		}
		return nil
	})
}

// waitRegistered waits until the webhook is registered for the scenario's namespace.
func (s *scenario) waitRegistered() {
	s.t.Helper()
	s.waitNamespaceSelector(func(selector string) bool { return strings.Contains(selector, s.namespace) })
}

// trySteering has the API server admit, without storing it, a pod of the Deployment "web".
func (s *scenario) trySteering(changes ...func(*corev1.Pod)) error {
	sets, err := s.Client.AppsV1().ReplicaSets(s.namespace).List(s.ctx, metav1.ListOptions{})
	if err != nil || len(sets.Items) != 1 {
		return errors.Join(errors.New("want one ReplicaSet"), err)
	}
	set := &sets.Items[0]
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
	pod.GenerateName = set.Name + "-"
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: set.Name, UID: set.UID, Controller: new(true)}}
	for _, change := range changes {
		change(pod)
	}
	if pod, err = s.Client.CoreV1().Pods(s.namespace).Create(s.ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return err
	}
	if pod.Spec.NodeSelector[corev1.LabelTopologyZone] == "" {
		return errNotSteered
	}
	return nil
}

var errNotSteered = errors.New("a new pod is not steered")

func (s *scenario) waitSteered() {
	s.t.Helper()
	eventually(s.t, func() error { return s.trySteering() })
}

// zonesOfPods counts the pods by their zone, and those that are not Ready apart.
func (s *scenario) zonesOfPods() split {
	s.t.Helper()
	zones := split{}
	for _, pod := range s.pods("") {
		if harness.PodReady(&pod) {
			zones[strings.TrimSuffix(pod.Spec.NodeName, "-0")]++
		} else {
			zones["not Ready"]++
		}
	}
	return zones
}

// waitOnlyReadyPods waits until there are so many pods, all Ready.
func (s *scenario) waitOnlyReadyPods(total int32) {
	s.t.Helper()
	eventually(s.t, func() error {
		zones := s.zonesOfPods()
		return errors.Join(zones.sumsTo(total), zones.is("the pods", split{"not Ready": 0}))
	})
}

// waitOneToThree waits until there are so many pods, all Ready, and a quarter of them in zone-a.
func (s *scenario) waitOneToThree(total int32) {
	s.t.Helper()
	eventually(s.t, func() error {
		zones := s.zonesOfPods()
		return errors.Join(zones.sumsTo(total), zones.is("the pods", split{zoneA: total / 4, zoneB: total - total/4}))
	})
}

// waitSteeringCondition waits for the Spread "web" to say whether it steers, and why.
func (s *scenario) waitSteeringCondition(status metav1.ConditionStatus, reason, messagePart string) {
	s.t.Helper()
	eventually(s.t, func() error {
		spread, err := s.Balancers.BalancerV1alpha1().Spreads(s.namespace).Get(s.ctx, "web", metav1.GetOptions{})
		if err != nil {
			return err
		}
		got := meta.FindStatusCondition(spread.Status.Conditions, v1alpha1.ConditionSteering)
		if got == nil || got.Status != status || reason != "" && got.Reason != reason || !strings.Contains(got.Message, messagePart) {
			return fmt.Errorf("the condition Steering is %+v", got)
		}
		return nil
	})
}

// everCreated returns the number of pods that there have been.
func (r podRecording) everCreated() int {
	r.s.t.Helper()
	names := map[string]bool{}
	for _, pods := range r.history() {
		for name := range pods {
			names[name] = true
		}
	}
	return len(names)
}

// loopbackService plays the webhook's Service: it hands connections to its replicas in turn. The
// API server finds it by an ExternalName, so that it dials no cluster IP.
type loopbackService struct {
	s    *scenario
	port string

	mutex       sync.Mutex
	backends    []string
	connections []net.Conn
}

func (s *scenario) newLoopbackService() *loopbackService {
	s.t.Helper()
	port := int(newHostPort(s.t))
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", harness.Address(port))
	must(s.t, err)
	service := &loopbackService{s: s, port: strconv.Itoa(port)}
	s.t.Cleanup(func() {
		_ = listener.Close()
		service.route()
	})
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			go service.relay(connection)
		}
	}()
	s.kubectl("create", "service", "externalname", "loopback", "--external-name="+harness.Loopback, "--namespace="+harness.ManagerNamespace)
	return service
}

// route drops all connections, and sends new ones to these replicas. With none, they hang.
func (l *loopbackService) route(replicas ...webhookReplica) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, connection := range l.connections {
		_ = connection.Close()
	}
	l.backends, l.connections = nil, nil
	for _, replica := range replicas {
		l.backends = append(l.backends, replica.address)
	}
}

func (l *loopbackService) relay(client net.Conn) {
	l.mutex.Lock()
	backends, turn := l.backends, len(l.connections)
	l.connections = append(l.connections, client)
	l.mutex.Unlock()
	if len(backends) == 0 {
		return
	}
	defer client.Close()
	server, err := new(net.Dialer).DialContext(l.s.ctx, "tcp", backends[turn%len(backends)])
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // Either end may hang up.
	}()
	_, _ = io.Copy(client, server)
}

// webhookReplica is a manager that runs as a pod behind the Service would.
type webhookReplica struct {
	*harness.Process
	address string
	probes  hostPort
}

// startReplicas starts a leader and then a standby, and routes to both.
func (l *loopbackService) startReplicas(args ...string) (leader, standby webhookReplica) {
	l.s.t.Helper()
	leader = l.startReplica("127.0.0.2", args)
	l.s.waitWebhookLeader(leader)
	standby = l.startReplica("127.0.0.3", args)
	l.route(leader, standby)
	return leader, standby
}

func (l *loopbackService) startReplica(ip string, args []string) webhookReplica {
	l.s.t.Helper()
	replica := webhookReplica{address: net.JoinHostPort(ip, l.port), probes: newHostPort(l.s.t)}
	replica.Process = startManager(l.s.t, l.s.Cluster, harness.ManagerOptions{
		Env: []string{"POD_IP=" + ip},
		Args: slices.Concat(harness.PatientLease(), args, []string{
			replica.probes.flag(), "-v=2", "--spread-webhook-url=", "--spread-webhook-service=loopback", "--spread-webhook-port=" + l.port,
		}),
	})
	replica.probes.waitGet(l.s.t, "/readyz", "", http.StatusOK)
	return replica
}

func (s *scenario) waitWebhookLeader(replica webhookReplica) {
	s.t.Helper()
	eventually(s.t, func() error {
		if leader := s.webhookConfiguration().Annotations[v1alpha1.GroupName+"/leader"]; leader != "https://"+replica.address {
			return fmt.Errorf("the leader is %q, want %s", leader, replica.address)
		}
		return nil
	})
}

// waitAdmitted waits until a replica has answered the API server with this result.
func (s *scenario) waitAdmitted(replica webhookReplica, result string) {
	s.t.Helper()
	counted := regexp.MustCompile(`(?m)^balancer_admission_duration_seconds_count\{result="` + result + `"\} [1-9]`)
	eventually(s.t, func() error {
		if !counted.MatchString(replica.probes.waitGet(s.t, "/metrics", s.Config.BearerToken, http.StatusOK)) {
			return fmt.Errorf("no pod is counted as %s", result)
		}
		return nil
	})
}
