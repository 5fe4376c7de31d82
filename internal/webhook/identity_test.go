package webhook

import (
	"crypto/x509"
	"math/rand/v2"
	"net/url"
	"slices"
	"testing"
	"time"
)

const (
	lifetime = 24 * time.Hour
	service  = "webhook.own.svc"
)

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func newReplica(t *testing.T, machine, host string) *Identity {
	t.Helper()
	identity, err := NewIdentity(start, lifetime, machine, &url.URL{Scheme: "https", Host: host}, service)
	if err != nil {
		t.Fatal(err)
	}
	return identity
}

func verify(certificate *x509.Certificate, bundle []*x509.Certificate, name string, now time.Time) error {
	roots := x509.NewCertPool()
	for _, trusted := range bundle {
		roots.AddCert(trusted)
	}
	_, err := certificate.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: now})
	return err
}

// The API server sees each bundle one step late, and for hours at a time it stores no write.
func TestEveryReplicaIsTrustedThroughoutRotations(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	replicas := []*Identity{newReplica(t, "a", "127.0.0.1:1"), newReplica(t, "b", "[::1]:1")}
	bundle := replicas[1].Join(start, replicas[0].Join(start, nil))
	served := map[string]bool{}
	var outageEnds time.Time

	for now := start; now.Before(start.Add(3 * lifetime)); now = now.Add(replicas[0].RotationInterval()) {
		if now.Sub(outageEnds) > time.Minute && random.IntN(500) == 0 {
			outageEnds = now.Add(time.Duration(random.Int64N(int64(lifetime / 3))))
		}
		seen := bundle
		for _, replica := range replicas {
			if err := replica.Rotate(now, bundle); err != nil {
				t.Fatal(err)
			}
			if now.After(outageEnds) {
				bundle = replica.Join(now, bundle)
			}
		}
		for _, replica := range replicas {
			leaf := replica.Certificate().Leaf
			if err := verify(leaf, seen, service, now); err != nil {
				t.Fatalf("after %s: %v", now.Sub(start), err)
			}
			served[string(leaf.Raw)] = true
		}
		if len(bundle) > 3*len(replicas) {
			t.Fatalf("after %s the bundle has %d certificates", now.Sub(start), len(bundle))
		}
	}
	if len(served) < 5*len(replicas) {
		t.Errorf("only %d certificates were served in three lifetimes", len(served))
	}
}

func TestJoin(t *testing.T) {
	crashed, restarted := newReplica(t, "a", "127.0.0.1:1"), newReplica(t, "a", "127.0.0.1:1")
	samePort, sameMachine := newReplica(t, "b", "127.0.0.1:1"), newReplica(t, "a", "127.0.0.1:2")
	var bundle []*x509.Certificate
	for _, replica := range []*Identity{crashed, samePort, sameMachine, restarted} {
		bundle = replica.Join(start, bundle)
	}
	for replica, want := range map[*Identity]bool{crashed: false, restarted: true, samePort: true, sameMachine: true} {
		leaf := replica.Certificate().Leaf
		if err := verify(leaf, bundle, "127.0.0.1", start); (err == nil) != want {
			t.Errorf("%s at %s: got %v, want trusted to be %t", leaf.Subject, Address(leaf), err, want)
		}
	}
	if !slices.Equal(samePort.Join(start, bundle), bundle) {
		t.Error("two replicas disagree on the order, and would rewrite the bundle in turns")
	}
	if left := restarted.Others(start.Add(lifetime+time.Second), bundle); len(left) > 0 {
		t.Errorf("%d expired certificates are kept", len(left))
	}
}
