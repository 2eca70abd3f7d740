package compare_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func source(name string) row.FidelitySource {
	return row.FidelitySource{ID: name, SHA256: identity.Sum([]byte(name))}
}

func recorded(name string) func(*row.Row) {
	return func(r *row.Row) {
		none := func(unit row.Unit) row.Estimate { return row.Estimate{Figure: row.Summarize(unit, nil).Figure} }
		r.Fidelity = &row.Fidelity{Reference: source(name), Recorded: true, Top1: none(row.Ratio), KL: none(row.Nats)}
	}
}

// scored gives a row prompts of 100 positions, with so many other best tokens, and a thousandth of a nat for each.
func scored(reference string, misses ...int) func(*row.Row) {
	return func(r *row.Row) {
		f, lost := &row.Fidelity{Reference: source(reference)}, 0.0
		for i, n := range misses {
			f.Prompts = append(f.Prompts, row.PromptFidelity{Name: fmt.Sprint(i), Positions: 100, Same: 100 - n, KL: float64(n) / 10})
			lost += float64(n) / 100 / float64(len(misses))
		}
		estimate := func(v, half float64, unit row.Unit) row.Estimate {
			return row.Estimate{Figure: row.Figure{Status: row.Verified, Value: &v, Unit: unit}, Interval: &row.Interval{Low: v - half, High: v + half}}
		}
		f.Top1, f.KL = estimate(1-lost, lost/4, row.Ratio), estimate(lost/10, lost/40, row.Nats)
		r.Fidelity = f
	}
}

func TestFidelityIsPairedByPromptAboveTheFloor(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	reference := b.launch("ref", 20, quant("F16", 16), recorded("ref"))
	floor := b.launch("floor", 20, quant("F16", 16), scored("ref", 2, 2, 2, 2), func(r *row.Row) { r.Engine.Options.ContextTokens++ })
	near := b.launch("near", 20, quant("Q8_0", 8), scored("ref", 2, 2, 1, 2))
	mid := b.launch("mid", 20, quant("Q5_0", 5), scored("ref", 5, 40, 20, 10))
	far := b.launch("far", 20, quant("Q4_0", 4), scored("ref", 10, 46, 25, 14))
	options := compare.Options{Metric: compare.Fidelity}
	for _, c := range []struct {
		rows    []*row.Row
		verdict string
		note    string
	}{
		{[]*row.Row{reference, near}, "worse", "there is no floor"},
		{[]*row.Row{near, reference}, "better", "there is no floor"},
		{[]*row.Row{reference, near, floor}, "no difference shown: within the floor", "is 0.980 (0.975-0.985) for the same best token"},
		{[]*row.Row{floor, near, reference}, "the same: within the floor", "the floor"},
		{[]*row.Row{mid, far, floor, reference}, "worse", "the floor"}, // only pairing shows it
		{[]*row.Row{mid, b.launch("other", 20, scored("ref", 45, 5, 10, 25))}, "no difference shown: not significant", ""},
		{[]*row.Row{mid, b.launch("few", 20, scored("ref", 90, 90))}, "undecided: it takes 3 prompts", ""},
	} {
		got := compared(t, options, c.rows...)
		if len(got.Groups) != 2 || got.Groups[0].LowerIsBetter || !got.Groups[1].LowerIsBetter {
			t.Fatalf("%+v", got.Groups)
		}
		for _, g := range got.Groups {
			if e := g.Entries[1]; !strings.HasPrefix(e.Verdict(), c.verdict) {
				t.Errorf("%s, %s against %s: %s", g.Name, e.Side, g.Entries[0].Side, e.Verdict())
			}
		}
		says(t, strings.Join(got.Notes, "\n"), c.note)
	}
	// With prompts of one length it is the paired t test, here of 5, 6, 5 and 4, for which t is 12.247.
	if e := compared(t, options, mid, far).Groups[0].Entries[1]; math.Abs(*e.P-0.001172) > 1e-5 {
		t.Errorf("p is %g", *e.P)
	}
	for least, passes := range map[float64]bool{0.7: true, 0.8: false} {
		if g := compared(t, compare.Options{Metric: compare.Fidelity, FailBelow: least}, reference, far).Gate; g.Passed != passes {
			t.Errorf("%+v", g)
		}
	}
	options.AllowDifferentPrompts = true
	if err := compared(t, options, mid, b.launch("stranger", 20, scored("another", 1, 1, 1, 1))).Check(); err == nil || !strings.Contains(err.Error(), "--fidelity-to") {
		t.Errorf("two references: %v", err)
	}
	if c := compared(t, options, mid, b.launch("plain", 20)); c.Passed() || !strings.Contains(strings.Join(c.Notes, ""), "plain was not scored") {
		t.Errorf("%+v", c.Notes)
	}
}

