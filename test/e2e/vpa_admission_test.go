package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// stockRegistration is what a stock admission controller leaves behind. It matches no request.
const stockRegistration = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: vpa-webhook-config, labels: {owner: stock}}
webhooks:
- {name: vpa.k8s.io, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: kube-system, name: vpa-webhook}}}
`

// vpaTest is a namespace that a running webhook serves.
type vpaTest struct {
	*scenario
	secret vpaSecret
	port   int
}

func TestVPAAdmission(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t, harness.Options{Controllers: []string{"deployment", "replicaset"}})
	v := vpaTest{scenario: newScenarioOn(t, cluster), secret: vpaSecret(t.TempDir()), port: int(newHostPort(t))}
	must(t, cluster.Apply(v.ctx, "", vpaRBAC+"---"+stockRegistration))
	stock := v.registration()
	kubeconfig, err := cluster.ServiceAccountKubeconfig(v.ctx, "default", "vpa")
	must(t, err)
	_, err = v.secret.issue()
	must(t, err)

	probes := newHostPort(t)
	manager := startManager(t, cluster, harness.ManagerOptions{Kubeconfig: kubeconfig, Args: append(v.secret.flags("--vpa-", v.port),
		"--controllers=vpa-admission", probes.flag(), "--vpa-bind-address="+harness.Loopback, "--vpa-shutdown-delay=1s",
		"--vpa-register-by-url", "--vpa-webhook-address=https://"+harness.Loopback, "--vpa-webhook-port="+strconv.Itoa(v.port),
		"--vpa-webhook-failure-policy-fail", "--vpa-webhook-timeout-seconds=29", "--vpa-webhook-labels=team:platform",
		"--vpa-ignored-object-namespaces=kube-system", "--vpa-min-tls-version=tls1_3", "--vpa-feature-gates=CPUStartupBoost=true",
	)})
	// Absent CRDs keep it neither from being ready, nor from using them later.
	probes.waitGet(t, "/readyz", "", http.StatusOK)
	waitLog(t, manager, "The CRD is not installed")
	must(t, installVPACRDs(v.ctx, cluster))

	registered := v.registration()
	webhook := registered.Webhooks[0]
	if registered.UID != stock.UID || registered.Labels["owner"] != "stock" || registered.Labels["team"] != "platform" ||
		webhook.ClientConfig.Service != nil || *webhook.TimeoutSeconds != 29 || *webhook.FailurePolicy != admissionregistrationv1.Fail ||
		metav1.FormatLabelSelector(webhook.NamespaceSelector) != "kubernetes.io/metadata.name notin (kube-system)" {
		t.Fatalf("the registration is %v", registered)
	}
	eventually(t, func() error {
		_, err := cluster.Client.CoordinationV1().Leases("kube-system").Get(v.ctx, "vpa-admission-controller", metav1.GetOptions{})
		return err
	})

	// In this order: the rotation needs the webhook to itself.
	for _, test := range []struct {
		name string
		run  func(vpaTest)
	}{
		{"sizes new pods", vpaSizesNewPods},
		{"validates and defaults", vpaValidatesAndDefaults},
		{"follows Balancers", vpaFollowsBalancers},
		{"answers bad requests", vpaAnswersBadRequests},
		{"rotates certificates", vpaRotatesCertificates},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(vpaTest{newScenarioOn(t, cluster), v.secret, v.port}) })
	}

	must(t, cluster.Apply(v.ctx, "", `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: vpa-delegates}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects: [{kind: ServiceAccount, name: vpa, namespace: default}]`))
	requireText(t, probes.waitGet(t, "/metrics", cluster.Config.BearerToken, http.StatusOK),
		`vpa_admission_controller_admission_pods_total{applied="true"}`, `vpa_admission_controller_admission_latency_seconds_count{resource="VPA",status="applied"}`)
	must(t, manager.Signal(syscall.SIGTERM))
	waitExit(t, manager, 0)
	if strings.Contains(manager.Log(), "panic") {
		t.Error("the manager panicked")
	}

	t.Run("registers a Service", func(t *testing.T) {
		vpaRegistersAService(vpaTest{newScenarioOn(t, cluster), v.secret, v.port}, kubeconfig)
	})
}

// vpaRegistersAService replaces a registration by URL. The Service does not exist, so the API
// server's refusal shows where it would have called, and for which namespaces.
func vpaRegistersAService(v vpaTest, kubeconfig string) {
	manager := startManager(v.t, v.Cluster, harness.ManagerOptions{Kubeconfig: kubeconfig, Args: append(v.secret.flags("--vpa-", v.port),
		"--controllers=vpa-admission", "--vpa-bind-address="+harness.Loopback, "--vpa-shutdown-delay=0s",
		"--vpa-webhook-service=sizer", "--vpa-webhook-namespace="+v.namespace, "--vpa-webhook-failure-policy-fail",
	)})
	waitLog(v.t, manager, "Serving the webhook")

	admit := func(namespace string) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
		_, err := v.Client.CoreV1().Pods(namespace).Create(v.ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	eventually(v.t, func() error {
		if refusal := fmt.Sprint(admit(metav1.NamespaceDefault)); !strings.Contains(refusal, "https://sizer."+v.namespace+".svc:443") {
			return fmt.Errorf("a pod elsewhere gets: %s", refusal)
		}
		return nil
	})
	must(v.t, admit(v.namespace)) // The webhook's own pods can start without it.
}

func (v vpaTest) registration() *admissionregistrationv1.MutatingWebhookConfiguration {
	registered, err := v.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(v.ctx, "vpa-webhook-config", metav1.GetOptions{})
	must(v.t, err)
	return registered
}

// workload asks for 100m and 100Mi, with limits of twice that.
func (v vpaTest) workload(name string) fixture.DeploymentBuilder {
	amounts := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	return fixture.Deployment(name).Pod(func(pod *corev1.PodSpec) {
		pod.Containers[0].Resources = corev1.ResourceRequirements{Requests: amounts("100m", "100Mi"), Limits: amounts("200m", "200Mi")}
	})
}

func (v vpaTest) createVPA(apiVersion, kind, target, cpu, moreSpec string) {
	v.t.Helper()
	v.apply(vpaManifest(target, apiVersion, kind, target, moreSpec))
	must(v.t, vpaRecommend(v.ctx, v.Cluster, v.namespace, target, cpu))
}

// podSize reads as "CPU request/limit, memory request/limit".
func podSize(pod *corev1.Pod) string {
	r := pod.Spec.Containers[0].Resources
	return fmt.Sprintf("%s/%s, %s/%s", r.Requests.Cpu(), r.Limits.Cpu(), r.Requests.Memory(), r.Limits.Memory())
}

// trySize has the API server admit, without storing it, a pod of the Deployment.
func (v vpaTest) trySize(deployment, want string) error {
	sets, err := v.Client.AppsV1().ReplicaSets(v.namespace).List(v.ctx, metav1.ListOptions{LabelSelector: fixture.WorkloadLabel + "=" + deployment})
	if err != nil || len(sets.Items) == 0 {
		return fmt.Errorf("%s has no ReplicaSet: %w", deployment, err)
	}
	set := &sets.Items[0]
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
	pod.GenerateName = deployment + "-"
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: set.Name, UID: set.UID, Controller: new(true)}}
	if pod, err = v.Client.CoreV1().Pods(v.namespace).Create(v.ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return err
	}
	if got := podSize(pod); got != want {
		return fmt.Errorf("a pod of %s gets %s, want %s", deployment, got, want)
	}
	return nil
}

func (v vpaTest) waitSize(deployment, want string) {
	v.t.Helper()
	eventually(v.t, func() error { return v.trySize(deployment, want) })
}

const (
	vpaUnsized     = "100m/200m, 100Mi/200Mi"
	vpaRecommended = "400m/800m, 400Mi/800Mi"
)

func vpaSizesNewPods(v vpaTest) {
	for name, spec := range map[string]string{
		"off":      `updatePolicy: {updateMode: "Off"}`,
		"capped":   `resourcePolicy: {containerPolicies: [{containerName: app, maxAllowed: {cpu: 300m}, minAllowed: {memory: 500Mi}}]}`,
		"boosted":  `startupBoost: {cpu: {type: Factor, factor: 2}}`,
		"no-boost": `startupBoost: {}`,
	} {
		v.create(v.workload("app-" + name))
		v.createVPA("apps/v1", "Deployment", "app-"+name, "400m", spec)
	}
	v.createVPA("apps/v1", "Deployment", "plain", "400m", "")
	v.create(v.workload("plain"), v.workload("stranger"))
	v.waitSize("plain", vpaRecommended)
	v.waitSize("app-capped", "300m/600m, 500Mi/1000Mi")
	v.waitSize("app-boosted", "800m/1600m, 400Mi/800Mi")
	v.waitSize("app-no-boost", vpaRecommended)
	v.waitSize("app-off", vpaUnsized)
	v.waitSize("stranger", vpaUnsized)

	v.editDeployment("plain", func(d fixture.DeploymentBuilder) { d.Replicas(1) })
	eventually(v.t, func() error {
		if pods := v.pods(""); len(pods) != 1 || podSize(&pods[0]) != vpaRecommended {
			return fmt.Errorf("the pods are %v", pods)
		}
		return nil
	})

	// A Spread's extra pod belongs to the Deployment itself.
	deployment, err := v.Client.AppsV1().Deployments(v.namespace).Get(v.ctx, "plain", metav1.GetOptions{})
	must(v.t, err)
	extra := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	extra.Name, extra.OwnerReferences = "extra", []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "plain", UID: deployment.UID, Controller: new(true)}}
	extra, err = v.Client.CoreV1().Pods(v.namespace).Create(v.ctx, extra, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	must(v.t, err)
	if got := podSize(extra); got != vpaRecommended {
		v.t.Errorf("an extra pod gets %s, want %s", got, vpaRecommended)
	}

	v.apply(`
