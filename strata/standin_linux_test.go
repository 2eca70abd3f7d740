package strata

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// measured is a row that has been verified.
type measured struct {
	*row.Row
	dir    string
	detail Detail
}

// onCard stands in for a driver's view of an engine that takes GPU memory as it loads.
type onCard struct {
	*engine
	driver *residencytest.Driver
}

func (e onCard) Ready(ctx context.Context, server *runner.Server) error {
	err := e.engine.Ready(ctx, server)
	if err == nil {
		e.driver.Hold(0, server.PIDs()[0], 3*gib)
	}
	return err
}

func (e onCard) Unload(ctx context.Context, server *runner.Server) error {
	e.driver.Release(server.PIDs()[0])
	return e.engine.Unload(ctx, server)
}

// attempt runs a short row: three runs, unless the spec says otherwise. A nil driver is a machine with no card.
func attempt(t *testing.T, options Options, spec runner.Spec, driver *residencytest.Driver) (*runner.Result, error) {
	t.Helper()
	arm := New(options)
	if driver == nil {
		driver = residencytest.New()
	} else {
		arm, spec.Wait = onCard{arm.(*engine), driver}, true
	}
	if spec.Depths == nil {
		spec.Depths = []int{128}
	}
	spec.Out, spec.Repeats, spec.MaxTokens, spec.NoEnergy = filepath.Join(t.TempDir(), "row"), cmp.Or(spec.Repeats, 3), cmp.Or(spec.MaxTokens, 48), true
	// A test's machine may stall for longer than these replies take.
	spec.Thresholds = cmp.Or(spec.Thresholds, patient())
	return runner.Run(t.Context(), arm, spec, runner.Options{Driver: driver, Command: []string{"strata-row"}})
}

func patient() row.Thresholds {
	limits := row.DefaultThresholds()
	limits.ClockShort.Seconds, limits.ClockLong.Seconds, limits.LeastSpanShare = 5, 5, 0
	limits.DecodeShare, limits.TTFTSeconds, limits.HiccupSeconds = 1e6, 1e3, 1e3
	return limits
}

func measure(t *testing.T, options Options, spec runner.Spec, driver *residencytest.Driver) measured {
	t.Helper()
	result, err := attempt(t, options, spec, driver)
	if err != nil {
		t.Fatal(err)
	}
	if v, err := row.Verify(t.Context(), result.Dir, row.VerifyOptions{}); err != nil || !v.OK {
		t.Fatalf("the bundle does not verify: %v, %+v", err, v)
	}
	m := measured{Row: result.Row, dir: result.Dir}
	if m.Engine.Detail != nil {
		if err := json.Unmarshal(m.Engine.Detail, &m.detail); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

// demo makes the stand-in's spec, from pairs of a switch and its value.
func demo(switches ...string) runner.Spec {
	spec := runner.Spec{Demo: true, Env: map[string]string{"STRATASIM_LOAD_MS": "20", "STRATASIM_DECODE_TOK_S": "400"}, Ceiling: row.CeilingSpec{RoundsPerSecond: 1e9}}
	for pair := range slices.Chunk(switches, 2) {
		spec.Env["STRATASIM_"+pair[0]] = pair[1]
	}
	return spec
}

func (m measured) want(t *testing.T, verdict row.Verdict, codes ...row.Code) {
	t.Helper()
	if m.Verdict != verdict || slices.ContainsFunc(codes, func(c row.Code) bool { return len(withCode(m.Findings, c)) == 0 }) {
		t.Fatalf("the row is %s, want %s with %v; its findings:\n%s", m.Verdict, verdict, codes, strings.ReplaceAll(fmt.Sprint(m.Findings), "} {", "\n"))
	}
}

func (m measured) decodes() string {
	var list []string
	for _, run := range m.Runs {
		list = append(list, cmp.Or(string(run.Decode.Reason), string(run.Decode.Status)))
	}
	return strings.Join(list, " ")
}

func (m measured) file(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(m.dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func (m measured) lacks(t *testing.T, secret string) {
	t.Helper()
	entries, err := os.ReadDir(m.dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if strings.Contains(m.file(t, entry.Name()), secret) {
			t.Errorf("%s holds %q", entry.Name(), secret)
		}
	}
}

func TestFaultsCostOnlyTheirRuns(t *testing.T) {
	for fault, want := range map[string]string{
		"die@2":       "stream-incomplete engine-restarted verified",
		"cut@3":       "verified stream-incomplete verified",
		"overcount@4": "verified verified count-mismatch",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			m := measure(t, Options{}, demo("FAULT", fault), nil)
			m.want(t, row.VerdictIncomplete)
			if got := m.decodes(); got != want {
				t.Errorf("the runs are %s, want %s", got, want)
			}
			if fault == "die@2" && (len(m.detail.Starts) != 2 || len(m.detail.Deaths) != 1) {
				t.Errorf("%d starts and %d deaths", len(m.detail.Starts), len(m.detail.Deaths))
			}
		})
	}
}

func TestFaultsThatEndTheRow(t *testing.T) {
	for fault, code := range map[string]row.Code{
		"fail-start": row.CodeEngineFailed, "exit@3": row.CodeEngineFailed, "hang@2": row.CodeGuardTripped, "ignore-env": row.CodeEnvMismatch,
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			spec := demo("FAULT", fault)
			if spec.Env[noLargePages] = "0"; fault == "hang@2" {
				spec.Guard.SilenceSeconds = 1
			}
			measure(t, Options{}, spec, nil).want(t, row.VerdictVoid, code)
		})
	}
}

