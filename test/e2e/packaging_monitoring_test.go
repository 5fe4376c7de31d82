//go:build packaging

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

func TestPackagingAlerts(t *testing.T) {
	t.Parallel()
	if output, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", "testdata/alerts_test.yaml").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

// TestPackagingQueriesFindData has Prometheus scrape the manager through a fallback, as the chart's
// ServiceMonitor says. Each query of the dashboard, and each selector of the alerts, must find data.
func TestPackagingQueriesFindData(t *testing.T) {
	t.Parallel()
	s := newInstallScenario(t)
	must(t, s.ApplyFiles(s.ctx, "", "test/e2e/testdata/monitoring-crds.yaml"))
	s.helmUpgrade("--set=monitoring.serviceMonitor.enabled=true,monitoring.prometheusRule.enabled=true,monitoring.dashboard.enabled=true")
	port, err := harness.FreePort()
	must(t, err)
	s.startInstalledManager("--secure-port=" + strconv.Itoa(port))
	prometheus := s.startPrometheus(harness.Address(port))
	prometheus.waitData(`leader_election_master_status == 1 and on () balancer_scale_writes_total`)

	s.create(fixture.Deployment("a"), fixture.Deployment("b").InZone("nowhere"),
		fixture.Balancer("web", "a", "b").Replicas(4).Fallback(v1alpha1.Fallback{StartupTimeoutSeconds: 600, UnschedulableTimeoutSeconds: new(int32(1))}))
	s.waitBalancer("web", isCovered)
	prometheus.waitData(fmt.Sprintf(`balancer_target_replicas{namespace=%q, balancer="web", target="a", state="stand_in"} == 2`, s.namespace))
	prometheus.waitData(`increase(balancer_fallbacks_total{cause="Unschedulable"}[10m]) > 0`)

	// The second Spread of one Deployment is Stalled.
	second := fixture.Spread("api", fixture.ZonalPool("zone", zoneA))
	second.Name = "web"
	s.create(fixture.Deployment("api").Label(fixture.AppLabel, "api"), fixture.Spread("api", fixture.ZonalPool("zone", zoneA)), second)
	s.apply(autoscalerOnSpread)
	s.waitRegistered()
	s.kubectl("scale", "deployment/api", "--replicas=1")
	prometheus.waitData(fmt.Sprintf(`balancer_target_replicas{kind="Spread", namespace=%q, balancer="api", target="zone.zone-a", pool="zone", zone="zone-a", state="desired"} == 1`, s.namespace))
	prometheus.waitData(`balancer_autoscaler_on_spread{balancer="web", autoscaler="keda-hpa-web"} == 1`)

	var dashboard struct {
		Templating struct{ List []struct{ Query string } }
		Panels     []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(s.installedField("configmap/balancer-manager-dashboard", `.data.balancer-manager\.json`)), &dashboard))
	var queries []string
	for _, variable := range dashboard.Templating.List {
		if match := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query); match != nil {
			queries = append(queries, fmt.Sprintf(`%s and on (%s) {job="$job", %[2]s!=""}`, match[1], match[2]))
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	rules := strings.Fields(s.installedField("prometheusrule/balancer-manager", ".spec.groups[*].rules[*].alert"))
	selectors := regexp.MustCompile(`\b(balancer|leader)_\w+(\{.*?\})?`).FindAllString(s.installedField("prometheusrule/balancer-manager", ".spec.groups[*].rules[*].expr"), -1)
	if len(queries) == 0 || len(rules) == 0 || len(selectors) < len(rules) {
		t.Fatalf("found %d queries, and %d selectors in %d rules", len(queries), len(selectors), len(rules))
	}
	variables := strings.NewReplacer("$job", "balancer-manager", "$namespace", s.namespace, "$balancer", "web|api", "$__rate_interval", "10m")
	for _, query := range append(queries, selectors...) {
		prometheus.waitData(variables.Replace(query))
	}
}

// installedField reads a JSON path of an object in the manager's namespace.
func (s *scenario) installedField(object, path string) string {
	s.t.Helper()
	return s.kubectl("get", object, "--namespace="+harness.ManagerNamespace, "--output=jsonpath={"+path+"}")
}

type prometheusServer struct {
	t       *testing.T
	address string
}

// startPrometheus does with the ServiceMonitor what the Prometheus operator would, but scrapes this address.
func (s *scenario) startPrometheus(target string) prometheusServer {
	s.t.Helper()
	var endpoint struct {
		Port, Scheme  string
		HonorLabels   bool
		TLSConfig     struct{ InsecureSkipVerify bool }
		Authorization struct{ Credentials struct{ Name string } }
	}
	must(s.t, json.Unmarshal([]byte(s.installedField("servicemonitor/balancer-manager", ".spec.endpoints[0]")), &endpoint))
	if port := s.installedField("service/balancer-manager", ".spec.ports[0].name"); port != endpoint.Port {
		s.t.Fatalf("the ServiceMonitor wants the port %q, and the Service has %q", endpoint.Port, port)
	}
	account := s.installedField("secret/"+endpoint.Authorization.Credentials.Name, `.metadata.annotations.kubernetes\.io/service-account\.name`)
	identity, err := s.ServiceAccountConfig(s.ctx, harness.ManagerNamespace, account)
	must(s.t, err)

	type object = map[string]any
	config, err := yaml.Marshal(object{"scrape_configs": []object{{
		"job_name":        "balancer-manager",
		"scrape_interval": "2s",
		"scheme":          endpoint.Scheme,
		"honor_labels":    endpoint.HonorLabels,
		"tls_config":      object{"insecure_skip_verify": endpoint.TLSConfig.InsecureSkipVerify},
		"authorization":   object{"credentials": identity.BearerToken},
		"static_configs":  []object{{"targets": []string{target}, "labels": object{"namespace": harness.ManagerNamespace}}},
	}}})
	must(s.t, err)
	configFile := filepath.Join(s.Dir, "prometheus.yaml")
	must(s.t, os.WriteFile(configFile, config, 0o600))
	port, err := harness.FreePort()
	must(s.t, err)
	_, err = s.Run(s.ctx, harness.Command{Name: "prometheus", Path: "prometheus", Args: []string{
		"--config.file=" + configFile, "--storage.tsdb.path=" + filepath.Join(s.Dir, "tsdb"), "--web.listen-address=" + harness.Address(port),
	}})
	must(s.t, err)
	return prometheusServer{s.t, harness.Address(port)}
}

// waitData waits until a query gives a number.
func (p prometheusServer) waitData(query string) {
	p.t.Helper()
	must(p.t, harness.Poll(p.t.Context(), func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.address+"/api/v1/query?query="+url.QueryEscape(query), nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var answer struct {
			Error string
			Data  struct{ Result []struct{ Value [2]any } }
		}
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
			return err
		}
		for _, sample := range answer.Data.Result {
			if sample.Value[1] != "NaN" {
				return nil
			}
		}
		return fmt.Errorf("no data for %s: %+v", query, answer)
	}))
}
