package runner

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/benchrow/benchrow/row"
)

// host reads the machine from a proc file system; the zero value reads /proc.
type host struct{ proc string }

func (h host) root() string { return cmp.Or(h.proc, procfs.DefaultMountPoint) }

func ownedByUs(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

func (h host) availableMemory() (int64, bool) {
	proc, err := procfs.NewFS(h.root())
	if err != nil {
		return 0, false
	}
	info, err := proc.Meminfo()
	if err != nil || info.MemAvailableBytes == nil {
		return 0, false
	}
	return int64(*info.MemAvailableBytes), true
}

// ownCPU gives the processor seconds that this process has taken.
func (host) ownCPU() (float64, bool) {
	var use unix.Rusage
	err := unix.Getrusage(unix.RUSAGE_SELF, &use)
	return float64(use.Utime.Nano()+use.Stime.Nano()) / 1e9, err == nil
}

// freeDisk reads the file system that holds dir, or would hold it.
func freeDisk(dir string) (int64, bool) {
	for dir = absolute(dir); ; dir = filepath.Dir(dir) {
		var stat unix.Statfs_t
		if err := unix.Statfs(dir, &stat); err == nil {
			return int64(stat.Bavail * uint64(stat.Bsize)), stat.Blocks > 0
		}
		if dir == filepath.Dir(dir) {
			return 0, false
		}
	}
}

// hostUse is a reading of the machine's cumulative counters.
type hostUse struct {
	read              bool
	total, busy, ours float64 // CPU seconds
	swappedPages      *int64
}

func (h host) use(engine []int) hostUse {
	proc, err := procfs.NewFS(h.root())
	if err != nil || len(engine) == 0 {
		return hostUse{}
	}
	stat, err := proc.Stat()
	if err != nil {
		return hostUse{}
	}
	cpu := stat.CPUTotal
	use := hostUse{read: true, busy: cpu.User + cpu.Nice + cpu.System, swappedPages: h.swappedPages()}
	use.total = use.busy + cpu.Idle + cpu.Iowait + cpu.IRQ + cpu.SoftIRQ + cpu.Steal
	for _, pid := range append(engine, os.Getpid()) {
		if p, err := proc.Proc(pid); err == nil {
			if s, err := p.Stat(); err == nil {
				use.ours += s.CPUTime()
			}
		}
	}
	return use
}

func (h host) swappedPages() *int64 {
	data, err := os.ReadFile(filepath.Join(h.root(), "vmstat"))
	if err != nil {
		return nil
	}
	var pages *int64
	for line := range strings.Lines(string(data)) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); name == "pswpin" || name == "pswpout" {
			if n, err := strconv.ParseInt(value, 10, 64); err == nil {
				pages = new(n + *cmp.Or(pages, new(int64)))
			}
		}
	}
	return pages
}

// since returns nil if either reading is missing.
func (u hostUse) since(before hostUse) *row.HostUse {
	if !u.read || !before.read {
		return nil
	}
	use := &row.HostUse{}
	// Under a second, the kernel's ticks are too coarse to tell; and if one of
	// the engine's processes ended, its time would pass for somebody else's.
	if total := u.total - before.total; total >= 1 && u.ours >= before.ours {
		use.OutsideCPUShare = new(max(u.busy-before.busy-(u.ours-before.ours), 0) / total)
	}
	if u.swappedPages != nil && before.swappedPages != nil {
		use.SwappedBytes = new((*u.swappedPages - *before.swappedPages) * int64(os.Getpagesize()))
	}
	return use
}
