package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"

	"golang.org/x/sys/unix"
)

// process is a child that ends up as an agent: bubblewrap, or the agent itself.
type process struct {
	control *net.UnixConn
	pid     int
	gone    chan struct{} // closed once it is reaped

	mu     sync.Mutex
	exited bool // its id may no longer be signalled

	// Read these only after gone is closed.
	stderr head
	status error
}

// spawn runs argv in a session of its own, with an empty environment, and in
// group unless that is nil.
func spawn(argv []string, attr syscall.SysProcAttr, group *cgroup) (*process, error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	defer self.Close()
	control, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer far.Close()

	attr.Setsid = true
	if group != nil {
		attr.UseCgroupFD, attr.CgroupFD = true, int(group.dir.Fd())
	}
	p := &process{control: control, gone: make(chan struct{})}
	cmd := &exec.Cmd{
		Path:        argv[0],
		Args:        argv,
		Env:         []string{},
		Dir:         "/",
		Stderr:      &p.stderr,
		ExtraFiles:  []*os.File{self, far},
		SysProcAttr: &attr,
		WaitDelay:   time.Second,
	}
	started := make(chan error)
	go p.run(cmd, started)
	if err := <-started; err != nil {
		control.Close()
		return nil, err
	}
	return p, nil
}

func (p *process) run(cmd *exec.Cmd, started chan<- error) {
	// --die-with-parent follows the thread that forked, so that thread is kept
	// from other goroutines, which could end it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		started <- err
		return
	}
	p.pid = cmd.Process.Pid
	started <- nil

	// Until it is reaped, its id still names its process group and no other.
	for errors.Is(unix.Waitid(unix.P_PID, p.pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	p.kill()
	p.mu.Lock()
	p.exited = true
	p.mu.Unlock()
	p.status = cmd.Wait()
	close(p.gone)
}

// kill kills the process and its process group.
func (p *process) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.exited {
		_ = unix.Kill(-p.pid, unix.SIGKILL)
	}
}

// stop tells the agent to end, which it does once all below it are gone, and
// kills it if that takes longer than grace.
func (p *process) stop(grace time.Duration) error {
	p.control.Close()
	if waitFor(p.gone, grace) {
		return nil
	}
	p.kill()
	if waitFor(p.gone, killTimeout) {
		return nil
	}
	return fmt.Errorf("process %d outlived SIGKILL by %v; look for a stuck driver or file system", p.pid, killTimeout)
}

// complaint stops a process whose agent did not answer, and says why it failed.
func (p *process) complaint() string {
	if err := p.stop(time.Second); err != nil {
		return err.Error()
	}
	text := strings.Join(strings.FieldsFunc(string(p.stderr), func(r rune) bool { return !unicode.IsGraphic(r) }), " ")
	switch {
	case text != "":
		return text
	case p.status != nil:
		return p.status.Error()
	}
	return "it exited without a message"
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	const limit = 2048
	*h = append(*h, p[:min(len(p), limit-len(*h))]...)
	return len(p), nil
}
