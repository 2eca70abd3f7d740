package worktest

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

func twoSessions() runner.Spec { return runner.Spec{Sessions: 2, Turns: 4, Depths: []int{400}} }

func TestAPerfectCacheServesWhatIsReusable(t *testing.T) {
	t.Parallel()
	got := (&standIn{remembers: 100}).measure(t, twoSessions()).Is(row.Ended, row.VerdictValid).Lacks(row.CodePromptCached)
	for i, s := range got.Sessions {
		if reuse, _ := s.Reuse.Get(); reuse < 0.99 || s.Time.Status != row.Verified || len(s.Turns) != 4 {
			t.Errorf("session %d: %+v", i, s)
		}
		for n, turn := range s.Turns {
			if math.Abs(float64(*turn.CachedTokens-*turn.ReusableTokens)) > 6 && i+n > 0 {
				t.Errorf("session %d, turn %d: %d tokens are called reusable, and %d were", i, n, *turn.ReusableTokens, *turn.CachedTokens)
			}
		}
		if edit, before := s.Turns[3], s.Turns[2]; edit.Name != workload.TurnEdit || *edit.ReusableTokens >= *before.ReusableTokens+50 || *before.ReusableTokens != *s.Turns[1].PromptTokens {
			t.Errorf("session %d: an append has %d reusable tokens after a prompt of %d, and the edit %d", i, *before.ReusableTokens, *s.Turns[1].PromptTokens, *edit.ReusableTokens)
		}
	}
	if len(got.Sessions) != 2 || *got.Sessions[0].Turns[0].ReusableTokens != 0 || len(got.Groups) != 0 {
		t.Errorf("%d sessions and %d groups", len(got.Sessions), len(got.Groups))
	}

	var csv bytes.Buffer
	testenv.Check(t, compare.Export(&csv, compare.CSV, got.Row))
	if !strings.Contains(csv.String(), "sessions 2x4 at 400,reuse,ratio,verified") || !strings.Contains(csv.String(), ",session,s,verified") {
		t.Errorf("the export is\n%s", &csv)
	}
	last := slices.IndexFunc(got.Journal, func(e row.Event) bool { return e.Request != nil && e.Request.Repeat == 7 })
	if r := rowtest.Derive(t, slices.Delete(slices.Clone(got.Journal), last, last+1)); r.Verdict == row.VerdictValid || r.Sessions[0].Time.Status == row.Verified {
		t.Errorf("without its last turn, the row is %s and a session takes %s", r.Verdict, r.Sessions[0].Time)
	}
}

func TestReuseFollowsTheCache(t *testing.T) {
	const slow = 300 * time.Microsecond
	for name, c := range map[string]struct {
		*standIn
		sessions  int
		low, high float64
		status    row.Status
		says      string
	}{
		"no cache":                     {&standIn{perToken: slow}, 1, 0, 0, row.Verified, ""},
		"one slot for one session":     {&standIn{remembers: 1, perToken: slow}, 1, 0.99, 1, row.Verified, ""},
		"one slot for two":             {&standIn{remembers: 1}, 2, 0.1, 0.5, row.Verified, ""},
		"no count":                     {&standIn{remembers: 1, says: func(int, int) *int { return nil }}, 1, 0, 0, row.Unavailable, "does not say"},
		"a cache that counts nothing":  {&standIn{remembers: 1, perToken: slow, says: func(int, int) *int { return new(0) }}, 1, 0, 0, row.Withheld, "served more than the engine counts"},
		"a count without a cache":      {&standIn{remembers: 1, perToken: slow, inVain: true}, 1, 0, 0, row.Withheld, "took longer than the opening"},
		"a session that it had before": {&standIn{says: func(_, prompt int) *int { return new(prompt - 1) }}, 1, 0, 0, row.Void, "earlier turns had only"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := c.measure(t, runner.Spec{Sessions: c.sessions, Turns: 5, Depths: []int{400}})
			s := got.Sessions[0]
			if reuse, _ := s.Reuse.Get(); s.Reuse.Status != c.status || reuse < c.low || reuse > c.high {
				t.Errorf("reuse is %s; findings %v", s.Reuse, got.Findings)
			}
			if honest := c.status == row.Verified || c.status == row.Unavailable; honest != (got.Verdict == row.VerdictValid) ||
				!slices.ContainsFunc(got.Findings, func(f row.Finding) bool { return strings.Contains(f.Message, c.says) }) {
				t.Errorf("the row is %s; findings %v", got.Verdict, got.Findings)
			}
		})
	}
}

func TestSessionsNeedSaneNumbers(t *testing.T) {
	for want, spec := range map[string]runner.Spec{
		"turns is 1":       {Turns: 1},
		"sessions is 65":   {Sessions: 65},
		"too much for one": {Sessions: 8, Turns: 200, Depths: []int{100_000}},
	} {
		if err := spec.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}
