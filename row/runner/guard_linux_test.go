package runner_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// host gives the row a proc file system with so much free memory, busy and idle CPU time, and swap traffic.
func (r *rig) host(freeMiB, busyTicks, idleTicks, swappedPages int) {
	r.write("proc/meminfo", fmt.Sprintf("MemAvailable: %d kB\n", freeMiB<<10))
	r.write("proc/stat", fmt.Sprintf("cpu  %d 0 0 %d 0 0 0 0 0 0\n", busyTicks, idleTicks))
	r.write("proc/vmstat", fmt.Sprintf("pswpin %d\npswpout %[1]d\n", swappedPages))
	if r.done == nil {
		r.options.OnFixtures(filepath.Join(r.dir, "proc"), r.dir)
	}
}

func TestGuardTrips(t *testing.T) {
	for reading, harm := range map[string]func(*rig){
		"held 9216 MiB of GPU memory, above the ceiling of 8192": func(r *rig) {
			for pid := range r.cards.engines.Range {
				r.cards.Hold(1, pid.(int), 5*gib) // on any card
			}
		},
		"GPU 0 was at 97 C, above the limit of 95": func(r *rig) {
			r.cards.Update(0, func(c *residency.Card) { c.TemperatureCelsius = new(97) })
		},
		"100 MiB of host memory was available, below the floor of 256": func(r *rig) { r.host(100, 0, 0, 0) },
	} {
		t.Run(reading, func(t *testing.T) {
			r := parallel(t)
			r.on(newCards(t, 2))
			r.cards.Update(1, func(c *residency.Card) { c.TemperatureCelsius = new(99) }) // not chosen
			r.host(1000, 0, 0, 0)
			r.spec.Guard.GPUCeilingMiB = 8192
			r.startUntil(fakeengine.Streaming(2))
			harm(r)
			got := r.wait().Is(row.Aborted, row.VerdictVoid).Has(row.CodeGuardTripped, row.Error, reading)
			if got.Engine.Exit.Signal != "SIGKILL" || got.Runs[0].Finish == "" || got.Runs[0].Decode.Value != nil {
				t.Errorf("the engine ended with %s, and the first run is %+v", got.Engine.Exit, got.Runs[0])
			}
		})
	}
}

func TestHotCardIsRefused(t *testing.T) {
	r := parallel(t)
	r.on(newCards(t, 1))
	r.cards.Update(0, func(c *residency.Card) { c.TemperatureCelsius = new(97) })
	preview, err := runner.DryRun(t.Context(), r.engine, r.spec, r.options)
	if r.check(err); !preview.Refused {
		t.Error("a dry run let the row pass")
	}
	r.run().Is(row.Refused, row.VerdictVoid).Has(row.CodeGuardTripped, row.Error, "97 C")
}

func TestRuntimeLimit(t *testing.T) {
	r := parallel(t)
	r.spec.URL, _ = fakeengine.Serve(t, r.spec.Model, fakeengine.Script{Hang: fakeengine.Streaming(1)})
	r.start()
	r.pass(12 * time.Hour)
	got := r.wait().Has(row.CodeGuardTripped, row.Error, "longer than its limit of 12h")
	if got.State == row.Ended || got.Verdict != row.VerdictVoid {
		t.Errorf("the row is %s and %s", got.State, got.Verdict)
	}
}

func TestEngineDies(t *testing.T) {
	for _, c := range []struct {
		at    fakeengine.Point
		phase row.Phase
		runs  int // finished
	}{
		{fakeengine.Starting, row.PhaseLoad, 0},
		{fakeengine.Loading, row.PhaseLoad, 0},
		{fakeengine.Streaming(0), row.PhaseLoad, 0},
		{fakeengine.Claiming(0), row.PhaseLoad, 0},
		{fakeengine.Asked(2), row.PhaseMeasure, 1},
		{fakeengine.Streaming(3), row.PhaseMeasure, 2},
		{fakeengine.Claiming(1), row.PhaseDone, 3},
	} {
		t.Run(string(c.at), func(t *testing.T) {
			r := parallel(t)
			r.script.Die = c.at
			got := r.run().Has(row.CodeEngineFailed, row.Error, "out of luck at "+string(c.at))
			finished := 0
			for _, run := range got.Runs {
				if run.Finish != "" {
					finished++
				}
			}
			// Under load, a death in the last run may be seen only at the close.
			late := c.at == fakeengine.Streaming(3) && got.LastPhase == row.PhaseDone
			if got.Verdict != row.VerdictVoid || (got.LastPhase != c.phase && !late) || finished != c.runs || got.Engine.Exit.String() != "exit code 3" {
				t.Errorf("the row is %s in %s with %d finished runs; the engine ended with %s", got.Verdict, got.LastPhase, finished, got.Engine.Exit)
			}
		})
	}
}

