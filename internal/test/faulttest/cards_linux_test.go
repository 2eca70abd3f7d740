package faulttest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/internal/test/nvmlstub"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// cards is a simulated machine with cards of 24 and 12 GiB, behind the real binding.
type cards struct {
	*nvmlstub.Machine
	uuids []string
	env   []string
}

func newCards(t *testing.T) *cards {
	state, c := nvmlstub.TwoCards(), &cards{}
	for i := range state.Cards {
		state.Cards[i].UUID = fakeengine.UUID(t)
		c.uuids = append(c.uuids, state.Cards[i].UUID)
	}
	c.Machine = nvmlstub.New(t, state)
	c.env = c.Env(nvmlstub.Build(t, nvmlstub.Options{}))
	return c
}

// on puts the row on the machine. Its engine claims 8 GiB, and takes so many of each card while it lives.
func (r *rig) on(c *cards, held ...int64) {
	r.env = slices.DeleteFunc(append(r.env, c.env...), func(v string) bool { return v == "CUDA_VISIBLE_DEVICES=" })
	r.script.GPUBytes = 8 * gib
	c.Update(func(s *nvmlstub.State) {
		for i, size := range held {
			if size > 0 {
				s.Cards[i].Processes = append(s.Cards[i].Processes, nvmlstub.Process{Match: fakeengine.Match(r.spec.Model), Bytes: size * gib})
			}
		}
	})
}

func onCards(t *testing.T, held ...int64) (*rig, *cards) {
	r := parallel(t)
	c := newCards(t)
	r.on(c, held...)
	return r, c
}

func TestWholeOnTheChosenCards(t *testing.T) {
	for choice, held := range map[string][]int64{"": {8, 0}, "1": {0, 8}, "1,0": {5, 3}} {
		t.Run("cards "+choice, func(t *testing.T) {
			r, c := onCards(t, held...)
			r.script.Noise, r.spec.Concurrency = "env", []int{1}
			want := map[string][]string{"": c.uuids[:1], "1": c.uuids[1:], "1,0": {c.uuids[1], c.uuids[0]}}[choice]
			args := []string{"--require", "whole"}
			if choice != "" {
				args = append(args, "--cards", choice)
			}
			got := r.run(args...).Is(row.Ended, row.VerdictValid).Lacks(row.CodeForeignProcess, row.CodeMemoryNotReleased)
			where := got.Residency
			if where.Verdict != residency.Whole || *where.GrowthBytes != 8*gib || where.Release.State != residency.ReleaseFreed || !slices.Equal(where.Cards, want) {
				t.Errorf("got %+v, released: %+v", where, where.Release)
			}
			if log := got.File("engine.log"); !strings.Contains(log, "CUDA_VISIBLE_DEVICES="+strings.Join(want, ",")+" ") {
				t.Errorf("the engine saw %s", log)
			}
			var moments []string
			for _, p := range got.Posture {
				moments = append(moments, strings.TrimSpace(fmt.Sprint(p.When, " ", p.Workload)))
				if len(p.Snapshot.Cards) != 2 || p.Snapshot.Cards[1].SMClockMHz == nil {
					t.Errorf("the posture at %s is %+v", p.When, p.Snapshot)
				}
			}
			if want := "start, ready, before-workload ladder, after-workload ladder, before-workload concurrency, after-workload concurrency, close, unloaded"; strings.Join(moments, ", ") != want {
				t.Errorf("the posture was read at %q", moments)
			}
		})
	}
}

func TestMemoryOnACardThatWasNotAllowed(t *testing.T) {
	r, _ := onCards(t, 5, 3)
	if got := r.run("--cards", "0").Is(row.Aborted, row.VerdictVoid).Has(row.CodeResidencyMismatch, row.Error, "GPU 1"); len(got.Runs) > 0 {
		t.Error("a void row went on to measure")
	}
}

func TestSizeClaimedWithoutGrowth(t *testing.T) {
	r, _ := onCards(t)
	got := r.run("--require", "whole").Is(row.Ended, row.VerdictIncomplete).Has(row.CodeResidencyUnknown, row.Error, "hold nothing")
	if got.Residency.Verdict == residency.Whole {
		t.Errorf("residency is %s", got.Residency.Verdict)
	}
}

func TestLessOnTheCardThanClaimed(t *testing.T) {
	r, _ := onCards(t, 3)
	r.run("--require", "whole").Is(row.Aborted, row.VerdictVoid).Has(row.CodeResidencyMismatch, row.Error, "partial")
	r.spec.Out += "2"
	r.run().Is(row.Ended, row.VerdictValid).Has(row.CodeResidencyMismatch, row.Warning, "claims that the whole model")
}

