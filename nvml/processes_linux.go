//go:build cgo

package nvml

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"syscall"
	"unicode"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/benchrow/benchrow/residency"
)

// processes lists each client once: the driver has one with both kinds of
// context in both of its lists, each time with all of its memory.
func (r *reader) processes() {
	add := func(kind residency.ProcessKind, list *[]gonvml.ProcessInfo) {
		if list == nil {
			return
		}
		earlier := r.card.Processes
		for _, info := range *list {
			pid := int(info.Pid)
			if !slices.ContainsFunc(earlier, func(p residency.Process) bool { return p.PID == pid }) {
				r.card.Processes = append(r.card.Processes, r.process(pid, kind, info.UsedGpuMemory))
			}
		}
	}
	add(residency.Compute, field(r, residency.FieldProcesses, r.device.GetComputeRunningProcesses, versions("nvmlDeviceGetComputeRunningProcesses")...))
	add(residency.Graphics, field(r, "graphics_processes", r.device.GetGraphicsRunningProcesses, versions("nvmlDeviceGetGraphicsRunningProcesses")...))
	slices.SortStableFunc(r.card.Processes, func(a, b residency.Process) int { return cmp.Compare(a.PID, b.PID) })
}

func (d *driver) process(pid int, kind residency.ProcessKind, memory uint64) residency.Process {
	name, _ := ask(d, func() (string, gonvml.Return) { return d.api.SystemGetProcessName(pid) }, "nvmlSystemGetProcessName")
	return residency.Process{
		PID: pid, Name: programName(name), Kind: kind, Bytes: bytes(memory),
		Outside: d.contained && (pid <= 0 || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)),
	}
}

// programName drops what must not reach a record or a terminal: the flags of a
// program that has rewritten its title, and control characters.
func programName(name string) string {
	name, _, _ = strings.Cut(name, " -")
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, name)
}
