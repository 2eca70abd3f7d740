package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// Marks after a path that no longer leads to the file that a process has.
const (
	deletedMark = " (deleted)" // the kernel's own
	foreignMark = " (in another mount namespace)"
)

// Reachable reports whether a path from [Mapped] or [Executable] leads to the
// file that the process has. If not, the path ends in " (deleted)" or " (in
// another mount namespace)", and pinning it gives an error that says so.
func Reachable(path string) bool {
	return !strings.HasSuffix(path, deletedMark) && !strings.HasSuffix(path, foreignMark)
}

func procFS() (procfs.FS, error) {
	if runtime.GOOS != "linux" {
		return procfs.FS{}, fmt.Errorf("processes can be inspected only on Linux: %w", errors.ErrUnsupported)
	}
	return procfs.NewDefaultFS()
}

// inspect reads one fact of a process.
func inspect[T any](pid int, read func(procfs.Proc) (T, error)) (value T, err error) {
	proc, err := procFS()
	if err != nil {
		return value, err
	}
	p, err := proc.Proc(pid)
	if err == nil {
		value, err = read(p)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("process %d can be inspected only by its own user or root: %w", pid, err)
	case err != nil:
		err = fmt.Errorf("process %d: %w", pid, err)
	}
	return value, err
}

// markForeign marks a path at which the process and we see different files.
func markForeign(pid int, path string) string {
	theirs, err := os.Stat(fmt.Sprintf("/proc/%d/root%s", pid, path))
	if err != nil {
		return path
	}
	if ours, err := os.Stat(path); err != nil || !os.SameFile(ours, theirs) {
		return path + foreignMark
	}
	return path
}

// Mapped returns the executables and shared libraries that the processes have
// mapped, sorted; see [Reachable] for those deleted or replaced since. Processes
// that have ended are passed over, unless all have. It needs Linux.
func Mapped(pids []int) ([]string, error) {
	var paths []string
	for _, pid := range pids {
		maps, err := inspect(pid, func(procfs.Proc) ([]byte, error) {
			// procfs's own parser squeezes the spaces in a path.
			return os.ReadFile(procPath(pid, "maps"))
		})
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, path := range mappedCode(string(maps)) {
			paths = append(paths, markForeign(pid, path))
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("none of the processes %v is running", pids)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// mappedCode picks the files with executable pages from /proc/PID/maps.
func mappedCode(maps string) []string {
	var paths []string
	for line := range strings.Lines(maps) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
		if len(fields) < 6 || !strings.Contains(fields[1], "x") {
			continue
		}
		path := strings.ReplaceAll(strings.TrimLeft(fields[5], " "), `\012`, "\n")
		under := func(prefix string) bool { return strings.HasPrefix(path, prefix) }
		memory := under("/memfd:") || under("/SYSV") || under("/anon_hugepage") || under("/dev/") && !under("/dev/shm/")
		if under("/") && !memory {
			paths = append(paths, path)
		}
	}
	return paths
}

// Executable returns the path of a process's program; see [Reachable]. It needs Linux.
func Executable(pid int) (string, error) {
	return inspect(pid, func(procfs.Proc) (string, error) {
		path, err := os.Readlink(procPath(pid, "exe"))
		if err != nil {
			return "", err
		}
		return markForeign(pid, path), nil
	})
}

// CommandLine returns a process's arguments, its name first. It needs Linux.
func CommandLine(pid int) ([]string, error) { return inspect(pid, procfs.Proc.CmdLine) }

// Environ returns the KEY=value pairs that a process started with. They can hold
// secrets, so record only those you know. It needs Linux.
func Environ(pid int) ([]string, error) { return inspect(pid, procfs.Proc.Environ) }

// Descendants returns the children of a process, their children and so on,
// sorted, without the process itself. It finds none except on Linux.
func Descendants(pid int) []int {
	proc, err := procFS()
	if err != nil {
		return nil
	}
	all, _ := proc.AllProcs()
	children := map[int][]int{}
	for _, p := range all {
		if st, err := p.Stat(); err == nil && p.PID != pid {
			children[st.PPID] = append(children[st.PPID], p.PID)
		}
	}
	found := slices.Clone(children[pid])
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	slices.Sort(found)
	return found
}

// Listener returns the process that listens on a TCP port at a loopback or
// wildcard address. Of a server and the children that share its socket, it
// returns the server; unrelated listeners on one port are an error. It needs
// Linux, and sends nothing.
func Listener(port int) (pid int, err error) {
	proc, err := procFS()
	if err != nil {
		return 0, err
	}
	listening, err := listeners(proc, port)
	if err != nil {
		return 0, err
	}
	var sockets []string
	for _, s := range listening {
		sockets = append(sockets, fmt.Sprintf("socket:[%d]", s.Inode))
	}
	all, err := proc.AllProcs()
	if err != nil {
		return 0, err
	}
	var owners []int
	for _, p := range all {
		targets, _ := p.FileDescriptorTargets()
		if slices.ContainsFunc(targets, func(t string) bool { return slices.Contains(sockets, t) }) {
			owners = append(owners, p.PID)
		}
	}
	if len(owners) == 0 {
		return 0, fmt.Errorf("the process on port %d can be identified only by its own user or root: %w", port, fs.ErrPermission)
	}
	if len(owners) > 1 {
		owners = slices.DeleteFunc(owners, func(pid int) bool { return pid == 1 }) // socket activation
	}
	for _, owner := range owners {
		family := append(Descendants(owner), owner)
		if !slices.ContainsFunc(owners, func(pid int) bool { return !slices.Contains(family, pid) }) {
			return owner, nil
		}
	}
	return 0, fmt.Errorf("processes %v all listen on port %d: say which one is the server", owners, port)
}