func TestABufferedStreamIsVoid(t *testing.T) {
	t.Parallel()
	spec := demo("FAULT", "buffer@2", "DECODE_TOK_S", "300")
	spec.Repeats, spec.MaxTokens, spec.Thresholds = 1, 128, row.DefaultThresholds()
	if got := measure(t, Options{}, spec, nil).decodes(); got != "clock-disagrees" {
		t.Errorf("the run is %s", got)
	}
}

func TestACachedPromptHasNoPrefill(t *testing.T) {
	t.Parallel()
	m := measure(t, Options{}, demo("FAULT", "cached@3"), nil)
	m.want(t, row.VerdictValid, row.CodePromptCached)
	if fresh, cached := m.Runs[0].Prefill, m.Runs[1].Prefill; fresh.Status != row.Verified || cached.Status != row.Void {
		t.Errorf("the prefills are %+v and %+v", fresh, cached)
	}
}

func TestHiddenTokensAreNoMismatch(t *testing.T) {
	t.Parallel()
	spec := demo("STOP_AFTER", "40")
	spec.Think, spec.Concurrency, spec.Repeats = true, []int{2}, 1
	m := measure(t, Options{}, spec, nil)
	m.want(t, row.VerdictValid)
	if run := m.Runs[0]; run.Finish != row.FinishStop || *run.OutputTokens != 40 || run.Recount.OutputTokens != 38 {
		t.Errorf("%s after %d tokens, %d of them seen", run.Finish, *run.OutputTokens, run.Recount.OutputTokens)
	}
}

func TestARateAboveTheCeilingIsVoid(t *testing.T) {
	t.Parallel()
	spec := demo()
	spec.Repeats, spec.Ceiling.RoundsPerSecond = 1, 2
	if m := measure(t, Options{}, spec, nil); m.decodes() != "above-ceiling" || *m.Runs[0].WindowCeiling != 12 {
		t.Errorf("the run is %s, under %+v", m.decodes(), m.Runs[0].Limits)
	}
}

func TestResidencyOnACard(t *testing.T) {
	for _, c := range []struct {
		name          string
		switches      []string
		atReady, want residency.Verdict
	}{
		{"whole", []string{"RESIDENCY", "whole"}, residency.Whole, residency.Whole},
		{"partial", []string{"RESIDENCY", "partial"}, residency.Partial, residency.Partial},
		{"no evidence", []string{"RESIDENCY", "silent"}, residency.Unknown, residency.Unknown},
		{"one miss", []string{"RESIDENCY", "whole", "FAULT", "miss@3"}, residency.Whole, residency.Partial},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			card := residencytest.Card(0, 24*gib)
			card.UUID = "GPU-strata-" + strings.ReplaceAll(c.name, " ", "-") // a lock of its own
			spec := demo(c.switches...)
			spec.Ceiling = row.CeilingSpec{BandwidthGBPerSecond: 1e8}
			m := measure(t, Options{}, spec, residencytest.New(card))
			m.want(t, row.VerdictValid)
			if r := m.Residency; r.AtReady.Verdict != c.atReady || r.Verdict != c.want {
				t.Errorf("%s at ready and %s in all: %s", r.AtReady.Verdict, r.Verdict, r.Reason)
			}
			if (m.Ceiling != nil) != (c.atReady == residency.Whole) {
				t.Errorf("the ceiling from bandwidth is %+v", m.Ceiling)
			}
			if !slices.Contains(m.Engine.Env, visibleDevices+"="+card.UUID) {
				t.Errorf("the engine got %v", m.Engine.Env)
			}
		})
	}
}

func TestALateSummaryIsAwaited(t *testing.T) {
	t.Parallel()
	m := measure(t, Options{}, demo("RESIDENCY", "whole", "FAULT", "miss@4", "SUMMARY_LAG_MS", "400"), nil)
	if log := mustRead(t, m.file(t, logName)); len(log.Requests) != 5 || !strings.HasPrefix(m.detail.Residency.Reason, "the request in line") {
		t.Errorf("the log has %d requests, and the engine's account is %+v", len(log.Requests), m.detail.Residency)
	}
}

func TestAWithheldRowIsReleasedByARecount(t *testing.T) {
	t.Parallel()
	m := measure(t, Options{NoRecount: true}, demo(), nil)
	m.want(t, row.VerdictIncomplete, row.CodeCountUnverified)
	if decode := m.Runs[0].Decode; decode.Status != row.Withheld || decode.Value != nil {
		t.Errorf("decode is %+v", decode)
	}
	model := filepath.Join(t.TempDir(), "tiny.gguf")
	if err := tinymodel.WriteFile(model, tinymodel.Options{}); err != nil {
		t.Fatal(err)
	}
	result, err := runner.Recount(t.Context(), m.dir, model)
	if err != nil {
		t.Fatal(err)
	}
	m.Row = result.Row
	m.want(t, row.VerdictValid)
	if m.decodes() != "verified verified verified" || m.Vocabulary.Unpinned {
		t.Errorf("the runs are %s, by %+v", m.decodes(), m.Vocabulary)
	}
}

func TestTheSpareTokens(t *testing.T) {
	t.Parallel()
	spec := demo()
	spec.Repeats, spec.Threads = 1, 3
	// The prompt, the template and the output fit, but 8 tokens must stay spare.
	spec.ContextTokens = 128 + 12 + 48 + 7
	if _, err := attempt(t, Options{}, spec, nil); err == nil || !strings.Contains(err.Error(), "spare") {
		t.Errorf("one token short: %v", err)
	}
	spec.ContextTokens++
	m := measure(t, Options{}, spec, nil)
	m.want(t, row.VerdictValid)
	if got := fmt.Sprint(m.Engine.Settings[0].Name, *m.Engine.Settings[0].Got, m.Engine.Settings[1].Name, *m.Engine.Settings[1].Got); got != "--max-context196--pool-workers3" {
		t.Errorf("read back %s", got)
	}
}
