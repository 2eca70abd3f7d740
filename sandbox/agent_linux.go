package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// agentArg, as the only argument, turns any importer into the agent.
	agentArg = "benchrow-sandbox-agent"
	// agentPath is the agent's program: a descriptor needs no mount, so it works
	// for a binary under /tmp, or one that has been deleted.
	agentPath = "/proc/self/fd/3"
	controlFD = 4

	dialTimeout = 30 * time.Second
)

func init() {
	if len(os.Args) != 2 || os.Args[1] != agentArg {
		return
	}
	status := 0
	if err := runAgent(); err != nil {
		fmt.Fprintln(os.Stderr, agentArg+":", err)
		status = 1
	}
	// Under the race detector, os.Exit would first sleep for a second.
	syscall.Exit(status)
}

// agent is the parent of the payload and adopts its orphans: as process 1 under
// bubblewrap, and as a subreaper without it.
type agent struct {
	// mu is held to reap and to signal, so no signal can go to a reused id.
	mu      sync.Mutex
	payload int // 0 before it starts and after it is reaped
	closing bool
	ended   chan syscall.WaitStatus
}

// runAgent serves calls until the supervisor closes the control socket or dies,
// and then kills everything that it started.
func runAgent() error {
	// The payload has the agent's user id. This keeps it from tracing the agent,
	// and out of the agent's memory and descriptors in /proc.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if err := closeAllOnExec(); err != nil {
		return err
	}
	// Caught, not ignored: the payload would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGPIPE)
	control, err := unixConn(os.NewFile(controlFD, "control"))
	if err != nil {
		return fmt.Errorf("no control socket (this mode is for internal use): %w", err)
	}
	a := &agent{ended: make(chan syscall.WaitStatus, 1)}
	a.accept(control)
	a.killAll()
	return nil
}

// accept takes calls for as long as the control socket lasts.
func (a *agent) accept(control *net.UnixConn) {
	for {
		env, err := receiveFiles(control)
		if err != nil {
			return
		}
		for _, f := range env.files {
			go a.serve(f)
		}
	}
}

// closeAllOnExec keeps from the payload every descriptor that the agent was
// given, including any that the supervisor's own parent leaked.
func closeAllOnExec() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// serve answers one call. A reply that cannot be sent has no one waiting for it.
func (a *agent) serve(f *os.File) {
	conn, err := unixConn(f)
	if err != nil {
		return
	}
	defer conn.Close()
	var req request
	env, err := receive(conn, &req)
	if err != nil {
		return
	}
	var rep reply
	var passed []syscall.Conn
	switch req.Op {
	case opInspect:
		rep = inspect()
	case opLoopback:
		rep.Checks = []Check{loopbackControl()}
	case opProbeFilter:
		rep = probeFilterInside(req.Namespace)
	case opDial:
		dialled, err := net.DialTimeout(req.Network, req.Addr, dialTimeout)
		rep = failure(err)
		if tcp, ok := dialled.(*net.TCPConn); ok {
			defer tcp.Close()
			passed = append(passed, tcp)
		}
	case opStart:
		rep = a.start(req, env.files)
	case opWait:
		rep.Status = a.wait()
	case opTerminate:
		a.terminate()
	case opKill:
		a.killAll()
	}
	env.close()
	_ = send(conn, rep, passed...)
}

func (a *agent) start(req request, output []*os.File) reply {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closing || len(output) != 2 {
		return failure(errors.New("the agent cannot start a payload now"))
	}
	for _, n := range req.Needs {
		if err := unix.Access(n.Path, n.Mode); err != nil {
			return reply{Err: fmt.Sprintf("%s cannot be used in the sandbox: %v; its permissions and those of the folders "+
				"above it must admit user %d (in the sandbox, not even root overrides them)", n.Path, err, os.Getuid())}
		}
	}
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread, so this one never ends.
		runtime.LockOSThread()
		var err error
		a.payload, err = syscall.ForkExec(req.Program, req.Argv, &syscall.ProcAttr{
			Dir:   req.Dir,
			Env:   req.Env,
			Files: []uintptr{os.Stdin.Fd(), output[0].Fd(), output[1].Fd()},
			Sys:   &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL},
		})
		started <- err
		select {}
	}()
	rep := failure(<-started)
	rep.PID = a.payload
	return rep
}

// wait starts reaping and returns the payload's status. Until it is called, even
// a payload that ended at once stays in /proc for the supervisor to find.
func (a *agent) wait() syscall.WaitStatus {
	died := make(chan os.Signal, 1)
	signal.Notify(died, unix.SIGCHLD)
	go func() {
		for {
			a.mu.Lock()
			a.reap()
			a.mu.Unlock()
			<-died
		}
	}()
	return <-a.ended
}

// reap collects every child that has ended, and reports whether any is left.
func (a *agent) reap() (left bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case pid <= 0:
			return err == nil
		case pid == a.payload:
			a.payload = 0
			a.ended <- status
		}
	}
}

func (a *agent) terminate() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.payload > 0 {
		_ = unix.Kill(a.payload, unix.SIGTERM)
	}
}

// killAll kills the agent's children until it has none. The children of each one
// killed become the agent's own, so the loop works down the whole tree.
func (a *agent) killAll() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closing = true
	for pause := 200 * time.Microsecond; a.reap(); pause = min(2*pause, 20*time.Millisecond) {
		for _, pid := range children(os.Getpid()) {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		time.Sleep(pause)
	}
}
