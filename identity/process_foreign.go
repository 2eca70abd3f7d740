package identity

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
)

// listeners lists the sockets that listen on a TCP port at a loopback or wildcard address.
func listeners(proc procfs.FS, port int) (procfs.NetTCP, error) {
	v4, err := proc.NetTCP() //nolint:staticcheck // Netlink is faster, but this is read once.
	if err != nil {
		return nil, err
	}
	v6, _ := proc.NetTCP6() //nolint:staticcheck // As above. The file is absent where IPv6 is off.
	const listening = 0x0a
	var found procfs.NetTCP
	for _, s := range append(v4, v6...) {
		if s.St == listening && s.LocalPort == uint64(port) && (s.LocalAddr.IsLoopback() || s.LocalAddr.IsUnspecified()) {
			found = append(found, s)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("nothing on this machine listens on loopback port %d", port)
	}
	return found, nil
}

// LikelyListener stands in for [Listener] where the socket is another user's. It returns
// that user's one process whose command line is accepted, and fails if there are more. It needs Linux.
func LikelyListener(port int, accepts func(args []string) bool) (pid int, err error) {
	proc, err := procFS()
	if err != nil {
		return 0, err
	}
	sockets, err := listeners(proc, port)
	if err != nil {
		return 0, err
	}
	all, err := proc.AllProcs()
	if err != nil {
		return 0, err
	}
	var found []int
	for _, p := range all {
		if args, _ := p.CmdLine(); len(args) > 0 && accepts(args) {
			if status, err := p.NewStatus(); err == nil && status.UIDs[1] == sockets[0].UID {
				found = append(found, p.PID)
			}
		}
	}
	if len(found) != 1 {
		return 0, fmt.Errorf("port %d belongs to the user %d, who has %d such servers: say which process it is", port, sockets[0].UID, len(found))
	}
	return found[0], nil
}

// NamedProgram stands in for [Executable] where the process is another user's. It returns the program that its
// command line names, if that is a whole path, outside a container, to a file not written since it started. It needs Linux.
func NamedProgram(pid int) (string, error) {
	return inspect(pid, func(p procfs.Proc) (string, error) {
		args, argsErr := p.CmdLine()
		status, statusErr := p.NewStatus()
		stat, statErr := p.Stat()
		start, startErr := stat.StartTime()
		if err := cmp.Or(argsErr, statusErr, statErr, startErr); err != nil {
			return "", err
		}
		if len(args) == 0 || !filepath.IsAbs(args[0]) || len(status.NSpids) > 1 {
			return "", errors.New("its command line gives no path to its program that holds here")
		}
		path, err := filepath.EvalSymlinks(args[0])
		if err != nil {
			return "", err
		}
		if info, err := os.Stat(path); err != nil || time.Unix(0, statOf(info).ctimeNS).After(time.Unix(int64(start)+2, 0)) {
			return "", fmt.Errorf("%s was changed after it started", path)
		}
		return path, nil
	})
}
