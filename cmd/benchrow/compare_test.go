package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

// expectRun runs benchrow, checks its exit code and that it says each of words, and returns its stdout.
func expectRun(t *testing.T, code int, args []string, words ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	got := command.Run(t.Context(), newCommand(), append([]string{"benchrow"}, args...), &stdout, &stderr)
	said := stdout.String() + stderr.String()
	if got != code {
		t.Fatalf("%q exits %d, want %d:\n%s", args, got, code, said)
	}
	for _, word := range words {
		if !strings.Contains(said, word) {
			t.Errorf("%q does not say %q:\n%s", args, word, said)
		}
	}
	return stdout.String()
}

func TestCompareAndExportExitCodes(t *testing.T) {
	bundle := func(id string, o rowtest.Options) string {
		if o.ID = id; o.Depths == nil {
			o.Depths = []int{64}
		}
		return rowtest.Bundle(t, rowtest.Journal(t, o))
	}
	a, slow, few := bundle("a", rowtest.Options{}), bundle("slow", rowtest.Options{DecodeRate: 80, Label: "\x1b[2Jslow"}), bundle("few", rowtest.Options{Repeats: 3})
	salted, deep, edited := bundle("salted", rowtest.Options{Salt: "x"}), bundle("deep", rowtest.Options{Depths: []int{128}}), bundle("edited", rowtest.Options{})
	if err := os.WriteFile(filepath.Join(edited, row.LogFile), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		code int
		args []string
		says string
	}{
		{0, []string{"compare", a, slow}, `\x1b[2Jslow SIMULATED`},
		{0, []string{"compare", a, slow, "--metric", "speed", "--least-effect", "25%"}, "below the least effect of 25%"},
		{0, []string{"compare", a, slow, "--fail-below", "0.75"}, "passed"},
		{1, []string{"compare", a, slow, "--fail-below", "0.95"}, "reaches 0.800"},
		{0, []string{"compare", a, slow}, "worse, within these launches only"},
		{0, []string{"compare", a, slow, "--json"}, `"sentence": "SIMULATED: with prompts of 64 tokens`},
		{0, []string{"compare", a, slow, "--fail-below", "0.75", "--bisect"}, "passed"},
		{1, []string{"compare", a, slow, "--fail-below", "0.95", "--bisect"}, "reaches 0.800"},
		{125, []string{"compare", a, few, "--fail-below", "0.5", "--bisect"}, "Still open: few. That takes 6"},
		{125, []string{"compare", a, slow, "--metric", "energy", "--fail-below", "0.5", "--bisect"}, "cannot be judged"},
		{125, []string{"compare", a, edited, "--fail-below", "0.5", "--bisect"}, "checksum-mismatch"},
		{2, []string{"compare", a, slow, "--bisect"}, "needs --fail-below"},
		{0, []string{"compare", a, few}, "undecided"},
		{1, []string{"compare", a, few, "--fail-below", "0.5"}, "it takes 6"},
		{1, []string{"compare", a, slow, "--metric", "energy"}, "unavailable"},
		{1, []string{"compare", a, edited}, "checksum-mismatch"},
		{2, []string{"compare", a, salted}, "--allow-different-prompts"},
		{0, []string{"compare", a, salted, "--allow-different-prompts"}, "asked different prompts"},
		{2, []string{"compare", a, deep}, "no prompts in common"},
		{2, []string{"compare", a, a}, "same row"},
		{2, []string{"compare", a, slow, "--by", "kind"}, "one pool"},
		{2, []string{"compare", a, slow, "--fail-below", ""}, "needs a ratio"},
		{2, []string{"compare", a, slow, "--metric", "joy"}, "choose"},
		{2, []string{"compare", a, filepath.Join(a, "absent")}, "absent"},
		{2, []string{"compare", a}, "usage"},
		{0, []string{"export", a, "--format", "markdown"}, "| Decode tok/s |"},
		{1, []string{"export", a, edited, "--format", "csv"}, "does not verify"},
		{2, []string{"export", a, "--format", "xls"}, "benchstat, csv or markdown"},
	} {
		expectRun(t, c.code, c.args, c.says)
	}
}

func TestEachDifferenceIsSaidOnce(t *testing.T) {
	var text strings.Builder
	printDifferences(&text, &compare.Comparison{
		Sides: []compare.Side{{Name: "x model=q4"}, {Name: "x model=q8"}, {Name: "y model=q4"}, {Name: "y model=q8"}},
		Differences: []compare.Difference{
			{Name: "kind", Values: []string{"x", "x", "y", "y"}}, {Name: "model", Values: []string{"q4", "q8", "q4", "q8"}},
			{Name: "command", Values: []string{"-m q4 -t 1", "-m q8 -t 1", "-m q4 -t 1", "-m q8 -t 1"}},
			{Name: "build", Values: []string{"b1", "b1", "b2", "b2"}}, {Name: "residency", Values: []string{"whole", "partial", "partial", "whole"}},
		},
	})
	const want = "The rows differ in: build all with x b1 all with y b2 runs on x model=q4, y model=q8 GPU x model=q8, y model=q4 GPU and CPU"
	if got := strings.Join(strings.Fields(text.String()), " "); got != want {
		t.Error(text.String())
	}
}

// buildStrataRow builds the arm whose demo is a paced stand-in, and returns its path.
func buildStrataRow(t *testing.T) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("launching needs Linux")
	}
	path := filepath.Join(t.TempDir(), "strata-row")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", path, "../strata-row").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

// Each run lasts a second, so that a busy machine's delays are small beside
// the least effect, and there are two runs more than a verdict takes.
func TestASecondRunIsNoDifferenceAndASlowdownIsFound(t *testing.T) {
	arm, dir := buildStrataRow(t), t.TempDir()
	var rows sync.WaitGroup
	for name, rate := range map[string]string{"a": "50", "again": "50", "slowed": "40"} {
		rows.Go(func() {
			cmd := exec.CommandContext(t.Context(), arm, "--demo", "--no-energy", "--depths", "256", "--repeats", "8", "--max-tokens", "48",
				"--env", "STRATASIM_DECODE_TOK_S="+rate, "--label", name, "--out", filepath.Join(dir, name))
			cmd.Env = append(os.Environ(), "CUDA_VISIBLE_DEVICES=") // the three would contend for a card that none uses
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Logf("%s: %v\n%s", name, err, out)
			}
		})
	}
	rows.Wait()
	a, again, slowed := filepath.Join(dir, "a"), filepath.Join(dir, "again"), filepath.Join(dir, "slowed")
	text := expectRun(t, 0, []string{"compare", a, again, slowed, "--json"})
	var c compare.Comparison
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		t.Fatal(err)
	}
	e := c.Groups[0].Entries
	want := compare.Worse
	if e[2].Disturbed != "" {
		want = compare.Undecided
	}
	if e[1].Outcome != compare.NoDifference || e[2].Outcome != want || *e[2].Ratio < 0.75 || *e[2].Ratio > 0.85 {
		t.Error(text)
	}
	if len(c.Differences) != 1 || c.Differences[0].Name != "flags" {
		t.Errorf("differences: %+v", c.Differences)
	}
	expectRun(t, 0, []string{"compare", a, again, "--fail-below", "0.9"}, "The rows agree", "SIMULATED")
	expectRun(t, 1, []string{"compare", a, slowed, "--fail-below", "0.9"}, "FAILED")
}
