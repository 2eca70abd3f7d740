package identity

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

func (s *stat) addSystem(info fs.FileInfo) {
	if sys, ok := info.Sys().(*syscall.Stat_t); ok {
		s.device, s.inode, s.ctimeNS = uint64(sys.Dev), sys.Ino, sys.Ctim.Nano() //nolint:unconvert // Dev is 32 bits on MIPS.
		s.links = uint64(sys.Nlink)                                              //nolint:unconvert // So is Nlink, on most processors.
	}
}

func (h *Host) addSystem() { h.addLinux("/") }

func (h *Host) addLinux(root string) {
	read := func(name string) string { return readSmall(filepath.Join(root, name)) }
	// The kernel lists every mode and puts the one in force in brackets.
	selected := func(modes string) string {
		_, rest, _ := strings.Cut(modes, "[")
		mode, _, _ := strings.Cut(rest, "]")
		return mode
	}
	h.Kernel = read("proc/sys/kernel/osrelease")
	h.THPEnabled = selected(read("sys/kernel/mm/transparent_hugepage/enabled"))
	h.THPDefrag = selected(read("sys/kernel/mm/transparent_hugepage/defrag"))
	// distinct lists what the processors say in one of their files.
	distinct := func(name string) (values []string) {
		paths, _ := filepath.Glob(filepath.Join(root, "sys/devices/system/cpu/cpu[0-9]*", name))
		for _, path := range paths {
			values = append(values, readSmall(path))
		}
		return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(values))), func(v string) bool { return v == "" })
	}
	h.PhysicalCores, h.Governor = len(distinct("topology/thread_siblings_list")), strings.Join(distinct("cpufreq/scaling_governor"), " ")
	for line := range strings.Lines(read("proc/cpuinfo")) {
		key, value, _ := strings.Cut(line, ":")
		if key = strings.TrimSpace(key); key == "model name" || key == "cpu" {
			h.CPUModel = strings.TrimSpace(value)
			break
		}
	}
	if proc, err := procfs.NewFS(filepath.Join(root, "proc")); err == nil {
		if mem, err := proc.Meminfo(); err == nil && mem.MemTotalBytes != nil {
			h.RAMBytes = new(int64(*mem.MemTotalBytes))
		}
	}
}
