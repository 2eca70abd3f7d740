package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	// cgroupName holds the supervisor's process id and start time, and a random part.
	cgroupName = "benchrow-%d-%d-%s"
	// staleTimeout is all that a start spends on a stale cgroup whose processes linger.
	staleTimeout = 100 * time.Millisecond
)

// cgroup is a cgroup v2 folder, open and locked. The lock ends with its holder,
// so it tells even a process in another PID namespace that the owner lives.
type cgroup struct {
	path string
	dir  *os.File
}

// ownCgroupPath returns the caller's place in the v2 hierarchy, or "".
func ownCgroupPath() string {
	text, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(text)) {
		if path, ok := strings.CutPrefix(line, "0::"); ok {
			return strings.TrimSuffix(path, "\n")
		}
	}
	return ""
}

// ownCgroupFolder returns the folder of the caller's cgroup. New cgroups go
// below it, so that its limits and filters still apply.
func ownCgroupFolder() (string, error) {
	own := ownCgroupPath()
	mounts, err := procfs.GetMounts()
	if err != nil {
		return "", fmt.Errorf("find the cgroup v2 mount: %w", err)
	}
	for _, m := range mounts {
		if m.FSType == "cgroup2" && within(own, m.Root) && !strings.HasPrefix(own, "/..") {
			return filepath.Join(m.MountPoint, strings.TrimPrefix(own, m.Root)), nil
		}
	}
	return "", errors.New("cgroup v2 is not mounted")
}

func newCgroup() (*cgroup, error) {
	parent, err := ownCgroupFolder()
	if err != nil {
		return nil, err
	}
	_, _ = sweepFolder(parent, staleTimeout) // names never repeat, so what stays is in no one's way
	ticks, _ := startTime(os.Getpid())
	path := filepath.Join(parent, fmt.Sprintf(cgroupName, os.Getpid(), ticks, rand.Text()[:8]))
	if err := os.Mkdir(path, 0o755); err != nil {
		return nil, fmt.Errorf("cannot make a cgroup: %w", errors.Unwrap(err))
	}
	group, err := lockCgroup(path)
	if err != nil {
		os.Remove(path)
		return nil, fmt.Errorf("cannot lock a new cgroup: %w", err)
	}
	return group, nil
}

func lockCgroup(path string) (*cgroup, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		dir.Close()
		return nil, err
	}
	return &cgroup{path: path, dir: dir}, nil
}

// folders lists the cgroup and any below it, the deepest first.
func (g *cgroup) folders() []string {
	var folders []string
	_ = filepath.WalkDir(g.path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			folders = append(folders, path)
		}
		return nil
	})
	slices.Reverse(folders)
	return folders
}

func (g *cgroup) pids() ([]int, error) {
	pids, err := readPIDs(filepath.Join(g.path, "cgroup.procs"))
	if err != nil {
		return nil, fmt.Errorf("list the sandbox's processes: %w", err)
	}
	for _, folder := range g.folders() {
		if folder != g.path {
			more, _ := readPIDs(filepath.Join(folder, "cgroup.procs")) // it may be gone by now
			pids = append(pids, more...)
		}
	}
	return pids, nil
}

// remove kills what is in the cgroup and removes it, and with it the IP filter.
func (g *cgroup) remove(timeout time.Duration) error {
	defer g.dir.Close()
	for deadline := time.Now().Add(timeout); ; time.Sleep(2 * time.Millisecond) {
		err := unix.Rmdir(g.path)
		if err == nil || errors.Is(err, unix.ENOENT) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return fmt.Errorf("remove cgroup %s: %w", g.path, err)
		}
		if os.WriteFile(filepath.Join(g.path, "cgroup.kill"), []byte("1"), 0) != nil { // before Linux 5.14
			pids, _ := g.pids()
			for _, pid := range pids {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		for _, folder := range g.folders() {
			_ = unix.Rmdir(folder)
		}
	}
}

func sweep() ([]string, error) {
	if parent, err := ownCgroupFolder(); err == nil {
		return sweepFolder(parent, killTimeout)
	}
	return nil, nil // where there are no cgroups, none are left over
}

func sweepFolder(parent string, timeout time.Duration) (removed []string, err error) {
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		path := filepath.Join(parent, entry.Name())
		if !entry.IsDir() || !abandoned(path) {
			continue
		}
		group, lockErr := lockCgroup(path)
		if lockErr != nil {
			continue // its supervisor lives, or another sweep has it
		}
		if removeErr := group.remove(timeout); removeErr != nil {
			err = errors.Join(err, removeErr)
			continue
		}
		removed = append(removed, path)
	}
	return removed, err
}

// abandoned reports whether path is a cgroup that this package made for this
// user, and whose name is not that of a running process. The name protects a
// cgroup in the moment before it is locked.
func abandoned(path string) bool {
	var pid int
	var ticks uint64
	var random string
	name := filepath.Base(path)
	if _, err := fmt.Sscanf(name, cgroupName, &pid, &ticks, &random); err != nil || len(random) != 8 {
		return false
	}
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || int(stat.Uid) != os.Geteuid() {
		return false
	}
	started, running := startTime(pid)
	return !running || started != ticks
}
