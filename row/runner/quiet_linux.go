//go:build !race

package runner

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// quietConn reads without telling Go's scheduler, which is sound because the
// socket never blocks. An ordinary read wakes the runtime's monitor thread for
// every chunk, and that doubles the CPU time that a stream takes from the engine.
type quietConn struct {
	net.Conn
	raw syscall.RawConn

	// The read under way, which is kept here so that none allocates.
	try   func(fd uintptr) (done bool)
	into  []byte
	n     uintptr
	errno syscall.Errno
}

func quiet(conn net.Conn) net.Conn {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			c := &quietConn{Conn: conn, raw: raw}
			c.try = c.readOnce
			return c
		}
	}
	return conn
}

func (c *quietConn) readOnce(fd uintptr) (done bool) {
	for c.errno = syscall.EINTR; c.errno == syscall.EINTR; {
		c.n, _, c.errno = syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&c.into[0])), uintptr(len(c.into)))
	}
	return c.errno != syscall.EAGAIN
}

// Read is for one goroutine at a time.
func (c *quietConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.into = p
	err := c.raw.Read(c.try)
	c.into = nil
	switch {
	case err != nil:
		return 0, err
	case c.errno != 0:
		return 0, os.NewSyscallError("read", c.errno)
	case c.n == 0:
		return 0, io.EOF
	}
	return int(c.n), nil
}
