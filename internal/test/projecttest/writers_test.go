package projecttest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/legacy"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/report"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/sweep"
)

func errorOf[T any](_ T, err error) error { return err }

func TestNothingIsWrittenIntoABundle(t *testing.T) {
	ctx, journal := t.Context(), rowtest.Journal(t, rowtest.Options{Repeats: 1, OutputTokens: 16, NotSimulated: true})
	bundle, logless, other := rowtest.Bundle(t, journal), rowtest.Bundle(t, journal), rowtest.Bundle(t, journal)
	plan := filepath.Join(t.TempDir(), "sweep.toml")
	for _, err := range []error{os.Remove(filepath.Join(logless, row.LogFile)), os.WriteFile(plan, []byte("[base]\nkind = 'ollama'\ndemo = true\n"), 0o600)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := sweep.Load(plan, sweep.Arm{Kind: "ollama", Program: "ollama-row", Options: ollama.Options{}})
	if err != nil {
		t.Fatal(err)
	}
	places := []string{filepath.Join(bundle, "a", "b"), filepath.Join(logless, "a"), "a"}
	if link := filepath.Join(t.TempDir(), "latest"); os.Symlink(bundle, link) == nil {
		places = append(places, filepath.Join(link, "a"))
	}
	t.Chdir(bundle)
	for _, out := range places {
		_, _, commands := s.Commands(out, "benchrow")
		for name, err := range map[string]error{
			"row.CheckFree":    row.CheckFree(out),
			"row.Create":       errorOf(row.Create(out)),
			"runner.Run":       errorOf(runner.Run(ctx, ollama.New(ollama.Options{}), runner.Spec{Demo: true, Out: out}, runner.Options{})),
			"legacy.Import":    errorOf(legacy.Import(ctx, filepath.Join(testenv.Root(), "row", "legacy", "testdata", "strata.json"), out)),
			"publish.Site":     errorOf(publish.Site(ctx, []string{other}, publish.Options{Out: out})),
			"report.WriteFile": report.WriteFile(out, report.Entry{Row: rowtest.Derive(t, journal)}),
			"Sweep.Run":        errorOf(s.Run(ctx, out, sweep.Options{})),
			"Sweep.Status":     errorOf(s.Status(ctx, out)),
			"Sweep.Commands":   commands,
		} {
			if err == nil || !strings.Contains(err.Error(), "within a bundle") {
				t.Errorf("%s to %s: %v", name, out, err)
			}
		}
	}
	if err := row.CheckFree("../beside"); err != nil {
		t.Error(err)
	}
	if _, _, err := row.Load(ctx, bundle, row.VerifyOptions{}); err != nil {
		t.Error(err)
	}
}
