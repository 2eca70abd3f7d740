package machine_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/internal/test/nvmlstub"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

// desktop is a GNOME desktop on the stand-in NVML, with an engine that makes its card draw 280 W in place of 25 W.
type desktop struct {
	fakeengine.Engine
	*nvmlstub.Machine
	t       *testing.T
	options runner.Options

	elsewhere bool                 // the engine serves from another device
	sizeless  bool                 // the driver does not say what it holds
	arrives   func(*nvmlstub.Card) // before the ladder's last run
	lingers   bool                 // the card keeps its clocks up after work
	asked     int
	playing   bool
	worked    []time.Duration // for how long the card drew 280 W, in each request
}

func both(pid int, name string, mebibytes int64, busy int) []nvmlstub.Process {
	p := nvmlstub.Process{PID: pid, Name: name, Bytes: mebibytes << 20}
	drawing := p
	drawing.Graphics, drawing.Busy = true, busy
	return []nvmlstub.Process{p, drawing}
}

func newDesktop(t *testing.T, library string, samples bool) *desktop {
	state := nvmlstub.TwoCards()
	state.Cards = state.Cards[:1]
	card := &state.Cards[0]
	card.UUID, card.Samples, card.Watts, card.Utilization, card.PerformanceState = fakeengine.UUID(t), samples, 25, new(3), new(8)
	// Process 1 stands for the compositor, so that it is there in a container too.
	card.Processes = slices.Concat([]nvmlstub.Process{{PID: 1, Name: "/usr/bin/gnome-shell", Bytes: 410 << 20, Graphics: true, Busy: 3}},
		both(4000001, "/usr/bin/nautilus", 54, 0), both(4000002, "/usr/bin/gnome-text-editor", 84, 0), both(4000003, "/usr/bin/ptyxis", 60, 1))
	d := &desktop{t: t, Machine: nvmlstub.New(t, state)}
	t.Setenv(nvmlstub.StateVariable, d.Path())
	d.Script = fakeengine.Script{GPUBytes: 4 * gib, Pace: 8 * time.Millisecond, Delay: 60 * time.Millisecond}
	d.options = runner.Options{Command: []string{"fake-row"}, Machine: machine.Options{
		Vendors: []machine.Vendor{machine.NVIDIA(nvml.WithPath(filepath.Join(library, nvmlstub.FileName)))}, Meters: []machine.MeterKind{},
	}}
	return d
}

func (d *desktop) card(change func(*nvmlstub.Card)) {
	d.Update(func(s *nvmlstub.State) { change(&s.Cards[0]) })
}

func (d *desktop) Ready(ctx context.Context, server *runner.Server) error {
	err := d.Engine.Ready(ctx, server)
	if err == nil && !d.elsewhere {
		p := nvmlstub.Process{PID: server.PIDs()[0], Bytes: d.Script.GPUBytes}
		if d.sizeless {
			p.Bytes = nvmlstub.Unreadable
		}
		d.card(func(c *nvmlstub.Card) { c.Processes = append(c.Processes, p) })
	}
	return err
}

func (d *desktop) Generate(ctx context.Context, x *runner.Exchange, q runner.Request) (row.Report, error) {
	if d.asked++; d.arrives != nil && d.asked == 4 {
		time.Sleep(1700 * time.Millisecond) // further from the runs before than a neighbour is dated back
		d.card(func(c *nvmlstub.Card) { d.arrives(c); c.Watts, c.Utilization, d.playing = 295, new(98), true })
	}
	if !d.playing && !d.elsewhere {
		var began time.Time
		d.card(func(c *nvmlstub.Card) { c.Watts, c.Utilization, began = 280, new(100), time.Now() })
		defer d.card(func(c *nvmlstub.Card) {
			d.worked = append(d.worked, time.Since(began))
			if c.Watts, c.Utilization = 25, new(3); d.lingers {
				c.Watts, c.PerformanceState = 127, new(0)
			}
		})
	}
	return d.Engine.Generate(ctx, x, q)
}

func (d *desktop) Unload(ctx context.Context, server *runner.Server) error {
	d.card(func(c *nvmlstub.Card) {
		c.Processes = slices.DeleteFunc(c.Processes, func(p nvmlstub.Process) bool { return p.PID == server.PIDs()[0] })
	})
	return d.Engine.Unload(ctx, server)
}

