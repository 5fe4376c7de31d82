package spread

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/balancermanager/balancer-manager/internal/webhook"
)

const (
	forwardedPath = "/replicas/review"
	stayingPath   = "/replicas/staying"

	// signalSpread is how far apart replicas that are deleted together may get their SIGTERM.
	signalSpread = time.Second
	// A ReplicaSet creates hundreds of pods at once, and each new connection costs a handshake.
	maxIdleConnections = 256
	idleConnectionTime = 90 * time.Second
)

// webhookReplicas is how replicas call each other. Both ends present a certificate, and accept only
// those in the registered bundle: to pass for a replica takes permission to write the registration.
type webhookReplicas struct {
	registration *webhookRegistration

	mutex sync.Mutex
	// transport presents own, and trusts the bundle in registered.
	transport  *http.Transport
	own        *tls.Certificate
	registered *registeredWebhook
}

// only refuses callers that are not replicas.
func (r *webhookReplicas) only(handler http.HandlerFunc) http.HandlerFunc {
	return func(writer http.ResponseWriter, request *http.Request) {
		presented := request.TLS.PeerCertificates
		if len(presented) == 0 || time.Now().After(presented[0].NotAfter) || !slices.ContainsFunc(r.registration.latest.Load().trusted, presented[0].Equal) {
			http.Error(writer, "this path is only for the manager's own replicas", http.StatusForbidden)
			return
		}
		handler(writer, request)
	}
}

// askLeader has the leader review a request.
func (r *webhookReplicas) askLeader(ctx context.Context, request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	leader := r.registration.latest.Load().leader
	if leader == "" {
		return nil, errors.New("there is no leader")
	}
	response, err := webhook.Ask(ctx, r.currentTransport(), leader+forwardedPath, request)
	if err != nil {
		return nil, fmt.Errorf("asking the leader at %s: %w", leader, err)
	}
	return response, nil
}

// anyStaying says whether another replica runs and is not stopping.
func (r *webhookReplicas) anyStaying(ctx context.Context) bool {
	others := sets.New[string]()
	for _, certificate := range r.registration.identity.Others(time.Now(), r.registration.latest.Load().trusted) {
		others.Insert(webhook.Address(certificate))
	}
	if len(others) == 0 {
		return false
	}
	time.Sleep(signalSpread)

	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	var found atomic.Bool
	var group sync.WaitGroup
	for address := range others {
		group.Go(func() {
			if r.isStaying(ctx, address) {
				found.Store(true)
				cancel()
			}
		})
	}
	group.Wait()
	return found.Load()
}

func (r *webhookReplicas) isStaying(ctx context.Context, address string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+stayingPath, nil)
	if err != nil {
		return false
	}
	response, err := r.currentTransport().RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// currentTransport makes a new transport when a certificate has changed, so that no connection
// outlives the trust that it was made under.
func (r *webhookReplicas) currentTransport() *http.Transport {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	own, registered := r.registration.identity.Certificate(), r.registration.latest.Load()
	if own == r.own && registered == r.registered {
		return r.transport
	}
	if r.transport != nil {
		r.transport.CloseIdleConnections()
	}
	roots := x509.NewCertPool()
	for _, certificate := range registered.trusted {
		roots.AddCert(certificate)
	}
	r.own, r.registered, r.transport = own, registered, &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{*own}, MinVersion: tls.VersionTLS13},
		TLSHandshakeTimeout: reviewTimeout,
		MaxIdleConnsPerHost: maxIdleConnections,
		IdleConnTimeout:     idleConnectionTime,
	}
	return r.transport
}
