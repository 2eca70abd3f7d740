package row_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
)

func TestTheLogIsInWords(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1})
	cards := func() row.Event { return row.Event{At: j[1].At, Time: j[1].Time, Cards: &row.Cards{}} }
	data, err := os.ReadFile(filepath.Join(rowtest.Bundle(t, slices.Insert(j, 2, cards(), cards())), row.LogFile))
	testenv.Check(t, err)
	for _, want := range []string{"chosen GPUs: none; energy sources: none", "fences held: netns;", "ladder 64, run 1: 64 chunks", "ladder 64, run 1: decode 100.0 tok/s"} {
		if strings.Count(string(data), want) != 1 {
			t.Errorf("want %q once in\n%s", want, data)
		}
	}
	if !strings.Contains(string(data), " prompt tokens and 64 output tokens") {
		t.Errorf("no counts in\n%s", data)
	}
}
