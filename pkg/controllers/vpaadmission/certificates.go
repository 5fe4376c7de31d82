package vpaadmission

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
)

const (
	registrationRetry = time.Second
	// propagationDelay is the time that API servers get to see a new authority before it is used.
	propagationDelay = 2 * time.Second
	// authorityOverlap is how long a replaced authority stays trusted. The kubelet updates each
	// replica's mounted Secret on its own, within a minute or two.
	authorityOverlap = 15 * time.Minute

	keepSuperseded, withdrawSuperseded = false, true
)

// certificates rotates the webhook's certificate so that the API server trusts every replica at
// every moment: a new authority is registered beside the old, then the new certificate is served,
// and only later is the old authority withdrawn.
type certificates struct {
	serving atomic.Pointer[tls.Certificate]
	reload  bool
	keyPair *dynamiccertificates.DynamicCertKeyPairContent
	// authority and registration are nil where someone else registers the webhook.
	authority    *dynamiccertificates.DynamicFileCAContent
	registration *registration
	changed      changeSignal
}

// changeSignal is a dynamiccertificates.Listener.
type changeSignal chan struct{}

func (s changeSignal) Enqueue() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func newCertificates(opts *options, client kubernetes.Interface) (*certificates, error) {
	keyPair, err := dynamiccertificates.NewDynamicServingContentFromFiles("vpa-webhook", opts.certFile, opts.keyFile)
	if err != nil {
		return nil, fmt.Errorf("--vpa-tls-cert-file and --vpa-tls-private-key: %w", err)
	}
	c := &certificates{reload: opts.reloadCert, keyPair: keyPair, changed: make(changeSignal, 1)}
	keyPair.AddListener(c.changed)
	if opts.registerWebhook {
		if c.authority, err = dynamiccertificates.NewDynamicCAContentFromFile("vpa-authority", opts.caFile); err != nil {
			return nil, fmt.Errorf("--vpa-client-ca-file: %w", err)
		}
		c.authority.AddListener(c.changed)
		if c.registration, err = newRegistration(opts, client.AdmissionregistrationV1().MutatingWebhookConfigurations()); err != nil {
			return nil, err
		}
	}
	first, err := tls.X509KeyPair(keyPair.CurrentCertKeyContent())
	c.serving.Store(&first)
	return c, err
}

// publish registers the webhook for the first time. It reports false if ctx ends first.
func (c *certificates) publish(ctx context.Context) bool {
	// Not fatal: an expired certificate must not stop the host's other controllers.
	if err := c.verify(c.serving.Load()); err != nil {
		klog.FromContext(ctx).Error(err, "The API server will not trust the webhook")
	}
	return c.register(ctx, keepSuperseded)
}

// follow applies changes to the files until ctx ends.
func (c *certificates) follow(ctx context.Context) {
	if c.reload {
		go c.keyPair.Run(ctx, 1)
		if c.authority != nil {
			go c.authority.Run(ctx, 1)
		}
	}
	overlap := time.NewTimer(authorityOverlap)
	for {
		select {
		case <-ctx.Done():
			return
		case <-overlap.C:
			// The old authority stays for as long as the certificate in use depends on it.
			if c.verify(c.serving.Load()) == nil {
				c.register(ctx, withdrawSuperseded)
			}
		case <-c.changed:
			if err := c.rotate(ctx); err != nil {
				klog.FromContext(ctx).Error(err, "Keeping the webhook's current certificate")
			}
			overlap.Reset(authorityOverlap)
		}
	}
}

func (c *certificates) rotate(ctx context.Context) error {
	next, err := tls.X509KeyPair(c.keyPair.CurrentCertKeyContent())
	if err != nil {
		return err
	}
	if c.registration != nil {
		// The files change together, but their events arrive apart.
		if err := c.authority.RunOnce(ctx); err != nil {
			return err
		}
		untrusted := c.verify(&next)
		if !c.register(ctx, keepSuperseded) {
			return nil
		}
		if untrusted != nil {
			return untrusted
		}
		select {
		case <-ctx.Done():
		case <-time.After(propagationDelay):
		}
	}
	if previous := c.serving.Swap(&next); !previous.Leaf.Equal(next.Leaf) {
		klog.FromContext(ctx).Info("Serving a new certificate", "serial", next.Leaf.SerialNumber, "expires", next.Leaf.NotAfter)
	}
	return nil
}

// verify checks a certificate against the authority that is registered for it.
func (c *certificates) verify(certificate *tls.Certificate) error {
	if c.authority == nil {
		return nil
	}
	trust, _ := c.authority.VerifyOptions()
	trust.KeyUsages, trust.Intermediates = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, x509.NewCertPool()
	// A certificate just issued by a clock that is ahead of ours must not be passed over for good.
	if certificate.Leaf.NotBefore.After(time.Now()) {
		trust.CurrentTime = certificate.Leaf.NotBefore
	}
	for _, encoded := range certificate.Certificate[1:] {
		if intermediate, err := x509.ParseCertificate(encoded); err == nil {
			trust.Intermediates.AddCert(intermediate)
		}
	}
	if _, err := certificate.Leaf.Verify(trust); err != nil {
		return fmt.Errorf("--vpa-tls-cert-file cannot be verified with --vpa-client-ca-file: %w", err)
	}
	return nil
}

// register retries until it succeeds, and reports false if ctx ends first.
func (c *certificates) register(ctx context.Context, withdraw bool) bool {
	if c.registration == nil {
		return true
	}
	return wait.PollUntilContextCancel(ctx, registrationRetry, true, func(ctx context.Context) (bool, error) {
		authorities, err := cert.ParseCertsPEM(c.authority.CurrentCABundleContent())
		if err == nil {
			err = c.registration.write(ctx, authorities, withdraw)
		}
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot register the webhook; retrying", "name", configurationName)
		}
		return err == nil, nil
	}) == nil
}
