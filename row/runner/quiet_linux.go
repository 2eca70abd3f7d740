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
}

func quiet(conn net.Conn) net.Conn {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return quietConn{conn, raw}
		}
	}
	return conn
}

func (c quietConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	var n uintptr
	var errno syscall.Errno
	err := c.raw.Read(func(fd uintptr) bool {
		for errno = syscall.EINTR; errno == syscall.EINTR; {
			n, _, errno = syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)))
		}
		return errno != syscall.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		return 0, os.NewSyscallError("read", errno)
	case n == 0:
		return 0, io.EOF
	}
	return int(n), nil
}
