package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/show"
)

func TestShowKeepsClaimsApart(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{ID: "a", Depths: []int{64}, Repeats: 3})
	expectRun(t, 0, []string{"show", rowtest.Bundle(t, j), "--claims"}, "a: valid, SIMULATED", "3 of 3", "no run has a rate that was claimed")

	// Both runs claim 630 tokens after the first, in the 0.63 s that 63 took. The third gives no time.
	requests := rowtest.Requests(j, row.WorkloadLadder)
	requests[1].Report.OutputTokens = new(631)
	requests[2].Report.OutputTokens, requests[2].Report.DecodeSeconds = new(631), nil
	dir := rowtest.Bundle(t, j)
	for _, args := range [][]string{{"show", dir}, {"show", dir, "--format", "markdown"}} {
		if out := expectRun(t, 0, args); strings.Contains(out, "1000") {
			t.Errorf("%q shows a claim:\n%s", args, out)
		}
	}
	out := strings.Join(strings.Fields(expectRun(t, 0, []string{"show", dir, "--claims"}, "CLAIMS, NOT VERIFIED")), " ")
	if !strings.Contains(out, "run 2, decode the engine void") || !strings.Contains(out, "run 3, decode the engine's count void") ||
		strings.Count(out, "claimed 1000") != 2 || strings.Contains(out, "run 1, decode") {
		t.Errorf("the claims are %s", out)
	}
	expectRun(t, 0, []string{"show", dir, "--claims", "--json"}, `"claimed": "1000 tok/s"`)
	expectRun(t, 2, []string{"show", dir, "--claims", "--format", "markdown"}, "leave out either it or --claims")
	expectRun(t, 2, []string{"show", dir, "--format", "html"}, "text or markdown")
	testenv.Check(t, os.WriteFile(filepath.Join(dir, row.LogFile), nil, 0o600))
	if out := expectRun(t, 1, []string{"show", dir}); out != "" {
		t.Errorf("a damaged bundle is shown:\n%s", out)
	}
}

func TestShowAnImportedRow(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "imported")
	expectRun(t, 0, []string{"import", "../../row/legacy/testdata/ollama.json", "--out", dir})
	journals, _ := filepath.Glob(filepath.Join(dir, "*", row.JournalFile))
	if len(journals) == 1 {
		dir = filepath.Dir(journals[0])
	}
	expectRun(t, 0, []string{"show", dir, "--claims", "--answers"}, "CLAIMS, NOT VERIFIED", "/probes/decode/runs/0/decode_tok_s", "the publisher", "does not hold the text")
	expectRun(t, 0, []string{"show", dir, "--format", "markdown"}, "imported, so nothing is verified")
}

func TestShowAnswers(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, Answers: "AB?"})
	r := rowtest.Derive(t, j)
	const reasoning, reply = "hm\n", "one\x1b]0;title\a\r\u202e\nforged: valid"
	digest := identity.Sum([]byte(reasoning + reply))
	q := rowtest.Requests(j, row.WorkloadLadder)[0]
	q.OutputSHA256, q.ThinkingBytes = digest, len(reasoning)
	j = append(j, row.Event{Text: &row.Text{SHA256: digest, Body: reasoning + reply}})
	var out strings.Builder
	printReplies(&out, show.Answers(r, j))
	for _, want := range []string{": right: A, key A", ": wrong: B, key A", ": unparsed, key A", "  reasoning | hm\n  | one\\x1b", "\n  | forged: valid\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in\n%s", want, out.String())
		}
	}
	if strings.ContainsAny(out.String(), "\x1b\a\r\u202e") {
		t.Errorf("a reply drives the terminal: %q", out.String())
	}
}

func TestATableForAPost(t *testing.T) {
	bundle := func(id string, rate float64) string {
		j := rowtest.Journal(t, rowtest.Options{ID: id, Label: id + "|<b>", DecodeRate: rate, Depths: []int{64}, Cards: 1, Streams: 2, Answers: "AABA"})
		j[0].Start.Host.CPUModel = "Made-up CPU"
		return rowtest.Bundle(t, j)
	}
	a, b := bundle("a", 100), bundle("b", 50)
	for _, args := range [][]string{{"show", a}, {"show", a, b}, {"compare", a, b}} {
		out := expectRun(t, 0, append(args, "--format", "markdown"), "**Hardware:**", "Made-up CPU", "**Size:** 4.00 GiB", "**Engine:**",
			"| Total tok/s |", "| J/token", "75.0%", "| 100.0 (100.0-100.0) |", "SIMULATED")
		if strings.Contains(out, "|<b>") {
			t.Errorf("a label is markup in\n%s", out)
		}
	}
}
