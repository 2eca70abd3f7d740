package runner

import (
	"errors"
	"net"
	"os"
	"time"
)

const (
	// A reply of more chunks than this is gathered for a while before it is parsed.
	gatherAfter = 16
	gatherFor   = 150 * time.Millisecond
	// The buffer doubles, from the least to the most, each time that it fills.
	leastBuffer, mostBuffer = 16 << 10, 128 << 10
	// arrivalBytes is the most that shares one time.
	arrivalBytes = 32 << 10
)

// timedConn notes when bytes arrive, before anything parses them. Waking a
// parser for every chunk costs as much as the reading does, so in a long reply
// it gathers arrivals, and then hands them over one by one, each with its own time.
type timedConn struct {
	net.Conn
	x *Exchange

	buffer  []byte
	used    int
	batch   []arrival // what the buffer holds
	pending []arrival // the rest of that
	ended   error     // what follows the pending arrivals
}

type arrival struct {
	data []byte
	at   time.Time
}

func (c *timedConn) Read(p []byte) (int, error) {
	if c.x.failed != nil {
		return 0, c.x.failed
	}
	if len(c.pending) == 0 && c.ended == nil {
		c.ended = c.gather()
		c.pending = c.batch
	}
	if len(c.pending) == 0 {
		if errors.Is(c.ended, errSilent) {
			c.x.failed = errSilent
		}
		return 0, c.ended
	}
	next := &c.pending[0]
	n := copy(p, next.data)
	c.x.read = next.at
	if next.data = next.data[n:]; len(next.data) == 0 {
		c.pending = c.pending[1:]
	}
	return n, nil
}

// gather waits for one arrival, and in a long reply for those that follow it soon.
func (c *timedConn) gather() error {
	if c.used == len(c.buffer) && c.used < mostBuffer {
		c.buffer = make([]byte, max(2*c.used, leastBuffer))
	}
	c.used, c.batch = 0, c.batch[:0]
	if err := c.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	stop := c.x.pulse.afterFunc(c.x.wait(), func() { _ = c.SetReadDeadline(time.Now()) }) // it fails only on a closed connection
	err := c.receive()
	stop()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errSilent
	}
	if err != nil || len(c.x.arrivals) <= gatherAfter {
		return err
	}
	// Moving a deadline wakes another thread, so it is not moved for every chunk.
	for err = c.SetReadDeadline(time.Now().Add(gatherFor)); err == nil && c.used < len(c.buffer); {
		err = c.receive()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return err
}

// receive adds one arrival to the batch.
func (c *timedConn) receive() error {
	free := c.buffer[c.used:]
	n, err := c.Conn.Read(free[:min(len(free), arrivalBytes)])
	if n > 0 {
		now := time.Now()
		c.used, c.batch = c.used+n, append(c.batch, arrival{free[:n], now})
		c.x.pulse.heard(now)
	}
	return err
}
