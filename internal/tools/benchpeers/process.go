//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/benchrow/benchrow/identity"
)

const (
	outputFile = "output.txt"
	longestRun = 10 * time.Minute
)

// A cost is that of a program and all its descendants, from start to end.
type cost struct {
	cpu float64 // in seconds
	mib float64 // the peak of their proportional set sizes together
}

// execute runs a program offline, in its home folder. Its exit code is left out of account,
// since openai-row's also says that a figure was withheld; one that fails leaves no report.
func execute(ctx context.Context, home, program string, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, longestRun)
	defer cancel()
	program, pathErr := filepath.Abs(program)
	output, err := os.Create(filepath.Join(home, outputFile))
	if err := errors.Join(pathErr, err); err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = home, output, output
	cmd.Env = []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + filepath.Dir(program) + ":/usr/bin:/bin", "LANG=C.UTF-8",
		"HF_HUB_OFFLINE=1", "HF_DATASETS_OFFLINE=1", "HF_HUB_DISABLE_TELEMETRY=1", "DO_NOT_TRACK=1"}
	if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return err
	}
	return nil
}

// measure gives the cost of the processes that work starts. No other work may start any meanwhile.
func measure(work func() error) (c cost, _ error) {
	// Workers that outlive their parent then become ours, so their time counts too.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return c, err
	}
	before, done, peak := childrenCPU(), make(chan struct{}), make(chan float64)
	go func() { peak <- peakMiB(done) }()
	err := work()
	close(done)
	c.mib = <-peak
	for left := identity.Descendants(os.Getpid()); len(left) > 0; left = identity.Descendants(os.Getpid()) {
		for _, pid := range left { // one that is not our child yet will be in the next round
			_ = syscall.Kill(pid, syscall.SIGKILL)
			_, _ = syscall.Wait4(pid, nil, 0, nil)
		}
	}
	c.cpu = (childrenCPU() - before).Seconds()
	return c, err
}

// onOwnCores does the tasks side by side. The processes that one starts have a core to themselves.
func onOwnCores(tasks []func()) error {
	const mostCores = 4 // a peer takes up to 1 GiB
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	queue := make(chan func(), len(tasks))
	for _, task := range tasks {
		queue <- task
	}
	close(queue)
	var lanes errgroup.Group
	for core, left := 0, min(allowed.Count(), mostCores); left > 0; core++ {
		if !allowed.IsSet(core) {
			continue
		}
		left--
		lanes.Go(func() error {
			runtime.LockOSThread() // a child takes its cores from the thread that starts it, which ends with the lane
			var own unix.CPUSet
			own.Set(core)
			if err := unix.SchedSetaffinity(0, &own); err != nil {
				return err
			}
			for task := range queue {
				task()
			}
			return nil
		})
	}
	return lanes.Wait()
}

func childrenCPU() time.Duration {
	var use syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &use) // it fails only on bad arguments
	return time.Duration(use.Utime.Nano() + use.Stime.Nano())
}

// peakMiB watches this process's descendants until done is closed.
func peakMiB(done <-chan struct{}) (peak float64) {
	for {
		start, bytes := time.Now(), uint64(0)
		for _, pid := range identity.Descendants(os.Getpid()) {
			if p, err := procfs.NewProc(pid); err == nil {
				maps, _ := p.ProcSMapsRollup() // a process that has just ended holds nothing
				bytes += maps.Pss
			}
		}
		peak = max(peak, float64(bytes)/(1<<20))
		select {
		case <-done:
			return peak
		case <-time.After(min(max(50*time.Millisecond, 30*time.Since(start)), time.Second)): // a large process is slow to read
		}
	}
}
