package compare_test

import (
	"fmt"
	"slices"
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

func TestCapacitiesAreTheSameOnlyIfTheSearchShowsIt(t *testing.T) {
	t.Parallel()
	// Under this limit a server takes as many users as it has slots.
	launches := func(label string, slots, mostRequests int) (rows []*row.Row) {
		r := rowtest.Derive(t, rowtest.Journal(t, rowtest.Options{Label: label, Depths: []int{32}, Repeats: 1, OutputTokens: 12, Traffic: &rowtest.Queue{Slots: slots, TrafficPlan: row.TrafficPlan{
			Search: row.SearchUsers, DurationSeconds: 0.4, Depths: []int{32}, MostRequests: mostRequests, SLO: row.SLO{TTFTSeconds: 0.02, Attainment: 1},
		}}}))
		for i := range 3 {
			launch := *r
			launch.ID = fmt.Sprint(label, i)
			rows = append(rows, &launch)
		}
		return rows
	}
	for _, c := range []struct {
		name                string
		before, after, room int
		want                compare.Outcome
		same, passes        bool
	}{
		{"both exactly 2", 2, 2, 100, compare.NoDifference, true, true},
		{"9 and 8, within one step", 9, 8, 100, compare.NoDifference, false, true},
		{"16 and 4, both past the end", 16, 4, 10, compare.Undecided, false, false},
		{"16, past the end, and 2", 16, 2, 10, compare.Worse, false, false},
		{"2, and 16 past the end", 2, 16, 10, compare.Better, false, true},
	} {
		got := compared(t, compare.Options{Metric: compare.Capacity, By: []string{"label"}, FailBelow: 0.45}, slices.Concat(launches("a", c.before, c.room), launches("b", c.after, c.room))...)
		if e := got.Groups[0].Entries[1]; e.Outcome != c.want || e.Same != c.same || got.Gate.Passed != c.passes {
			t.Errorf("%s: %s, at a ratio of %g, and the gate is %+v", c.name, e.Verdict(), *e.Ratio, got.Gate)
		}
	}
}
