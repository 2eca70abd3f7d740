package identity

import "github.com/prometheus/procfs"

// ResidentBytes sums the resident memory of processes, now and at the peak of each. A page
// that several share counts for each. Those that have ended count nothing, and neither do any off Linux.
func ResidentBytes(pids []int) (nowBytes, peakBytes int64) {
	for _, pid := range pids {
		if status, err := inspect(pid, procfs.Proc.NewStatus); err == nil {
			nowBytes, peakBytes = nowBytes+int64(status.VmRSS), peakBytes+int64(status.VmHWM)
		}
	}
	return nowBytes, peakBytes
}
