//go:build !linux

package sweep

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// leftovers is nothing here, where no process can adopt the orphans of a before-command.
type leftovers struct{}

func (*leftovers) end() {}

func (*leftovers) shell(ctx context.Context, script, dir string, env []string, log *os.File) error {
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, log, log
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	return cmd.Run()
}

// ownGroup leaves an arm in the terminal's group: here nothing else would end it with the sweep.
func ownGroup() *syscall.SysProcAttr { return nil }
