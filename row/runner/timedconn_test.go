package runner

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"
)

func TestAStreamsBufferGrowsOnlyAsItFills(t *testing.T) {
	for size, want := range map[int]int{leastBuffer / 2: leastBuffer, 4 * mostBuffer: mostBuffer} {
		sent := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		clock := startPulse(nil)
		defer clock.stop()
		x := &Exchange{Server: &Server{pulse: clock}, silence: time.Hour, arrivals: make([]time.Duration, gatherAfter+1)}
		conn := &timedConn{Conn: readyConn{from: bytes.NewReader(sent)}, x: x}
		if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) || len(conn.buffer) != want {
			t.Errorf("%d bytes came as %d, %v, through a buffer of %d; want the same bytes through one of %d", size, len(got), err, len(conn.buffer), want)
		}
	}
}

// readyConn never makes its reader wait.
type readyConn struct {
	net.Conn
	from io.Reader
}

func (c readyConn) Read(p []byte) (int, error)    { return c.from.Read(p) }
func (readyConn) SetReadDeadline(time.Time) error { return nil }
