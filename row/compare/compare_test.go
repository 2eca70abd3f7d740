package compare_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

// made derives a made-up row, of one depth unless told otherwise.
func made(t *testing.T, o rowtest.Options) *row.Row {
	t.Helper()
	if o.Depths == nil {
		o.Depths = []int{64}
	}
	return rowtest.Derive(t, rowtest.Journal(t, o))
}

// aborted derives a row whose journal has no end.
func aborted(t *testing.T, o rowtest.Options) *row.Row {
	t.Helper()
	o.Depths = []int{64}
	return rowtest.Derive(t, slices.DeleteFunc(rowtest.Journal(t, o), func(e row.Event) bool { return e.End != nil }))
}

func compared(t *testing.T, o compare.Options, rows ...*row.Row) *compare.Comparison {
	t.Helper()
	c, err := compare.Rows(rows, o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestOutcomesAndTheGate(t *testing.T) {
	t.Parallel()
	base := made(t, rowtest.Options{ID: "a", Jitter: 0.005})
	second := func(o rowtest.Options) *row.Row {
		o.ID, o.Seed = "b", 7
		return made(t, o)
	}
	for _, c := range []struct {
		name    string
		row     *row.Row
		options compare.Options
		want    compare.Outcome
		ratio   float64 // 0 for none
		passes  bool
	}{
		{"a second run", second(rowtest.Options{Jitter: 0.005}), compare.Options{}, compare.NoDifference, 1, true},
		{"a slowdown", second(rowtest.Options{DecodeRate: 80, Jitter: 0.005}), compare.Options{Metric: "speed"}, compare.Worse, 0.8, false},
		{"a speed-up", second(rowtest.Options{DecodeRate: 125}), compare.Options{}, compare.Better, 1.25, true},
		{"significant but small", second(rowtest.Options{DecodeRate: 103}), compare.Options{}, compare.NoDifference, 1.03, true},
		{"small, with no least effect", second(rowtest.Options{DecodeRate: 103}), compare.Options{LeastEffect: new(0.0)}, compare.Better, 1.03, true},
		{"five runs", second(rowtest.Options{DecodeRate: 200, Repeats: 5}), compare.Options{}, compare.Undecided, 2, false},
		{"more repeats", second(rowtest.Options{DecodeRate: 200, Repeats: 8}), compare.Options{}, compare.Better, 2, true},
		{"real against simulated", second(rowtest.Options{DecodeRate: 200, NotSimulated: true}), compare.Options{}, compare.Undecided, 2, false},
		{"another salt", second(rowtest.Options{Salt: "x"}), compare.Options{}, compare.DifferentPrompts, 0, false},
		{"another salt, allowed", second(rowtest.Options{Salt: "x"}), compare.Options{AllowDifferentPrompts: true}, compare.NoDifference, 1, true},
		{"another depth, allowed", second(rowtest.Options{Depths: []int{128}}), compare.Options{AllowDifferentPrompts: true}, compare.NoDifference, 1, true},
		{"aborted", aborted(t, rowtest.Options{ID: "b", DecodeRate: 200}), compare.Options{}, compare.NoFigure, 0, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.options.FailBelow = 0.95
			got := compared(t, c.options, base, c.row)
			e := got.Groups[0].Entries[1]
			if e.Outcome != c.want || got.Gate.Passed != c.passes {
				t.Errorf("outcome %s (%s), gate %+v; want %s, passing: %v", e.Outcome, e.Reason, got.Gate, c.want, c.passes)
			}
			if (e.Ratio == nil) != (c.ratio == 0) || e.Ratio != nil && math.Abs(*e.Ratio/c.ratio-1) > 0.01 {
				t.Errorf("ratio %v, want %g", e.Ratio, c.ratio)
			}
			if in := e.RatioInterval; in != nil && (in.Low > *e.Ratio || in.High < *e.Ratio) {
				t.Errorf("%+v does not hold %g", in, *e.Ratio)
			}
		})
	}
}

func TestNoiseIsNoWin(t *testing.T) {
	t.Parallel()
	a, b := made(t, rowtest.Options{ID: "a"}), made(t, rowtest.Options{ID: "b"})
	a.Groups[0].Decode.Values = []float64{60, 80, 95, 105, 130, 150}
	b.Groups[0].Decode.Values = []float64{70, 90, 115, 125, 140, 160}
	if e := compared(t, compare.Options{}, a, b).Groups[0].Entries[1]; e.Outcome != compare.NoDifference || *e.Ratio != 1.2 {
		t.Errorf("%s at a ratio of %g", e.Outcome, *e.Ratio)
	}
}

func TestOneBatchOfStreamsIsOneRun(t *testing.T) {
	t.Parallel()
	batch := func(id string, rate float64) *row.Row {
		return made(t, rowtest.Options{ID: id, DecodeRate: rate, Repeats: 2, Streams: 4})
	}
	groups := compared(t, compare.Options{}, batch("a", 100), batch("b", 200)).Groups
	if e := groups[len(groups)-1].Entries[1]; e.Summary.N != 8 || e.Outcome != compare.Undecided {
		t.Errorf("%+v", e)
	}
}

func TestGateFailsOnMissingEvidence(t *testing.T) {
	t.Parallel()
	both, one := made(t, rowtest.Options{ID: "both", Depths: []int{64, 128}}), made(t, rowtest.Options{ID: "one"})
	for name, c := range map[string]struct {
		metric compare.Metric
		rows   []*row.Row
		passes bool
	}{
		"a depth is missing":  {compare.Decode, []*row.Row{both, one}, false},
		"a depth is added":    {compare.Decode, []*row.Row{one, both}, true},
		"one row twice":       {compare.Decode, []*row.Row{one, one}, false},
		"a void baseline":     {compare.Decode, []*row.Row{aborted(t, rowtest.Options{}), one, both}, false},
		"no meter":            {compare.Energy, []*row.Row{one, both}, false},
		"no task":             {compare.Accuracy, []*row.Row{one, both}, false},
		"no concurrent batch": {compare.Throughput, []*row.Row{one, both}, false},
	} {
		if gate := compared(t, compare.Options{Metric: c.metric, FailBelow: 0.5}, c.rows...).Gate; gate.Passed != c.passes {
			t.Errorf("%s: %+v", name, gate)
		}
	}
}

func TestLowerIsBetter(t *testing.T) {
	t.Parallel()
	var rows []*row.Row
	for i, label := range []string{"slow", "fast"} {
		r := made(t, rowtest.Options{Label: label, DecodeRate: 100 + 25*float64(i), Cards: 1, Repeats: 1, Answers: strings.Repeat("A", 200)})
		for n := range 6 {
			repeat := *r
			repeat.ID = fmt.Sprint(label, n)
			rows = append(rows, &repeat)
		}
	}
	options := compare.Options{Metric: compare.Energy, By: []string{"label"}, FailBelow: 0.9}
	c := compared(t, options, rows...)
	var names []string
	for _, g := range c.Groups {
		names = append(names, g.Name)
	}
	if len(names) != 3 || names[0] != "per output token" || names[1] != "per prompt token" || !strings.HasPrefix(names[2], "per decision") {
		t.Fatalf("groups %q", names)
	}
	if e := c.Groups[0].Entries[1]; e.Outcome != compare.Better || math.Abs(*e.Ratio-0.8) > 0.03 || !c.Gate.Passed {
		t.Errorf("fewer joules: %s (%s), ratio %g, gate %+v", e.Outcome, e.Reason, *e.Ratio, c.Gate)
	}
	slices.Reverse(rows)
	if c = compared(t, options, rows...); c.Groups[0].Entries[1].Outcome != compare.Worse || c.Gate.Passed {
		t.Errorf("more joules: %+v, gate %+v", c.Groups[0].Entries[1], c.Gate)
	}
}

func TestAccuracyIsPairedByItem(t *testing.T) {
	t.Parallel()
	task := func(id, label, answers string) *row.Row {
		return made(t, rowtest.Options{ID: id, Label: label, Repeats: 1, Answers: answers})
	}
	options := compare.Options{Metric: compare.Accuracy, By: []string{"label"}}
	base := task("a", "a", "AAAAAAAABB")
	for _, c := range []struct {
		answers string
		want    compare.Outcome
		p       float64
	}{
		{"AAAAAAAABB", compare.NoDifference, 1},
		{"BBBBB?AABB", compare.Worse, 2.0 / 64},
		{"BBBBBAAABB", compare.NoDifference, 2.0 / 32},
		{"BBBBBBAAAB", compare.NoDifference, 2 * 8.0 / 128},
	} {
		e := compared(t, options, base, task("b", "b", c.answers)).Groups[0].Entries[1]
		if e.Outcome != c.want || math.Abs(*e.P-c.p) > 1e-12 {
			t.Errorf("%s: %s with p %g; want %s with %g", c.answers, e.Outcome, *e.P, c.want, c.p)
		}
	}
	// The same five lost items, seen three times, are still five.
	e := compared(t, options, base, task("b1", "b", "BBBBBAAABB"), task("b2", "b", "BBBBBAAABB"), task("b3", "b", "BBBBBAAABB")).Groups[0].Entries[1]
	if e.Outcome != compare.NoDifference || e.Summary.N != 10 || math.Abs(*e.Summary.Value-0.3) > 1e-12 {
		t.Errorf("pooled: %+v", e)
	}
	if e := compared(t, options, base, task("b", "b", "AAAAAAA")).Groups[0].Entries[1]; e.Outcome != compare.DifferentPrompts {
		t.Errorf("another task: %s", e.Outcome)
	}
	renamed := task("b", "b", "AAAAAAAAAA")
	renamed.Tasks[0].Name = "copy"
	if g := compared(t, options, base, renamed).Groups; len(g) != 1 || g[0].Entries[1].Ratio == nil {
		t.Errorf("a renamed task: %+v", g)
	}
	if e := compared(t, options, task("z", "z", "BBBBBBBBBB"), base).Groups[0].Entries[1]; e.Outcome != compare.Better || e.Ratio != nil {
		t.Errorf("against nothing right: %+v", e)
	}
}

func TestPooling(t *testing.T) {
	t.Parallel()
	three := func(id, label string, rate float64) *row.Row {
		return made(t, rowtest.Options{ID: id, Label: label, DecodeRate: rate, Repeats: 3})
	}
	a1, a2, b1, b2 := three("a1", "a", 100), three("a2", "a", 100), three("b1", "b", 80), three("b2", "b", 80)
	byLabel := compare.Options{By: []string{"label"}}
	void := aborted(t, rowtest.Options{ID: "b0", Label: "b", Salt: "x"})
	if c := compared(t, byLabel, a1, void, b1, a2, b2); c.Groups[0].Entries[1].Outcome != compare.Worse || !strings.Contains(c.Notes[0], "b0 is void") {
		t.Errorf("%+v", c)
	}
	if e := compared(t, byLabel, a1, a2, b1, new(*b1)).Groups[0].Entries[1]; e.Outcome != compare.Undecided || e.Summary.N != 3 {
		t.Errorf("a copy of a row counted: %+v", e)
	}
	salted := made(t, rowtest.Options{ID: "a3", Label: "a", Repeats: 3, Salt: "x"})
	if _, err := compare.Rows([]*row.Row{a1, salted, b1}, byLabel); err == nil || !strings.Contains(err.Error(), "prompts") {
		t.Errorf("different prompts were pooled: %v", err)
	}
}

func TestEveryDifferenceIsShownAndNeverPooled(t *testing.T) {
	t.Parallel()
	repin := func(role string) func(*row.Row) {
		return func(r *row.Row) {
			r.Identity.Pins[slices.IndexFunc(r.Identity.Pins, func(p identity.Pin) bool { return p.Role == role })].SHA256[0]++
		}
	}
	base := made(t, rowtest.Options{ID: "a", Cards: 1, Repeats: 1})
	encoded, err := json.Marshal(base)
	if err != nil {
		t.Fatal(err)
	}
	for name, change := range map[string]func(*row.Row){
		"model digest": repin(row.RoleModel),
		"build":        repin(row.RoleEngine),
		"flags":        func(r *row.Row) { r.Engine.Options.Env = []string{"FLASH=1"} },
		"command":      func(r *row.Row) { r.Engine.Command = append(r.Engine.Command, "-ngl", "3") },
		"settings":     func(r *row.Row) { r.Engine.Settings = append(r.Engine.Settings, row.Setting{Name: "kv", Want: "q8"}) },
		"card":         func(r *row.Row) { r.Posture[0].Snapshot.Cards[0].Name = "Other" },
		"power limit":  func(r *row.Row) { r.Posture[1].Snapshot.Cards[0].EnforcedPowerLimitWatts = new(123.0) },
		"residency":    func(r *row.Row) { r.Residency.Verdict = "partial" },
		"simulated":    func(r *row.Row) { r.Simulated = false },
	} {
		other := new(row.Row)
		if err := json.Unmarshal(encoded, other); err != nil {
			t.Fatal(err)
		}
		other.ID = "b"
		change(other)
		if d := compared(t, compare.Options{}, base, other).Differences; len(d) != 1 || d[0].Name != name {
			t.Errorf("%s: differences %+v", name, d)
		}
		if _, err := compare.Rows([]*row.Row{base, other}, compare.Options{By: []string{"kind"}}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: pooling gave %v", name, err)
		}
	}
}

func TestPortsAndWorkFoldersAreNoDifference(t *testing.T) {
	t.Parallel()
	var rows []*row.Row
	// The last is how a published row has them.
	for n, host := range map[string]string{"40001": "127.0.0.1", "40002": "127.0.0.1", "port-0": "loopback-0"} {
		r := made(t, rowtest.Options{ID: n, Repeats: 1})
		r.Engine.Command = []string{"serve", "--host", host, "--port", n, "-m", "/var/tmp/benchrow-work-" + n + "/inputs/m.gguf"}
		r.Engine.Settings = []row.Setting{{Name: "HOST", Want: "http://" + host + ":" + n}, {Name: "CUDA_VISIBLE_DEVICES", Want: "GPU-" + n}}
		manifest := identity.Pin{Role: "manifest", Path: "/tmp/benchrow-work-" + n + "/scratch/m", SHA256: identity.Sum([]byte(n))}
		r.Identity.Pins = append(r.Identity.Pins, manifest)
		r.Engine.Settings = append(r.Engine.Settings, row.Setting{Name: "manifest", Want: manifest.SHA256.String()})
		rows = append(rows, r)
	}
	if d := compared(t, compare.Options{}, rows...).Differences; len(d) > 0 {
		t.Errorf("%+v", d)
	}
}

func TestLoadTakesOnlyBundlesThatVerify(t *testing.T) {
	t.Parallel()
	dir := rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{Repeats: 1}))
	if rows, err := compare.Load(t.Context(), dir); err != nil || len(rows) != 1 {
		t.Fatal(rows, err)
	}
	data, err := os.ReadFile(filepath.Join(dir, row.RowFile))
	if err != nil {
		t.Fatal(err)
	}
	lone := filepath.Join(t.TempDir(), row.RowFile)
	if err := errors.Join(os.WriteFile(lone, data, 0o644), os.WriteFile(filepath.Join(dir, "engine.log"), []byte("edited"), 0o644)); err != nil {
		t.Fatal(err)
	}
	if _, err := compare.Load(t.Context(), lone); err == nil || !strings.Contains(err.Error(), "lone row") {
		t.Errorf("a lone row: %v", err)
	}
	if _, err := compare.Load(t.Context(), dir); !errors.Is(err, row.ErrInconsistent) {
		t.Errorf("an edited bundle: %v", err)
	}
}

func TestBadOptions(t *testing.T) {
	for _, o := range []compare.Options{
		{Metric: "decode_engine"}, {By: []string{"colour"}}, {LeastEffect: new(5.0)}, {LeastEffect: new(math.NaN())}, {FailBelow: math.NaN()}, {FailBelow: -1},
	} {
		if o.Check() == nil {
			t.Errorf("%+v passed", o)
		}
	}
}
