//go:build !linux

package sweep

import "syscall"

// ownGroup leaves an arm in the terminal's group: here nothing else would end it with the sweep.
func ownGroup() *syscall.SysProcAttr { return nil }
