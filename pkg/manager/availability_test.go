package manager

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

// simulatedServer answers each path with the code that status gives. At 0 it refuses the connection.
func simulatedServer(t *testing.T, status func(path string) int) (*availability, http.RoundTripper) {
	server := roundTripFunc(func(request *http.Request) (*http.Response, error) {
		code := status(request.URL.Path)
		if code == 0 {
			return nil, syscall.ECONNREFUSED
		}
		return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(""))}, nil
	})
	a, err := newAvailability(&rest.Config{Host: "https://127.0.0.1", Transport: server})
	if err != nil {
		t.Fatal(err)
	}
	return a, a.holdWatches(server)
}

func TestHoldWatches(t *testing.T) {
	const watch = "/api/v1/pods?watch=true"
	for name, test := range map[string]struct {
		url string
		// These are the answers during the first minute. After it, all are 200.
		readyz, pods int
		wantCode     int
		wantHeld     bool
	}{
		"server away":               {watch, 0, 0, 200, true},
		"storage away":              {watch, 500, 429, 200, true},
		"proxy without a backend":   {watch, 502, 502, 200, true},
		"only this resource is out": {watch, 200, 503, 503, false},
		"forbidden":                 {watch, 500, 403, 403, false},
		"unready but working":       {watch, 500, 200, 200, false},
		"not a watch":               {"/api/v1/pods", 500, 500, 500, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				_, transport := simulatedServer(t, func(path string) int {
					switch {
					case time.Since(began) > time.Minute:
						return http.StatusOK
					case path == "/readyz":
						return test.readyz
					}
					return test.pods
				})
				response, err := transport.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, test.url, nil))
				if err != nil {
					t.Fatal(err)
				}
				defer response.Body.Close()
				took := time.Since(began)
				if response.StatusCode != test.wantCode || (took > 0) != test.wantHeld || took > time.Minute+probeInterval {
					t.Errorf("got %d after %s, want %d; held: %t", response.StatusCode, took, test.wantCode, test.wantHeld)
				}
			})
		})
	}
}

func TestWatchFromAVersionThatARestoreHasUndoneExpires(t *testing.T) {
	const resuming = "/api/v1/pods?watch=true&resourceVersion=7"
	for name, test := range map[string]struct {
		url    string
		outage time.Duration
		// list is the answer to a list that is no older than the watch.
		list, want int
	}{
		"restored":     {resuming, time.Minute, 504, 410},
		"not restored": {resuming, time.Minute, 200, 200},
		"no outage":    {resuming, 0, 504, 200},
		"a first list": {resuming + "&sendInitialEvents=true", time.Minute, 504, 200},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				a, _ := simulatedServer(t, func(string) int {
					if time.Since(began) < test.outage {
						return 0
					}
					return http.StatusOK
				})
				transport := a.holdWatches(roundTripFunc(func(request *http.Request) (*http.Response, error) {
					switch {
					case time.Since(began) < test.outage:
						return nil, syscall.ECONNREFUSED
					case request.URL.Query().Has("watch"):
						return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
					}
					return &http.Response{StatusCode: test.list, Body: http.NoBody}, nil
				}))
				response, err := transport.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, test.url, nil))
				if err != nil {
					t.Fatal(err)
				}
				defer response.Body.Close()
				if response.StatusCode != test.want {
					t.Errorf("got %d, want %d", response.StatusCode, test.want)
				}
			})
		})
	}
}

func TestAwait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unready, _ := simulatedServer(t, func(path string) int { return map[string]int{"/readyz": 500, "/api": 200}[path] })
		if !unready.await(t.Context()) {
			t.Error("a server that works is not used, because one of its checks fails")
		}

		away, _ := simulatedServer(t, func(string) int { return 0 })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if away.await(ctx) {
			t.Error("a server that is away is used")
		}
		time.Sleep(patience) // The shared probe outlives its callers.
	})
}
