package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	externalmetrics "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	resourcemetrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// HPASyncPeriod is how often kube-controller-manager evaluates each HorizontalPodAutoscaler.
const HPASyncPeriod = 2 * time.Second

// MetricsServer serves the resource and external metrics APIs from loopback, for a real HPA.
type MetricsServer struct {
	cluster *Cluster
	server  *httptest.Server

	mutex    sync.Mutex
	cpu      map[string]int64
	memory   map[string]int64
	external map[externalMetric]int64
	reads    map[string]int
}

type externalMetric struct{ namespace, name string }

// StartMetricsServer starts the server and registers it with the API server. Close it after the
// cluster has stopped: an aggregated API that is down holds up the deletion of namespaces.
func (c *Cluster) StartMetricsServer(ctx context.Context) (*MetricsServer, error) {
	m := &MetricsServer{cluster: c, cpu: map[string]int64{}, memory: map[string]int64{}, external: map[externalMetric]int64{}, reads: map[string]int{}}
	pods, external := resourcemetrics.SchemeGroupVersion, externalmetrics.SchemeGroupVersion
	mux := http.NewServeMux()
	mux.Handle("GET /apis/"+pods.String(), discovery(pods, "pods", "PodMetrics"))
	mux.Handle("GET /apis/"+pods.String()+"/namespaces/{namespace}/pods", jsonHandler(m.podMetrics))
	mux.Handle("GET /apis/"+external.String(), discovery(external, "metrics", "ExternalMetricValueList"))
	mux.Handle("GET /apis/"+external.String()+"/namespaces/{namespace}/{name}", jsonHandler(m.externalMetrics))
	m.server = httptest.NewTLSServer(mux)

	port := m.server.Listener.Addr().(*net.TCPAddr).Port
	if err := c.RegisterAPIs(ctx, port, pods, external); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// RegisterAPIs makes the API server forward groups to a TLS server on a loopback port, and waits
// until it does. The Service is an ExternalName, since any other would be dialled at its cluster IP.
func (c *Cluster) RegisterAPIs(ctx context.Context, port int, apis ...schema.GroupVersion) error {
	manifests := `{apiVersion: v1, kind: Service, metadata: {name: loopback, namespace: kube-system},
  spec: {type: ExternalName, externalName: "` + Loopback + `"}}`
	for _, api := range apis {
		manifests += fmt.Sprintf(`
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %[2]s.%[1]s}
spec: {group: %[1]s, version: %[2]s, groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true,
  service: {namespace: kube-system, name: loopback, port: %[3]d}}`, api.Group, api.Version, port)
	}
	// The comment keeps kubectl from taking the leading brace for JSON.
	if err := c.Apply(ctx, "", "# APIs on loopback\n"+manifests); err != nil {
		return err
	}
	return Poll(ctx, func(context.Context) error {
		var errs []error
		for _, api := range apis {
			_, err := c.Client.Discovery().ServerResourcesForGroupVersion(api.String())
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	})
}

// Close stops the server.
func (m *MetricsServer) Close() { m.server.Close() }

// SetCPULoad sets the millicores that a namespace's service uses. Its Ready pods share them evenly,
// and pods that run without being Ready use none.
func (m *MetricsServer) SetCPULoad(namespace string, millicores int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.cpu[namespace] = millicores
}

// SetPodMemory sets the bytes that each running pod of a namespace uses, however many there are.
func (m *MetricsServer) SetPodMemory(namespace string, bytes int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.memory[namespace] = bytes
}

// SetExternal sets the value of an external metric in a namespace.
func (m *MetricsServer) SetExternal(namespace, name string, value int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.external[externalMetric{namespace, name}] = value
}

// Reads is how often a namespace's metrics have been asked for. An HPA asks once for each of its
// metrics in an evaluation, after it has read the scale.
func (m *MetricsServer) Reads(namespace string) int {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.reads[namespace]
}

func (m *MetricsServer) podMetrics(request *http.Request) (any, error) {
	namespace := request.PathValue("namespace")
	pods, err := m.cluster.Client.CoreV1().Pods(namespace).List(request.Context(), metav1.ListOptions{
		LabelSelector: request.URL.Query().Get("labelSelector"),
		FieldSelector: "status.phase=Running",
	})
	if err != nil {
		return nil, err
	}
	var ready int64
	for _, pod := range pods.Items {
		if PodReady(&pod) {
			ready++
		}
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.reads[namespace]++
	list := resourcemetrics.PodMetricsList{TypeMeta: typeMeta(resourcemetrics.SchemeGroupVersion, "PodMetricsList")}
	for _, pod := range pods.Items {
		var millicores int64
		if PodReady(&pod) {
			millicores = m.cpu[namespace] / ready
		}
		list.Items = append(list.Items, resourcemetrics.PodMetrics{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.Name},
			Timestamp:  metav1.Now(),
			Containers: []resourcemetrics.ContainerMetrics{{
				Name: pod.Spec.Containers[0].Name,
				Usage: corev1.ResourceList{
					corev1.ResourceCPU:    *resource.NewMilliQuantity(millicores, resource.DecimalSI),
					corev1.ResourceMemory: *resource.NewQuantity(m.memory[namespace], resource.BinarySI),
				},
			}},
		})
	}
	return list, nil
}

func (m *MetricsServer) externalMetrics(request *http.Request) (any, error) {
	metric := externalMetric{request.PathValue("namespace"), request.PathValue("name")}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.reads[metric.namespace]++
	list := externalmetrics.ExternalMetricValueList{TypeMeta: typeMeta(externalmetrics.SchemeGroupVersion, "ExternalMetricValueList")}
	if value, set := m.external[metric]; set {
		list.Items = []externalmetrics.ExternalMetricValue{{
			MetricName: metric.name, Timestamp: metav1.Now(), Value: *resource.NewQuantity(value, resource.DecimalSI),
		}}
	}
	return list, nil
}

func discovery(api schema.GroupVersion, name, kind string) jsonHandler {
	return func(*http.Request) (any, error) {
		return metav1.APIResourceList{
			TypeMeta:     typeMeta(metav1.Unversioned, "APIResourceList"),
			GroupVersion: api.String(),
			APIResources: []metav1.APIResource{{Name: name, Kind: kind, Namespaced: true, Verbs: []string{"get"}}},
		}, nil
	}
}

func typeMeta(api schema.GroupVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: api.String(), Kind: kind}
}

// jsonHandler answers with what it returns.
type jsonHandler func(*http.Request) (any, error)

func (h jsonHandler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := h(request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}
