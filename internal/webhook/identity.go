package webhook

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/url"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// clockSkew is how far an API server's clock may be behind ours.
	clockSkew = time.Hour
	// maxPropagation is the time that every API server gets to see a certificate before it is used.
	maxPropagation = time.Minute
)

// Identity is one replica's certificates. Their keys never leave its memory: each replica signs its
// own, and adds them to the registered bundle, which the API server and the other replicas trust.
// None is an authority, so none can vouch for another.
//
// A rotation drops no request. The next certificate is issued halfway through the life of the one
// in use, and is served only after it has been in the bundle for a while. The old one stays in the
// bundle until it expires.
//
// Only one goroutine may call Rotate and Join. The other methods are safe for concurrent use.
type Identity struct {
	// template has all that the certificates have in common.
	template x509.Certificate
	lifetime time.Duration
	serving  atomic.Pointer[tls.Certificate]
	// held are the certificates that have not expired, oldest first.
	held []*heldCertificate
}

type heldCertificate struct {
	tls.Certificate
	// trustedSince is zero while it is not in the bundle.
	trustedSince time.Time
}

// NewIdentity issues the first certificate of the replica that runs on a machine, and that other
// replicas reach at an address. It is good for that address, and for the DNS names.
func NewIdentity(now time.Time, lifetime time.Duration, machine string, address *url.URL, dnsNames ...string) (*Identity, error) {
	i := &Identity{lifetime: lifetime, template: x509.Certificate{
		Subject:               pkix.Name{CommonName: machine},
		URIs:                  []*url.URL{address},
		DNSNames:              dnsNames,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}}
	if ip := net.ParseIP(address.Hostname()); ip != nil {
		i.template.IPAddresses = []net.IP{ip}
	} else {
		i.template.DNSNames = append(slices.Clone(dnsNames), address.Hostname())
	}
	return i, i.Rotate(now, nil)
}

// Certificate returns the one to present.
func (i *Identity) Certificate() *tls.Certificate { return i.serving.Load() }

// RotationInterval is how often [Identity.Rotate] is to be called.
func (i *Identity) RotationInterval() time.Duration { return i.propagation() / 2 }

func (i *Identity) propagation() time.Duration { return min(i.lifetime/8, maxPropagation) }

// Rotate issues a certificate if one is due, and picks the one to serve by what is trusted now.
func (i *Identity) Rotate(now time.Time, trusted []*x509.Certificate) error {
	if len(i.held) == 0 || i.held[len(i.held)-1].Leaf.NotAfter.Sub(now) < i.lifetime/2 {
		next, err := i.issue(now)
		if err != nil {
			return err
		}
		i.held = append(i.held, next)
	}
	i.held = slices.DeleteFunc(i.held, func(held *heldCertificate) bool { return now.After(held.Leaf.NotAfter) })

	best := i.held[0]
	for _, held := range i.held {
		switch {
		case !slices.ContainsFunc(trusted, held.Leaf.Equal):
			held.trustedSince = time.Time{}
		case held.trustedSince.IsZero():
			held.trustedSince = now
		case now.Sub(held.trustedSince) >= i.propagation():
			best = held
		}
	}
	i.serving.Store(&best.Certificate)
	return nil
}

func (i *Identity) issue(now time.Time) (*heldCertificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := i.template
	template.NotBefore, template.NotAfter = now.Add(-clockSkew), now.Add(i.lifetime)
	encoded, err := x509.CreateCertificate(rand.Reader, &template, &template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(encoded)
	return &heldCertificate{Certificate: tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key, Leaf: leaf}}, err
}

// Others returns the other replicas' certificates in a bundle. It leaves out those that have
// expired, and those of an earlier process in our place, so a crash loop does not grow the bundle.
func (i *Identity) Others(now time.Time, bundle []*x509.Certificate) []*x509.Certificate {
	return slices.DeleteFunc(slices.Clone(bundle), func(c *x509.Certificate) bool {
		return now.After(c.NotAfter) || c.Subject.CommonName == i.template.Subject.CommonName && Address(c) == Address(&i.template)
	})
}

// Join returns the other replicas' certificates in a bundle and ours, in an order that all agree on.
func (i *Identity) Join(now time.Time, bundle []*x509.Certificate) []*x509.Certificate {
	joined := i.Others(now, bundle)
	for _, held := range i.held {
		joined = append(joined, held.Leaf)
	}
	slices.SortFunc(joined, func(a, b *x509.Certificate) int { return slices.Compare(a.Raw, b.Raw) })
	return joined
}

// Address returns the URL of the replica that issued a certificate, or "" if no [Identity] did.
func Address(certificate *x509.Certificate) string {
	if len(certificate.URIs) != 1 {
		return ""
	}
	return certificate.URIs[0].String()
}
