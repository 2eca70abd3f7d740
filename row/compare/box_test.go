package compare_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/report"
)

// plugged gives a row with further sources that each read 500 W, beside its card.
func plugged(t *testing.T, renewed bool, sources ...energy.Source) *row.Row {
	j := rowtest.Journal(t, rowtest.Options{Cards: 1, Repeats: 1, NotSimulated: true})
	for i, e := range j {
		for _, source := range sources {
			if source.Refresh, source.Interval = 100*time.Millisecond, 100*time.Millisecond; e.Cards != nil {
				e.Cards.Sources = append(e.Cards.Sources, source)
			}
			for _, s := range e.Samples {
				j[i].Samples = append(j[i].Samples, energy.Sample{At: s.At, Reading: energy.Reading{Source: source.ID, Watts: new(500.0), Renewed: renewed}})
			}
		}
		if e.Posture != nil {
			e.Posture.Snapshot.Simulated = false
		}
	}
	return rowtest.Derive(t, j)
}

func TestMetersOfTheBox(t *testing.T) {
	estimate, plug := energy.Source{ID: "a", Kind: energy.Box, Estimate: true}, energy.Source{ID: "b", Kind: energy.Box, Name: "Desk plug"}
	r := plugged(t, true, estimate, plug, energy.Source{ID: "c", Kind: energy.CPU}, energy.Source{ID: "d", Kind: "wall"})
	if watts, _ := r.Energy.Box.IdleResident.Get(); math.Abs(watts-500) > 1e-6 || r.Energy.BoxSource != "b" || r.Simulated {
		t.Errorf("two meters of 500 W give %g W, by %s", watts, r.Energy.BoxSource)
	}
	if rowtest.Count(r.Findings, row.CodeNotMeasured) != 2 || rowtest.Count(r.Findings, row.CodeBoxUnmoved) != 1 {
		t.Errorf("the findings are %v", r.Findings)
	}
	var page strings.Builder
	if err := report.Write(&page, report.Entry{Row: r}); err != nil {
		t.Fatal(err)
	}
	for text, wants := range map[string][]string{
		exported(t, compare.Benchstat, r): {"Energy/meter=box", "Energy/meter=cpu"},
		exported(t, compare.CSV, r):       {"per output token, box", "per prompt token, cpu"},
		exported(t, compare.Markdown, r):  {"Desk plug", "processors", "serving GPUs"},
		page.String():                     {"Whole machine: Desk plug", "Processors"},
	} {
		for _, want := range wants {
			if !strings.Contains(text, want) {
				t.Errorf("%q is missing from %.300s", want, text)
			}
		}
	}

	other := plugged(t, true, energy.Source{ID: "ups", Kind: energy.Box})
	other.ID, other.Label, r.Energy.IdleState, other.Energy.IdleState = "other", "other", new(8), new(0)
	var differences []string
	for _, d := range compared(t, compare.Options{By: []string{"label"}}, r, other).Differences {
		differences = append(differences, fmt.Sprint(d.Name, d.Values))
	}
	if want := []string{"box meter[Desk plug ups]", "idle state[P8 P0]"}; !slices.Equal(differences, want) {
		t.Errorf("the differences are %q", differences)
	}

	plug.Simulated = true
	if r := plugged(t, false, plug); r.Energy.Box.PerOutputToken.Reason != row.CodeSensorStale || !r.Simulated {
		t.Errorf("a frozen stand-in gives %s, and simulated is %t", r.Energy.Box.PerOutputToken.Figure, r.Simulated)
	}
}
