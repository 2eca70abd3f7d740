package present_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
)

func TestTailsNeedRunsEnoughAndFewUnverified(t *testing.T) {
	for _, c := range []struct {
		verified, withheld int
		times, rates       string
	}{
		{0, 20, "", ""},
		{9, 0, "", ""},
		{9, 1, "", ""},
		{10, 0, "9.00 (p90)", "2.00 (p10)"},
		{10, 1, "9.00 (p90)", "2.00 (p10)"},
		{18, 2, "", ""},
		{19, 0, "18.0 (p90)", "2.00 (p10)"},
		{20, 0, "18.0 (p90) 19.0 (p95)", "3.00 (p10) 2.00 (p5)"},
		{99, 0, "90.0 (p90) 95.0 (p95)", "10.0 (p10) 5.00 (p5)"},
		{100, 0, "90.0 (p90) 95.0 (p95) 99.0 (p99)", "11.0 (p10) 6.00 (p5) 2.00 (p1)"},
		{100, 2, "90.0 (p90) 95.0 (p95)", "11.0 (p10) 6.00 (p5)"},
	} {
		for unit, want := range map[row.Unit]string{row.Seconds: c.times, row.TokensPerSecond: c.rates} {
			figures := slices.Repeat([]row.Figure{{Status: row.Withheld, Unit: unit, Reason: row.CodeStreamDisturbed}}, c.withheld)
			for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(c.verified) {
				figures = append(figures, row.Figure{Status: row.Verified, Unit: unit, Value: new(float64(n + 1))})
			}
			if got := strings.Join(each.Map(present.Tails(row.Summarize(unit, figures)), present.Tail.Brief), " "); got != want {
				t.Errorf("1 to %d %s and %d withheld have the tails %q, want %q", c.verified, unit, c.withheld, got, want)
			}
		}
	}
}

func TestOnlyWhatARunningServerCannotProveIsFolded(t *testing.T) {
	attached := row.NewFinding(row.CodeFenceOpen, row.Info, "/fences_held", "")
	foldable := []row.Finding{
		row.NewFinding(row.CodeUnpinned, row.Warning, "/identity/pins", "the engine"),
		row.NewFinding(row.CodeUnpinned, row.Warning, "/identity/pins", "the model"),
		row.NewFinding(row.CodeSettingUnread, row.Warning, "/engine/settings", ""),
	}
	kept := []row.Finding{
		row.NewFinding(row.CodeResidencyUnknown, row.Error, "/residency", "required"),
		row.NewFinding(row.CodeResidencyUnknown, row.Warning, "/energy", "it costs a figure"),
		{Code: row.CodeSettingUnread, Severity: row.Warning, Path: "/engine/settings", Cure: "Use --max-tokens."},
		row.NewFinding(row.CodeHostBusy, row.Warning, "", ""),
	}
	list, folded, rest := present.Unproved(slices.Concat(foldable, kept, []row.Finding{attached}))
	if list != "which files ran, some settings, network isolation" || len(folded) != 4 || !slices.Equal(rest, kept) {
		t.Errorf("got %q, and then %v", list, rest)
	}
	if list, _, rest := present.Unproved(foldable); list != "" || !slices.Equal(rest, foldable) {
		t.Errorf("of a launched engine, %q was folded", list)
	}
}
