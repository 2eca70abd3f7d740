package compare_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

// A bench makes up launches, one after the other, from one derived row.
type bench struct {
	model  *row.Row
	random *rand.Rand
	rows   []*row.Row
}

func newBench(t *testing.T) *bench {
	t.Helper()
	return &bench{model: made(t, rowtest.Options{NotSimulated: true}), random: rand.New(rand.NewPCG(1, 2))}
}

// fresh gives a bench without launches.
func (b *bench) fresh() *bench { return &bench{model: b.model, random: b.random} }

// summary has six runs, within about 1% of a rate.
func (b *bench) summary(rate float64) row.Summary {
	figures := make([]row.Figure, 6)
	for i := range figures {
		figures[i] = row.Figure{Status: row.Verified, Value: new(rate * (1 + 0.005*b.random.NormFloat64()))}
	}
	return row.Summarize(row.TokensPerSecond, figures)
}

func (b *bench) launch(label string, rate float64, changes ...func(*row.Row)) *row.Row {
	r := *b.model
	r.ID, r.Label, r.Started = fmt.Sprint(label, len(b.rows)), label, r.Started.Add(time.Duration(len(b.rows))*time.Minute)
	r.Groups, r.Findings, r.Identity.Pins = slices.Clone(r.Groups), slices.Clone(r.Findings), slices.Clone(r.Identity.Pins)
	r.Groups[0].Decode = b.summary(rate)
	for _, change := range changes {
		change(&r)
	}
	b.rows = append(b.rows, &r)
	return &r
}

func warned(code row.Code) func(*row.Row) {
	return func(r *row.Row) {
		r.Findings = append(r.Findings, row.NewFinding(code, row.Warning, "/host", "it was "+string(code)))
	}
}

// play launches a word's letters in order. A capital ran on a busy host.
func (b *bench) play(order string, rates ...float64) *bench {
	b = b.fresh()
	for i, letter := range strings.Split(order, "") {
		r := b.launch(strings.ToLower(letter), rates[i])
		if r.Label != letter {
			warned(row.CodeHostBusy)(r)
		}
	}
	return b
}

func (b *bench) second(t *testing.T) compare.Entry {
	t.Helper()
	return compared(t, compare.Options{By: []string{"label"}}, b.rows...).Groups[0].Entries[1]
}

// Launches scatter by 3%, and the machine drifts by up to 1.5% a launch.
func TestFalseAlarmsAreRareAndASlowdownIsFound(t *testing.T) {
	t.Parallel()
	const trials = 1000
	b := newBench(t)
	b.model.Runs = nil // they play no part, and take time
	for _, slowdown := range []float64{1, 0.9} {
		outcomes, same, covered := map[compare.Outcome]int{}, 0, 0
		for range trials {
			b = b.fresh()
			drift := 0.015 * (2*b.random.Float64() - 1)
			for i, letter := range strings.Split("abbaabbaabba", "") {
				b.launch(letter, 100*map[string]float64{"a": 1, "b": slowdown}[letter]*math.Exp(0.03*b.random.NormFloat64()+drift*float64(i)))
			}
			// With no least effect, the test alone must hold its level.
			options := compare.Options{By: []string{"label"}}
			if slowdown == 1 {
				options.LeastEffect = new(0.0)
			}
			e := compared(t, options, b.rows...).Groups[0].Entries[1]
			outcomes[e.Outcome]++
			if e.Same {
				same++
			}
			if e.RatioInterval.Low <= slowdown && slowdown <= e.RatioInterval.High {
				covered++
			}
		}
		t.Logf("at %g: %v, the same in %d, covered in %d", slowdown, outcomes, same, covered)
		alarms := outcomes[compare.Better] + outcomes[compare.Worse]
		if slowdown == 1 && alarms > 60 || slowdown < 1 && (outcomes[compare.Worse] < 900 || same > 0) || covered < 940 {
			t.Fail()
		}
	}
}

