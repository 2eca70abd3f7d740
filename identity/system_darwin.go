package identity

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

func (s *stat) addSystem(info fs.FileInfo) {
	if sys, ok := info.Sys().(*syscall.Stat_t); ok {
		s.device, s.inode, s.ctimeNS = uint64(sys.Dev), sys.Ino, sys.Ctimespec.Nano()
		s.links = uint64(sys.Nlink)
	}
}

func (h *Host) addSystem() {
	h.Kernel, _ = unix.Sysctl("kern.osrelease")
	h.CPUModel, _ = unix.Sysctl("machdep.cpu.brand_string")
	if n, err := unix.SysctlUint32("hw.physicalcpu"); err == nil {
		h.PhysicalCores = int(n)
	}
	if n, err := unix.SysctlUint64("hw.memsize"); err == nil {
		h.RAMBytes = new(int64(n))
	}
}
