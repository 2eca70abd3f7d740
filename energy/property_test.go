package energy_test

import (
	"encoding/binary"
	"encoding/json"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
)

// The seed is fixed unless -rapid.seed is given.
func init() { _ = flag.Set("rapid.seed", "1") }

// synthetic makes a minute of steps and ramps, read by an exact sensor through
// jitter, gaps, a wrap and a reset.
func synthetic(random *rand.Rand, id string) (energytest.Sensor, []energy.Sample) {
	var load energytest.Load
	for at, watts := 0.0, 100.0; at < 60; at += 0.6 + 8*random.Float64() {
		if random.IntN(2) == 0 {
			load = append(load, energytest.Knot{At: sec(at), Watts: watts})
		}
		watts = 15 + 500*random.Float64()
		load = append(load, energytest.Knot{At: sec(at), Watts: watts})
	}
	card := energytest.Card(id, load)
	card.Source.Refresh = time.Nanosecond
	card.NoCounter, card.NoWatts = random.IntN(3) == 0, random.IntN(3) == 0
	card.NoWatts = card.NoWatts && !card.NoCounter
	resetAt := 180 * random.Float64()
	if random.IntN(3) == 0 {
		card.Source.WrapJoules, resetAt = 4000+4000*random.Float64(), 180
	}
	var samples []energy.Sample
	for at := 0.0; at < 60; at += 0.06 + 0.08*random.Float64() {
		if random.IntN(300) == 0 {
			at += 3 * random.Float64()
		}
		s := card.Sample(sec(at))
		if s.CounterJoules != nil && card.Source.WrapJoules == 0 {
			*s.CounterJoules += 1e6
			if at > resetAt {
				*s.CounterJoules = load.Joules(span(resetAt, at))
			}
		}
		samples = append(samples, s)
	}
	return card, samples
}

func TestWithinOnePercentOrWithheld(t *testing.T) {
	var verified, windows int
	var worst float64
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		card, samples := synthetic(random, "a")
		trace := energy.NewTrace([]energy.Source{card.Source}, samples)
		for range 10 {
			from := 30 * random.Float64()
			s := span(from, from+5+24*random.Float64())
			w := trace.Window(s, rules)
			if windows++; w.Status != energy.Verified {
				if w.Status != energy.Withheld {
					t.Fatalf("seed %d: an honest trace is %s", seed, show(w))
				}
				continue
			}
			verified++
			miss := math.Abs(*w.Joules/card.Load.Joules(s) - 1)
			if worst = max(worst, miss); miss > 0.01 {
				t.Fatalf("seed %d: the truth is %g J: %s", seed, card.Load.Joules(s), show(w))
			}
		}
	}
	t.Logf("%d of %d verified, worst error %.2f%%", verified, windows, 100*worst)
	if verified < windows/2 {
		t.Error("too few windows were verified")
	}
}

func TestProperties(t *testing.T) {
	added := 0
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		a, samples := synthetic(random, "a")
		b, more := synthetic(random, "b")
		sources, samples := []energy.Source{a.Source, b.Source}, append(samples, more...)
		from := rapid.Float64Range(0, 20).Draw(t, "from")
		cut := from + rapid.Float64Range(5, 20).Draw(t, "first")
		to := cut + rapid.Float64Range(5, 20).Draw(t, "second")

		trace := energy.NewTrace(sources, samples)
		left, right, whole := trace.Window(span(from, cut), rules), trace.Window(span(cut, to), rules), trace.Window(span(from, to), rules)
		for _, w := range []energy.Window{left, right, whole} {
			for _, f := range []energy.Figures{w.Figures, w.Sources[0].Figures, w.Sources[1].Figures} {
				if f.Status == energy.Verified && (*f.MinWatts > *f.MeanWatts || *f.MeanWatts > *f.PeakWatts) {
					t.Fatalf("the mean is outside the range: %s", show(f))
				}
			}
		}
		for i := range sources {
			l, r, w := left.Sources[i], right.Sources[i], whole.Sources[i]
			if l.Joules == nil || r.Joules == nil || w.Joules == nil {
				continue
			}
			allowed := 1e-9
			if l.Method != w.Method || r.Method != w.Method {
				allowed = 0.02
			}
			if added++; math.Abs(*l.Joules+*r.Joules-*w.Joules) > allowed**w.Joules {
				t.Fatalf("%g + %g is not %g", *l.Joules, *r.Joules, *w.Joules)
			}
		}

		random.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
		again := energy.NewTrace(sources, slices.Concat(samples, samples[:50])).Window(span(from, to), rules)
		if diff := cmp.Diff(whole, again); diff != "" {
			t.Fatalf("order and repeats changed the window: %s", diff)
		}
	})
	if added == 0 {
		t.Error("no adjacent windows were verified")
	}
}

// FuzzTrace takes 8-byte words: the source's and the span's numbers, then a
// time, a power and a counter for each sample.
func FuzzTrace(f *testing.F) {
	for _, watts := range []float64{200, 0, 5e-324, 1e308, math.NaN()} {
		for _, step := range []uint64{1, 1e8, 1 << 57} {
			var seed []byte
			words := []uint64{0, 0, 0, 0, step, 9 * step}
			for i := range uint64(12) {
				words = append(words, i*step, math.Float64bits(watts), math.Float64bits(watts*float64(i)/10))
			}
			for _, w := range words {
				seed = binary.LittleEndian.AppendUint64(seed, w)
			}
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		word := func() uint64 {
			var w [8]byte
			data = data[copy(w[:], data):]
			return binary.LittleEndian.Uint64(w[:])
		}
		when := func() time.Duration { return time.Duration(word()) }
		value := func() *float64 { return new(math.Float64frombits(word())) }
		source := energy.Source{ID: "a", Kind: energy.Card, WrapJoules: *value(), Refresh: when(), Averaging: when(), Interval: when()}
		s := energy.Span{From: when(), To: when()}
		var samples []energy.Sample
		for len(data) > 0 {
			samples = append(samples, energy.Sample{At: when(), Reading: energy.Reading{Source: "a", Watts: value(), CounterJoules: value()}})
		}
		trace := energy.NewTrace([]energy.Source{source}, samples)
		loose, absurd := rules, rules
		loose.LeastSeconds, loose.LeastRefreshes, loose.LeastSamples, loose.DoubtShare = 0, 0, 0, 1e308
		absurd.LeastSeconds, absurd.LagSeconds, absurd.StallSeconds, absurd.StaleRefreshes, absurd.GapSeconds = -1, -1, -1, -1, -1
		for _, r := range []energy.Rules{rules, loose, absurd, {}} {
			w := trace.Idle(s, r).Covering([]energy.Span{s}, r)
			if _, err := json.Marshal(w); err != nil || (w.Status == energy.Verified) != (w.Joules != nil) {
				t.Fatalf("%v: %+v", err, w)
			}
		}
	})
}
