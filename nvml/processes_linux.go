//go:build cgo

package nvml

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"syscall"
	"time"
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
			if i := slices.IndexFunc(earlier, func(p residency.Process) bool { return p.PID == pid }); i >= 0 {
				r.card.Processes[i].Draws = true
			} else if !r.card.UnifiedMemory || !gone(pid) || bytes(info.UsedGpuMemory) != nil && info.UsedGpuMemory > 0 { // Jetson lists numbers that are no processes
				r.card.Processes = append(r.card.Processes, r.process(pid, kind, info.UsedGpuMemory))
			}
		}
	}
	add(residency.Compute, field(r, residency.FieldProcesses, r.device.GetComputeRunningProcesses, versions("nvmlDeviceGetComputeRunningProcesses")...))
	add(residency.Graphics, field(r, "graphics_processes", r.device.GetGraphicsRunningProcesses, versions("nvmlDeviceGetGraphicsRunningProcesses")...))
	slices.SortStableFunc(r.card.Processes, func(a, b residency.Process) int { return cmp.Compare(a.PID, b.PID) })
	r.card.Unlisted = r.unlisted
	if len(r.card.Processes) > 0 {
		r.busyShares()
	}
}

// busyShares asks what each process did in the last second. The driver names only those that did something.
func (r *reader) busyShares() {
	samples, why := ask(r.driver, r.samples, "nvmlDeviceGetProcessUtilization")
	// A busy card on which nobody works has a driver that keeps no such samples.
	const busy = 40
	if used := r.card.UtilizationPercent; why != "" || len(samples) == 0 && (used == nil || *used >= busy) {
		return
	}
	for i, p := range r.card.Processes {
		percent := 0
		for _, s := range samples {
			if int(s.Pid) == p.PID && s.SmUtil <= 100 {
				percent = max(percent, int(s.SmUtil))
			}
		}
		r.card.Processes[i].BusyPercent = &percent
	}
}

func (r *reader) samples() (samples []gonvml.ProcessUtilizationSample, ret gonvml.Return) {
	defer func() {
		if recover() != nil { // the binding overruns its slice if a process begins between its two calls
			ret = gonvml.ERROR_INSUFFICIENT_SIZE
		}
	}()
	samples, ret = r.device.GetProcessUtilization(uint64(time.Now().Add(-time.Second).UnixMicro()))
	if ret == gonvml.ERROR_NOT_FOUND || ret == gonvml.ERROR_INSUFFICIENT_SIZE && len(samples) == 0 {
		return nil, gonvml.SUCCESS
	}
	return slices.DeleteFunc(samples, func(s gonvml.ProcessUtilizationSample) bool { return s.TimeStamp == 0 }), ret
}

func gone(pid int) bool {
	return pid <= 0 || pid > math.MaxInt32 || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

func (d *driver) process(pid int, kind residency.ProcessKind, memory uint64) residency.Process {
	name, _ := ask(d, func() (string, gonvml.Return) { return d.api.SystemGetProcessName(pid) }, "nvmlSystemGetProcessName")
	return residency.Process{
		PID: pid, Name: programName(name), Kind: kind, Bytes: bytes(memory),
		Outside: d.unlisted != "" && gone(pid),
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
