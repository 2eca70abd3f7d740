//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/benchrow/benchrow/identity"
)

const (
	outputFile = "output.txt"
	longestRun = 10 * time.Minute
)

// A cost is that of a program and all its descendants, from start to end.
type cost struct {
	seconds, cpu float64
	mib          float64 // the peak of their proportional set sizes together
}

// execute runs a program offline, in its home folder. It must be this process's only child.
func execute(ctx context.Context, home, program string, args []string) (c cost, _ error) {
	ctx, cancel := context.WithTimeout(ctx, longestRun)
	defer cancel()
	program, pathErr := filepath.Abs(program)
	output, err := os.Create(filepath.Join(home, outputFile))
	// Workers that outlive their parent then become ours, so their time counts too.
	if err := errors.Join(pathErr, err, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return c, err
	}
	defer output.Close()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = home, output, output
	cmd.Env = []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + filepath.Dir(program) + ":/usr/bin:/bin", "LANG=C.UTF-8",
		"HF_HUB_OFFLINE=1", "HF_DATASETS_OFFLINE=1", "HF_HUB_DISABLE_TELEMETRY=1", "DO_NOT_TRACK=1"}

	start, before, peak := time.Now(), childrenCPU(), make(chan float64)
	go func() { peak <- peakMiB(ctx) }()
	err = cmd.Run()
	cancel()
	c.seconds, c.mib = time.Since(start).Seconds(), <-peak
	for left := identity.Descendants(os.Getpid()); len(left) > 0; left = identity.Descendants(os.Getpid()) {
		for _, pid := range left { // one that is not ours yet will be in the next round
			_ = syscall.Kill(pid, syscall.SIGKILL)
			_, _ = syscall.Wait4(pid, nil, 0, nil)
		}
	}
	c.cpu = (childrenCPU() - before).Seconds()
	if cmd.ProcessState != nil && cmd.ProcessState.Exited() {
		return c, nil // its report tells: openai-row exits with an error for a row that withholds a figure
	}
	return c, err
}

func childrenCPU() time.Duration {
	var use syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &use) // it fails only on bad arguments
	return time.Duration(use.Utime.Nano() + use.Stime.Nano())
}

// peakMiB watches this process's descendants until ctx ends.
func peakMiB(ctx context.Context) (peak float64) {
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
		case <-ctx.Done():
			return peak
		case <-time.After(min(max(50*time.Millisecond, 30*time.Since(start)), time.Second)): // a large process is slow to read
		}
	}
}
