package compare_test

import (
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

func TestTheAnswerHasTraffic(t *testing.T) {
	served := func(id string, slots int) *row.Row {
		return rowtest.Derive(t, rowtest.Journal(t, rowtest.Options{ID: id, Label: id, Repeats: 1, OutputTokens: 12, Traffic: &rowtest.Queue{Slots: slots, TrafficPlan: row.TrafficPlan{
			Search: row.SearchUsers, DurationSeconds: 1, Depths: []int{32}, MostRequests: 100, SLO: row.SLO{TTFTSeconds: 0.02, Attainment: 0.9},
		}}}))
	}
	one, two := served("one", 1), served("two", 2)
	const want = "The capacity at 32 tokens is 2 users for two, 1 user for one; none is shown to be the best: deciding it takes 3 launches each"
	a := ranked(t, one, two)
	says(t, strings.Join(a.Caveats, " "), want)
	says(t, a.Markdown(), "capacity at 32 tokens: 2")
	one.Groups, two.Groups = nil, nil
	says(t, ranked(t, one, two).Sentence, want)
}

func TestWhatServesSessionsBetterIsNotBeaten(t *testing.T) {
	t.Parallel()
	model := newBench(t)
	for slowTakes, beaten := range map[float64]bool{5: false, 20: true} {
		b := model.fresh()
		for _, i := range []int{0, 1, 1, 0, 0, 1} {
			b.launch([]string{"fast", "slow"}[i], []float64{100, 50}[i], func(r *row.Row) {
				r.Groups[0].Prefill = b.summary([]float64{900, 600}[i])
				r.Sessions = []row.Session{{Depth: 64, Turns: make([]row.Turn, 3),
					Time:  row.Figure{Status: row.Verified, Value: new([]float64{10, slowTakes}[i]), Unit: row.Seconds},
					Reuse: row.Figure{Status: row.Verified, Value: new(0.9 * float64(i)), Unit: row.Ratio}}}
			})
		}
		a := ranked(t, b.rows...)
		if got := a.Configurations[1].BeatenBy; (len(got) > 0) != beaten {
			t.Errorf("with sessions of %g s against 10, it is beaten by %q", slowTakes, got)
		}
		first := map[bool]string{false: "5.00 s with 90% reuse for slow, ", true: "10.0 s with 0% reuse for fast, "}[beaten]
		says(t, strings.Join(a.Caveats, " "), "The time for a session of 3 turns is "+first, map[bool]string{false: "; slow is the best.", true: "; fast is the best."}[beaten])
	}
}
