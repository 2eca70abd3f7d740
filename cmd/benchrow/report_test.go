package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
)

// showRun runs a command line, and checks its exit code and that its output has some words.
func showRun(t *testing.T, code int, words string, args ...string) string {
	t.Helper()
	var out strings.Builder
	if got := command.Run(t.Context(), newCommand(), append([]string{"benchrow"}, args...), &out, &out); got != code || !strings.Contains(out.String(), words) {
		t.Fatalf("%q exits %d, and should exit %d and say %q:\n%s", args, got, code, words, out.String())
	}
	return out.String()
}

func shortBundle(t *testing.T, id string) string {
	return rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{ID: id, Repeats: 1, OutputTokens: 16}))
}

func TestReportCommand(t *testing.T) {
	a, b := shortBundle(t, "first"), shortBundle(t, "second")
	dir := t.TempDir()
	out, notes := filepath.Join(dir, "new", "night.html"), filepath.Join(dir, "notes.txt")
	showRun(t, 0, out, "report", a, "--out", out)
	showRun(t, 0, out, "report", a, b, "--out", out)
	showRun(t, 0, "<h2>What was proved", "report", a, "--out", "-")

	for _, file := range []string{notes, filepath.Join(b, "engine.log")} {
		if err := os.WriteFile(file, []byte("mine"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	showRun(t, 1, "checksum-mismatch", "report", a, b, "--out", out)
	showRun(t, 2, "is no HTML file", "report", a, "--out", notes)
	showRun(t, 2, "within a bundle", "report", a, "--out", filepath.Join(a, "report.html"))
	showRun(t, 2, "lone row", "report", filepath.Join(a, row.RowFile), "--out", out)
	showRun(t, 2, "out", "report", a)
	if page, _ := os.ReadFile(out); !strings.Contains(string(page), "2 benchmark rows") {
		t.Error("the report of both rows is not there")
	}
}

func TestReportTakesASweepsFolderAndASite(t *testing.T) {
	sweep, site := t.TempDir(), filepath.Join(t.TempDir(), "site")
	for _, id := range []string{"first", "second", "running"} {
		testenv.Check(t, os.CopyFS(filepath.Join(sweep, "rows", id), os.DirFS(shortBundle(t, id))))
	}
	testenv.Check(t, os.Mkdir(filepath.Join(sweep, "logs"), 0o777))
	testenv.Check(t, os.Remove(filepath.Join(sweep, "rows", "running", row.SumsFile)))
	showRun(t, 0, "running is left out", "publish", sweep, "--allow-simulated", "--out", site)
	entries, _ := filepath.Glob(filepath.Join(site, "*"))
	for _, paths := range [][]string{{sweep}, {site}, entries} {
		showRun(t, 0, "2 benchmark rows", append([]string{"report", "--out", "-"}, paths...)...)
	}
	showRun(t, 2, "--add", "publish", sweep, "--allow-simulated", "--out", site)
	showRun(t, 0, "2 kept, 1 added", "publish", sweep, shortBundle(t, "third"), "--allow-simulated", "--out", site, "--add")
}

func TestNoCommandWritesIntoABundle(t *testing.T) {
	a, b := shortBundle(t, "first"), shortBundle(t, "second")
	inside := filepath.Join(a, "new")
	showRun(t, 2, "within a bundle", "report", b, "--out", filepath.Join(inside, "night.html"))
	showRun(t, 2, "within a bundle", "publish", b, "--allow-simulated", "--out", inside)
	showRun(t, 2, "within a bundle", "import", referenceFixture("strata"), "--out", inside)
	showRun(t, 2, "within a bundle", "sweep", filepath.Join(testenv.Root(), "examples", "specs", "sweep.toml"), "--out", a)
	showRun(t, 0, "consistent", "verify", a)
}
