package runner_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func underTraffic(t *testing.T) *rig {
	r := parallel(t)
	r.spec.NoLadder, r.spec.Duration, r.spec.SLO = true, runner.Duration(300*time.Millisecond), runner.SLO{TTFT: runner.Duration(time.Hour)}
	r.spec.Thresholds.SaturatedShare = 1e6
	return r
}

func TestTrafficSendsWhatIsDueAndCountsARefusalAsAMiss(t *testing.T) {
	r := underTraffic(t)
	r.spec.Depths, r.spec.Rate.List, r.spec.Users.List = []int{64, 700}, []float64{40}, []float64{12}
	r.script.Refuse = fakeengine.Asked(5)
	got := r.run().Is(row.Ended, row.VerdictValid).Has(row.CodeStreamIncomplete, row.Warning, "1 of 12 requests failed")
	open, closed := got.Traffic.Points[0], got.Traffic.Points[1]
	if open.Rate != 40 || value(t, open.Attainment) != 11.0/12 || closed.Users != 12 || closed.Requests < 12 || value(t, closed.Attainment) != 1 {
		t.Errorf("got %+v", got.Traffic.Points)
	}
	if o := got.Engine.Options; o.Slots != 12 || o.ContextTokens < 716 {
		t.Errorf("the engine got %+v", o)
	}
}

// lingering is an arm that has slow work left after each of a user's replies: until the next request has begun.
type lingering struct {
	fakeengine.Engine
	begun    atomic.Int64
	overtook atomic.Bool
}

func (l *lingering) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	n := l.begun.Add(1)
	report, err := l.Engine.Generate(ctx, x, request)
	x.Complete()
	for limit := time.Now().Add(20 * time.Second); n == 3 && !l.overtook.Load() && time.Now().Before(limit); time.Sleep(time.Millisecond) {
		l.overtook.Store(l.begun.Load() > n)
	}
	return report, err
}

func TestAUserDoesNotWaitForTheArm(t *testing.T) {
	r, arm := underTraffic(t), &lingering{}
	r.engine, r.spec.Users.Auto, r.spec.SLO.TTFT = arm, true, runner.Duration(time.Nanosecond)
	if r.run().Is(row.Ended, row.VerdictValid); !arm.overtook.Load() {
		t.Error("the next request waited")
	}
}

func TestARequestWithoutOutputIsGivenUp(t *testing.T) {
	r := underTraffic(t)
	r.spec.Rate.List, r.spec.Guard.SilenceSeconds, r.spec.Guard.RuntimeSeconds = []float64{3}, 1e6, 1e7
	gate := r.startUntil(fakeengine.Asked(1))
	r.pass(5 * time.Hour)
	got := r.wait().Is(row.Ended, row.VerdictValid).Has(row.CodeStreamIncomplete, row.Warning, "given up")
	gate.Open()
	if p := got.Traffic.Points[0]; !p.Saturated || value(t, p.Attainment) != 0 {
		t.Errorf("got %+v", p)
	}
}

func TestAnEngineThatDiesUnderTrafficEndsTheRow(t *testing.T) {
	r := underTraffic(t)
	r.spec.Users.List, r.spec.Duration, r.script.Die = []float64{2}, runner.Duration(time.Hour), fakeengine.Streaming(4)
	if got := r.run().Is(row.Aborted, row.VerdictVoid); got.Traffic.Points[0].Goodput.Status != row.Void {
		t.Errorf("got %+v", got.Traffic)
	}
}

func TestASearchStopsIfOneUserIsTooMany(t *testing.T) {
	r := underTraffic(t)
	r.spec.Users.Auto, r.spec.SLO, r.script.Delay = true, runner.SLO{TTFT: runner.Duration(time.Millisecond)}, 20*time.Millisecond
	if got := r.run().Is(row.Ended, row.VerdictValid).Traffic; value(t, got.Capacity) != 0 || len(got.Points) != 1 || got.Points[0].Requests < 10 {
		t.Errorf("got %+v", got)
	}
}

func TestTrafficInASpec(t *testing.T) {
	read := func(name, text string) (spec runner.Spec, err error) {
		path := filepath.Join(t.TempDir(), name)
		if err = os.WriteFile(path, []byte(text), 0o644); err == nil {
			err = runner.ReadSpec(path, &spec)
		}
		if err == nil {
			err = spec.Check()
		}
		return spec, err
	}
	want := runner.Spec{Rate: runner.Loads{List: []float64{0.5, 8}}, Users: runner.Loads{Auto: true}, Duration: runner.Duration(90 * time.Second),
		SLO: runner.SLO{TTFT: runner.Duration(2 * time.Second), Decode: 20}, Thresholds: row.DefaultThresholds()}
	written, _ := json.Marshal(want)
	for name, text := range map[string]string{
		"text.toml":    "rate = '0.5, 8'\nusers = ['auto']\nduration = '90s'\nslo = 'ttft=2s, decode=20'",
		"table.toml":   "rate = [0.5, 8]\nusers = 'auto'\nduration = '1m30s'\n[slo]\nttft = '2s'\ndecode = 20",
		"written.json": string(written),
	} {
		if got, err := read(name, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", name, got, err)
		}
	}
	for text, says := range map[string]string{
		"rate = 0": "above 0", "rate = [1, 'auto']": "auto alone", "rate = 'nan'": "above 0", "rate = [2, 2]": "twice", "rate = 0.001": "no request is due",
		"rate = 1e6": "has room for", "users = 1.5": "whole number", "users = 1e30": "from 1 to 256", "rate = 'auto'\nusers = 'auto'": "one capacity",
		"rate = 1\nduration = 30": "with its unit", "users = 1\nduration = '13h'": "runtime_s", "duration = '5s'": "add --rate", "rate = 1\nslo = 'tpot=5'": "no limit",
		"rate = 1\nslo = 'ttft=2'": "with its unit", "rate = 1\nslo = 'decode=1,decode=2'": "twice", "rate = 1\nslo.attainment = 95": "a share", "rate = 1\nmax_tokens = 4": "without decode",
	} {
		if _, err := read("bad.toml", text); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q gave %v, want %q", text, err, says)
		}
	}
}