func TestBusyCard(t *testing.T) {
	r, c := onCards(t, 0, 8)
	c.Update(func(s *nvmlstub.State) {
		s.Cards[0].Processes = []nvmlstub.Process{{PID: 1, Name: "/usr/bin/ollama", Bytes: 6 * gib}}
	})
	r.run("--cards", "0", "--wait").Is(row.Refused, row.VerdictVoid).Has(row.CodeForeignProcess, row.Error, "/usr/bin/ollama", "pid 1", "ollama stop")
	if got := r.run().Is(row.Ended, row.VerdictValid).Lacks(row.CodeForeignProcess); !slices.Equal(got.Residency.Cards, c.uuids[1:]) {
		t.Errorf("it chose %v", got.Residency.Cards)
	}
}

func TestAdmissionIsRefusedWithTheSum(t *testing.T) {
	r, _ := onCards(t)
	r.script.GPUBytes = 11 * gib
	got := r.run("--cards", "1", "--require", "whole").Is(row.Refused, row.VerdictVoid).Has(row.CodeAdmissionRefused, row.Error, "free")
	for _, part := range []string{"weights", "11.00 GiB", "KV", "headroom"} {
		if !strings.Contains(got.Admission.Reason, part) || !strings.Contains(r.out.String(), part) {
			t.Errorf("no %q in the sum %q, or in:\n%s", part, got.Admission.Reason, &r.out)
		}
	}
}

func TestThrottlingAndAChangedLimit(t *testing.T) {
	r, c := onCards(t, 8)
	gate := r.startUntil(fakeengine.Streaming(2))
	c.Update(func(s *nvmlstub.State) { s.Cards[0].ClockEvents, s.Cards[0].PowerLimitWatts = 0x24, 250 })
	gate.Open()
	r.wait().Is(row.Ended, row.VerdictValid).
		Has(row.CodeThermalThrottle, row.Warning).Has(row.CodePowerLimitChanged, row.Warning, "250").Has(row.CodePowerCapped, row.Info)
}

func TestMemoryThatIsNotReleased(t *testing.T) {
	r, c := onCards(t, 8)
	gate := r.startUntil(fakeengine.Unloading)
	stuck := nvmlstub.Process{PID: r.enginePID(), Bytes: 8 * gib}
	c.Update(func(s *nvmlstub.State) { s.Cards[0].Processes = []nvmlstub.Process{stuck} })
	gate.Open()
	r.wait().Is(row.Ended, row.VerdictValid).Has(row.CodeMemoryNotReleased, row.Warning)
}

func TestCardLocksHoldAcrossProcessesAndUsers(t *testing.T) {
	for _, order := range []string{"ordinary user first", "ordinary user second"} {
		t.Run(order, func(t *testing.T) {
			first, c := onCards(t, 8)
			second := newRig(t)
			second.on(c, 8)
			c.share(t)
			if strings.HasSuffix(order, "first") {
				first.unprivileged()
			} else {
				second.unprivileged()
			}
			first.startUntil(fakeengine.Asked(1), "--cards", "0")
			second.run("--cards", "0").Is(row.Refused, row.VerdictVoid).Has(row.CodeCardLocked, row.Error, "--wait")

			// A killed row's lock blocks nobody.
			second.start("--cards", "0", "--wait", "--require", "whole")
			second.untilSaid("waiting for another row")
			first.check(first.cmd.Process.Kill())
			second.wait().Is(row.Ended, row.VerdictValid)
			first.exit()
			first.recovered()
		})
	}
}

// share lets other users read the stand-in and its state, which lie in the test's own folder.
func (c *cards) share(t *testing.T) {
	if err := os.Chmod(filepath.Dir(filepath.Dir(c.Path())), 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestServerThatAlreadyRuns(t *testing.T) {
	r, c := onCards(t, 0, 8)
	model := fakeengine.Model(t, t.TempDir())
	url, pid := fakeengine.Serve(t, model, r.script)
	c.Update(func(s *nvmlstub.State) { s.Cards[1].Processes = []nvmlstub.Process{{PID: pid, Bytes: 8 * gib}} })
	got := r.run("--url", url, "--require", "whole").Is(row.Ended, row.VerdictValid)
	if got.Residency.Verdict != residency.Whole || !slices.Equal(got.Posture[0].EnginePIDs, []int{pid}) {
		t.Errorf("got %+v for the processes %v", got.Residency, got.Posture[0].EnginePIDs)
	}

	r.spec.Out, r.script.Unidentified = r.spec.Out+"2", true
	r.run("--url", url, "--require", "whole").Is(row.Ended, row.VerdictIncomplete).Has(row.CodeResidencyUnknown, row.Error).Hides(c.uuids...)
	r.spec.Out += "3"
	r.run("--url", url, "--require", "whole", "--pid", fmt.Sprint(pid)).Is(row.Ended, row.VerdictValid)
}
