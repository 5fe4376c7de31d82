// Package webhook is what the admission webhooks share: the TLS server, the reading and answering
// of reviews, the registration, and certificates that a replica issues for itself.
package webhook

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"k8s.io/klog/v2"
)

const (
	// MaxTimeoutSeconds is the longest that an API server waits for a webhook.
	MaxTimeoutSeconds = 30

	requestTimeout = MaxTimeoutSeconds * time.Second
	// idleTimeout is above the API server's own, so that it is never sent a request on a
	// connection that we are closing.
	idleTimeout  = 5 * time.Minute
	drainTimeout = 5 * time.Second
)

// Serve answers requests on the listener until ctx ends, and then finishes those that have begun.
func Serve(ctx context.Context, listener net.Listener, config *tls.Config, handler http.Handler) error {
	// The API server speaks HTTP/1.1 to webhooks, and HTTP/2 would rule out some cipher lists.
	protocols := &http.Protocols{}
	protocols.SetHTTP1(true)
	lasting := context.WithoutCancel(ctx)
	server := &http.Server{
		Handler:      handler,
		TLSConfig:    config,
		Protocols:    protocols,
		ReadTimeout:  requestTimeout,
		WriteTimeout: requestTimeout,
		IdleTimeout:  idleTimeout,
		ErrorLog:     klog.NewStandardLogger("INFO"),
		BaseContext:  func(net.Listener) context.Context { return lasting },
	}

	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(listener, "", "") }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	drain, cancel := context.WithTimeout(lasting, drainTimeout)
	defer cancel()
	if server.Shutdown(drain) != nil {
		_ = server.Close() // A stalled client is no reason to exit with an error.
	}
	return nil
}

// Linger returns a context that ends a delay after ctx does. A Service goes on sending requests to
// a pod for a moment after its SIGTERM.
func Linger(ctx context.Context, delay time.Duration) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(delay, cancel) })
	return lingering, cancel
}
