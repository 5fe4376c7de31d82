package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/balancermanager/balancer-manager/test/harness"
)

const kruiseName = "kruise"

// Kruise gets the manager's ServiceAccount, so that its requests are counted and queued alike.
const kruiseIdentity = `
{apiVersion: v1, kind: Namespace, metadata: {name: ` + harness.ManagerNamespace + `}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: ` + harness.ManagerServiceAccount + `, namespace: ` + harness.ManagerNamespace + `}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kruise}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: ` + harness.ManagerServiceAccount + `, namespace: ` + harness.ManagerNamespace + `}]
`

const workloadSpread = `
apiVersion: apps.kruise.io/v1beta1
kind: WorkloadSpread
metadata: {name: ` + scaledName + `}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: ` + scaledName + `}
  subsets:
  - name: a
    maxReplicas: 25%
    requiredNodeSelector: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [` + smallZone + `]}]}
  - name: b
    requiredNodeSelector: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [` + largeZone + `]}]}
`

// requireOnlyLoopback refuses a network that others can reach. Kruise's webhook has no flag for its address.
func requireOnlyLoopback() error {
	interfaces, err := net.Interfaces()
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		return errors.New("--kruise: Kruise listens on every interface, so run the benchmark under unshare -n, with only lo up")
	}
	return err
}

// startKruise runs the checkout's bin/manager with its rate limits lifted, and returns once it has
// seen the WorkloadSpread.
func startKruise(ctx context.Context, c *cluster, checkout string) (*harness.Process, error) {
	port, err := harness.FreePort()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.Apply(ctx, "", kruiseIdentity), installKruise(ctx, c, checkout, port)); err != nil {
		return nil, err
	}
	kubeconfig, err := c.ServiceAccountKubeconfig(ctx, harness.ManagerNamespace, harness.ManagerServiceAccount)
	if err != nil {
		return nil, err
	}
	process, err := c.Run(ctx, harness.Command{
		Name: kruiseName, Path: filepath.Join(checkout, "bin", "manager"),
		Args: []string{
			"--kubeconfig=" + kubeconfig, "--leader-election-namespace=" + harness.ManagerNamespace, "--feature-gates=KruiseDaemon=false",
			"--metrics-addr=0", "--health-probe-addr=0", "--enable-pprof=false",
			"--rest-config-qps=5000", "--rest-config-burst=10000", "--rate-limiter-qps=5000", "--rate-limiter-bucket-size=10000",
		},
		Env: []string{
			"POD_NAMESPACE=" + harness.ManagerNamespace, "WEBHOOK_HOST=" + harness.Loopback, "WEBHOOK_PORT=" + strconv.Itoa(port),
			"WEBHOOK_CERT_WRITER=fs", "WEBHOOK_CERT_DIR=" + filepath.Join(c.Dir, "kruise-certificates"),
		},
		Ready: func(ctx context.Context) error { return c.Apply(ctx, scaledNamespace, workloadSpread) },
	})
	if err != nil {
		return nil, err
	}
	_, err = c.Kubectl(ctx, "wait", "--namespace="+scaledNamespace, "workloadspread/"+scaledName, "--for=jsonpath={.status.observedGeneration}=1", "--timeout="+stallLimit.String())
	return process, err
}

// installKruise creates the checkout's CRDs and webhooks, with a loopback URL in place of each Service.
func installKruise(ctx context.Context, c *cluster, checkout string, port int) error {
	var manifests bytes.Buffer
	for _, folder := range []string{"crd", "webhook"} {
		rendered, err := c.Kubectl(ctx, "kustomize", filepath.Join(checkout, "config", folder))
		if err != nil {
			return err
		}
		for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(rendered)); ; {
			var object unstructured.Unstructured
			if err := documents.Decode(&object); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return fmt.Errorf("reading Kruise's config/%s: %w", folder, err)
			}
			if object.GetKind() == "Service" {
				continue
			}
			if folder == "webhook" {
				object.SetName(kruiseName + "-" + object.GetName())
			}
			callOnLoopback(object.Object, port)
			if err := json.NewEncoder(&manifests).Encode(&object); err != nil {
				return err
			}
		}
	}
	_, err := c.KubectlWithInput(ctx, &manifests, "create", "--validate=false", "--filename=-")
	return err
}

// callOnLoopback rewrites every clientConfig in a manifest.
func callOnLoopback(node any, port int) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			callOnLoopback(item, port)
		}
	case map[string]any:
		if path, found, _ := unstructured.NestedString(node, "clientConfig", "service", "path"); found {
			node["clientConfig"] = map[string]any{"url": "https://" + harness.Address(port) + path}
		}
		for _, value := range node {
			callOnLoopback(value, port)
		}
	}
}
