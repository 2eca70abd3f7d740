package report_test

import (
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/report"
)

func TestTrafficIsOnThePage(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Repeats: 1, OutputTokens: 12, Traffic: &rowtest.Queue{Slots: 2, TrafficPlan: row.TrafficPlan{
		Loads: []row.TrafficLoad{{Rate: 64}}, Search: row.SearchUsers, DurationSeconds: 1, Depths: []int{32}, MostRequests: 100, SLO: row.SLO{TTFTSeconds: 0.02, Attainment: 0.9},
	}}})
	var page strings.Builder
	testenv.Check(t, report.Write(&page, report.Entry{Row: rowtest.Derive(t, j), Journal: j}))
	for _, want := range []string{"Capacity: 2 users at 32 tokens within these limits.", "64 req/s</span><small>saturated", "Goodput against load"} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
