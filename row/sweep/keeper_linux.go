package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A before-command stays in the terminal's process group, so that sudo can ask
// for a password, and so cannot be signalled as a group. It runs under a keeper
// instead: this same program, which adopts its orphans and ends them all once
// its standard input closes. That happens however the sweep ends.

const (
	keeperArg = "benchrow-before-command"
	// grace is the time from SIGTERM to SIGKILL.
	grace = 3 * time.Second
)

func init() {
	if len(os.Args) == 3 && os.Args[1] == keeperArg {
		keep(os.Args[2])
		syscall.Exit(0) // under the race detector, os.Exit would first sleep for a second
	}
}

// leftovers are the keepers of a sweep. Each lives as long as anything that its command started.
type leftovers struct {
	lifelines []io.Closer
	keepers   sync.WaitGroup
}

// end ends all that the before-commands left running, and waits for that.
func (l *leftovers) end() {
	for _, lifeline := range l.lifelines {
		lifeline.Close()
	}
	l.keepers.Wait()
}

// shell runs a script until it or ctx ends.
func (l *leftovers) shell(ctx context.Context, script, dir string, env []string, log *os.File) error {
	outcome, keepersEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer outcome.Close()
	keeper := exec.Command("/proc/self/exe", keeperArg, script)
	keeper.Dir, keeper.Env, keeper.Stdout, keeper.Stderr, keeper.ExtraFiles = dir, env, log, log, []*os.File{keepersEnd}
	lifeline, err := keeper.StdinPipe()
	if err == nil {
		err = keeper.Start()
	}
	if keepersEnd.Close(); err != nil {
		return err
	}
	l.lifelines = append(l.lifelines, lifeline)
	l.keepers.Go(func() { _ = keeper.Wait() }) // all that it has to say comes through the pipe
	defer context.AfterFunc(ctx, func() { lifeline.Close() })()

	switch said, _ := io.ReadAll(outcome); string(said) {
	case describe(0):
		return context.Cause(ctx)
	case "":
		return errors.New("it was stopped")
	default:
		return errors.New(string(said))
	}
}

func describe(status unix.WaitStatus) string {
	if status.Signaled() {
		return fmt.Sprint("signal: ", status.Signal())
	}
	return fmt.Sprint("exit status ", status.ExitStatus())
}

// keep is the keeper. It says on descriptor 3 how the shell ended.
func keep(script string) {
	syscall.CloseOnExec(3)
	outcome := os.NewFile(3, "outcome")
	stop := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // under nohup, the shell must ignore it too
			signal.Notify(stop, s)
		}
	}
	shell := exec.Command("sh", "-ec", script)
	shell.Stdout, shell.Stderr = os.Stdout, os.Stderr
	err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		fmt.Fprint(outcome, err)
		return
	}
	_ = unix.Setpgid(0, 0) // to outlive a SIGKILL of the sweep's whole group

	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop <- syscall.SIGTERM
	}()
	childless := make(chan struct{})
	go func() {
		defer close(childless)
		for {
			var status unix.WaitStatus
			switch pid, err := unix.Wait4(-1, &status, 0, nil); {
			case errors.Is(err, unix.ECHILD):
				return
			case pid == shell.Process.Pid:
				fmt.Fprint(outcome, describe(status))
				outcome.Close()
			}
		}
	}()
	select {
	case <-childless:
	case <-stop:
		endDescendants(childless)
	}
}

// endDescendants gives up on those that are another user's, or stuck in the kernel.
func endDescendants(childless <-chan struct{}) {
	gone := func(wait time.Duration) bool {
		select {
		case <-childless:
			return true
		case <-time.After(wait):
			return false
		}
	}
	signalDescendants(unix.SIGTERM)
	signalDescendants(unix.SIGCONT)
	if gone(grace) {
		return
	}
	for range 20 { // one may fork while they are listed
		if signalDescendants(unix.SIGKILL); gone(50 * time.Millisecond) {
			return
		}
	}
}

func signalDescendants(s unix.Signal) {
	children := map[int][]int{}
	all, _ := procfs.AllProcs() // the keeper itself was started through /proc
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p.PID)
		}
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		_ = unix.Kill(queue[0], s)
		queue = append(queue, children[queue[0]]...)
		delete(children, queue[0])
	}
}

// ownGroup keeps the terminal's Ctrl-C from an arm, which hears of it from the
// sweep, and ends the arm if the sweep is killed.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
