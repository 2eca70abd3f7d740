package row_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
)

func TestALoneRowMustHaveItsSuitesRuns(t *testing.T) {
	r := rowtest.Derive(t, rowtest.Journal(t, rowtest.Options{Depths: []int{512}, Repeats: 6}))
	for _, c := range []struct {
		suite      row.Suite
		mismatches int
	}{
		{row.Suite{Name: row.SuiteQuick, Version: 1, LeftOut: []row.SuiteGap{{Part: "ladder 4096"}, {Part: "sessions"}}}, 0},
		{row.Suite{Name: row.SuiteQuick, Version: 1}, 1},
		{row.Suite{Name: "easy", Version: 1}, 1},
	} {
		r.Suite = &c.suite
		data, err := json.Marshal(r)
		testenv.Check(t, err)
		path := filepath.Join(t.TempDir(), "row.json")
		testenv.Check(t, os.WriteFile(path, data, 0o600))
		v, err := row.Verify(t.Context(), path, row.VerifyOptions{})
		testenv.Check(t, err)
		if rowtest.Count(v.Findings, row.CodeDerivationMismatch) != c.mismatches {
			t.Errorf("%+v: %v", c.suite, v.Findings)
		}
	}
}
