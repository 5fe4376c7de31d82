package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/client-go/util/cert"

	"github.com/balancermanager/balancer-manager/test/harness"
)

// vpaRBAC repeats the chart's role for the controller, which needs Helm to render.
const vpaRBAC = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: vpa, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: vpa}
rules:
- {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
- {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list, watch]}
- {apiGroups: [""], resources: [limitranges, replicationcontrollers], verbs: [list, watch]}
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
- {apiGroups: [balancer.x-k8s.io], resources: [balancers], verbs: [list, watch]}
- {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [create, get, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: vpa}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vpa}
subjects: [{kind: ServiceAccount, name: vpa, namespace: default}]
`

// installVPACRDs applies the CRDs of the VPA module that the binary is built with, and the Balancer's.
func installVPACRDs(ctx context.Context, cluster *harness.Cluster) error {
	folder, err := exec.CommandContext(ctx, "go", "list", "-m", "-f={{.Dir}}", "k8s.io/autoscaler/vertical-pod-autoscaler").Output()
	if err != nil {
		return fmt.Errorf("finding the VPA module: %w", err)
	}
	return cluster.ApplyFiles(ctx, "", filepath.Join(strings.TrimSpace(string(folder)), "deploy/vpa-v1-crd-gen.yaml"), "deploy/crds")
}

// vpaManifest is a VPA without a recommendation.
func vpaManifest(name, apiVersion, kind, target, moreSpec string) string {
	return fmt.Sprintf(`
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: %s}
spec:
  targetRef: {apiVersion: %s, kind: %s, name: %s}
  %s
`, name, apiVersion, kind, target, moreSpec)
}

// vpaRecommend does the recommender's part for the container "app".
func vpaRecommend(ctx context.Context, cluster *harness.Cluster, namespace, vpa, cpu string) error {
	_, err := cluster.Kubectl(ctx, "--namespace="+namespace, "patch", "verticalpodautoscaler", vpa, "--subresource=status", "--type=merge", fmt.Sprintf(
		`--patch={"status":{"recommendation":{"containerRecommendations":[{"containerName":"app","target":{"cpu":%q,"memory":"400Mi"}}]}}}`, cpu))
	return err
}

// vpaSecret is a folder laid out as the kubelet mounts a Secret.
type vpaSecret string

func (s vpaSecret) path(name string) string { return filepath.Join(string(s), name) }

// issue replaces the authority, the certificate and the key in one step, and returns the certificate.
func (s vpaSecret) issue() (*x509.Certificate, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey(harness.Loopback, []net.IP{net.ParseIP(harness.Loopback)}, nil)
	if err != nil {
		return nil, err
	}
	parsed, err := cert.ParseCertsPEM(chain)
	if err != nil {
		return nil, err
	}
	leaf, _ := cert.EncodeCertificates(parsed[0])
	authority, _ := cert.EncodeCertificates(parsed[1])

	previous, _ := os.Readlink(s.path("..data"))
	version, err := os.MkdirTemp(string(s), "..version")
	if err != nil {
		return nil, err
	}
	for name, content := range map[string][]byte{"ca.crt": authority, "tls.crt": leaf, "tls.key": key} {
		if err := os.WriteFile(filepath.Join(version, name), content, 0o600); err != nil {
			return nil, err
		}
		if err := os.Symlink("..data/"+name, s.path(name)); err != nil && !os.IsExist(err) {
			return nil, err
		}
	}
	if err := os.Symlink(version, s.path("..next")); err != nil {
		return nil, err
	}
	if err := os.Rename(s.path("..next"), s.path("..data")); err != nil {
		return nil, err
	}
	return parsed[0], os.RemoveAll(previous)
}

// flags are those that serve the webhook on loopback. Upstream's have the same names without a prefix.
func (s vpaSecret) flags(prefix string, port int) []string {
	return []string{
		prefix + "client-ca-file=" + s.path("ca.crt"), prefix + "tls-cert-file=" + s.path("tls.crt"),
		prefix + "tls-private-key=" + s.path("tls.key"), prefix + "port=" + strconv.Itoa(port),
	}
}

func (s vpaSecret) client() (*http.Client, error) {
	roots, err := cert.NewPool(s.path("ca.crt"))
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 64}}, err
}

// podReview is what the API server sends for a new pod.
func podReview(namespace string, pod any) ([]byte, error) {
	kind := map[string]string{"version": "v1", "kind": "Pod"}
	return json.Marshal(map[string]any{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": map[string]any{
		"uid": "review", "operation": "CREATE", "namespace": namespace, "object": pod, "kind": kind, "requestKind": kind,
		"resource": map[string]string{"version": "v1", "resource": "pods"},
	}})
}