func TestTheAnswerSetsFidelityBesideSpeed(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for round := range 3 {
		reference := recorded("ref")
		if round > 0 {
			reference = scored("ref", 0, 1, 0, 0)
		}
		b.launch("", 20, quant("F16", 16), reference)
		b.launch("", 70, quant("Q8_0", 8), scored("ref", 3, 4, 3, 3))
		b.launch("", 90, quant("Q4_0", 4), scored("ref", 19, 22, 17, 18))
		b.launch("", 50, quant("Q4_1", 5), scored("ref", 24, 27, 23, 25))
	}
	a := ranked(t, b.rows...)
	t.Log(a.Sentence)
	says(t, a.Sentence, "Q4_0 has the highest decode speed", "Q4_0 loses quality against F16 (it picks the reference's next token 81.0% of the time, against 99.8%")
	for _, c := range a.Configurations {
		if c.Reference != (c.Name == "F16") || c.KL.Status != row.Verified || (c.Name == "Q4_1") != slices.Equal(c.BeatenBy, []string{"Q4_0"}) || c.Name != "Q4_1" && c.BeatenBy != nil {
			t.Errorf("%+v", c)
		}
	}
	if len(a.Floors) != 1 || len(a.Floors[0].Rows) != 2 || a.Reference.ID != "ref" {
		t.Errorf("floors %+v", a.Floors)
	}
	says(t, exported(t, compare.CSV, b.rows...), "fidelity_top1,ratio,verified,,1,1,0.81", "fidelity_kl,nats,verified")
	says(t, exported(t, compare.Benchstat, b.rows...), "BenchmarkFidelity 1 0.81 same-best-token", "Unit KL-nats better=lower")
	says(t, exported(t, compare.Markdown, b.rows...), "same best token 0.810 (0.76", "is the fidelity reference", "Note: the floor")
}

func TestARowOfFidelityAloneJoinsItsConfiguration(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	alone := func(r *row.Row) {
		r.Groups, r.Engine.Options.ContextTokens = nil, 1234
		r.Memory = &row.Memory{PeakRAM: row.Figure{Status: row.Verified, Value: new(1.0)}}
	}
	b.launch("big", 0, quant("F16", 16), recorded("ref"), alone, warned(row.CodeHostBusy))
	b.launch("big", 20, quant("F16", 16))
	b.launch("small", 90, quant("Q4_0", 4))
	b.launch("big", 0, quant("F16", 16), scored("ref", 0, 1, 0, 0), alone)
	b.launch("small", 0, quant("Q4_0", 4), scored("ref", 19, 22, 17, 18), alone)
	a := ranked(t, b.rows...)
	says(t, a.Sentence, "small has the highest", "small loses quality against big")
	if big := a.Configurations[1]; len(a.Configurations) != 2 || len(a.Axes) != 1 || !big.Reference || len(big.Rows) != 3 || big.RAM.Status == row.Verified || big.Warnings != nil {
		t.Errorf("%+v", a)
	}
	says(t, b.second(t).Quality, "small loses quality")
	if c := compared(t, compare.Options{}, b.rows[3:]...); c.Metric != compare.Fidelity {
		t.Errorf("rows of fidelity alone are compared by %s", c.Metric)
	}
	if e := compared(t, compare.Options{Metric: compare.Fidelity, By: []string{"label"}}, b.rows...).Groups[0].Entries; *e[0].Summary.Value == 1 || e[1].Outcome != compare.Worse {
		t.Errorf("%+v", e)
	}
}