func TestEngineHangs(t *testing.T) {
	for _, c := range []struct {
		at    fakeengine.Point
		state row.State
		code  row.Code
		text  string
	}{
		{fakeengine.Starting, row.Aborted, row.CodeGuardTripped, "not ready within 15m"},
		{fakeengine.Loading, row.Aborted, row.CodeGuardTripped, "not ready within 15m"},
		{fakeengine.Asked(0), row.Aborted, row.CodeGuardTripped, "after 0 chunks of the warm-up"},
		{fakeengine.Claiming(0), row.Aborted, row.CodeGuardTripped, "did not answer for 5m"},
		{fakeengine.Streaming(2), row.Aborted, row.CodeGuardTripped, "silent for 5m0s (silence_s) after 8 chunks of depth 128"},
		{fakeengine.Claiming(1), row.Ended, row.CodeEngineFailed, "did not answer at the close"},
	} {
		t.Run(string(c.at), func(t *testing.T) {
			r := parallel(t)
			var chunks atomic.Int64
			r.options.Live = func(l runner.Live) { chunks.Store(l.Chunks) }
			r.startUntil(c.at)
			switch c.at {
			case fakeengine.Starting, fakeengine.Loading:
				r.pass(15 * time.Minute)
			case fakeengine.Asked(0):
				// The limit on writing the request may be the only one yet, so the later one on reading must pass too.
				go func() {
					for ; t.Context().Err() == nil; time.Sleep(time.Second) {
						r.clock.pass(6 * time.Minute)
					}
				}()
			case fakeengine.Streaming(2):
				fakeengine.Eventually(t, "half the reply is read", func() bool { return chunks.Load() == 8 })
				fallthrough
			default:
				r.pass(6 * time.Minute)
			}
			r.wait().Is(c.state, row.VerdictVoid).Has(c.code, row.Error, c.text)
		})
	}
}

func TestTroubleAfterTheLastCheckCostsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		script fakeengine.Script
		limit  time.Duration
	}{
		"dies unloading":  {fakeengine.Script{Die: fakeengine.Unloading}, 0},
		"hangs unloading": {fakeengine.Script{Hang: fakeengine.Unloading}, time.Minute},
		"ignores SIGTERM": {fakeengine.Script{Hang: fakeengine.Stopping, Child: true}, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			c.script.Gates = r.script.Gates
			r.script = c.script
			if c.limit > 0 {
				r.startUntil(c.script.Hang)
				r.pass(c.limit)
			} else {
				r.start()
			}
			got := r.wait().Is(row.Ended, row.VerdictValid)
			if !c.script.Child {
				got.Has(row.CodeEngineFailed, row.Warning, "did not unload")
			} else if got.Engine.Exit.Signal != "SIGKILL" {
				t.Errorf("the engine ended with %s", got.Engine.Exit)
			}
		})
	}
}

func TestRefusedRequestCostsOnlyItsRun(t *testing.T) {
	r := parallel(t)
	r.script.Refuse = fakeengine.Asked(2)
	got := r.run().Is(row.Ended, row.VerdictIncomplete).Has(row.CodeStreamIncomplete, row.Error, "500: not today")
	if g := got.Groups[0]; g.Verified != 2 || got.Runs[1].Decode.Status != row.Void {
		t.Errorf("got %+v", g)
	}
}

func TestForeignProcessVoidsOnlyWhatItOverlapped(t *testing.T) {
	r := parallel(t)
	r.on(newCards(t, 2))
	r.cards.Put(0, residency.Process{PID: 1, Name: "/usr/lib/xorg/Xorg", Kind: residency.Graphics, Bytes: new(int64(100 << 20))})
	r.spec.Cards = []runner.Card{"0"}
	gate := r.startUntil(fakeengine.Streaming(2))
	r.polled()
	r.cards.Put(0, residency.Process{PID: 2, Name: "miner", Kind: residency.Compute, Bytes: new(int64(gib))})
	r.cards.Put(1, residency.Process{PID: 3, Name: "neighbour", Kind: residency.Compute, Bytes: new(int64(gib))})
	r.polled()
	r.cards.Release(2)
	r.polled()
	r.polled() // by when the guard has noted the time of the poll before
	gate.Open()
	got := r.wait().Is(row.Ended, row.VerdictIncomplete).
		Has(row.CodeForeignProcess, row.Error, "depth-128-2", "miner").
		Has(row.CodeForeignProcess, row.Warning, "Xorg", "draws")
	for i, want := range []row.Status{row.Verified, row.Void, row.Verified} {
		if run := got.Runs[i]; run.Decode.Status != want || run.TTFT.Status != want {
			t.Errorf("run %d is %s, want %s", i+1, run.Decode, want)
		}
	}
}

