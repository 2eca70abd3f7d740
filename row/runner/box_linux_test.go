package runner_test

import (
	"context"
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/internal/test/plugtest"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// drawing is an engine whose machine is busy from a request until the next wait for idle.
type drawing struct {
	fakeengine.Engine
	busy atomic.Bool
}

func (d *drawing) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	d.busy.Store(true)
	return d.Engine.Generate(ctx, x, request)
}

func (d *drawing) watts() float64 {
	if d.busy.Load() {
		return 240
	}
	return 60
}

func TestAPlugGivesTheJoulesOfTheWholeMachine(t *testing.T) {
	r := parallel(t)
	engine := &drawing{}
	engine.Script, r.engine = r.script, engine
	r.options.Progress = func(p runner.Progress) {
		if strings.Contains(p.Step, "idle") {
			engine.busy.Store(false)
		}
	}
	r.spec.Repeats, r.spec.Meter = 1, []string{
		plugtest.Start(t, plugtest.HomeAssistant, "tok3n", engine.watts),
		plugtest.Start(t, plugtest.Shelly, "hunt3r/22", engine.watts) + "?refresh=200ms",
		plugtest.Start(t, plugtest.FirstShelly, "p@w", engine.watts),
	}
	r.options.Command = []string{"fake-row", "--meter", r.spec.Meter[0], "--meter=" + r.spec.Meter[1], "--meter", r.spec.Meter[2]}
	// A busy machine polls late, and pauses between requests.
	rules := &r.spec.Thresholds.Energy
	rules.LeastSeconds, rules.LeastRefreshes, rules.LeastSamples, rules.GapSeconds, rules.PauseShare = 1.5, 1, 2, 10, 1

	got := r.run().Is(row.Ended, row.VerdictValid).Has(row.CodeNotMeasured, row.Info, "never added").Lacks(row.CodeBoxUnmoved)
	got.Hides("tok3n", "hunt3r", "p@w", "AABBCC")
	e := got.Energy
	if idle := value(t, e.Box.IdleResident); e.BoxSource != "shelly" || len(e.Sources) != 3 || math.Abs(idle/60-1) > 0.02 {
		t.Errorf("%s idles at %g W, among %+v", e.BoxSource, idle, e.Sources)
	}
	for purpose, figure := range map[row.Purpose]row.Summary{row.DecodeOnly: e.Box.PerOutputToken, row.PrefillOnly: e.Box.PerPromptToken} {
		joules := value(t, figure.Figure)
		for _, w := range e.Windows {
			if w.Purpose != purpose {
				continue
			}
			// The pauses between requests are taken out at the idle draw.
			if want := (240 - 60*(1-*w.Box.BusyShare)) * w.Span.Seconds() / float64(w.Work); math.Abs(joules/want-1) > 0.02 || math.Abs(*w.Box.MeanWatts/240-1) > 0.02 {
				t.Errorf("%s: %g J a token, want %g", purpose, joules, want)
			}
		}
	}
}

func TestAMeterThatIsTooSlowSaysSoBeforeTheRuns(t *testing.T) {
	r := parallel(t)
	r.spec.Repeats, r.spec.Meter = 1, []string{plugtest.Start(t, plugtest.HomeAssistant, "", func() float64 { return 100 })}
	preview, err := runner.DryRun(t.Context(), &fakeengine.Engine{}, r.spec, r.options)
	if r.check(err); rowtest.Count(preview.Row.Findings, row.CodeWindowShort) != 1 || len(preview.Meters) != 1 {
		t.Errorf("a dry run finds %v", preview.Row.Findings)
	}
	if got := r.run().Is(row.Ended, row.VerdictValid).Has(row.CodeWindowShort, row.Warning, "too rarely"); got.Energy.Box.PerOutputToken.Status != row.Withheld {
		t.Errorf("the box's figure is %s", got.Energy.Box.PerOutputToken.Figure)
	}
}
