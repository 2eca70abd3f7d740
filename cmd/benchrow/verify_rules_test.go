package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
)

func TestANewerRowIsTooNew(t *testing.T) {
	dir := verifyFixture(t)
	data, err := os.ReadFile(filepath.Join(dir, row.RowFile))
	if err != nil {
		t.Fatal(err)
	}
	sums, err := os.ReadFile(filepath.Join(dir, row.SumsFile))
	if err != nil {
		t.Fatal(err)
	}
	newer := strings.NewReplacer(fmt.Sprintf(`"rules": %d`, row.RulesVersion), fmt.Sprintf(`"rules": %d`, row.RulesVersion+1),
		`"verdict": "valid"`, `"verdict": "of a new kind"`).Replace(string(data))
	lone := verifyFile(t, filepath.Join(dir, row.RowFile), newer)
	verifyFile(t, filepath.Join(dir, row.SumsFile), strings.Replace(string(sums), identity.Sum(data).String(), identity.Sum([]byte(newer)).String(), 1))

	for _, path := range []string{dir, lone} {
		if out := verifyRun(t, verifyArgs(path), 1, "too new", "Update benchrow"); strings.Contains(strings.ToLower(out), "consistent") {
			t.Errorf("a newer row is judged: %s", out)
		}
	}
	verifyRun(t, verifyArgs(dir, "--json"), 1, `"too_new": true`)
}

func TestRequireValidAsksTodaysRulesToo(t *testing.T) {
	bundles := filepath.Join(testenv.Root(), "row", "testdata", "v1", "bundles")
	honest, altered := filepath.Join(bundles, "cards.zip"), filepath.Join(bundles, "probe-removed.zip")
	if out := verifyRun(t, verifyArgs(honest, "--require-valid"), 0, "unchecked but for their checksums: engine.log, report.html"); strings.Contains(out, "superseded") {
		t.Errorf("an honest row is superseded: %s", out)
	}
	verifyRun(t, verifyArgs(honest, "--json"), 0, `"unchecked"`, `"report.html"`)
	verifyRun(t, verifyArgs(altered), 0, "verdict valid", "incomplete under today's rules", "decode lacks a request")
	verifyRun(t, verifyArgs(altered, "--require-valid", "--json"), 1, `"consistent": true`, `"verdict_today": "incomplete"`, "evidence-missing")
}
