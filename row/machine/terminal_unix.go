//go:build unix

package machine

import (
	"os"

	"golang.org/x/sys/unix"
)

// inForeground reports whether the keys of a terminal signal this process's group.
func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	ours, _ := unix.Getpgid(0) // it cannot fail for the caller itself
	return err == nil && group == ours
}
