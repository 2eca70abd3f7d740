package faulttest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
)

// TestSeededKills kills the supervisor or the engine a random time after a
// random step, so that short phases get their share on any machine.
func TestSeededKills(t *testing.T) {
	t.Parallel()
	steps := []string{
		"planning", "planning", "hashing", "starting the engine", "loading the model", "warming up",
		"run 1 of", "run 2 of", "run 3 of", "closing", "hashing again", "recounting",
	}
	seed := uint64(setting(t, "BENCHROW_KILL_SEED", 1))
	for i := range setting(t, "BENCHROW_KILLS", 8) {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		engine, user := random.IntN(3) == 0, random.IntN(4) == 0
		step, delay := steps[random.IntN(len(steps))], time.Duration(random.Float64()*random.Float64()*float64(60*time.Millisecond))
		victim := "supervisor"
		if engine {
			victim = "engine"
		}
		t.Run(fmt.Sprintf("%d %s after %s", i, victim, step), func(t *testing.T) {
			r := parallel(t)
			r.script.Child = true
			if user {
				r.unprivileged()
			}
			r.start()
			for !strings.Contains(r.err.String(), step) && !r.over() {
				time.Sleep(200 * time.Microsecond)
			}
			time.Sleep(delay)
			if engine {
				r.killEngine()
			} else {
				r.killSupervisor()
			}
		})
	}
}

// announced gives the runs that must have finished, since a later step was shown.
func (r *rig) announced() int {
	said := r.err.String()
	for i, step := range []string{"run 3 of", "run 2 of"} {
		if strings.Contains(said, step) {
			return 2 - i
		}
	}
	return 0
}

func (r *rig) killEngine() {
	fakeengine.Eventually(r, "the engine is launched", func() bool { return r.enginePID() != 0 || r.over() })
	before := r.announced()
	if r.enginePID() == 0 {
		r.Fatalf("the engine was never launched:\n%s%s", &r.err, &r.out)
	}
	// The handle is taken first, so the signal cannot reach another process with that id.
	if engine, err := os.FindProcess(r.enginePID()); err == nil {
		if cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", engine.Pid)); strings.Contains(string(cmdline), r.spec.Model) {
			_ = engine.Signal(syscall.SIGKILL) // it may have ended by now
		}
		_ = engine.Release()
	}
	got := r.wait()
	if got.Verdict != row.VerdictValid {
		got.Has(row.CodeEngineFailed, row.Error)
	} else if finished(got) != 3 {
		r.Errorf("valid with %d finished runs", finished(got))
	}
	if finished(got) < before {
		r.Errorf("%d runs had finished, and the row has %d", before, finished(got))
	}
	r.Logf("outcome: engine killed, row %s and %s in %s", got.State, got.Verdict, got.LastPhase)
}

func (r *rig) killSupervisor() {
	_ = r.cmd.Process.Kill() // it may have ended by now
	r.exit()
	left := r.journal()
	_, err := os.Stat(filepath.Join(r.spec.Out, row.SumsFile))
	switch {
	case err == nil:
		r.clean()
		fakeengine.Verified(r, r.spec.Out).Is(row.Ended, row.VerdictValid)
		r.Log("outcome: supervisor killed, already sealed")
	case len(left) == 0:
		if _, err := r.recover(); err == nil {
			r.Error("a row was recovered from nothing")
		}
		fakeengine.Eventually(r, "no cgroup is left", func() bool { return len(r.cgroups()) == 0 })
		r.run().Is(row.Ended, row.VerdictValid) // in the same folder, and it sweeps
		r.Log("outcome: supervisor killed, nothing recorded, retried")
	default:
		got := r.recovered()
		before := &fakeengine.Sealed{Journal: left}
		if finished(got) < r.announced() || len(got.Requests()) != len(before.Requests()) {
			r.Errorf("%d runs had finished, and the row has %d", r.announced(), finished(got))
		}
		if (got.State == row.Ended) != left.Ended() || (!left.Ended() && got.Verdict != row.VerdictVoid) {
			r.Errorf("the row is %s and %s", got.State, got.Verdict)
		}
		r.Logf("outcome: supervisor killed, recovered as %s in %s", got.State, got.LastPhase)
	}
}
