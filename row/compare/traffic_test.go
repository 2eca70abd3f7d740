package compare_test

import (
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func TestTrafficIsComparedOnlyUnderTheSameLimits(t *testing.T) {
	served := func(id string, slots int, ttft float64) *row.Row {
		return rowtest.Derive(t, rowtest.Journal(t, rowtest.Options{ID: id, Repeats: 1, OutputTokens: 12, Traffic: &rowtest.Queue{Slots: slots, TrafficPlan: row.TrafficPlan{
			Loads: []row.TrafficLoad{{Rate: 2.5}}, Search: row.SearchUsers, DurationSeconds: 1, Depths: []int{32}, MostRequests: 100, SLO: row.SLO{TTFTSeconds: ttft, Attainment: 0.9},
		}}}))
	}
	rows := []*row.Row{served("one", 1, 0.02), served("two", 2, 0.02), served("lenient", 1, 0.2)}
	c, err := compare.Rows(rows, compare.Options{Metric: compare.Capacity})
	testenv.Check(t, err)
	if e := c.Groups[0].Entries; *e[1].Ratio != 2 || e[1].Outcome != compare.Undecided || e[2].Outcome != compare.DifferentPrompts {
		t.Errorf("got %+v", e)
	}
	for _, r := range rows {
		r.Groups = nil
	}
	if c, err = compare.Rows(rows, compare.Options{}); err != nil || c.Metric != compare.Capacity {
		t.Errorf("traffic alone is compared by %+v, %v", c, err)
	}
	for format, want := range map[compare.Format]string{
		compare.CSV: "traffic 2.5 req/s,goodput,req/s,verified", compare.Benchstat: "BenchmarkTraffic 1 2 capacity-users", compare.Markdown: "capacity: 2 users at 32 tokens",
	} {
		var out strings.Builder
		if testenv.Check(t, compare.Export(&out, format, rows[1])); !strings.Contains(out.String(), want) {
			t.Errorf("%s lacks %q:\n%s", format, want, &out)
		}
	}
}
