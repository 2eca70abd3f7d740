package identity

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

func procPath(pid int, parts ...string) string {
	return filepath.Join(append([]string{"/proc", strconv.Itoa(pid)}, parts...)...)
}

// WorkDir returns a process's working folder. It needs Linux.
func WorkDir(pid int) (string, error) {
	return inspect(pid, func(procfs.Proc) (string, error) { return os.Readlink(procPath(pid, "cwd")) })
}

// PathIn gives our path to the file that a process knows by name. In a
// container the same name may be another file. It needs Linux.
func PathIn(pid int, name string) string {
	if !filepath.IsAbs(name) {
		dir, _ := WorkDir(pid) // without it, no file is found
		name = filepath.Join("/", dir, name)
	}
	if Reachable(markForeign(pid, name)) {
		return name
	}
	return procPath(pid, "root", name)
}

// OpenFiles returns what a process has open: paths, and names such as socket:[7]. It needs Linux.
func OpenFiles(pid int) ([]string, error) {
	// procfs's own list takes a descriptor that it may not read for none.
	return inspect(pid, func(procfs.Proc) (targets []string, err error) {
		entries, err := os.ReadDir(procPath(pid, "fd"))
		for _, entry := range entries {
			if target, err := os.Readlink(procPath(pid, "fd", entry.Name())); err == nil {
				targets = append(targets, target)
			} else if !os.IsNotExist(err) {
				return nil, err
			}
		}
		return targets, err
	})
}

// CheckUnchanged fails for a file that was written or replaced after a process
// started, and so cannot be the one which it loaded. It needs Linux.
func CheckUnchanged(pid int, files []File) error {
	stat, err := inspect(pid, procfs.Proc.Stat)
	if err != nil {
		return err
	}
	start, startErr := stat.StartTime()
	mappings, err := os.ReadFile(procPath(pid, "maps"))
	if err := cmp.Or(startErr, err); err != nil {
		return err
	}
	started := time.Unix(int64(start)+2, 0) // the kernel gives its own start in whole seconds
	for _, f := range files {
		info, err := os.Stat(f.Path)
		if err != nil {
			return err
		}
		real, _ := filepath.EvalSymlinks(f.Path)
		if info.ModTime().After(started) || strings.Contains(string(mappings), " "+real+deletedMark+"\n") {
			return fmt.Errorf("%s was changed after the server started, so it is not the file that was loaded; start the server again", f.Path)
		}
	}
	return nil
}