func (d *desktop) spec() runner.Spec {
	spec := runner.Spec{Model: fakeengine.Model(d.t, d.t.TempDir()), Out: filepath.Join(d.t.TempDir(), "row"),
		Depths: []int{128}, Repeats: 3, MaxTokens: 16, Thresholds: fakeengine.Thresholds()}
	// A busy machine polls late, and pauses between requests.
	rules := &spec.Thresholds.Energy
	rules.LeastSeconds, rules.LeastRefreshes, rules.LeastSamples, rules.DoubtShare, rules.GapSeconds, rules.StallSeconds = 0.3, 1, 1, 0.9, 10, 10
	rules.PauseShare, rules.PeakShare, rules.DisagreeShare = 1, 20, 1
	return spec
}

func (d *desktop) run() *fakeengine.Sealed {
	spec := d.spec()
	if _, err := runner.Run(d.t.Context(), d, spec, d.options); err != nil {
		d.t.Fatal(err)
	}
	return fakeengine.Verified(d.t, spec.Out)
}

// checkJoules holds each window of work against what the card drew in it.
func (d *desktop) checkJoules(got *fakeengine.Sealed) {
	requests := slices.DeleteFunc(slices.Clone(got.Journal), func(e row.Event) bool { return e.Request == nil })
	if len(requests) != len(d.worked) {
		d.t.Fatalf("%d requests were served, and %d journalled", len(d.worked), len(requests))
	}
	var shares []float64
	for _, w := range got.Energy.Windows {
		want := 25 * w.Span.Seconds()
		for i, e := range requests {
			if span := e.Request.Span; span.From >= w.Span.From && span.To <= w.Span.To {
				want += (280 - 25) * d.worked[i].Seconds()
			}
		}
		if w.Requests > 0 && w.Cards.Joules != nil {
			shares = append(shares, max(0, math.Abs(*w.Cards.Joules-want)-*w.Cards.DoubtJoules)/want)
		}
	}
	// On a busy machine a read can be stamped far enough off to show in a window this short.
	if slices.Sort(shares); len(shares) < 3 || shares[(len(shares)-1)/2] > 0.05 {
		d.t.Errorf("beyond their doubt, the windows miss what the card drew by %.3f of it", shares)
	}
}

func (d *desktop) doctor(name string) string {
	for _, c := range machine.Examine(d.t.Context(), d.options.Machine).Checks {
		if c.Name == name {
			return fmt.Sprint(c.State, " ", c.Detail, " | ", c.Cure)
		}
	}
	return ""
}

