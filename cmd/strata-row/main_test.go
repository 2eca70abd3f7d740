package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
	"github.com/benchrow/benchrow/strata"
)

func run(t *testing.T, stdin string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	code = newArm().Run(t.Context(), append([]string{"strata-row"}, args...), strings.NewReader(stdin), &out, &errs)
	return code, out.String(), errs.String()
}

// patientSpec allows for a test machine that stalls for longer than a reply takes.
func patientSpec(t *testing.T, more string) string {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux launches")
	}
	path := filepath.Join(t.TempDir(), "spec.toml")
	if err := os.WriteFile(path, []byte("no_energy = true\n[thresholds]\nleast_span_share = 0\nclock_short.plus_s = 5\ndecode_share = 1e6\nttft_s = 1e3\nhiccup_s = 1e3\n"+more), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDemo(t *testing.T) {
	t.Setenv("PATH", filepath.Join(testenv.Root(), "bin")+string(filepath.ListSeparator)+os.Getenv("PATH"))
	out := filepath.Join(t.TempDir(), "row")
	code, stdout, stderr := run(t, "", "--demo", "--json", "--out", out, "--spec", patientSpec(t, ""))
	var r row.Row
	if err := json.Unmarshal([]byte(stdout), &r); err != nil || code != 0 || len(r.Runs) != 9 || len(r.Groups) != 3 {
		t.Fatalf("exit code %d, %v, %d runs: %v\n%s", code, err, len(r.Runs), r.Findings, stderr)
	}
	for _, run := range r.Runs {
		if run.Decode.Status != row.Verified || run.Prefill.Status != row.Verified || run.RoundCeiling == nil || run.WindowCeiling == nil || *run.TokensPerRound <= 1 {
			t.Errorf("%+v", run)
		}
	}
	var detail struct{ Residency struct{ Verdict string } }
	if err := json.Unmarshal(r.Engine.Detail, &detail); err != nil || detail.Residency.Verdict != "cpu" {
		t.Errorf("the detail's residency is %q: %v", detail.Residency.Verdict, err)
	}
	_, blocked := sandbox.Probe(t.Context())
	if !r.Simulated || r.Residency.Verdict != "cpu" || slices.Contains(r.FencesHeld, sandbox.NetNS) != (blocked == nil) {
		t.Errorf("simulated: %t; residency: %s; fences: %v", r.Simulated, r.Residency.Verdict, r.FencesHeld)
	}
	if v, err := row.Verify(t.Context(), out, row.VerifyOptions{}); err != nil || !v.OK {
		t.Errorf("%v, %+v", err, v)
	}
}

func TestDemoWithoutBubblewrapOrARecount(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	code, stdout, stderr := run(t, "", "--demo", "--depths", "128", "--repeats", "1", "--max-tokens", "32",
		"--out", filepath.Join(t.TempDir(), "row"), "--spec", patientSpec(t, "[strata]\nno_recount = true\n"))
	for _, want := range []string{"incomplete, SIMULATED", "the engine ran without a sandbox", "isolated by: nothing", "0 of 1", "benchrow recount"} {
		if code != command.Failed || !strings.Contains(stdout, want) {
			t.Fatalf("exit code %d; want %q in\n%s%s", code, want, stdout, stderr)
		}
	}
}

func TestInspect(t *testing.T) {
	const log = "..[strata] done: 12 tokens in 0 s (184,365.0 tok/s) (stop, cancel=False)\r\n[strata] the engine stopped unexpectedly (exit code 1) \x1b[2J\r\n"
	for _, c := range []struct {
		stdin string
		args  []string
		code  int
		want  string
	}{
		{log, []string{"-"}, 0, "engine-restarted"},
		{log, []string{"-", "--ceiling", "2084"}, command.Failed, "above-ceiling"},
		{log, []string{"-", "--rounds", "347.3"}, command.Failed, "ceiling of 2778"},
		{log, []string{"-", "--ceiling", "NaN"}, command.BadInput, "a number above 0"},
		{"hello\n", []string{"-"}, command.BadInput, "no start or request"},
		{"", []string{filepath.Join(t.TempDir(), "absent.log")}, command.BadInput, "absent.log"},
		{"", nil, command.BadInput, "usage"},
	} {
		code, stdout, stderr := run(t, c.stdin, append([]string{"inspect"}, c.args...)...)
		if text := stdout + stderr; code != c.code || !strings.Contains(text, c.want) || strings.Contains(text, "\x1b") {
			t.Errorf("%v: exit code %d, want %d and %q in\n%s", c.args, code, c.code, c.want, text)
		}
	}
}

func TestInspectAsJSON(t *testing.T) {
	code, stdout, _ := run(t, "", "inspect", testenv.Sample(t, "strata/whole-rtxpro6000.engine.log"), "--json")
	var in strata.Inspection
	if err := json.Unmarshal([]byte(stdout), &in); err != nil || code != 0 || in.Residency.Verdict != "whole" || len(in.Requests) != 4 {
		t.Fatalf("exit code %d, %v:\n%s", code, err, stdout)
	}
	for _, want := range []string{`"resident": 24576`, `"total": 24576`, `"prompt_tokens": 131105`, `"reused": 131065`, `"generated": 22`, `"tokens_per_round": 3.66`, `"prompt-cached"`} {
		if !strings.Contains(stdout, want) {
			t.Errorf("no %s in\n%s", want, stdout)
		}
	}
}