func TestForeignProcessInTheLastMoment(t *testing.T) {
	r := parallel(t)
	r.on(newCards(t, 1))
	gate := r.startUntil(fakeengine.Streaming(3))
	r.cards.Put(0, residency.Process{PID: 2, Name: "miner", Kind: residency.Compute, Bytes: new(int64(gib))})
	gate.Open()
	r.wait().Is(row.Ended, row.VerdictIncomplete).Has(row.CodeForeignProcess, row.Error, "depth-128-3", "miner")
}

func TestBlindGuardSaysSo(t *testing.T) {
	r := parallel(t)
	r.on(newCards(t, 1))
	gate := r.startUntil(fakeengine.Streaming(2))
	r.cards.Fail(errors.New("driver reloading"))
	r.polled()
	r.cards.Fail(nil)
	gate.Open()
	r.wait().Is(row.Ended, row.VerdictValid).Has(row.CodeResidencyUnknown, row.Warning, "driver reloading")
}

func TestForeignProcessIsNotGoneWhenItCannotBeSeen(t *testing.T) {
	r := parallel(t)
	r.on(newCards(t, 1))
	gate := r.startUntil(fakeengine.Streaming(2))
	r.cards.Put(0, residency.Process{PID: 2, Name: "miner", Kind: residency.Compute, Bytes: new(int64(gib))})
	r.polled()
	r.cards.Update(0, func(c *residency.Card) {
		c.Processes, c.Unreadable = nil, []residency.Unreadable{{Field: residency.FieldProcesses, Reason: "permission denied"}}
	})
	r.polled()
	gate.Open()
	r.wait().Has(row.CodeForeignProcess, row.Error, "depth-128-3").Has(row.CodeResidencyUnknown, row.Warning, "the guard could not see")
}

func TestBusyHostIsAWarning(t *testing.T) {
	for _, busy := range []bool{true, false} {
		t.Run(fmt.Sprint(busy), func(t *testing.T) {
			r := parallel(t)
			r.host(1000, 500, 500, 1<<20)
			gate := r.startUntil(fakeengine.Streaming(2))
			if busy {
				r.host(1000, 500+600, 500+400, 2<<20)
			} else {
				r.host(1000, 500+100, 500+900, 1<<20+10)
			}
			gate.Open()
			if got := r.wait().Is(row.Ended, row.VerdictValid); busy {
				got.Has(row.CodeHostBusy, row.Warning, "60%", "ladder").Has(row.CodeSwapping, row.Warning, "MiB moved")
			} else {
				got.Lacks(row.CodeHostBusy, row.CodeSwapping)
			}
		})
	}
}

func TestInterrupt(t *testing.T) {
	for _, c := range []struct {
		step    string
		done    int64
		state   row.State
		verdict row.Verdict
		runs    int
	}{
		{"hashing", 0, row.Refused, row.VerdictVoid, 0},
		{"loading the model", 0, row.Aborted, row.VerdictVoid, 0},
		{"depth 128", 3, row.Aborted, row.VerdictVoid, 2},
		{"closing", 0, row.Ended, row.VerdictValid, 3},
		{"hashing again", 0, row.Ended, row.VerdictValid, 3},
		{"recounting", 0, row.Ended, row.VerdictValid, 3},
	} {
		t.Run(c.step, func(t *testing.T) {
			r := parallel(t)
			r.on(newCards(t, 1))
			r.options.Progress = func(p runner.Progress) {
				if p.Step == c.step && p.Done >= c.done {
					r.cancel()
				}
			}
			got := r.run().Is(c.state, c.verdict).Lacks(row.CodeEngineFailed, row.CodeResidencyUnknown)
			if c.state != row.Ended {
				got.Has(row.CodeInterrupted, row.Error, "stopped during")
			}
			if len(got.Runs) != c.runs {
				t.Errorf("%d runs, want %d", len(got.Runs), c.runs)
			}
		})
	}
}

func TestInterruptJustAfterTheLastRun(t *testing.T) {
	r := parallel(t)
	r.on(newCards(t, 1))
	r.cards.onSnapshot = func() {
		// The guard's polls do not come here, so this is the posture after the ladder.
		if journal, _ := os.ReadFile(filepath.Join(r.spec.Out, row.JournalFile)); bytes.Count(journal, []byte(`"request":`)) == 4 {
			r.cancel()
		}
	}
	got := r.run().Is(row.Ended, row.VerdictValid)
	for _, p := range got.Posture {
		if p.Snapshot.Failed {
			t.Errorf("the posture at %s was lost: %s", p.When, p.Snapshot.Unavailable)
		}
	}
}
