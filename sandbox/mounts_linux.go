package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxLinks = 40 // as in the kernel
	// maxMounts keeps the command line under bubblewrap's limit of 9,000 arguments.
	maxMounts = 2000
)

// maskedFolders are where sockets usually lie. A read-only mount does not stop a
// connection to a socket, so each is replaced by an empty folder.
func maskedFolders() []string {
	return []string{
		"/dev", "/dev/shm", "/run", "/var/run", "/tmp", "/var/tmp", "/var/spool",
		"/var/lib/lxd", "/var/lib/incus", "/var/snap/lxd", os.Getenv("XDG_RUNTIME_DIR"),
	}
}

// gpuDevices match the only devices that come from the host. The rest of /dev
// stays out, since user 0 could write to a disk through it.
func gpuDevices() []string {
	return []string{
		"/dev/nvidia*", "/dev/dri/*", "/dev/kfd", "/dev/dxg", "/dev/accel",
		"/dev/nvhost*", "/dev/nvmap", "/dev/nvgpu", "/dev/nvsciipc", "/dev/host1x-fence", "/dev/mali*",
	}
}

// driverFolders lie in a masked folder, but GPU drivers or NixOS need them.
func driverFolders() []string {
	return []string{"/run/nvidia-persistenced", "/run/nvidia/driver", "/run/opengl-driver", "/run/current-system"}
}

// kind is what a mount does. At the same depth, mounts are made in this order.
type kind int

const (
	mask kind = iota
	writable
	readOnly
	implied // read-only if it would be hidden, and otherwise left as it is
	device
	symlink
	passage // an empty folder that a path enters and leaves by ".."
	cover   // hides a socket or a named pipe
)

type mount struct {
	kind   kind
	path   string // has no symbolic link before its last element
	target string // of a link
}

type mountPlan struct {
	masks  []string
	mounts []mount
}

// planMounts returns bubblewrap's arguments for everything that is laid over the
// read-only root.
func planMounts(cfg Config) ([]string, error) {
	var p mountPlan
	for _, path := range maskedFolders() {
		real, err := filepath.EvalSymlinks(path)
		if _, statErr := folder(real); err == nil && statErr == nil && filepath.IsAbs(path) && real != "/" {
			p.masks = append(p.masks, real)
			p.add(mask, real)
		}
	}
	for _, pattern := range gpuDevices() {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			if !slices.Contains(cfg.HiddenDevices, path) {
				p.add(device, path)
			}
		}
	}
	for _, path := range driverFolders() {
		if real, err := p.follow(path); err == nil {
			p.add(implied, real)
		}
	}
	scratch, err := p.addScratch(cfg.Scratch)
	if err != nil {
		return nil, fmt.Errorf("scratch folder %s: %w", cfg.Scratch, err)
	}
	if _, err := p.addScratch(cfg.Cache); err != nil {
		return nil, fmt.Errorf("cache folder %s: %w", cfg.Cache, err)
	}
	for _, path := range cfg.Inputs {
		if err := p.addInput(path, readOnly, scratch); err != nil {
			return nil, fmt.Errorf("sandbox input %q: %w", path, err)
		}
	}
	if len(cfg.Argv) > 0 {
		for _, path := range []string{cfg.Argv[0], cfg.Dir} {
			if err := p.addInput(path, implied, scratch); err != nil {
				return nil, fmt.Errorf("show %s in the sandbox: %w", path, err)
			}
		}
	}
	return p.args()
}

func (p *mountPlan) add(k kind, path string) { p.mounts = append(p.mounts, mount{kind: k, path: path}) }

func (p *mountPlan) addScratch(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	real, err := p.follow(path)
	if err != nil {
		return "", err
	}
	if real == "/" || slices.Contains(p.masks, real) {
		return "", errors.New("it is shared with the whole machine; use a new folder inside it")
	}
	p.add(writable, real)
	p.coverSockets(real)
	return real, nil
}

