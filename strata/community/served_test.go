package community

import (
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

func TestSessionsAndTrafficAreReported(t *testing.T) {
	r := rowtest.Derive(t, rowtest.Journal(t, rowtest.Options{Repeats: 1, OutputTokens: 12, Traffic: &rowtest.Queue{Slots: 2, TrafficPlan: row.TrafficPlan{
		Search: row.SearchUsers, DurationSeconds: 1, Depths: []int{32}, MostRequests: 100, SLO: row.SLO{TTFTSeconds: 0.02, Attainment: 0.9},
	}}}))
	seconds, held := row.Figure{Status: row.Verified, Value: new(1234.0)}, row.Figure{Status: row.Withheld, Reason: row.CodePromptCached}
	r.Groups, r.Sessions = nil, []row.Session{{Time: seconds, Reuse: held, Turns: []row.Turn{
		{Name: "append", PromptTokens: new(500), ReusableTokens: new(400), CachedTokens: new(384), TTFT: seconds, Decode: held, Time: seconds},
	}}}
	p := &page{entries: []*entry{{Row: r, name: "Q4"}}}
	p.results()
	for _, want := range []string{
		"| Q4, session 1, turn 1 (append) | 500 | 400 | 384 | not measured | 1234 | withheld", "total seconds 1234; reused share of the reusable tokens withheld",
		"| Q4, 2 users |", "Capacity: 2 users at 32 tokens", "neither in that file",
	} {
		if !strings.Contains(p.String(), want) {
			t.Errorf("no %q in\n%s", want, p)
		}
	}
	if strings.Contains(p.String(), "Actual prompt tokens") || !served(r) {
		t.Errorf("without runs, there is an empty table or no report:\n%s", p)
	}
}
