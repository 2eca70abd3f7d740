package sweep

import "syscall"

// ownGroup keeps the terminal's Ctrl-C from an arm, which hears of it from the
// sweep, and ends the arm if the sweep is killed.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