func (p *mountPlan) addInput(path string, k kind, scratch string) error {
	if path == "" {
		return errors.New("the path is empty")
	}
	real, err := p.follow(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(real)
	switch {
	case err != nil:
		return err
	case !info.IsDir() && !info.Mode().IsRegular():
		return errors.New("it is neither a file nor a folder")
	case real == scratch && k == readOnly:
		return errors.New("it is the scratch folder, and cannot be both read-only and writable")
	case slices.Contains(p.masks, real):
		return p.addFilesOf(real)
	}
	p.add(k, real)
	p.coverSockets(real)
	return nil
}

// addFilesOf shows the files of a masked folder one by one. Mounting the folder
// would uncover its sockets, including those that are made later.
func (p *mountPlan) addFilesOf(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Type().IsRegular() {
			p.add(implied, path)
		} else if target, err := os.Readlink(path); err == nil && dir != "/dev" {
			p.mounts = append(p.mounts, mount{symlink, path, target})
		}
	}
	return err
}

// coverSockets hides the sockets that mounting path would bring out of a masked
// folder. What cannot be listed is skipped.
func (p *mountPlan) coverSockets(path string) {
	if !slices.ContainsFunc(p.masks, func(masked string) bool { return within(path, masked) }) {
		return
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type()&(fs.ModeSocket|fs.ModeNamedPipe) != 0 {
			p.add(cover, path)
		}
		return nil
	})
}

// follow resolves path as the kernel would, and notes each link on the way, so
// that the same name works inside.
func (p *mountPlan) follow(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	real, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		if name == ".." {
			p.add(passage, real)
		}
		next := filepath.Join(real, name)
		target, err := os.Readlink(next)
		if errors.Is(err, unix.EINVAL) { // it exists, and is no link
			real = next
			continue
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", next, errors.Unwrap(err))
		}
		if links++; links > maxLinks {
			return "", unix.ELOOP
		}
		p.mounts = append(p.mounts, mount{symlink, next, target})
		if filepath.IsAbs(target) {
			real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return real, nil
}

// args orders the mounts from the root down, so that the most specific one
// decides each path, and drops those that would change nothing.
func (p *mountPlan) args() ([]string, error) {
	slices.SortFunc(p.mounts, func(a, b mount) int {
		return cmp.Or(
			cmp.Compare(strings.Count(a.path, "/"), strings.Count(b.path, "/")),
			cmp.Compare(a.kind, b.kind),
			cmp.Compare(a.path, b.path),
		)
	})
	made := map[string]kind{"/": readOnly}
	enclosing := func(path string) kind {
		for ; ; path = filepath.Dir(path) {
			if k, ok := made[path]; ok {
				return k
			}
		}
	}
	var args []string
	for _, m := range slices.Compact(p.mounts) {
		over := enclosing(m.path)
		hidden := over == mask
		switch {
		case m.kind == mask && m.path == "/dev":
			args = append(args, "--dev", m.path)
		case m.kind == mask:
			args = append(args, "--tmpfs", m.path)
		case m.kind == writable:
			args = append(args, "--bind", m.path, m.path)
		case m.kind == readOnly && (hidden || over == writable):
			args = append(args, "--ro-bind", m.path, m.path)
		case m.kind == implied && hidden:
			args = append(args, "--ro-bind-try", m.path, m.path)
		case m.kind == device:
			args = append(args, "--dev-bind-try", m.path, m.path)
		case m.kind == symlink && hidden:
			args = append(args, "--symlink", m.target, m.path)
		case m.kind == cover && !hidden:
			args = append(args, "--ro-bind", os.DevNull, m.path)
		case m.kind == passage && hidden:
			args = append(args, "--dir", m.path)
			continue
		default:
			continue
		}
		made[m.path] = m.kind
	}
	if len(made) > maxMounts {
		return nil, fmt.Errorf("the sandbox's inputs need %d mounts, and the limit is %d; put them in a folder of their own", len(made), maxMounts)
	}
	return args, nil
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
