package row_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

func TestALopsidedKeyIsAWarning(t *testing.T) {
	for _, c := range []struct {
		key     string
		options int
		want    bool
	}{
		{strings.Repeat("A", 20), 4, true}, {"CCCCC", 4, true}, {strings.Repeat("BBBA", 25), 2, true},
		{"AAA", 4, false}, {"ABAACA", 4, false}, {strings.Repeat("ABCD", 5), 4, false}, {strings.Repeat("AAABB", 40), 2, false},
	} {
		j := taskJournal(t, strings.Repeat("A", len(c.key)), 1)
		for i, letter := range c.key {
			j[1].Plan.Tasks[0].Items[i] = row.Item{Options: c.options, Answer: string(letter)}
		}
		r := rowtest.Derive(t, j)
		if got := slices.ContainsFunc(r.Findings, func(f row.Finding) bool { return f.Code == row.CodeKeyLopsided }); got != c.want || r.Verdict != row.VerdictValid {
			t.Errorf("the key %s: lopsided is %t, and the verdict %s", c.key, got, r.Verdict)
		}
	}
}
