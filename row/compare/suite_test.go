package compare_test

import (
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func TestRowsOfOneSuiteCompareWhateverTheirSalts(t *testing.T) {
	a, b := made(t, rowtest.Options{ID: "a"}), made(t, rowtest.Options{ID: "b", Salt: "fresh", DecodeRate: 50})
	a.Suite = &row.Suite{Name: row.SuiteQuick, Version: 1}
	for version, want := range map[int]compare.Outcome{1: compare.Worse, 2: compare.DifferentPrompts} {
		b.Suite = &row.Suite{Name: row.SuiteQuick, Version: version}
		if e := compared(t, compare.Options{}, a, b).Groups[0].Entries[1]; e.Outcome != want {
			t.Errorf("version %d: %+v", version, e)
		}
	}
}
