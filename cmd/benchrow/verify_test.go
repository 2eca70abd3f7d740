package main

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/check"
)

// verifyRun runs benchrow, demands an exit code and some words in its output, and gives its stdout.
func verifyRun(t testing.TB, args []string, code int, words ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	got := command.Run(t.Context(), newCommand(), append([]string{"benchrow"}, args...), &stdout, &stderr)
	all := stdout.String() + stderr.String()
	if got != code || strings.Contains(all, "\x1b") || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(all, w) }) {
		t.Errorf("%q: want exit %d and %q, got %d and\n%s", args, code, words, got, all)
	}
	return stdout.String()
}

func verifyArgs(args ...string) []string { return append([]string{"verify"}, args...) }

func verifyFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func verifyFixture(t testing.TB) string {
	return rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 2}))
}

func referenceFixture(kind string) string {
	return filepath.Join(testenv.Root(), "row", "legacy", "testdata", kind+".json")
}

func TestVerifyExitCodes(t *testing.T) {
	valid, damaged, tmp := verifyFixture(t), verifyFixture(t), t.TempDir()
	verifyFile(t, filepath.Join(damaged, row.LogFile), "changed")
	void := rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{Repeats: 1})[:4])
	_, model := rowtest.Tokenizer(t)

	file, err := os.Create(filepath.Join(tmp, "row.zip"))
	if err != nil {
		t.Fatal(err)
	}
	archive := zip.NewWriter(file)
	if err := errors.Join(archive.AddFS(os.DirFS(valid)), archive.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}

	verifyRun(t, verifyArgs(valid, "--require-valid", "--model", model), 0, "consistent; verdict valid, SIMULATED")
	verifyRun(t, verifyArgs(file.Name()), 0, "verdict valid")
	verifyRun(t, verifyArgs(filepath.Join(valid, row.RowFile)), 0, "stated verdict valid", "evidence-absent")
	verifyRun(t, verifyArgs(void), 0, "verdict void", "interrupted")
	verifyRun(t, verifyArgs(void, "--require-valid"), 1, "FAILED --require-valid")
	if out := verifyRun(t, verifyArgs(damaged), 1, "INCONSISTENT", "checksum-mismatch"); strings.Contains(out, "verdict") {
		t.Errorf("an inconsistent bundle has a verdict: %s", out)
	}
	verifyRun(t, verifyArgs(valid, damaged), 1, "1 of 2 passed")
	verifyRun(t, verifyArgs(filepath.Join(tmp, "absent\x1b[2J"), damaged, valid), 2, "UNREADABLE", "1 of 3 passed")
	verifyRun(t, verifyArgs(), 2, "usage")
	verifyRun(t, verifyArgs(tmp), 2, "neither row.json nor journal.jsonl")
	verifyRun(t, verifyArgs(valid, "--signers", ""), 2, "--signers")
	verifyRun(t, verifyArgs(valid, "--model", filepath.Join(tmp, "absent.gguf")), 2, "--model")
	verifyRun(t, verifyArgs(filepath.Join(valid, row.LogFile)), 2, "name the bundle's folder")
	verifyRun(t, verifyArgs(verifyFile(t, filepath.Join(tmp, "server.log"), "strata ready")), 2, "strata-row inspect")
	verifyRun(t, verifyArgs(verifyFile(t, filepath.Join(tmp, "other.json"), "{}")), 2, "reference format", row.Schema)
}

func TestVerifyJSON(t *testing.T) {
	valid, damaged := verifyFixture(t), verifyFixture(t)
	verifyFile(t, filepath.Join(damaged, row.LogFile), "changed")
	var one check.Result
	out := verifyRun(t, verifyArgs(valid, "--json"), 0, `"findings": []`)
	if err := json.Unmarshal([]byte(out), &one); err != nil || !one.OK || one.Verdict != row.VerdictValid || !one.Simulated {
		t.Errorf("%v: %s", err, out)
	}

	var paths []string
	for i := range 4 {
		paths = append(paths, valid, fmt.Sprint(valid, "-absent-", i), damaged, referenceFixture("strata"))
	}
	var several struct {
		OK      bool
		Results []check.Result
	}
	out = verifyRun(t, verifyArgs(append(paths, "--json")...), 2)
	if err := json.Unmarshal([]byte(out), &several); err != nil || several.OK || len(several.Results) != len(paths) {
		t.Fatalf("%v: %s", err, out)
	}
	for i, r := range several.Results {
		if r.Path != paths[i] || r.OK != (i%4 == 0 || i%4 == 3) || (r.Error != "") != (i%4 == 1) || row.HasError(r.Findings) != (i%4 == 2) {
			t.Errorf("result %d: %+v", i, r)
		}
	}
}

