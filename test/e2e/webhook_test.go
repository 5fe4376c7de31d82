package e2e

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestWebhookRegistration(t *testing.T) {
	s := newWebhookScenario(t)
	refusals := s.recordRefusals()
	manager := startManager(t, s.Cluster, harness.ManagerOptions{Args: harness.PatientLease()})
	waitSelector := func(want string) {
		t.Helper()
		s.waitNamespaceSelector(func(got string) bool { return got == want })
	}
	const none = "!kubernetes.io/metadata.name"
	only := "kubernetes.io/metadata.name in (" + s.namespace + ")"

	waitSelector(none)
	s.apply(oneToThree)
	waitSelector(only)
	registered := s.webhookConfiguration()
	if webhook := registered.Webhooks[0]; *webhook.FailurePolicy != admissionregistrationv1.Ignore || *webhook.TimeoutSeconds > 3 {
		t.Errorf("it does not fail open quickly: %+v", webhook)
	}

	// Neither the manager at rest nor another install writes it.
	must(t, s.Install(s.ctx))
	consistently(t, 2*time.Second, func() error {
		if now := s.webhookConfiguration(); now.ResourceVersion != registered.ResourceVersion {
			return fmt.Errorf("it has changed from %+v to %+v", registered, now)
		}
		return nil
	})

	edit := func(patch string) {
		s.kubectl("patch", "mutatingwebhookconfiguration/balancer-manager", "--type=json", "--patch=["+patch+"]")
	}
	edit(`{"op":"remove","path":"/webhooks"}`)
	waitSelector(only)
	edit(`{"op":"add","path":"/webhooks/0/namespaceSelector/matchExpressions/-","value":{"key":"control-plane","operator":"DoesNotExist"}}`)
	s.kubectl("delete", "spread/web")
	waitSelector("!control-plane," + none)
	refusals.requireNone()

	must(t, manager.Signal(syscall.SIGTERM))
	waitExit(t, manager, 0)
	if left := s.webhookConfiguration(); len(left.Webhooks) > 0 {
		t.Errorf("the last replica has left %+v", left.Webhooks)
	}
}

func TestWebhookKeepsTheSplitAtEverySizeOnTwoReplicas(t *testing.T) {
	s := newWebhookScenario(t)
	leader, standby := s.newLoopbackService().startReplicas()
	s.apply(oneToThree)
	s.create(fixture.Deployment("web"))
	s.waitSteered()

	pods := s.recordPods()
	for _, size := range []int32{4, 200, 40, 8, 4} {
		s.kubectl("scale", "deployment/web", fmt.Sprint("--replicas=", size))
		s.waitOneToThree(size)
	}
	if created := pods.everCreated(); created != 200 {
		t.Errorf("%d pods were created, want 200 with none replaced", created)
	}
	s.waitAdmitted(leader, "steered")
	s.waitAdmitted(standby, "steered")

	own := func(pod *corev1.Pod) { pod.Labels["app.kubernetes.io/name"] = "balancer-manager" }
	if err := s.trySteering(own); !errors.Is(err, errNotSteered) {
		t.Errorf("a pod of the manager gets %v, want it left alone", err)
	}

	must(t, leader.Signal(syscall.SIGTERM))
	s.waitWebhookLeader(standby)
	waitExit(t, leader.Process, 0)
	s.waitSteered()
	if strings.Contains(leader.Log(), "No other replica stays") {
		t.Error("the leader took itself for the last replica")
	}
}

func TestWebhookFailsOpen(t *testing.T) {
	s := newWebhookScenario(t)
	service := s.newLoopbackService()
	leader, standby := service.startReplicas()
	s.apply(oneToThree)
	s.create(fixture.Deployment("web"))
	s.waitSteered()
	scale := func(size int32) {
		t.Helper()
		s.kubectl("scale", "deployment/web", fmt.Sprint("--replicas=", size))
	}
	scale(4)
	s.waitOneToThree(4)
	pods := s.recordPods()

	t.Log("the webhook does not answer")
	service.route()
	scale(8)
	s.waitSteeringCondition(metav1.ConditionFalse, v1alpha1.ReasonAdmissionNotReached, "")
	s.waitOneToThree(8)
	service.route(standby)
	s.waitSteered()
	scale(12)
	s.waitOneToThree(12)
	s.waitSteeringCondition(metav1.ConditionTrue, "", "")

	t.Log("there is no leader")
	leader.Kill()
	scale(16)
	s.waitOnlyReadyPods(16)
	s.waitAdmitted(standby, "failed")

	t.Log("there is no replica")
	standby.Kill()
	scale(24)
	s.waitOnlyReadyPods(24)

	whole := s.recordPods()
	s.kubectl("delete", "lease/balancer-manager", "--namespace="+harness.ManagerNamespace)
	must(t, standby.Start(s.ctx))
	s.waitOneToThree(24)
	pods.requireNoDip(4)
	whole.requireNoDip(24)
}

