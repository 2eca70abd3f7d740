package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// The supervisor and the agent share one control socket. To make a call, the
// supervisor sends over it one end of a fresh socket pair, which then carries
// one request and one reply. Calls therefore need no ids and never wait for each
// other, and the end of the control socket tells the agent that it is orphaned.

type op int

const (
	opInspect op = iota + 1
	opLoopback
	opProbeFilter
	opDial
	opStart
	opWait
	opTerminate
	opKill
)

type request struct {
	Op            op
	Network, Addr string   // opDial
	Namespace     string   // opProbeFilter: the supervisor's network namespace
	Program, Dir  string   // opStart, which comes with the files for stdout and stderr
	Argv, Env     []string // opStart
	Needs         []need   // opStart
}

// need is a path that the payload must be able to use.
type need struct {
	Path string
	Mode uint32 // as for access(2)
}

type reply struct {
	Err    string
	Errno  syscall.Errno
	View   view               // opInspect, opProbeFilter
	Checks []Check            // opLoopback, opProbeFilter
	PID    int                // opStart: in the agent's PID namespace
	Status syscall.WaitStatus // opWait
}

// envelope is what travels beside a message.
type envelope struct {
	files  []*os.File
	sender int // process id, in the receiver's PID namespace
}

func (e envelope) close() {
	for _, f := range e.files {
		f.Close()
	}
}

const (
	maxMessageBytes = 16 << 20 // well above the kernel's usual limit on arguments and environment
	maxFiles        = 2
)

var errAgentGone = errors.New("the sandbox is gone")

// socketPair returns a connection that learns who writes to it, and its far end.
func socketPair() (*net.UnixConn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	credErr := unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1)
	far := os.NewFile(uintptr(fds[1]), "channel")
	near, err := unixConn(os.NewFile(uintptr(fds[0]), "channel"))
	if err == nil && credErr != nil {
		near.Close()
		err = os.NewSyscallError("setsockopt", credErr)
	}
	if err != nil {
		far.Close()
		return nil, nil, err
	}
	return near, far, nil
}

// unixConn turns a file into a connection, and closes the file.
func unixConn(f *os.File) (*net.UnixConn, error) {
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		conn.Close()
		return nil, errors.New("not a unix socket")
	}
	return unixConn, nil
}

// sendFiles writes one byte that carries the files. They stay open.
func sendFiles(conn *net.UnixConn, files ...syscall.Conn) error {
	var fds []int
	for _, f := range files {
		raw, err := f.SyscallConn()
		if err != nil {
			return err
		}
		if err := raw.Control(func(fd uintptr) { fds = append(fds, int(fd)) }); err != nil {
			return err
		}
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, rights, nil)
	return err
}

// receiveFiles reads what sendFiles wrote. The files are close-on-exec.
func receiveFiles(conn *net.UnixConn) (envelope, error) {
	var env envelope
	oob := make([]byte, unix.CmsgSpace(4*maxFiles)+unix.CmsgSpace(unix.SizeofUcred))
	n, oobn, _, _, err := conn.ReadMsgUnix(make([]byte, 1), oob)
	if err != nil {
		return env, err
	}
	if n == 0 {
		return env, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(oob[:oobn])
	for _, m := range messages {
		if cred, err := unix.ParseUnixCredentials(&m); err == nil {
			env.sender = int(cred.Pid)
		} else if fds, err := unix.ParseUnixRights(&m); err == nil {
			for _, fd := range fds {
				env.files = append(env.files, os.NewFile(uintptr(fd), "passed"))
			}
		}
	}
	return env, err
}

func send(conn *net.UnixConn, message any, files ...syscall.Conn) error {
	if err := sendFiles(conn, files...); err != nil {
		return err
	}
	return gob.NewEncoder(conn).Encode(message)
}

func receive(conn *net.UnixConn, message any) (envelope, error) {
	env, err := receiveFiles(conn)
	if err == nil {
		err = gob.NewDecoder(io.LimitReader(conn, maxMessageBytes)).Decode(message)
	}
	if err != nil {
		env.close()
		return envelope{}, err
	}
	return env, nil
}

// call makes one request of the agent at the far end of control. The caller owns
// the files in the envelope.
func call(ctx context.Context, control *net.UnixConn, req request, files ...syscall.Conn) (reply, envelope, error) {
	var rep reply
	var env envelope
	if err := ctx.Err(); err != nil {
		return rep, env, err
	}
	conn, far, err := socketPair()
	if err != nil {
		return rep, env, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	err = sendFiles(control, far)
	far.Close()
	if err == nil {
		err = send(conn, req, files...)
	}
	if err == nil {
		env, err = receive(conn, &rep)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	case err != nil:
		// The cause is only quoted: an EOF here must not look like the engine's.
		err = fmt.Errorf("%w (%s)", errAgentGone, err.Error())
	case rep.Errno != 0:
		err = rep.Errno
	case rep.Err != "":
		err = errors.New(rep.Err)
	}
	return rep, env, err
}

// failure is the reply that reports err, which may be nil.
func failure(err error) reply {
	if err == nil {
		return reply{}
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return reply{Err: err.Error(), Errno: errno}
}
