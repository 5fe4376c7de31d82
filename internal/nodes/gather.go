package nodes

import (
	"context"
	"net"
	"time"

	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

const (
	// gatherTime is the longest that a renewal waits for others.
	gatherTime = 100 * time.Millisecond
	// dialTimeout is client-go's own, and also its period of keep-alives.
	dialTimeout = 30 * time.Second
)

// GatherLeases returns the shared informers' client with a connection of its own for Leases, which
// is read in bursts. Waking for each renewal of 5,000 nodes costs several times as much as decoding it.
func GatherLeases(client kubernetes.Interface, config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout, KeepAlive: dialTimeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &gatheringConn{Conn: conn}, nil
	}
	leases, err := coordinationclient.NewForConfig(config)
	return withLeases{client, leases}, err
}

type withLeases struct {
	kubernetes.Interface
	leases coordinationclient.CoordinationV1Interface
}

func (c withLeases) CoordinationV1() coordinationclient.CoordinationV1Interface { return c.leases }

// gatheringConn pauses whenever it has read all that there was.
type gatheringConn struct {
	net.Conn
	drained bool
}

func (c *gatheringConn) Read(into []byte) (int, error) {
	if c.drained {
		time.Sleep(gatherTime)
	}
	n, err := c.Conn.Read(into)
	c.drained = n < len(into)
	return n, err
}
