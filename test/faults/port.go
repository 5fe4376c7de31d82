package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/test/harness"
)

// Port is a manager's secure port, as an administrator sees it.
type Port struct {
	// Args make a manager serve the port.
	Args   []string
	client rest.Interface
}

// NewPort picks a free port on loopback.
func NewPort(cluster *harness.Cluster) (*Port, error) {
	port, err := harness.FreePort()
	if err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfig(&rest.Config{
		Host: "https://" + harness.Address(port), BearerToken: cluster.Config.BearerToken, QPS: -1, Timeout: 30 * time.Second,
		// The manager's certificate is self-signed, and only in its memory.
		TLSClientConfig: rest.TLSClientConfig{Insecure: true},
	})
	if err != nil {
		return nil, err
	}
	return &Port{Args: []string{"--secure-port=" + strconv.Itoa(port), "--profiling"}, client: client.RESTClient()}, nil
}

// Vitals are what a manager's metrics say of it.
type Vitals struct {
	Leading bool
	// Heap is in bytes. Series leaves out those of API requests, which grow with the kinds of
	// request ever made and not with the objects.
	Heap, Goroutines, Series int
	Started                  time.Time
}

func (v Vitals) String() string {
	return fmt.Sprintf("%.1f MiB of heap, %d goroutines, %d series", float64(v.Heap)/(1<<20), v.Goroutines, v.Series)
}

// Ready returns nil if /readyz passes.
func (p *Port) Ready(ctx context.Context) error {
	return p.client.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

// Vitals reads the metrics, after collecting the garbage so that the heap is what is live.
func (p *Port) Vitals(ctx context.Context) (Vitals, error) {
	// It takes a second collection to empty a sync.Pool.
	for range 2 {
		if _, err := p.client.Get().AbsPath("/debug/pprof/heap").Param("gc", "1").MaxRetries(0).DoRaw(ctx); err != nil {
			return Vitals{}, err
		}
	}
	page, err := p.client.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return Vitals{}, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(page))
	if err != nil {
		return Vitals{}, err
	}
	sums, series := map[string]int{}, 0
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			sums[name] += int(metric.GetGauge().GetValue() + metric.GetCounter().GetValue())
			if !strings.HasPrefix(name, "rest_client_") {
				series++
			}
		}
	}
	v := Vitals{
		Leading: sums["leader_election_master_status"] > 0,
		// What is allocated would count the garbage of writing the profile, which grows with its stacks.
		Heap: sums["go_gc_heap_live_bytes"], Goroutines: sums["go_goroutines"], Series: series,
		Started: time.Unix(int64(sums["process_start_time_seconds"]), 0),
	}
	if v.Heap == 0 || v.Goroutines == 0 {
		return v, errors.New("/metrics lacks the figures of the Go runtime")
	}
	return v, nil
}
