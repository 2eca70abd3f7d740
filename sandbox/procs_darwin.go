package sandbox

import "golang.org/x/sys/unix"

func processTable() (all []relative, _ error) {
	const zombie = 5
	procs, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, p := range procs {
		if p.Proc.P_stat != zombie {
			all = append(all, relative{int(p.Proc.P_pid), int(p.Eproc.Ppid), int(p.Eproc.Pgid), uint64(p.Proc.P_starttime.Nano())})
		}
	}
	return all, err
}
