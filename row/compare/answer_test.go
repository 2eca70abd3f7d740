package compare_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func ranked(t *testing.T, rows ...*row.Row) *compare.Answer {
	t.Helper()
	a, err := compare.Rank(rows, compare.Options{})
	if err == nil {
		_, err = json.Marshal(a)
	}
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func quant(name string, mib int64) func(*row.Row) {
	return func(r *row.Row) {
		r.Model.Name, r.Model.WeightsBytes = "Llama-3.1-8B-"+name+".gguf", mib<<20
		each.First(r.Identity.Pins, func(p identity.Pin) bool { return p.Role == row.RoleModel }).SHA256 = identity.Sum([]byte(name))
	}
}

func says(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in: %s", word, text)
		}
	}
}

func TestTwoQuantsOnTwoEngines(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for _, i := range []int{0, 1, 2, 3, 3, 2, 1, 0, 0, 1, 2, 3} {
		kind, name := []string{"llamacpp", "ollama"}[i/2], []string{"Q8_0", "Q4_0"}[i%2]
		b.launch(kind+" model="+name, []float64{40, 60, 50, 75}[i], quant(name, int64(8-i%2*4)), func(r *row.Row) {
			r.Kind, r.Engine.Version, r.Groups[0].Prefill = kind, kind, b.summary([]float64{900, 700, 900, 600}[i])
		})
	}
	a := ranked(t, b.rows...)
	t.Log(a.Sentence, a.Caveats)
	says(t, a.Sentence, "With prompts of 64 tokens, ollama Q4_0 has the highest decode speed (7", "share the highest prefill speed", "quality was not measured")
	if names := each.Map(a.Axes, func(x compare.Axis) string { return x.Name }); !slices.Equal(names, []string{"engine", "model"}) {
		t.Errorf("axes %q", names)
	}
	// A smaller quant beats no larger one while its quality is unknown.
	got := each.Map(a.Configurations, func(c compare.Configuration) string { return c.Name + "<" + strings.Join(c.BeatenBy, ",") })
	if want := []string{"ollama Q4_0<", "llamacpp Q4_0<", "ollama Q8_0<", "llamacpp Q8_0<ollama Q8_0"}; !slices.Equal(got, want) {
		t.Errorf("%q, want %q", got, want)
	}
	if c := a.Configurations[0]; c.Decode.Launches != 3 || c.Decode.Interval == nil || *c.Size.Value != 4 || c.Depth != 64 || c.Energy.Status != row.Unavailable {
		t.Errorf("%+v", c)
	}
	if len(a.Effects) != 2 || len(a.Effects[0].Decode.Cases) != 2 {
		t.Fatalf("%+v", a.Effects)
	}
	says(t, a.Effects[0].Sentence, "engine ollama in place of llamacpp, decode speed is higher (+2", "prefill speed changes clearly in 1 of 2 cases")
	says(t, a.Effects[1].Sentence, "model Q4_0 in place of Q8_0", "prefill speed is lower", "quality was not measured")
}

func TestTheSentenceClaimsNoMoreThanIsShown(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for _, c := range []struct {
		order  string
		rates  []float64
		beaten bool
		words  []string
	}{
		{"a", []float64{80}, false, []string{"a has a decode speed of"}},
		{"ab", []float64{80, 66}, true, []string{"a has the highest decode speed", "within these launches only"}},
		{"aB", []float64{80, 40}, false, []string{"no configuration is shown", "b ran on a busy host"}},
		{"abba", []float64{80, 66, 71, 74}, false, []string{"no configuration is shown", "launches each, in turns"}},
		{"abbaab", []float64{80, 80, 80, 80, 80, 80}, false, []string{"have the same decode speed"}},
		{"aaabbb", []float64{80, 81, 79, 66, 67, 66}, true, []string{"not launched in turns"}},
		{"abccbaabc", []float64{80, 77, 40, 40, 82, 76, 81, 80, 40}, true, []string{"open between", "deciding it takes"}},
	} {
		a := ranked(t, b.play(c.order, c.rates...).rows...)
		t.Log(a.Sentence)
		says(t, a.Sentence, c.words...)
		if last := a.Configurations[len(a.Configurations)-1]; (last.BeatenBy != nil) != c.beaten {
			t.Errorf("%s: %s is beaten by %q", c.order, last.Name, last.BeatenBy)
		}
	}
}