func TestWebhookRotatesCertificatesWithNoDroppedRequest(t *testing.T) {
	s := newWebhookScenario(t)
	service := s.newLoopbackService()
	leader, standby := service.startReplicas("--spread-webhook-certificate-lifetime=40s")
	s.apply(oneToThree)
	s.create(fixture.Deployment("web"))
	trusted := func() []*x509.Certificate {
		bundle, err := cert.ParseCertsPEM(s.webhookConfiguration().Webhooks[0].ClientConfig.CABundle)
		must(t, err)
		return bundle
	}
	for _, replica := range []webhookReplica{leader, standby} {
		service.route(replica)
		s.waitSteered()
	}

	// Each request makes a new connection, and so sees the certificate of the moment.
	first := trusted()
	eventually(t, func() error {
		for _, replica := range []webhookReplica{leader, standby} {
			service.route(replica)
			must(t, s.trySteering())
		}
		if slices.ContainsFunc(trusted(), func(c *x509.Certificate) bool { return slices.ContainsFunc(first, c.Equal) }) {
			return errors.New("one of the first certificates is still trusted")
		}
		return nil
	})
}

func TestWebhookAnswersBadRequests(t *testing.T) {
	s := newWebhookScenario(t)
	leader, _ := s.newLoopbackService().startReplicas()
	roots, err := cert.NewPoolFromBytes(s.webhookConfiguration().Webhooks[0].ClientConfig.CABundle)
	must(t, err)
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	unregistered, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "stranger"}, key)
	must(t, err)
	stranger := []tls.Certificate{{Certificate: [][]byte{unregistered.Raw}, PrivateKey: key}}

	const create = `"uid":"1","operation":"CREATE","resource":{"version":"v1","resource":"pods"}`
	const passes = `"response":{"uid":"1","allowed":true}`
	for _, test := range []struct {
		path, body   string
		certificates []tls.Certificate
		code         int
		want         string
	}{
		{"/", `{}`, nil, 400, "has no request"},
		{"/", `{"request":{"uid":"1"}}`, nil, 200, passes},
		{"/", `{"request":{` + create + `}}`, nil, 200, passes},
		{"/", `{"request":{` + create + `,"object":{"spec":7}}}`, nil, 200, passes},
		{"/", `{"request":{` + create + `,"object":{"metadata":{"ownerReferences":[{"kind":"ReplicaSet","controller":true}]}}}}`, stranger, 200, passes},
		{"/replicas/review", `{"request":{"uid":"1"}}`, nil, 403, "own replicas"},
		{"/replicas/review", `{"request":{"uid":"1"}}`, stranger, 403, "own replicas"},
	} {
		request, err := http.NewRequestWithContext(s.ctx, http.MethodPost, "https://"+leader.address+test.path, strings.NewReader(test.body))
		must(t, err)
		request.Header.Set("Content-Type", "application/json")
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: test.certificates}, DisableKeepAlives: true}
		response, err := transport.RoundTrip(request)
		must(t, err)
		answer, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		if response.StatusCode != test.code || !strings.Contains(string(answer), test.want) {
			t.Errorf("%s %s gives %d %s; want %d %s", test.path, test.body, response.StatusCode, answer, test.code, test.want)
		}
	}
}

// A manager outside the cluster that was given no URL can still move pods, and says what it lacks.
func TestWebhookIsOptional(t *testing.T) {
	s := newWebhookScenario(t)
	probes := newHostPort(t)
	startManager(t, s.Cluster, harness.ManagerOptions{Args: append(harness.PatientLease(), probes.flag(), "--spread-webhook-url=")})
	probes.waitGet(t, "/readyz", "", http.StatusOK)
	s.apply(oneToThree)
	s.create(fixture.Deployment("web").Replicas(8))
	s.waitSteeringCondition(metav1.ConditionFalse, v1alpha1.ReasonAdmissionNotReached, "--spread-webhook-url")
	s.waitOneToThree(8)
	if webhooks := s.webhookConfiguration().Webhooks; len(webhooks) > 0 {
		t.Errorf("it has registered %+v", webhooks)
	}
}
