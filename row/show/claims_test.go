package show_test

import (
	"slices"
	"testing"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/show"
)

func claimed(r *row.Row, j row.Journal) []string {
	return each.Map(show.Claims(r, j), func(c show.Claim) string { return c.Of + ": " + c.Claimed })
}

func TestClaimsOfTraffic(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Repeats: 1, OutputTokens: 21, Traffic: &rowtest.Queue{TrafficPlan: row.TrafficPlan{
		Loads: []row.TrafficLoad{{Users: 1}}, DurationSeconds: 1, Depths: []int{32}, MostRequests: 100, SLO: row.SLO{TTFTSeconds: 1, Attainment: 0.9},
	}}})
	if got := claimed(rowtest.Derive(t, j), j); len(got) > 0 {
		t.Errorf("a sound row has the claims %q", got)
	}
	for _, q := range rowtest.Requests(j, row.WorkloadTraffic) {
		q.Report.OutputTokens = new(201) // in the 0.2 s that 20 took
	}
	if got := claimed(rowtest.Derive(t, j), j); len(got) != 2 || got[0] != "traffic of 1 user, median decode: 1000 tok/s" {
		t.Errorf("the claims are %q", got)
	}
}

func TestClaimsOfSessions(t *testing.T) {
	var j row.Journal
	for n := range 4 {
		j = append(j, row.Event{Request: &row.Request{Ask: row.Ask{Workload: row.WorkloadSession, Repeat: n},
			Report: row.Report{OutputTokens: new(1 + 1000*(n+1)), DecodeSeconds: new(1.0)}}})
	}
	sound, void := row.Figure{Status: row.Verified}, row.Figure{Status: row.Void, Unit: row.TokensPerSecond}
	turn := func(decode row.Figure) row.Turn {
		return row.Turn{Decode: decode, PromptTokens: new(100), CachedTokens: new(99)}
	}
	r := &row.Row{Sessions: []row.Session{{Reuse: sound, Turns: []row.Turn{turn(sound), turn(void)}}, {Reuse: void, Turns: []row.Turn{turn(void), turn(sound)}}}}
	want := []string{"session 1, turn 2, decode: 3000 tok/s", "session 2, turn 1, decode: 2000 tok/s", "session 2, reuse: 198 of 200 prompt tokens cached"}
	if got := claimed(r, j); !slices.Equal(got, want) {
		t.Errorf("the claims are %q", got)
	}
}