func TestNamesAreShortAndDiffer(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	options := func(o row.Options) func(*row.Row) { return func(r *row.Row) { r.Engine.Options = o } }
	for _, c := range []struct {
		first, second func(*row.Row)
		want          string
	}{
		{options(row.Options{}), options(row.Options{KVType: "q8_0"}), "KV cache default|KV cache q8_0"},
		{options(row.Options{Env: []string{"A=1", "B=1"}}), options(row.Options{Env: []string{"A=1", "B=2"}}), "B 1|B 2"},
		{options(row.Options{}), options(row.Options{EngineArgs: []string{"-ngl", "3"}}), "arguments default|-ngl 3"},
		{func(r *row.Row) { r.Model.Name = "qwen2.5:7b" }, func(r *row.Row) { r.Model.Name = "qwen2.5:14b"; r.Identity.Pins = nil }, "7b|14b"},
	} {
		b = b.fresh()
		a := ranked(t, b.launch("", 90, c.first), b.launch("", 60, c.second))
		if got := a.Configurations[0].Name + "|" + a.Configurations[1].Name; got != c.want {
			t.Errorf("%s, want %s", got, c.want)
		}
	}
}

func TestFailedLaunchesAndOtherDepthsAreTold(t *testing.T) {
	t.Parallel()
	deep := func(label string, rate float64) *row.Row {
		return made(t, rowtest.Options{ID: label, Label: label, Depths: []int{64, 128}, DecodeRate: rate})
	}
	a, b := deep("a", 100), deep("b", 80)
	a.Groups[1].Decode.Values = slices.Repeat([]float64{50}, 6)
	failed := aborted(t, rowtest.Options{ID: "a2", Label: "a"})
	failed.Engine.Version = ""
	answer := ranked(t, a, b, failed, aborted(t, rowtest.Options{ID: "c", Label: "c"}))
	says(t, answer.Sentence, "SIMULATED", "a has the highest")
	says(t, strings.Join(answer.Caveats, " "), "With prompts of 128 tokens, b has the highest decode speed", "no verified decode speed of c")
	if c := answer.Configurations; len(c) != 3 || !slices.Contains(c[0].Warnings, "failed in 1 of 2 launches") || c[1].BeatenBy != nil || c[2].BeatenBy != nil {
		t.Errorf("%+v", c)
	}
	says(t, ranked(t, failed).Sentence, "no configuration has a speed")
}

func TestAWinnerShowsWhatItLost(t *testing.T) {
	t.Parallel()
	good := made(t, rowtest.Options{ID: "good", Label: "good", Answers: "AAAAAAAAAAAB"})
	fast := made(t, rowtest.Options{ID: "fast", Label: "fast", Answers: "BBBBBBBBBAAA", DecodeRate: 150})
	const loss = "fast loses quality against good (25.0% right in"
	says(t, compared(t, compare.Options{}, good, fast).Groups[0].Entries[1].Quality, loss, "of 12 answers, 9 turned wrong and 1 right")
	says(t, compared(t, compare.Options{}, fast, good).Groups[0].Entries[1].Quality, loss)
	a := ranked(t, good, fast)
	if says(t, a.Sentence, loss); a.Configurations[1].BeatenBy != nil {
		t.Errorf("beaten by %q", a.Configurations[1].BeatenBy)
	}
	b := newBench(t)
	b.launch("a", 100)
	b.launch("b", 150, func(r *row.Row) { r.Engine.Options.KVType = "q4_0" })
	says(t, b.second(t).Quality, "quality was not measured")

	// Twelve equal answers do not clear another quant.
	fast = made(t, rowtest.Options{ID: "fast", Label: "fast", Answers: "AAAAAAAAAAAB", DecodeRate: 150})
	quant("Q2_K", 0)(fast)
	a = ranked(t, good, fast)
	if says(t, a.Sentence, "neither shown nor ruled out"); a.Configurations[1].BeatenBy != nil {
		t.Errorf("beaten by %q", a.Configurations[1].BeatenBy)
	}
}

func TestTooManyConfigurationsAreAllListedAndOnlyTheirSpeedsCompared(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for i := range 200 {
		b.launch(fmt.Sprint("slow ", i), 40)
	}
	b.launch("fast", 80)
	a := ranked(t, b.rows...)
	says(t, a.Sentence, "fast has the highest", "quality was not compared")
	says(t, strings.Join(a.Caveats, " "), "All 201 configurations are listed")
	if n := len(a.Configurations); n != 201 || a.Configurations[n-1].BeatenBy != nil || a.Effects != nil {
		t.Errorf("%d configurations, the last beaten by %q, and %d effects", n, a.Configurations[n-1].BeatenBy, len(a.Effects))
	}
}