func TestTheLaunchIsTheUnit(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for _, c := range []struct {
		name, order    string
		rates          []float64
		pairs          int
		verdict, needs string
	}{
		{"one launch a side", "ab", []float64{80, 66}, 0, "worse, within these launches only", ""},
		{"one alike", "ab", []float64{80, 80}, 0, "the same, within these launches only", ""},
		{"a busy loser", "aB", []float64{80, 40}, 0, "undecided: b ran on a busy host", "quiet"},
		{"a busy baseline", "Ab", []float64{40, 80}, 0, "undecided: a ran on a busy host", "quiet"},
		{"busy and alike", "AB", []float64{80, 80}, 0, "no difference shown", "quiet"},
		{"launches that scatter", "abba", []float64{80, 66, 71, 74}, 2, "no difference shown: not significant", "launches a side"},
		{"a steady loss", "abbaab", []float64{80, 66, 67, 81, 79, 66}, 3, "worse", ""},
		{"a loss that only pairs show", "abbaabba", []float64{100, 88, 70, 80, 60, 53, 44, 50}, 4, "worse", ""},
		{"a lost launch", "abbaaab", []float64{80, 66, 67, 81, 80, 79, 66}, 3, "worse", ""},
		{"steadily alike", "abbaabba", []float64{80, 80, 81, 81, 79, 79, 80, 80}, 4, "the same", ""},
		{"alike but scattered", "abbaab", []float64{80, 83, 77, 80, 80, 80}, 3, "no difference shown: not significant", "about "},
		{"not in turns", "aaabbb", []float64{80, 81, 79, 66, 67, 66}, 0, "worse, but not launched in turns", ""},
		{"one against three", "aaab", []float64{80, 66, 71, 62}, 0, "no difference shown: not significant", "launches a side"},
		{"all busy, in turns", "ABBAAB", []float64{80, 66, 67, 81, 79, 66}, 3, "worse", ""},
		{"one side busy, in turns", "aBBaaB", []float64{80, 66, 67, 81, 79, 66}, 3, "undecided: b ran on a busy host more often", "quiet"},
		{"all busy, not in turns", "AAABBB", []float64{80, 81, 79, 66, 67, 66}, 0, "undecided: a and b ran on a busy host", "quiet"},
	} {
		e := b.play(c.order, c.rates...).second(t)
		verdict := e.Verdict()
		if !strings.HasPrefix(verdict, c.verdict) || c.verdict == "worse" && verdict != "worse" ||
			e.Pairs != c.pairs || !strings.Contains(e.Needs, c.needs) || (e.Needs == "") != (c.needs == "") {
			t.Errorf("%s: %q in %d pairs, needing %q", c.name, verdict, e.Pairs, e.Needs)
		}
	}
	b.launch("a", 80)
	b.launch("b", 60, warned(row.CodeDrift))
	if e := b.second(t); e.Outcome != compare.Undecided || !strings.Contains(e.Reason, "drifted") {
		t.Errorf("after a drift: %s", e.Verdict())
	}
}

// The figures are those of SciPy's ttest_rel and ttest_ind, on the logarithms.
func TestLaunchesGetStudentsTest(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for _, c := range []struct {
		order        string
		rates        []float64
		p, low, high float64
	}{
		{"abbaab", []float64{100, 90, 95, 102, 98, 85}, 0.03547, 0.82305, 0.98238},
		{"aaabbb", []float64{100, 102, 98, 90, 95, 85}, 0.06685, 0.79617, 1.01554},
	} {
		b = b.play(c.order, c.rates...)
		for i, r := range b.rows {
			r.Groups[0].Decode.Values = slices.Repeat(c.rates[i:i+1], 6)
		}
		if e := b.second(t); math.Abs(*e.P-c.p)+math.Abs(e.RatioInterval.Low-c.low)+math.Abs(e.RatioInterval.High-c.high) > 1e-4 {
			t.Errorf("%s: p %g, %+v", c.order, *e.P, e.RatioInterval)
		}
	}
}

func TestNoVerdictWhileTheIntervalHoldsOne(t *testing.T) {
	t.Parallel()
	b := newBench(t).play("ab", 100, 100)
	b.rows[0].Groups[0].Decode.Values = []float64{88, 99, 100, 100, 101, 102}
	b.rows[1].Groups[0].Decode.Values = []float64{60, 84, 85, 86, 87, 94}
	if e := b.second(t); *e.P >= 0.05 || e.Outcome != compare.NoDifference || e.Same || e.Needs == "" {
		t.Errorf("%+v", e)
	}
}

func TestTheGateTakesTheRatioAndKnowsItsDoubts(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for _, c := range []struct {
		order            string
		rates            []float64
		passes, doubtful bool
	}{
		{"ab", []float64{100, 100}, true, false},
		{"ab", []float64{100, 70}, false, false},
		{"aB", []float64{100, 70}, false, true},
		{"Ab", []float64{70, 100}, true, true},
		{"abba", []float64{100, 80, 95, 100}, false, true},
		{"abC", []float64{100, 70, 70}, false, false},
	} {
		g := compared(t, compare.Options{By: []string{"label"}, FailBelow: 0.9}, b.play(c.order, c.rates...).rows...).Gate
		if g.Passed != c.passes || (g.Doubts != nil) != c.doubtful {
			t.Errorf("%s at %v: %+v", c.order, c.rates, g)
		}
	}
}