func TestRowsOnADesktop(t *testing.T) {
	testenv.Tool(t, "bwrap")
	const libraryVariable = "DESKTOP_TEST_LIBRARY"
	library, inChild := os.LookupEnv(libraryVariable)
	if !inChild {
		library = nvmlstub.Build(t, nvmlstub.Options{})
	}
	// These rows mostly wait, and a process has one stand-in machine, so they run at once, in a process each.
	var running sync.WaitGroup
	defer running.Wait()
	apart := func(name string, test func(*testing.T)) {
		if inChild {
			t.Run(name, test)
			return
		}
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
				child.Env = append(os.Environ(), libraryVariable+"="+library)
				if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
					t.Errorf("%v: %s", err, out)
				}
			})
		})
	}
	game := func(c *nvmlstub.Card) { c.Processes = append(c.Processes, both(4000009, "game.exe", 12<<10, 90)...) }

	for name, sizeless := range map[string]bool{"GNOME": false, "GNOME, and no sizes": true} {
		apart(name, func(t *testing.T) {
			d := newDesktop(t, library, !sizeless)
			d.sizeless, d.lingers = sizeless, true
			d.options.Progress = func(p runner.Progress) {
				if strings.Contains(p.Step, "idle") && d.asked > 0 {
					d.lingers = false
					time.AfterFunc(700*time.Millisecond, func() { d.card(func(c *nvmlstub.Card) { c.Watts, c.PerformanceState = 25, new(8) }) })
				}
			}
			got := d.run().Is(row.Ended, row.VerdictValid).Has(row.CodeForeignProcess, row.Warning, "ptyxis")
			idle, _ := got.Energy.IdleResident.Get()
			if (got.Residency.Verdict == residency.Whole) == sizeless || got.Energy.Status != row.Verified || math.Abs(idle-25) > 15 || *got.Energy.IdleState != 8 {
				t.Fatalf("residency is %s, energy %s, and idle %s", got.Residency.Verdict, got.Energy.PerOutputToken.Figure, got.Energy.IdleResident)
			}
			d.checkJoules(got)
			if check := d.doctor("neighbours"); !strings.HasPrefix(check, "ok GPU 0: these sit on it") {
				t.Error(check)
			}
		})
	}
	for want, arrives := range map[string]func(*nvmlstub.Card){
		`"game.exe" (pid 4000009) with 12.00 GiB worked on`: game,
		"processes that cannot be seen from here":           func(c *nvmlstub.Card) { c.UsedBytes += 12 * gib },
	} {
		apart(want, func(t *testing.T) {
			d := newDesktop(t, library, true)
			d.arrives = arrives
			got := d.run().Has(row.CodeForeignProcess, row.Warning, want)
			first, last := got.Runs[0].Decode, got.Runs[2].Decode
			if first.Status != row.Verified || last.Reason != row.CodeForeignProcess || got.Energy.Status != row.Void || got.Residency.Verdict != residency.Whole {
				t.Errorf("the first run is %s, the last %s, energy %s and residency %s", first, last, got.Energy.PerOutputToken.Figure, got.Residency.Verdict)
			}
			if check := d.doctor("neighbours"); !strings.HasPrefix(check, "missing GPU 0: a row on it would be refused") {
				t.Error(check)
			}
			if preview, err := runner.DryRun(t.Context(), d, d.spec(), d.options); err != nil || !preview.Refused {
				t.Errorf("a dry run let the next row pass: %v", err)
			}
		})
	}
	apart("unified memory, a driver on the library path, and clocks that stay up", func(t *testing.T) {
		d := newDesktop(t, library, true)
		d.lingers = true
		d.card(func(c *nvmlstub.Card) { c.Unified = true })
		t.Setenv("LD_LIBRARY_PATH", t.TempDir()+"::"+library)
		got := d.run().Is(row.Ended, row.VerdictValid).Has(row.CodeIdleAwake, row.Info, "P0")
		if idle, _ := got.Energy.IdleResident.Get(); got.Residency.Verdict != residency.Whole || math.Abs(idle-127) > 15 {
			t.Errorf("residency is %s, and idle %s", got.Residency.Verdict, got.Energy.IdleResident)
		}
		launch := each.First(got.Journal, func(e row.Event) bool { return e.Launch != nil }).Launch
		if !slices.Contains(got.Engine.Variables.Env, "LD_LIBRARY_PATH="+library) || strings.HasPrefix(library, "/tmp/") && !slices.Contains(launch.SandboxCommand, library) {
			t.Errorf("the engine inherits %q, in %q", got.Engine.Variables.Env, launch.SandboxCommand)
		}
	})
	apart("another device serves", func(t *testing.T) {
		d := newDesktop(t, library, true)
		d.elsewhere = true
		if got := d.run().Has(row.CodeResidencyUnknown, row.Warning, "the engine holds nothing on them"); got.Energy.Status != row.Withheld {
			t.Errorf("an idle card's energy is %s", got.Energy.PerOutputToken.Figure)
		}
	})
	apart("a sensor beyond its limit", func(t *testing.T) {
		d := newDesktop(t, library, true)
		d.card(func(c *nvmlstub.Card) { c.Watts, c.PowerLimitWatts = 570, 140 })
		if check := d.doctor("energy_counter"); !strings.Contains(check, "limited to 140 W") {
			t.Error(check)
		}
		d.card(func(c *nvmlstub.Card) { c.Watts = 25 })
		if got := d.run().Has(row.CodePowerImplausible, row.Warning, "limited to 140 W"); got.Energy.Status != row.Void {
			t.Errorf("its energy is %s", got.Energy.PerOutputToken.Figure)
		}
	})
	apart("whole, with no card granted", func(t *testing.T) {
		d := newDesktop(t, library, true)
		t.Setenv("CUDA_VISIBLE_DEVICES", "")
		spec := d.spec()
		spec.Require = []row.Requirement{row.RequireWhole}
		if preview, err := runner.DryRun(t.Context(), d, spec, d.options); err != nil || !preview.Refused || !strings.Contains(d.doctor("cards"), "would get none") {
			t.Errorf("neither a dry run nor the doctor foresaw it: %v", err)
		}
	})
}
