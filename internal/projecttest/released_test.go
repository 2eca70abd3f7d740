package projecttest

import (
	"io"
	"path/filepath"
	"testing"

	"github.com/benchrow/benchrow/internal/anyspec"
	"github.com/benchrow/benchrow/internal/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/report"
	"github.com/benchrow/benchrow/row/runner"
)

// These files were written by the first release. If this test fails, mend the
// code, or raise the version of the rules; never make the files again.
func TestFilesOfTheFirstReleaseStillOpen(t *testing.T) {
	dir := filepath.Join(testenv.Root(), "row", "testdata", "v1")
	for name, runs := range map[string]int{"ollama": 12, "llamacpp": 2, "strata": 9, "made-up": 1} {
		r, journal, err := row.Load(t.Context(), filepath.Join(dir, name+".zip"), row.VerifyOptions{})
		if err != nil {
			t.Error(err)
			continue
		}
		if r.Kind != name || r.Verdict != row.VerdictValid || len(r.Runs) != runs {
			t.Errorf("%s: a row of %s that is %s, with %d runs", name, r.Kind, r.Verdict, len(r.Runs))
		}
		if err := report.Write(io.Discard, report.Entry{Row: r, Journal: journal}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, name := range []string{"ollama.toml", "llamacpp.json", "strata.toml"} {
		var spec anyspec.File
		err := runner.ReadSpec(filepath.Join(dir, name), &spec)
		if err == nil {
			err = spec.Check()
		}
		if err != nil || !spec.Demo {
			t.Errorf("%s: %v", name, err)
		}
	}
}
