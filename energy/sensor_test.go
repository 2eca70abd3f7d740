package energy_test

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
)

func TestReadingsThatTheLimitForbids(t *testing.T) {
	laptop := func(watts float64, counter, power bool, change func(float64, *energy.Sample)) energy.Window {
		card := energytest.Card("a", energytest.Steady(watts))
		card.Source.LimitWatts, card.NoCounter, card.NoWatts = 140, !counter, !power
		return record(20, change, card).Window(span(5, 15), rules)
	}
	ripple := func(at float64, s *energy.Sample) { *s.Watts += math.Sin(at * 50) }
	for name, w := range map[string]energy.Window{
		"power":           laptop(570, false, true, ripple),
		"counter":         laptop(276, true, false, nil),
		"both":            laptop(200, true, true, nil),
		"a sound counter": laptop(100, true, true, func(_ float64, s *energy.Sample) { *s.Watts = 593 }),
		"one reading": laptop(100, true, true, func(at float64, s *energy.Sample) {
			if math.Abs(at-9) < 0.01 {
				*s.Watts = 593
			}
		}),
		"a sawtooth": laptop(100, true, false, func(at float64, s *energy.Sample) { *s.CounterJoules = 100 * math.Mod(at+8, 12) }),
	} {
		if w.Status != energy.Void || !w.Has(energy.PowerImplausible) {
			t.Errorf("%s: %s", name, show(w))
		}
	}
	wantJoules(t, laptop(165, false, true, ripple), energy.Integrated, 1650, 0.01) // a boost
}

func TestIdleReadingsMayLieAFewWattsApart(t *testing.T) {
	w := record(12, func(_ float64, s *energy.Sample) { *s.Watts = 10.8 }, energytest.Card("a", energytest.Steady(13.1))).Idle(span(1, 11), rules)
	if wantJoules(t, w, energy.Counter, 131, 1e-6); *w.DoubtJoules < 23 || w.DisagreeShare != 0 {
		t.Error(show(w))
	}
}

func TestPausesAreSetApart(t *testing.T) {
	window := func(busy, idle float64) energy.Window {
		return record(12, nil, energytest.Card("a", energytest.Steady(200))).Window(span(0, 10), rules).Covering([]energy.Span{span(0, busy)}, rules).WithoutPauses(&idle, rules)
	}
	for _, c := range []struct{ busy, idle, want float64 }{{8.9, 200, 220}, {9.7, 50, 15}, {9.95, 50, 0}} {
		if w := window(c.busy, c.idle); w.Status != energy.Verified || math.Abs(w.PauseJoules-c.want) > 1e-6 {
			t.Errorf("%+v: %s", c, show(w))
		}
	}
	wantFault(t, window(8.9, 30), energy.Withheld, energy.WindowPaused)
}

// geForce is a simulated card whose power is new twice a second, and whose counter loses 14 ms of energy at each read.
type geForce struct {
	*energytest.Meter
	reads     atomic.Int64
	noCounter bool
}

func newGeForce(watts float64) *geForce {
	card := energytest.Card("a", energytest.Steady(watts))
	card.Source.Refresh = 0
	return &geForce{Meter: energytest.NewMeter(card)}
}

func (g *geForce) Sources() []energy.Source {
	return []energy.Source{{ID: "a", Kind: energy.Card, CounterInterval: 2 * time.Second}}
}

func (g *geForce) ReadPower(ctx context.Context) []energy.Reading {
	watts := *g.Meter.Read(ctx)[0].Watts + 2*math.Sin(float64(time.Now().UnixMilli()/500%1000))
	return []energy.Reading{{Source: "a", Watts: &watts}}
}

func (g *geForce) Read(ctx context.Context) []energy.Reading {
	readings := g.ReadPower(ctx)
	if exact := g.Meter.Read(ctx)[0]; !g.noCounter {
		readings[0].CounterJoules = new(*exact.CounterJoules + 100 - 0.014**exact.Watts*float64(g.reads.Add(1)))
	}
	return readings
}

func TestASparedCounterKeepsItsEnergy(t *testing.T) {
	for _, noCounter := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			card, began := newGeForce(351), time.Now()
			card.noCounter = noCounter
			r := energy.Start(t.Context(), began, card)
			defer r.Stop()
			time.Sleep(sec(0.73))
			rest, steady := r.Settle(t.Context(), rules, time.Minute)
			from := r.Mark()
			for !r.Enough(from, rules) {
				time.Sleep(sec(0.33))
			}
			work := r.Window(t.Context(), from, r.Mark())
			method, least, most := energy.Counter, 5.0, 6.0
			if noCounter {
				method, least, most = energy.Integrated, 10, 14
			}
			for _, w := range []energy.Window{energy.NewTrace(r.Sources(), r.Drain()).Idle(rest, rules), work} {
				if wantJoules(t, w, method, 351*w.Seconds, 0.012); !steady || w.Seconds < least || w.Seconds > most || w.RefreshSeconds != 0.5 {
					t.Error(show(w))
				}
			}
			if rate := float64(card.reads.Load()) / time.Since(began).Seconds(); rate > 1 {
				t.Errorf("the counter was read %.2f times a second", rate)
			}
		})
	}
}
