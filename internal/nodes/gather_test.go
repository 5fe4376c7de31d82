package nodes

import (
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyADrainedConnectionPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() {
			_, _ = io.WriteString(far, "a backlog.")
			_, _ = io.WriteString(far, "next")
		}()
		conn, start := &gatheringConn{Conn: near}, time.Now()
		var got []time.Duration
		for range 4 {
			if _, err := conn.Read(make([]byte, 4)); err != nil {
				t.Fatal(err)
			}
			got = append(got, time.Since(start))
		}
		if want := []time.Duration{0, 0, 0, gatherTime}; !slices.Equal(got, want) {
			t.Errorf("read after %v, want %v", got, want)
		}
	})
}
