//go:build unix

package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// kin is a process group, and the descendants that were seen to leave it. The group's leader is a
// shell that kills it when the caller's end of a pipe closes, so even a killed caller leaves nothing there.
type kin struct {
	keeper *exec.Cmd
	leash  io.Closer
	seen   map[int]uint64 // the start times of the members, since an id alone may be reused
}

// relative is a process that runs.
type relative struct {
	pid, parent, group int
	started            uint64
}

func startKin(cmd *exec.Cmd) (_ *kin, err error) {
	k := &kin{keeper: exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read line; kill -s KILL 0`)}
	k.keeper.Env, k.keeper.Dir, k.keeper.SysProcAttr = []string{}, "/", &syscall.SysProcAttr{Setpgid: true}
	if k.leash, err = k.keeper.StdinPipe(); err == nil {
		err = k.keeper.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the shell that ends the payload with its caller: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: k.keeper.Process.Pid}
	if err := cmd.Start(); err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *kin) pids() (pids []int, _ error) {
	all, err := processTable()
	if err != nil {
		return nil, err
	}
	group, members := k.keeper.Process.Pid, map[int]uint64{}
	for found := true; found; {
		found = false
		for _, p := range all {
			_, listed := members[p.pid]
			_, child := members[p.parent]
			started, seen := k.seen[p.pid]
			if !listed && p.pid != group && (p.group == group || child || seen && started == p.started) {
				members[p.pid], pids, found = p.started, append(pids, p.pid), true
			}
		}
	}
	k.seen = members
	return pids, nil
}

// kill can name the group safely, since its leader is not reaped before close.
func (k *kin) kill(pids []int) {
	_ = unix.Kill(-k.keeper.Process.Pid, unix.SIGKILL)
	for _, pid := range pids {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
}

func (k *kin) close() {
	k.leash.Close()
	_ = k.keeper.Wait() // it always ends by a kill
}

func askToEnd(p *os.Process) error { return p.Signal(unix.SIGTERM) }

func exitOf(status syscall.WaitStatus) Exit {
	if signal := status.Signal(); status.Signaled() {
		return Exit{Signal: cmp.Or(unix.SignalName(signal), fmt.Sprintf("SIG%d", int(signal)))}
	}
	return Exit{Code: new(status.ExitStatus())}
}
