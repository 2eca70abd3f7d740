package program

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// Arm finds an arm. It prefers the program that was installed with this one, and so is of the same version.
func Arm(name string) (string, error) {
	if self, err := os.Executable(); err == nil && filepath.Base(name) == name {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is neither beside this program nor on PATH; install it", name)
	}
	return filepath.Abs(path)
}

// AskToClose asks an arm to close its row in order. Slurm and systemd signal
// the arm too, and it takes a later SIGINT or SIGTERM as the order to die at
// once. So theirs gets a head start, and ours is SIGHUP, which never counts as a second.
func AskToClose(p *os.Process) error {
	time.Sleep(200 * time.Millisecond)
	switch {
	case runtime.GOOS == "windows":
		return p.Kill()
	case signal.Ignored(syscall.SIGHUP):
		return p.Signal(syscall.SIGTERM)
	}
	return p.Signal(syscall.SIGHUP)
}
