package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned"
)

// DefaultControllers are those of kube-controller-manager that workloads and their failures need.
func DefaultControllers() []string {
	return []string{
		"clusterrole-aggregation-controller",
		"deployment-controller",
		"disruption-controller",
		"garbage-collector-controller",
		"horizontal-pod-autoscaler-controller",
		"namespace-controller",
		"node-lifecycle-controller",
		"pod-garbage-collector-controller",
		"replicaset-controller",
		"replicationcontroller-controller",
		"resourcequota-controller",
		"statefulset-controller",
		"taint-eviction-controller",
	}
}

func (c *Cluster) startEtcd(ctx context.Context) (url string, err error) {
	clientPort, clientErr := FreePort()
	peerPort, peerErr := FreePort()
	if err := errors.Join(clientErr, peerErr); err != nil {
		return "", err
	}
	url, peerURL := "http://"+Address(clientPort), "http://"+Address(peerPort)
	listening := func(ctx context.Context) error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", Address(clientPort))
		if err != nil {
			return err
		}
		return connection.Close()
	}
	c.Etcd, err = c.runProgram(ctx, Etcd, listening,
		"--data-dir="+c.path("etcd"),
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
		"--unsafe-no-fsync", "--quota-backend-bytes=8589934592", "--log-level=warn",
	)
	return url, err
}

func (c *Cluster) startAPIServer(ctx context.Context, options Options) error {
	port, err := FreePort()
	if err != nil {
		return err
	}
	if err := c.createCredentials(port); err != nil {
		return err
	}
	args := []string{
		"--etcd-servers=" + c.EtcdURL,
		"--bind-address=" + Loopback, "--advertise-address=" + Loopback, "--secure-port=" + strconv.Itoa(port),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.64.0.0/16",
		"--tls-cert-file=" + c.path("tls.crt"), "--tls-private-key-file=" + c.path("tls.key"),
		// Servers that delegate authentication expect the API server to publish these two.
		"--client-ca-file=" + c.path("tls.crt"),
		"--requestheader-client-ca-file=" + c.path("tls.crt"), "--requestheader-allowed-names=front-proxy",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--token-auth-file=" + c.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://" + Address(port),
		"--service-account-key-file=" + c.path("sa.key"), "--service-account-signing-key-file=" + c.path("sa.key"),
		// These two wait for controllers that a cluster need not have.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--shutdown-watch-termination-grace-period=1s", "--profiling=false",
	}
	if options.Audit {
		if err := os.WriteFile(c.path("audit.yaml"), []byte(auditPolicy), 0o600); err != nil {
			return err
		}
		args = append(args, "--audit-policy-file="+c.path("audit.yaml"), "--audit-log-path="+c.path(auditLogFile), "--audit-log-maxsize=100000")
	}
	c.APIServer, err = c.runProgram(ctx, APIServer, c.serving, append(args, options.APIServerArgs...)...)
	return err
}

func (c *Cluster) serving(ctx context.Context) error {
	if err := c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return err
	}
	_, err := c.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
	return err
}

// createCredentials writes the API server's keys, and builds the administrator's clients.
func (c *Cluster) createCredentials(port int) error {
	certificate, key, certErr := cert.GenerateSelfSignedCertKey(Loopback, nil, nil)
	signingKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	token := rand.Text()
	if err := errors.Join(certErr, keyErr,
		os.WriteFile(c.path("tls.crt"), certificate, 0o600),
		os.WriteFile(c.path("tls.key"), key, 0o600),
		os.WriteFile(c.path("sa.key"), signingKey, 0o600),
		os.WriteFile(c.path("tokens.csv"), fmt.Appendf(nil, "%s,admin,admin,system:masters\n", token), 0o600),
	); err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host:            "https://" + Address(port),
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		QPS:             -1,
	}
	var errs [4]error
	c.Kubeconfig, errs[0] = c.WriteKubeconfig(c.Config)
	c.Client, errs[1] = kubernetes.NewForConfig(c.Config)
	c.Dynamic, errs[2] = dynamic.NewForConfig(c.Config)
	c.Balancers, errs[3] = versioned.NewForConfig(c.Config)
	return errors.Join(errs[:]...)
}

// componentArgs are the flags that kube-controller-manager and kube-scheduler share.
func (c *Cluster) componentArgs(more ...string) []string {
	return append([]string{
		"--kubeconfig=" + c.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--kube-api-qps=2000", "--kube-api-burst=4000",
	}, more...)
}

func (c *Cluster) startControllerManager(ctx context.Context, options Options) error {
	args := c.componentArgs(
		"--controllers="+strings.Join(options.Controllers, ","),
		"--flex-volume-plugin-dir="+c.path("flex"),
		"--horizontal-pod-autoscaler-sync-period="+HPASyncPeriod.String(),
		"--horizontal-pod-autoscaler-downscale-stabilization=0s",
		"--horizontal-pod-autoscaler-cpu-initialization-period=0s",
		"--horizontal-pod-autoscaler-initial-readiness-delay=1s",
	)
	if !options.DefaultNodeTimings {
		args = append(args, "--node-monitor-period=1s", "--node-monitor-grace-period="+NodeGracePeriod.String(), "--node-eviction-rate=100")
	}
	_, err := c.runProgram(ctx, ControllerManager, nil, append(args, options.ControllerManagerArgs...)...)
	return err
}

func (c *Cluster) startScheduler(ctx context.Context) error {
	_, err := c.runProgram(ctx, Scheduler, nil, c.componentArgs()...)
	return err
}
