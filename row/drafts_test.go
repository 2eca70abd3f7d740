package row_test

import (
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

func TestAMissingCountOfDraftsIsNoZero(t *testing.T) {
	for windowTokens, want := range map[int]row.Status{0: row.Verified, 4: row.Withheld} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{512}})
		for _, e := range j {
			if e.Claim != nil {
				e.Claim.WindowTokens = windowTokens
			}
		}
		for _, q := range rowtest.Requests(j, row.WorkloadLadder)[1:] {
			q.Report.DraftsOffered, q.Report.DraftsAccepted = new(2), new(0)
		}
		r := rowtest.Derive(t, j)
		if g := r.Groups[0]; g.TokensPerRound.Status != want || g.Acceptance.Status != want || g.Decode.Status != row.Verified || r.Verdict != row.VerdictValid {
			t.Errorf("with a window of %d: %s tokens a round, acceptance %s, decode %s; %v", windowTokens, g.TokensPerRound, g.Acceptance, g.Decode.Figure, r.Findings)
		}
		v, err := row.Verify(t.Context(), rowtest.Bundle(t, j)+"/"+row.RowFile, row.VerifyOptions{})
		if err != nil || !v.OK {
			t.Errorf("with a window of %d, the row alone: %v %v", windowTokens, err, v)
		}
	}
}
