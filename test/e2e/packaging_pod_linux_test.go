//go:build packaging

package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

// TestPackagingImageRunsAsAPod plays the kubelet for one pod of the installed Deployment. The manager
// then listens on every interface, so the test and its cluster run where there is only loopback.
func TestPackagingImageRunsAsAPod(t *testing.T) {
	if !isolate(t) {
		return
	}
	s := newWebhookScenario(t)
	deployment, err := s.Client.AppsV1().Deployments(harness.ManagerNamespace).Get(s.ctx, "balancer-manager", metav1.GetOptions{})
	must(t, err)
	pod := deployment.Spec.Template
	container := pod.Spec.Containers[0]
	manager := s.runPod(pod.Spec)
	// await also does a kubelet's part where a starved machine has cost the manager its Lease.
	await := func(check func() error) {
		t.Helper()
		eventually(t, func() error {
			if !manager.Running() && strings.Contains(manager.LogTail(5), "lost the lease") {
				must(t, manager.Start(s.ctx))
			}
			return check()
		})
	}
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		await(func() error { return tryProbe(s.ctx, container, probe.HTTPGet) })
	}

	s.create(fixture.Deployment("web").Replicas(4))
	s.apply(oneToThree)
	s.waitRegistered()
	registered := s.webhookConfiguration().Webhooks[0].ClientConfig.Service
	if registered == nil {
		t.Fatal("the webhook is not registered by a Service")
	}
	service, err := s.Client.CoreV1().Services(registered.Namespace).Get(s.ctx, registered.Name, metav1.GetOptions{})
	must(t, err)
	leadsToThePod := func(port corev1.ServicePort) bool {
		return port.Port == *registered.Port && portOf(container, port.TargetPort) == port.Port
	}
	if !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) || !slices.ContainsFunc(service.Spec.Ports, leadsToThePod) {
		t.Fatalf("port %d of the registered Service does not lead to the pod: %+v", *registered.Port, service.Spec)
	}
	// Nothing routes a cluster IP here. The API server still checks the certificate for the Service's name.
	must(t, harness.Update(s.ctx, s.Client.CoreV1().Services(service.Namespace), service.Name, func(service *corev1.Service) {
		service.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: harness.Loopback, Ports: service.Spec.Ports}
	}))
	await(func() error { return s.trySteering() })
	s.waitOneToThree(4)

	if state := manager.Stop(); !state.Success() || len(s.webhookConfiguration().Webhooks) > 0 {
		t.Errorf("want an exit with status 0 that leaves no webhook, got %s and %+v", state, s.webhookConfiguration().Webhooks)
	}
}

// isolate runs the test again in a process with mounts and a network of its own. It reports whether
// this is that process.
func isolate(t *testing.T) bool {
	const marker = "BALANCER_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		must(t, enableLoopback())
		return true
	}
	t.Parallel()
	self, err := os.Executable()
	must(t, err)
	again := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$", "-test.v")
	again.Env = append(os.Environ(), marker+"=true")
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	output, err := again.CombinedOutput()
	if errors.Is(err, syscall.EPERM) {
		t.Skipf("It takes root's privileges to make a mount and a network namespace: %v", err)
	}
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("%v:\n%s", err, output)
	}
	return false
}

func enableLoopback() error {
	socket, socketErr := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	request, requestErr := unix.NewIfreq("lo")
	if err := errors.Join(socketErr, requestErr); err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Close(socket))
}

// runPod runs the image's entrypoint as the image's user, in a read-only root that has only the image
// and a ServiceAccount's files, with no arguments or environment but the pod's.
func (s *scenario) runPod(pod corev1.PodSpec) *harness.Process {
	s.t.Helper()
	container, root := pod.Containers[0], s.t.TempDir()
	image := unpackImage(s.t, root)
	var user syscall.Credential
	_, err := fmt.Sscanf(image.User, "%d:%d", &user.Uid, &user.Gid)
	if err != nil || user.Uid == 0 || len(container.Command) > 0 || len(pod.Volumes) > 0 {
		s.t.Fatalf("want a user that is not root, and a pod with no command or volume; got %q and %+v", image.User, pod)
	}

	account, accountErr := s.ServiceAccountConfig(s.ctx, harness.ManagerNamespace, pod.ServiceAccountName)
	api, apiErr := url.Parse(s.Config.Host)
	secrets := filepath.Join(root, "var/run/secrets/kubernetes.io/serviceaccount")
	must(s.t, errors.Join(accountErr, apiErr, os.Chmod(root, 0o755), os.MkdirAll(secrets, 0o755)))
	for name, content := range map[string]string{"token": account.BearerToken, "ca.crt": string(account.CAData), "namespace": harness.ManagerNamespace} {
		must(s.t, os.WriteFile(filepath.Join(secrets, name), []byte(content), 0o644))
	}
	must(s.t, unix.Mount(root, root, "", unix.MS_BIND, ""))
	s.t.Cleanup(func() { must(s.t, unix.Unmount(root, unix.MNT_DETACH)) })
	must(s.t, unix.Mount("", root, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""))

	env := slices.Concat(image.Env, []string{"KUBERNETES_SERVICE_HOST=" + api.Hostname(), "KUBERNETES_SERVICE_PORT=" + api.Port()})
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil {
			if from.FieldRef == nil || from.FieldRef.FieldPath != "status.podIP" {
				s.t.Fatalf("this test cannot fill in $%s", variable.Name)
			}
			variable.Value = harness.Loopback
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	process, err := s.Run(s.ctx, harness.Command{
		Name: "pod", Path: image.Entrypoint[0], Args: slices.Concat(image.Entrypoint[1:], container.Args),
		Prepare: func(cmd *exec.Cmd) {
			cmd.Env, cmd.Dir, cmd.SysProcAttr.Chroot, cmd.SysProcAttr.Credential = env, "/", root, &user
		},
	})
	must(s.t, err)
	s.t.Cleanup(func() {
		if process.Kill(); s.t.Failed() {
			s.t.Logf("the pod's log:\n%s", process.LogTail(40))
		}
	})
	return process
}

// portOf returns 0 for a name that the container does not have.
func portOf(container corev1.Container, port intstr.IntOrString) int32 {
	for _, declared := range container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return declared.ContainerPort
		}
	}
	return port.IntVal
}

// tryProbe asks as a kubelet does: with no credential, and without checking the certificate.
func tryProbe(ctx context.Context, container corev1.Container, probe *corev1.HTTPGetAction) error {
	address := url.URL{Scheme: strings.ToLower(string(probe.Scheme)), Host: net.JoinHostPort(harness.Loopback, fmt.Sprint(portOf(container, probe.Port))), Path: probe.Path}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", probe.Path, response.Status)
	}
	return nil
}
