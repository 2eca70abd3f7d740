package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/sweep"
)

func TestSweepWithARealArm(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(buildStrataRow(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	dir := t.TempDir()
	file, out := filepath.Join(dir, "night.toml"), filepath.Join(dir, "out")
	if err := os.WriteFile(file, []byte(`
		base = {kind = "strata", demo = true, no_energy = true, depths = [256], repeats = 1, max_tokens = 32}
		variants.failing.env.STRATASIM_FAULT = "fail-start"
		variants.sound.env.STRATASIM_DECODE_TOK_S = 50
	`), 0o644); err != nil {
		t.Fatal(err)
	}
	with := func(flags ...string) []string { return append([]string{"sweep", file, "--out", out}, flags...) }

	expectRun(t, 0, with("--dry-run"), "2 of 2 rows would run")
	if _, err := os.Stat(out); err == nil {
		t.Error("a dry run made the folder")
	}
	expectRun(t, 1, with(), "engine-failed", "SIMULATED", "night-report.html")
	expectRun(t, 0, with("--dry-run"), "1 of 2 rows would run")
	var result sweep.Result
	if err := json.Unmarshal([]byte(expectRun(t, 1, with("--summarize", "--json"))), &result); err != nil {
		t.Fatal(err)
	}
	if result.Rows[0].State != sweep.Aborted || result.Rows[1].State != sweep.Finished || len(result.Comparison.Sides) != 1 {
		t.Errorf("%+v", result)
	}

	commands := strings.Split(strings.TrimSpace(expectRun(t, 0, with("--print"), "--summarize")), "\n")
	if len(commands) != 2 {
		t.Fatalf("%q", commands)
	}
	code := 1
	if result.Rows[1].Valid() {
		code = 0
	}
	expectRun(t, code, strings.Fields(commands[1])[1:], "skipped")
	expectRun(t, 2, with("--row", "absent"), "no row")
}

func TestSweepUsage(t *testing.T) {
	example := filepath.Join(testenv.Root(), "examples", "specs", "sweep.toml")
	expectRun(t, 0, []string{"sweep", example, "--dry-run", "--slurm"}, "8 of 8 rows would run")
	expectRun(t, 2, []string{"sweep", example}, "--out DIR")
	expectRun(t, 2, []string{"sweep", example, "--out", t.TempDir(), "--print", "--slurm"}, "choose one")
	expectRun(t, 2, []string{"sweep", example, "--out", t.TempDir(), "--sbatch=--time=1"}, "needs --slurm")
}

func TestSweepNamesTodaysVerdict(t *testing.T) {
	var out strings.Builder
	printSweepResult(&out, &sweep.Result{Rows: []sweep.Status{{State: sweep.Finished, Verdict: "valid", VerdictToday: "incomplete", Dir: "rows/old"}}})
	for _, want := range []string{"finished, valid; incomplete under today's rules", "To redo it, move rows/old"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestSweepEndsWithItsTable(t *testing.T) {
	speed := compare.Measure{Figure: row.Figure{Status: row.Verified, Value: new(80.0)}}
	var out strings.Builder
	printSweepBriefly(&out, &sweep.Result{
		Rows: slices.Repeat([]sweep.Status{{Row: sweep.Row{Label: "odd"}, State: sweep.Failed, Detail: "no such type"}}, 3),
		Answer: &compare.Answer{Sentence: "Run the fast one.", Configurations: []compare.Configuration{
			{Name: "slow", Rows: []*row.Row{{Label: "slow"}}, Speeds: compare.Speeds{Decode: speed}, BeatenBy: []string{"fast"},
				Served: []compare.Score{{Name: "capacity", Measure: compare.Measure{Figure: row.Figure{Status: row.Verified, Value: new(6.0), Unit: row.Users}}}}},
		}},
	})
	if want := `(?s)^odd: failed: no such type\n\n0 of 3.*Run the fast one.*capacity \(users\) *\nslow +80[^\n]* 6.00 +beaten on every count by fast\nodd +-[^\n]*failed\n`; !regexp.MustCompile(want).MatchString(out.String()) {
		t.Error(&out)
	}
}
