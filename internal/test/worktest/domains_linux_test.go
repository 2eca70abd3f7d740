package worktest

import (
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func TestEachDomainHasItsOwnTokensPerRound(t *testing.T) {
	t.Parallel()
	drafts := &standIn{remembers: 100, answer: func(q request) reply {
		if strings.Contains(q.last(), "Python file") {
			return reply{offered: 32, accepted: 24}
		}
		return reply{}
	}}
	got := drafts.measure(t, runner.Spec{Domains: true, Repeats: 3, MaxTokens: 32}).Is(row.Ended, row.VerdictValid).Lacks(row.CodePromptCached).
		Has(row.CodePromptRepeated, row.Warning, "domain/editing", "Restart the server")
	if names := each.Map(got.Groups, row.Group.Name); !slices.Equal(names, []string{"domain/code", "domain/prose", "domain/editing", "domain/extraction"}) {
		t.Fatalf("groups %v", names)
	}
	for i, want := range []string{"1.00 unavailable (not-measured)", "1.00 unavailable (not-measured)", "4.00 0.750", "1.00 unavailable (not-measured)"} {
		if g := got.Groups[i]; g.TokensPerRound.String()+" "+g.Acceptance.String() != want || g.Prefill.N != 3 {
			t.Errorf("%s: %s tokens a round, acceptance %s, %d prefills", g.Name(), g.TokensPerRound, g.Acceptance, g.Prefill.N)
		}
	}
}
