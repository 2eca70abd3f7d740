package sandbox

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// readPIDs reads a kernel file that lists process ids.
func readPIDs(path string) ([]int, error) {
	text, err := os.ReadFile(path)
	var pids []int
	for field := range strings.FieldsSeq(string(text)) {
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// children lists the children of all the threads of a process. A process that is
// gone has none.
func children(pid int) []int {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return scanChildren(pid)
	}
	var pids []int
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		some, _ := readPIDs(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		pids = append(pids, some...)
	}
	return pids
}

// scanChildren is the slow way, for kernels without CONFIG_PROC_CHILDREN.
func scanChildren(parent int) []int {
	var pids []int
	procs, _ := procfs.AllProcs()
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil && stat.PPID == parent {
			pids = append(pids, proc.PID)
		}
	}
	return pids
}

// descendants lists the processes below root. Below process 1 of a PID
// namespace, that is the rest of the namespace.
func descendants(root int) []int {
	pids := children(root)
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children(pids[i])...)
	}
	return pids
}

// hostPID finds the child of the agent that the agent knows as inner.
func hostPID(agent, inner int) (int, error) {
	for _, pid := range children(agent) {
		proc, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		status, err := proc.NewStatus()
		if n := len(status.NSpids); err == nil && n > 0 && status.NSpids[n-1] == uint64(inner) {
			return pid, nil
		}
	}
	return 0, fmt.Errorf("the payload is not among the children of process %d; mount a /proc that shows this user's processes", agent)
}

// startTime returns the start time, in clock ticks, of a process that still
// runs. With the id, it names one process for as long as the machine is up.
func startTime(pid int) (ticks uint64, running bool) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, false
	}
	stat, err := proc.Stat()
	return stat.Starttime, err == nil && stat.State != "Z" && stat.State != "X"
}

func processTable() (all []relative, _ error) {
	procs, err := procfs.AllProcs()
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil && stat.State != "Z" && stat.State != "X" {
			all = append(all, relative{proc.PID, stat.PPID, stat.PGRP, stat.Starttime})
		}
	}
	return all, err
}
