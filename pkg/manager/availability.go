package manager

import (
	"context"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	probeInterval = 250 * time.Millisecond
	probeTimeout  = 2 * time.Second
	// patience is how long /readyz is asked before the real request is tried again regardless: a
	// server can work while one of its checks fails.
	patience = 5 * time.Second
	// aftermath is how long after an outage a watch may still be resuming from it.
	aftermath = time.Minute
)

// availability lets the host resume as soon as the API server returns.
//
// An informer backs off for up to a minute after a few failed watches, and shared informers have no
// setting for that. So while the API server is away, a watch is held in the transport and does not
// fail at all.
type availability struct {
	server string
	client rest.Interface
	// probes makes all that wait share one stream of requests.
	probes singleflight.Group
	// heldAt is when a watch was last held, if ever.
	heldAt atomic.Pointer[time.Time]
}

func newAvailability(config *rest.Config) (*availability, error) {
	config = rest.AddUserAgent(rest.CopyConfig(config), "availability")
	config.QPS = -1
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &availability{server: client.RESTClient().Get().URL().Host, client: client.RESTClient()}, nil
}

// await blocks until the API server can be used. It reports false if ctx ended first.
func (a *availability) await(ctx context.Context) bool {
	for ctx.Err() == nil {
		if a.get(ctx, "/readyz") == nil || a.pause(ctx) {
			break
		}
		if err := a.get(ctx, "/api"); err == nil || apierrors.IsForbidden(err) {
			break
		}
	}
	return ctx.Err() == nil
}

// pause waits for the API server to be ready, within our patience, and reports whether it is.
func (a *availability) pause(ctx context.Context) bool {
	outcome := a.probes.DoChan("readyz", func() (any, error) {
		var lastErr error
		shared := context.WithoutCancel(ctx)
		err := wait.PollUntilContextTimeout(shared, probeInterval, patience, false, func(context.Context) (bool, error) {
			lastErr = a.get(shared, "/readyz")
			return lastErr == nil, nil
		})
		if err != nil {
			klog.Background().Error(lastErr, "Waiting for the API server", "server", a.server)
		}
		return nil, err
	})
	select {
	case result := <-outcome:
		return result.Err == nil
	case <-ctx.Done():
		return false
	}
}

func (a *availability) get(ctx context.Context, path string) error {
	return a.client.Get().AbsPath(path).Timeout(probeTimeout).MaxRetries(0).Do(ctx).Error()
}

// holdWatches is a transport.WrapperFunc.
func (a *availability) holdWatches(next http.RoundTripper) http.RoundTripper {
	return &interceptor{next: next, roundTrip: a.sendOrHold}
}

func (a *availability) sendOrHold(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet || request.URL.Query().Get("watch") != "true" {
		return next.RoundTrip(request)
	}
	ctx := request.Context()
	for {
		response, err := next.RoundTrip(request)
		if err == nil && response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusTooManyRequests {
			return a.expireIfRestored(next, request, response), nil
		}
		// If the server is ready, the failure is this watch's own, and backing off is right.
		if ctx.Err() != nil || a.get(ctx, "/readyz") == nil {
			return response, err
		}
		if err == nil {
			_ = response.Body.Close()
		}
		a.pause(ctx)
		a.heldAt.Store(new(time.Now()))
	}
}

// expireIfRestored makes an informer list again if etcd was restored during an outage. The API
// server accepts a watch from a resourceVersion that it has yet to reach, and then stays silent
// about all changes up to it. Only a list reports that version as too large.
func (a *availability) expireIfRestored(next http.RoundTripper, watch *http.Request, accepted *http.Response) *http.Response {
	query, heldAt := watch.URL.Query(), a.heldAt.Load()
	version := query.Get("resourceVersion")
	resumes := version != "" && version != "0" && !query.Has("sendInitialEvents")
	if !resumes || accepted.StatusCode != http.StatusOK || heldAt == nil || time.Since(*heldAt) > aftermath {
		return accepted
	}
	list := watch.Clone(watch.Context())
	list.URL.RawQuery = url.Values{"resourceVersion": {version}, "resourceVersionMatch": {"NotOlderThan"}, "limit": {"1"}}.Encode()
	answer, err := next.RoundTrip(list)
	if err != nil {
		return accepted
	}
	_ = answer.Body.Close()
	if answer.StatusCode != http.StatusGatewayTimeout {
		return accepted
	}
	_ = accepted.Body.Close()
	return &http.Response{StatusCode: http.StatusGone, Header: http.Header{}, Body: http.NoBody, Request: watch}
}
