package energy_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
)

var rules = energy.DefaultRules()

func sec(s float64) time.Duration { return time.Duration(math.Round(s * 1e9)) }

func span(from, to float64) energy.Span { return energy.Span{From: sec(from), To: sec(to)} }

func show(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

// record polls sensors from 0 to a time, and lets edit change each sample.
func record(until float64, edit func(at float64, s *energy.Sample), sensors ...energytest.Sensor) *energy.Trace {
	var sources []energy.Source
	var samples []energy.Sample
	for _, sensor := range sensors {
		sources = append(sources, sensor.Source)
		for _, s := range sensor.Samples(span(0, until)) {
			if edit != nil {
				edit(s.At.Seconds(), &s)
			}
			samples = append(samples, s)
		}
	}
	return energy.NewTrace(sources, samples)
}

func wantJoules(t *testing.T, w energy.Window, method energy.Method, joules, share float64) {
	t.Helper()
	if w.Status != energy.Verified || w.Method != method || math.Abs(*w.Joules-joules) > (share+1e-9)*joules {
		t.Fatalf("want %g J by %s, got %s", joules, method, show(w))
	}
}

func wantFault(t *testing.T, w energy.Window, status energy.Status, code energy.Code) {
	t.Helper()
	if w.Status != status || !w.Has(code) || w.Joules != nil || w.MeanWatts != nil || w.IntegratedJoules != nil {
		t.Fatalf("want %s for %s with no figure, got %s", status, code, show(w))
	}
}

func TestOneCard(t *testing.T) {
	type edit = func(float64, *energy.Sample)
	during := func(from, to float64, change func(*energy.Sample)) edit {
		return func(at float64, s *energy.Sample) {
			if at > from && at < to {
				change(s)
			}
		}
	}
	fail := func(s *energy.Sample) { s.Watts, s.CounterJoules, s.Error = nil, nil, "lost" }
	reset := during(5, 99, func(s *energy.Sample) {
		if s.CounterJoules != nil {
			*s.CounterJoules -= 1000
		}
	})
	for _, c := range []struct {
		name               string
		noCounter, noWatts bool
		wrap               float64
		edit               edit
		span               energy.Span
		method             energy.Method
		status             energy.Status
		code               energy.Code
	}{
		{name: "counter first", method: energy.Counter},
		{name: "counter unsupported", noCounter: true, method: energy.Integrated},
		{name: "power unsupported", noWatts: true, method: energy.Counter},
		{name: "wraps", noWatts: true, wrap: 333, method: energy.Counter},
		{name: "reset gives way to power", edit: reset, method: energy.Integrated},
		{name: "counter lost gives way to power", edit: during(5, 99, func(s *energy.Sample) { s.CounterJoules = nil }), method: energy.Integrated},
		{name: "counter bridges a gap", edit: during(3, 8, fail), method: energy.Counter},
		{name: "power lost beside a counter", edit: during(3, 99, func(s *energy.Sample) { s.Watts = nil }), method: energy.Counter},
		{name: "reset alone", noWatts: true, edit: reset, status: energy.Withheld, code: energy.WindowUncovered},
		{name: "reset is no wrap", noWatts: true, wrap: 1500, edit: func(at float64, s *energy.Sample) {
			if at > 5 {
				*s.CounterJoules = 200 * (at - 5)
			}
		}, status: energy.Withheld, code: energy.WindowUncovered},
		{name: "gap hides a wrap", noWatts: true, wrap: 700, edit: during(3, 7, fail), status: energy.Withheld, code: energy.WindowUncovered},
		{name: "jump", noWatts: true, edit: during(5, 99, func(s *energy.Sample) { *s.CounterJoules += 1e9 }), status: energy.Withheld, code: energy.WindowUncovered},
		{name: "gap in power", noCounter: true, edit: during(3, 5, fail), status: energy.Withheld, code: energy.WindowUncovered},
		{name: "meter dies", edit: during(9, 99, fail), status: energy.Withheld, code: energy.WindowUncovered},
		{name: "after the trace", span: span(20, 30), status: energy.Withheld, code: energy.WindowUncovered},
		{name: "30 ms", span: span(3.01, 3.04), status: energy.Withheld, code: energy.WindowShort},
		{name: "just short", span: span(3, 7.99), status: energy.Withheld, code: energy.WindowShort},
		{name: "backwards", span: span(11, 1), status: energy.Withheld, code: energy.WindowShort},
		{name: "driver freezes", edit: during(6, 99, func(s *energy.Sample) { *s.CounterJoules = 1200 }), status: energy.Withheld, code: energy.SensorStale},
		{name: "zero watts", noCounter: true, edit: during(-1, 99, func(s *energy.Sample) { *s.Watts = 0 }), status: energy.Withheld, code: energy.SensorStale},
		{name: "37 J/s against 65 W", edit: func(at float64, s *energy.Sample) { *s.CounterJoules, *s.Watts = 37*at, 65 }, status: energy.Void, code: energy.MetersDisagree},
		{name: "mean above every reading", edit: during(-1, 99, func(s *energy.Sample) { *s.Watts = 180 }), status: energy.Void, code: energy.PeakBelowMean},
		{name: "mean a little above", edit: during(-1, 99, func(s *energy.Sample) { *s.Watts = 192 }), method: energy.Counter},
		{name: "never readable", edit: during(-1, 99, fail), status: energy.Unavailable, code: energy.NoMeter},
	} {
		t.Run(c.name, func(t *testing.T) {
			card := energytest.Card("a", energytest.Steady(200))
			card.NoCounter, card.NoWatts, card.Source.WrapJoules = c.noCounter, c.noWatts, c.wrap
			if c.span == (energy.Span{}) {
				c.span = span(1, 11)
			}
			w := record(12, c.edit, card).Window(c.span, rules)
			if c.code != "" {
				wantFault(t, w, c.status, c.code)
				return
			}
			wantJoules(t, w, c.method, 2000, 0)
			if *w.MinWatts > *w.MeanWatts || *w.MeanWatts > *w.PeakWatts {
				t.Errorf("the mean is outside the range: %s", show(w))
			}
		})
	}
}

func TestSumOfCards(t *testing.T) {
	a := energytest.Card("a", energytest.Burst(100, 300, span(2, 4)))
	b := energytest.Card("b", energytest.Burst(50, 200, span(6, 8)))
	ups := energytest.UPS(energytest.Steady(500))
	trace := record(12, func(at float64, s *energy.Sample) {
		if s.Source == "b" && at == 5 {
			*s.Watts, *s.CounterJoules = math.NaN(), -1
		}
	}, a, b, ups)
	w := trace.Window(span(1, 11), rules)
	wantJoules(t, w, energy.Counter, 1400+800, 0)
	if *w.PeakWatts != 350 || *w.MinWatts != 150 || w.Samples != 201 || w.UnreadablePolls != 1 || w.ValueChanges != 199 ||
		math.Abs(*w.MedianChangeSeconds-0.1) > 1e-9 || math.Abs(*w.IntegratedJoules-2200) > 1e-6 || *w.Sources[1].PeakWatts != 200 {
		t.Error(show(w))
	}
	wantJoules(t, trace.Window(span(1, 11), rules, "b", "b"), energy.Counter, 800, 0)
	wantFault(t, trace.Window(span(1, 11), rules, "a", "ups"), energy.Unavailable, energy.NoMeter)
	wantFault(t, trace.Window(span(1, 11), rules, "a", "c"), energy.Unavailable, energy.NoMeter)
	wantFault(t, record(12, nil, ups).Window(span(1, 11), rules), energy.Unavailable, energy.NoMeter)

	w = record(12, func(at float64, s *energy.Sample) {
		if s.Source == "b" && at > 5 {
			s.Watts, s.CounterJoules = nil, nil
		}
	}, a, b).Window(span(1, 11), rules)
	wantFault(t, w, energy.Withheld, energy.WindowUncovered)
	if w.Sources[0].Status != energy.Verified || w.Faults[0].Source != "b" {
		t.Errorf("one card's failure cost the other's figure: %s", show(w))
	}
}

// A card as NVIDIA makes it: a counter that steps, and power that is a mean of
// the last second, whether or not the source says so.
func TestHonestCardIsNotRefused(t *testing.T) {
	worst := 0.0
	for _, declared := range []time.Duration{0, time.Second} {
		for _, interval := range []float64{0.097, 0.1, 0.103} {
			for start := 3.0; start < 4; start += 0.013 {
				work := span(start, start+5)
				card := energytest.Card("a", energytest.Burst(25, 420, work))
				card.Source.Averaging, card.Source.Interval = time.Second, sec(interval)
				samples := card.Samples(span(0, 11))
				card.Source.Averaging = declared
				w := energy.NewTrace([]energy.Source{card.Source}, samples).Window(work, rules)
				wantJoules(t, w, energy.Counter, 2100, 0.04)
				worst = max(worst, math.Abs(*w.Joules/2100-1))
			}
		}
	}
	t.Logf("worst error %.2f%%", 100*worst)
}

// Polls at odd moments catch a stepping counter with no step or with two.
func TestCounterStepsAreNotPeaks(t *testing.T) {
	card := energytest.Card("a", energytest.Steady(200))
	card.NoWatts, card.Source.Interval = true, sec(0.07)
	w := energy.NewTrace([]energy.Source{{ID: "a", Kind: energy.Card}}, card.Samples(span(0, 12))).Window(span(1, 11), rules)
	wantJoules(t, w, energy.Counter, 2000, 0.01)
	if *w.MinWatts < 180 || *w.PeakWatts > 220 {
		t.Error(show(w))
	}
}

func TestLaggingPowerAloneNeedsLonger(t *testing.T) {
	measure := func(seconds float64) energy.Window {
		work := span(3, 3+seconds)
		card := energytest.Card("a", energytest.Burst(25, 420, work))
		card.NoCounter, card.Source.Averaging = true, time.Second
		return record(seconds+6, func(at float64, s *energy.Sample) { *s.Watts += math.Sin(at*50) / 10 }, card).Window(work, rules)
	}
	wantFault(t, measure(5), energy.Withheld, energy.WindowShort)
	wantJoules(t, measure(30), energy.Integrated, 30*420, 0.01)
}

func TestSteadyIsNotStale(t *testing.T) {
	card := energytest.Card("a", energytest.Steady(300))
	wantJoules(t, record(60, nil, card).Idle(span(0, 60), rules), energy.Counter, 18000, 0)

	card.NoCounter = true
	capped := record(60, func(at float64, s *energy.Sample) { *s.Watts += float64(int(at/4)%2) / 100 }, card)
	wantJoules(t, capped.Window(span(0, 60), rules), energy.Integrated, 18000, 0.001)
	wantFault(t, record(60, nil, card).Window(span(20, 26), rules), energy.Withheld, energy.SensorStale)
}

func TestBox(t *testing.T) {
	steady := record(700, nil, energytest.UPS(energytest.Steady(267)))
	wantFault(t, steady.Window(span(0, 650), rules, "ups"), energy.Withheld, energy.SensorStale)
	wantFault(t, steady.Window(span(0, 3), rules, "ups"), energy.Withheld, energy.SensorStale)

	ups := energytest.UPS(energytest.Load{{At: 0, Watts: 260}, {At: sec(700), Watts: 274}})
	ups.Source.Estimate = true
	trace := record(700, nil, ups, energytest.Card("small", energytest.Steady(200)), energytest.Card("big", energytest.Steady(387)))
	wantFault(t, trace.Window(span(0, 100), rules, "ups"), energy.Withheld, energy.WindowShort)
	long := energy.Span{To: rules.LeastWindow(ups.Source)}
	box := trace.Window(long, rules, "ups")
	wantFault(t, box.AgainstBoards(trace.Window(long, rules, "big"), rules), energy.Void, energy.BoxBelowBoards)
	wantJoules(t, box.AgainstBoards(trace.Window(long, rules, "small"), rules), energy.Estimated, 266*600, 0.01)
	if *box.MedianChangeSeconds != 30 || box.Sources[0].Joules == nil {
		t.Error(show(box))
	}
}

func TestIdle(t *testing.T) {
	cooling := energytest.Card("a", energytest.Load{{At: 0, Watts: 110}, {At: sec(8), Watts: 20}})
	trace := record(30, nil, cooling, energytest.Card("b", energytest.Steady(30)))
	unsettled := trace.Idle(span(2, 10), rules, "a")
	wantFault(t, unsettled, energy.Withheld, energy.IdleUnsettled)
	wantJoules(t, trace.Idle(span(10, 20), rules, "a"), energy.Counter, 200, 0)

	work := trace.Window(span(0, 8), rules, "a")
	if net, ok := work.Net(trace.Idle(span(10, 20), rules, "a")); !ok || math.Abs(net-360) > 1e-6 {
		t.Errorf("net is %g, %t", net, ok)
	}
	for _, idle := range []energy.Window{unsettled, trace.Idle(span(10, 20), rules, "b")} {
		if net, ok := work.Net(idle); ok {
			t.Errorf("net is %g against %s", net, show(idle))
		}
	}
}

func TestCovering(t *testing.T) {
	w := record(12, nil, energytest.Card("a", energytest.Steady(200))).Window(span(1, 11), rules)
	work := []energy.Span{span(7, 11), span(1, 4), span(2, 5)}
	if got := w.Covering(work, rules); got.Status != energy.Verified || *got.BusyShare != 0.8 {
		t.Error(show(got))
	}
	wantFault(t, w.Covering(slices.Concat(work, []energy.Span{span(11, 12)}), rules), energy.Withheld, energy.WindowUncovered)
}

func BenchmarkWindowInAnHour(b *testing.B) {
	trace := record(3600, nil, energytest.Card("a", energytest.Steady(200)), energytest.Card("b", energytest.Steady(100)))
	for b.Loop() {
		trace.Window(span(1800, 1805), rules)
	}
}
