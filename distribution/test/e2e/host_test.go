package e2e

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/test/harness"
)

const managerFolder = "distribution/cmd/distribution-manager"

const (
	balancerController = "balancer-controller"
	hpaController      = "horizontal-pod-autoscaler-controller"
	nodeLifecycle      = "node-lifecycle-controller"
	taintEviction      = "taint-eviction-controller"
	serviceLB          = "service-lb-controller"
	scheduler          = "scheduler"
	karpenter          = "karpenter"
)

var allControllers = []string{balancerController, hpaController, nodeLifecycle, taintEviction, serviceLB, scheduler, karpenter}

// quickFlags shorten the controllers' periods.
var quickFlags = []string{
	"--horizontal-pod-autoscaler-sync-period=" + harness.HPASyncPeriod.String(),
	"--horizontal-pod-autoscaler-cpu-initialization-period=0s",
	"--horizontal-pod-autoscaler-initial-readiness-delay=1s",
	"--node-monitor-period=1s",
	"--node-monitor-grace-period=" + harness.NodeGracePeriod.String(),
	"--node-eviction-rate=100",
	"--karpenter-batch-idle-duration=200ms",
}

// host is a running distribution-manager.
type host struct {
	*harness.Process
	securePort rest.Interface
}

// startHost runs distribution-manager under the RBAC that we ship until the test ends, and then
// expects it to stop cleanly.
func startHost(t testing.TB, args ...string) *host {
	t.Helper()
	port, err := harness.FreePort()
	must(t, err)
	webhook, err := harness.WebhookFlag()
	must(t, err)
	process, err := cluster.StartManager(t.Context(), harness.ManagerOptions{
		Folder: managerFolder,
		Args:   slices.Concat(quickFlags, harness.PatientLease(), args, []string{webhook, "--secure-port=" + strconv.Itoa(port)}),
	})
	must(t, err)
	t.Cleanup(func() {
		if state := process.Stop(); !state.Success() {
			t.Errorf("distribution-manager %v ended with %s", args, state)
		}
		if t.Failed() {
			t.Logf("distribution-manager %v:\n%s", args, process.LogTail(30))
		}
	})
	client, err := discovery.NewDiscoveryClientForConfig(&rest.Config{
		Host:            "https://" + harness.Address(port),
		BearerToken:     cluster.Config.BearerToken,
		TLSClientConfig: rest.TLSClientConfig{Insecure: true}, // Its certificate is self-signed.
		QPS:             -1,
	})
	must(t, err)
	return &host{Process: process, securePort: client.RESTClient()}
}

// startAlone runs one controller as its own ServiceAccount. With no other to hold it back, the
// host slims all that the controller's descriptor allows.
func startAlone(t testing.TB, controller string, args ...string) *host {
	t.Helper()
	return startHost(t, append(args, "--controllers="+controller, "--use-service-account-credentials", "--leader-elect=false")...)
}

func (h *host) get(ctx context.Context, path string) (string, error) {
	body, err := h.securePort.Get().AbsPath(path).SetHeader("Accept", "text/plain").DoRaw(ctx)
	return string(body), err
}

func (h *host) awaitReady(t testing.TB) {
	t.Helper()
	must(t, h.Await(t.Context(), func(ctx context.Context) error {
		_, err := h.get(ctx, "/readyz")
		return err
	}))
}

// awaitMetrics waits until each pattern matches the start of a series whose value is above 0.
func (h *host) awaitMetrics(t testing.TB, patterns ...string) {
	t.Helper()
	must(t, h.Await(t.Context(), func(ctx context.Context) error {
		scrape, err := h.get(ctx, "/metrics")
		if err != nil {
			return fmt.Errorf("%w: %s", err, scrape)
		}
		for _, pattern := range patterns {
			if !regexp.MustCompile(`(?m)^` + pattern + `.* [0.]*[1-9]\S*$`).MatchString(scrape) {
				return fmt.Errorf("/metrics has no %s above 0", pattern)
			}
		}
		return nil
	}))
}

func awaitLog(t testing.TB, process *harness.Process, text string) {
	t.Helper()
	must(t, process.Await(t.Context(), func(context.Context) error {
		if !strings.Contains(process.Log(), text) {
			return fmt.Errorf("the log does not say %q", text)
		}
		return nil
	}))
}