func TestVerifySigners(t *testing.T) {
	keygen, tmp, bundle := testenv.Tool(t, "ssh-keygen"), t.TempDir(), verifyFixture(t)
	run := func(args ...string) {
		if out, err := exec.CommandContext(t.Context(), keygen, args...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	signers := func(name string) string {
		key := filepath.Join(tmp, name)
		run("-q", "-t", "ed25519", "-N", "", "-f", key)
		public, err := os.ReadFile(key + ".pub")
		if err != nil {
			t.Fatal(err)
		}
		return verifyFile(t, key+".signers", name+"@example.org "+string(public))
	}
	lab, other := signers("lab"), signers("other")
	verifyRun(t, verifyArgs(bundle, "--signers", lab), 1, "signature-invalid")
	verifyRun(t, verifyArgs(referenceFixture("strata"), "--signers", lab), 1, "signature-invalid")
	run("-Y", "sign", "-q", "-f", filepath.Join(tmp, "lab"), "-n", "benchrow", filepath.Join(bundle, row.SumsFile))
	verifyRun(t, verifyArgs(bundle, "--signers", lab), 0, "signed by lab@example.org")
	verifyRun(t, verifyArgs(bundle, "--signers", other), 1, "SIGNATURE FAILED")
	verifyRun(t, verifyArgs(bundle), 0, "intact")
	verifyFile(t, filepath.Join(bundle, row.LogFile), "changed")
	if out := verifyRun(t, verifyArgs(bundle, "--signers", lab), 1); strings.Contains(out, "signed by") {
		t.Errorf("a changed bundle passes as signed: %s", out)
	}

	bundle = verifyFixture(t)
	verifyFile(t, filepath.Join(bundle, row.SignatureFile), "no signature")
	verifyRun(t, verifyArgs(bundle), 1, "signature-invalid")
}

func TestVerifyAuditsReferenceRows(t *testing.T) {
	sound := referenceFixture("strata")
	_, model := rowtest.Tokenizer(t)
	verifyRun(t, verifyArgs(sound), 0, "no error", "none verified")
	verifyRun(t, verifyArgs(sound, "--require-valid"), 1)
	verifyRun(t, verifyArgs(sound, "--model", model), 2, "leave out --model")
	faulty := verifyFile(t, filepath.Join(t.TempDir(), "faulty.json"), `{"arm_id":"a","model":"m","started":"2026-01-01T00:00:00Z","\u001b[2J":{"":1,"":2}}`)
	verifyRun(t, verifyArgs(faulty), 1, "ERRORS", "duplicate-key")

	verifyRun(t, verifyArgs(testenv.Sample(t, "rows/strata-row.json")), 0)
	verifyRun(t, verifyArgs(testenv.Sample(t, "rows/ollama-row.json")), 1, "duplicate-key, 13 times", "too-few-tokens, 21 times")
}

func TestImportCommand(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "bundle")
	verifyRun(t, []string{"import", referenceFixture("ollama"), "--out", dir}, 0, "imported made-up-ollama; verdict incomplete")
	verifyRun(t, []string{"import", referenceFixture("strata"), "--out", dir}, 2, "choose a new or empty folder")
	verifyRun(t, verifyArgs(dir), 0, "verdict incomplete", "ollama-reference")
	verifyRun(t, verifyArgs(dir, "--require-valid"), 1)
	if _, err := os.Stat(filepath.Join(dir, "report.html")); err != nil {
		t.Error(err)
	}
	verifyRun(t, []string{"import", referenceFixture("strata"), "--out", t.TempDir(), "--json"}, 0, `"id": "made-up-strata"`)
	verifyRun(t, []string{"import", referenceFixture("strata")}, 2, "out")
	verifyRun(t, []string{"import", filepath.Join(dir, row.RowFile), "--out", t.TempDir()}, 2, "not a row in a reference format")
}

func TestVerifyStopsWhenInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var out strings.Builder
	if code := command.Run(ctx, newCommand(), []string{"benchrow", "verify", verifyFixture(t)}, &out, &out); code != 1 || strings.Contains(out.String(), "consistent") {
		t.Errorf("exit %d: %s", code, &out)
	}
}

func BenchmarkVerifyThousandBundles(b *testing.B) {
	bundle := rowtest.Bundle(b, rowtest.Journal(b, rowtest.Options{Depths: []int{64, 128, 256}, Repeats: 3, OutputTokens: 256}))
	args := verifyArgs(slices.Repeat([]string{bundle}, 1000)...)
	for b.Loop() {
		verifyRun(b, args, 0, "1000 of 1000 passed")
	}
}

func TestVerifySaysWhatToNameInstead(t *testing.T) {
	bundle := verifyFixture(t)
	t.Chdir(filepath.Dir(bundle))
	verifyRun(t, verifyArgs("."), 2, "if it holds bundles, name those: *")
	verifyRun(t, verifyArgs("h"), 2, `there is no file or folder "h"`)
	verifyRun(t, verifyArgs(filepath.Join(bundle, row.JournalFile)), 2, "is not a row; this is one file of a bundle")
}

func TestVerifyPolicyAndSite(t *testing.T) {
	dir := t.TempDir()
	site, policy := filepath.Join(dir, "site"), verifyFile(t, filepath.Join(dir, "policy.toml"), "real_hardware = true")
	verifyRun(t, []string{"publish", verifyFixture(t), "--out", site, "--allow-simulated"}, 0)
	entries, _ := filepath.Glob(filepath.Join(site, "*"))
	verifyRun(t, verifyArgs(entries...), 0, "2 of 2 passed", "not checked: ")
	verifyRun(t, verifyArgs(site, "--json"), 0, `"results"`, `"kind": "made-up"`, `"of": "ladder 64"`)
	verifyRun(t, verifyArgs(site, "--policy", policy), 1, "FAILED the policy", "does not meet real_hardware", "0 of 2 passed")
	verifyRun(t, verifyArgs(site, "--policy", ""), 2, "--policy")
	verifyRun(t, verifyArgs(site, "--markdown", "--json"), 2, "choose one")
}
