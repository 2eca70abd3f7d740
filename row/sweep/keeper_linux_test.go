package sweep

import (
	"flag"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
)

// TestSweepAsAProcess is the sweep that the next test signals.
func TestSweepAsAProcess(t *testing.T) {
	if flag.NArg() != 2 {
		t.Skip("it runs as a child process")
	}
	ctx, stop := signal.NotifyContext(t.Context(), syscall.SIGTERM)
	defer stop()
	_, _ = load(t, flag.Arg(0), flag.Arg(1)).Run(ctx, filepath.Join(flag.Arg(0), "out"), Options{})
}

// living gives the processes listed in the folder's file "pids" that still run.
func living(dir string) (stats []procfs.ProcStat) {
	pids, _ := os.ReadFile(filepath.Join(dir, "pids"))
	for word := range strings.FieldsSeq(string(pids)) {
		pid, _ := strconv.Atoi(word)
		if p, err := procfs.NewProc(pid); err == nil {
			if stat, err := p.Stat(); err == nil && stat.State != "Z" {
				stats = append(stats, stat)
			}
		}
	}
	return stats
}

func TestTheBeforeCommandEndsWithTheSweep(t *testing.T) {
	// A shell, an orphan in a session of its own, one that ignores SIGTERM, and a pipeline.
	const file = `base.kind = "fake"
before = '''echo $$ >> pids
nap='echo $$ >> pids; exec sleep 300'
(setsid sh -c "$nap" &)
sh -c "trap '' TERM; $nap" &
sh -c "$nap" | cat'''`
	for name, c := range map[string]struct {
		signal syscall.Signal
		sign   int
	}{"SIGTERM": {syscall.SIGTERM, 1}, "SIGKILL": {syscall.SIGKILL, 1}, "SIGKILL of its group": {syscall.SIGKILL, -1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, _ := withArm(t)
			sweep := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^TestSweepAsAProcess$", "--", dir, file)
			sweep.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			if err := sweep.Start(); err != nil {
				t.Fatal(err)
			}
			fakeengine.Eventually(t, "all four run", func() bool { return len(living(dir)) == 4 })
			if group := living(dir)[0].PGRP; group != sweep.Process.Pid {
				t.Errorf("the shell is in the group %d, where sudo could not read the terminal", group)
			}
			if err := syscall.Kill(c.sign*sweep.Process.Pid, c.signal); err != nil {
				t.Fatal(err)
			}
			if err := sweep.Wait(); c.signal == syscall.SIGTERM && (err != nil || len(living(dir)) > 0) {
				t.Errorf("the sweep ended with %v before %+v", err, living(dir))
			}
			fakeengine.Eventually(t, "none is left", func() bool { return len(living(dir)) == 0 })
		})
	}
}

func TestWhatABeforeCommandStartsServesTheRows(t *testing.T) {
	dir, out := withArm(t)
	s := load(t, dir, "repetitions = 2\nbase.kind = 'fake'\nbefore = 'sleep 300 & echo $! >> pids'")
	most := 0
	_, err := s.Run(t.Context(), out, Options{Progress: func(string) { most = max(most, len(living(dir))) }})
	if err != nil || most != 2 || len(living(dir)) > 0 {
		t.Errorf("%d ran beside the rows, and %d after them: %v", most, len(living(dir)), err)
	}
}
