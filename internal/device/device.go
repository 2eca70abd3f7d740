// Package device tells from a process's open files that it cannot be using a GPU.
package device

import (
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
)

// NoneOpen reports whether processes are known to have no device open
// that could be a GPU, of any maker.
func NoneOpen(pids []int) bool {
	harmless := []string{"null", "zero", "random", "urandom", "tty", "pts", "ptmx", "console", "shm"}
	for _, pid := range pids {
		targets, err := identity.OpenFiles(pid)
		if err != nil {
			return false
		}
		for _, target := range targets {
			if device, ok := strings.CutPrefix(target, "/dev/"); ok && !slices.ContainsFunc(harmless, func(name string) bool { return strings.HasPrefix(device, name) }) {
				return false
			}
		}
	}
	return len(pids) > 0
}