apiVersion: v1
kind: LimitRange
metadata: {name: limits}
spec: {limits: [{type: Container, max: {cpu: 500m}}]}`)
	v.waitSize("plain", "250m/500m, 400Mi/800Mi")
}

func vpaValidatesAndDefaults(v vpaTest) {
	v.apply(vpaManifest("plain", "apps/v1", "Deployment", "web", ""))
	if mode := v.kubectl("get", "verticalpodautoscaler", "plain", "--output=jsonpath={.spec.updatePolicy.updateMode}"); mode != "Recreate" {
		v.t.Errorf("the default mode is %q", mode)
	}
	err := v.Apply(v.ctx, v.namespace, vpaManifest("invalid", "apps/v1", "Deployment", "web",
		`resourcePolicy: {containerPolicies: [{containerName: app, minAllowed: {cpu: "2"}, maxAllowed: {cpu: "1"}}]}`))
	requireText(v.t, fmt.Sprint(err), "spec.resourcePolicy.containerPolicies[0].maxAllowed[cpu]", "lower than min")
}

func vpaFollowsBalancers(v vpaTest) {
	const balancers = "balancer.x-k8s.io/v1alpha1"
	v.create(v.workload("a"), v.workload("b"), v.workload("c"), v.workload("own"), v.workload("stranger"),
		fixture.Balancer("inner", "b", "c").Kind("c", "apps/v1beta1", "deployment"),
		fixture.Balancer("outer", "a", "own", "inner").Kind("inner", balancers, "Balancer"),
		fixture.Balancer("loop", "outer", "absent").Kind("outer", balancers, "Balancer"))
	v.createVPA(balancers, "Balancer", "outer", "400m", "")
	v.createVPA("apps/v1", "Deployment", "own", "700m", "")
	for _, target := range []string{"a", "b", "c"} {
		v.waitSize(target, vpaRecommended)
	}
	v.waitSize("own", "700m/1400m, 400Mi/800Mi")
	v.waitSize("stranger", vpaUnsized)

	v.createVPA(balancers, "Balancer", "inner", "600m", "")
	v.waitSize("b", "600m/1200m, 400Mi/800Mi")
	v.waitSize("a", vpaRecommended)

	// With no VPA on the way, the search must end although the Balancers form a cycle.
	v.kubectl("patch", "balancer", "inner", "--type=json", `--patch=[{"op":"replace","path":"/spec/targets/0/scaleTargetRef",`+
		`"value":{"apiVersion":"`+balancers+`","kind":"Balancer","name":"loop"}}]`)
	v.waitSize("b", vpaUnsized)
	v.kubectl("delete", "verticalpodautoscaler", "inner", "outer")
	v.waitSize("a", vpaUnsized)
}

func vpaAnswersBadRequests(v vpaTest) {
	client, err := v.secret.client()
	must(v.t, err)
	defer client.CloseIdleConnections()
	const jsonType, pods = "application/json", `"resource":{"version":"v1","resource":"pods"}`
	const vpas = `"resource":{"group":"autoscaling.k8s.io","version":"v1","resource":"verticalpodautoscalers"}`
	for _, test := range []struct {
		method, contentType, body string
		code                      int
		want                      string
	}{
		{"GET", jsonType, "", 405, "must be posted"},
		{"POST", "text/plain", "{}", 415, jsonType},
		{"POST", jsonType, "", 400, "not an AdmissionReview"},
		{"POST", jsonType, `{"request":`, 400, "not an AdmissionReview"},
		{"POST", jsonType, "{}", 400, "has no request"},
		{"POST", jsonType, "null", 400, "has no request"},
		{"POST", jsonType, strings.Repeat(" ", 7<<20+1), 413, "larger than 7 MiB"},
		{"POST", jsonType + "; charset=utf-8", `{"request":{"uid":"1"}}`, 200, `"uid":"1","allowed":true`},
		{"POST", jsonType, `{"request":{` + pods + `}}`, 200, `"allowed":true`},
		{"POST", jsonType, `{"request":{` + pods + `,"object":{"spec":7}}}`, 200, `"allowed":true`},
		{"POST", jsonType, `{"request":{` + vpas + `,"operation":"UPDATE","object":{}}}`, 200, `"allowed":false`},
	} {
		request, err := http.NewRequestWithContext(v.ctx, test.method, "https://"+harness.Address(v.port), strings.NewReader(test.body))
		must(v.t, err)
		request.Header.Set("Content-Type", test.contentType)
		response, err := client.Do(request)
		must(v.t, err)
		answer, err := io.ReadAll(response.Body)
		must(v.t, err)
		must(v.t, response.Body.Close())
		if response.StatusCode != test.code || !strings.Contains(string(answer), test.want) {
			v.t.Errorf("%s %s %.60q gives %d %s; want %d %s", test.method, test.contentType, test.body, response.StatusCode, answer, test.code, test.want)
		}
	}

	_, err = v.handshake(tls.VersionTLS12)
	requireText(v.t, fmt.Sprint(err), "protocol version")
}

// handshake returns the certificate that a new connection is served.
func (v vpaTest) handshake(maxVersion uint16) (*x509.Certificate, error) {
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, MaxVersion: maxVersion}}
	connection, err := dialer.DialContext(v.ctx, "tcp", harness.Address(v.port))
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	return connection.(*tls.Conn).ConnectionState().PeerCertificates[0], nil
}

// vpaRotatesCertificates replaces the authority too, twice. The failure policy is Fail, so a
// request that is dropped is a pod that is refused.
func vpaRotatesCertificates(v vpaTest) {
	v.create(v.workload("web"))
	v.createVPA("apps/v1", "Deployment", "web", "400m", "")
	v.waitSize("web", vpaRecommended)

	for range 2 {
		previous, err := v.handshake(tls.VersionTLS13)
		must(v.t, err)
		next, err := v.secret.issue()
		must(v.t, err)
		eventually(v.t, func() error {
			served, err := v.handshake(tls.VersionTLS13)
			must(v.t, err)
			roots, err := cert.NewPoolFromBytes(v.registration().Webhooks[0].ClientConfig.CABundle)
			must(v.t, err)
			// Another replica may still be serving the previous one.
			for _, certificate := range []*x509.Certificate{served, previous} {
				_, err = certificate.Verify(x509.VerifyOptions{Roots: roots})
				must(v.t, err)
			}
			must(v.t, v.trySize("web", vpaRecommended))
			if !served.Equal(next) {
				return fmt.Errorf("it still serves %s", served.Subject)
			}
			return nil
		})
	}
}
