package llamacpp

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
)

// process is a llama-server that somebody else started on this machine.
type process struct {
	pid     int
	program string
	args    arguments
}

// identify returns nil unless the process is llama.cpp itself, and not a proxy or a tunnel.
func identify(pid int) *process {
	program, err := identity.Executable(pid)
	words, _ := identity.CommandLine(pid)
	if err != nil || len(words) == 0 {
		return nil
	}
	mapped, _ := identity.Mapped([]int{pid}) // a static build is known by its name
	if !slices.ContainsFunc(append(mapped, program), func(path string) bool {
		name := filepath.Base(path)
		return strings.HasPrefix(name, "llama-server") || strings.HasPrefix(name, "libllama.")
	}) {
		return nil
	}
	env := map[string]string{}
	pairs, _ := identity.Environ(pid) // readable wherever the program is
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return &process{pid: pid, program: program, args: newArguments(words[1:], env)}
}

func procPath(pid int, parts ...string) string {
	return filepath.Join(append([]string{"/proc", strconv.Itoa(pid)}, parts...)...)
}

// resolve gives our path to the file that the process knows by name. In a
// container the same name may be another file.
func (p *process) resolve(name string) string {
	if !filepath.IsAbs(name) {
		dir, _ := os.Readlink(procPath(p.pid, "cwd")) // without it, no file is found
		name = filepath.Join("/", dir, name)
	}
	inside := procPath(p.pid, "root", name)
	theirs, err := os.Stat(inside)
	if ours, oursErr := os.Stat(name); err != nil || oursErr == nil && os.SameFile(ours, theirs) {
		return name
	}
	return inside
}

// unchanged fails for a file that cannot be the one which the process loaded.
func (p *process) unchanged(files []identity.File) error {
	proc, err := procfs.NewProc(p.pid)
	if err != nil {
		return err
	}
	stat, err := proc.Stat()
	if err != nil {
		return err
	}
	start, err := stat.StartTime()
	if err != nil {
		return err
	}
	started := time.Unix(int64(start)+2, 0) // the kernel gives its own start in whole seconds
	mappings, err := os.ReadFile(procPath(p.pid, "maps"))
	if err != nil {
		return err
	}
	for _, f := range files {
		info, err := os.Stat(f.Path)
		if err != nil {
			return err
		}
		real, _ := filepath.EvalSymlinks(f.Path)
		if info.ModTime().After(started) || strings.Contains(string(mappings), " "+real+" (deleted)\n") {
			return fmt.Errorf("%s was changed after the server started, so it is not the file that was loaded; start the server again", f.Path)
		}
	}
	return nil
}

// log returns the process's log, if that is in a file and covers the load.
func (p *process) log() []byte {
	verbosity, _ := p.args.number("--verbosity", 0)
	if p.args.has("--log-disable") || verbosity < loadVerbosity && !p.args.has("--verbose") {
		return nil // what the file holds would be from an earlier start
	}
	path := procPath(p.pid, "fd", "2")
	if name := p.args.value("--log-file"); name != "" {
		path = p.resolve(name)
	}
	f, size, err := files.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, _ := io.ReadAll(io.NewSectionReader(f, max(size-maxLogBytes, 0), maxLogBytes)) // what was read still counts
	return text
}

// holdsNoDevice reports whether processes are known to have no device open
// that could be a GPU, of any maker.
func holdsNoDevice(pids []int) bool {
	harmless := []string{"null", "zero", "random", "urandom", "tty", "pts", "ptmx", "console", "shm"}
	for _, pid := range pids {
		entries, err := os.ReadDir(procPath(pid, "fd"))
		if err != nil {
			return false
		}
		for _, entry := range entries {
			target, err := os.Readlink(procPath(pid, "fd", entry.Name()))
			if err != nil && !os.IsNotExist(err) {
				return false
			}
			if device, ok := strings.CutPrefix(target, "/dev/"); ok && !slices.ContainsFunc(harmless, func(name string) bool { return strings.HasPrefix(device, name) }) {
				return false
			}
		}
	}
	return len(pids) > 0
}
