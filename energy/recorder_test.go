package energy_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
)

func steadyCard(id string, watts float64) *energytest.Meter {
	return energytest.NewMeter(energytest.Card(id, energytest.Steady(watts)))
}

// hooked calls a function before each read.
type hooked struct {
	energy.Meter
	before func()
}

func (h hooked) Read(ctx context.Context) []energy.Reading {
	h.before()
	return h.Meter.Read(ctx)
}

func TestDrainedSamplesGiveTheSameWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meter := steadyCard("a", 20)
		r := energy.Start(t.Context(), time.Now(), meter, energytest.NewMeter(energytest.UPS(energytest.Steady(400))))
		time.Sleep(sec(1.03))
		samples := r.Drain()
		from := r.Mark()
		meter.SetWatts(300)
		time.Sleep(10 * time.Second)
		to := r.Mark()
		meter.SetWatts(20)
		live := r.Window(t.Context(), from, to)
		wantJoules(t, live, energy.Counter, 3000, 0.01)
		r.Stop()
		r.Stop()

		samples = append(samples, r.Drain()...)
		if !slices.IsSortedFunc(samples, func(a, b energy.Sample) int { return int(a.At - b.At) }) || r.Drain() != nil {
			t.Error("samples were drained out of order, or twice")
		}
		if got, want := show(samples[0]), `{"t_ns":0,"source":"a","w":20,"j":0}`; got != want {
			t.Errorf("a sample is %s, want %s", got, want)
		}
		var read []energy.Sample
		if err := json.Unmarshal([]byte(show(samples)), &read); err != nil {
			t.Fatal(err)
		}
		again := energy.NewTrace(r.Sources(), read).Window(live.Span, rules)
		wantJoules(t, again, energy.Counter, *live.Joules, 0)
		if diff := cmp.Diff(again, r.Window(t.Context(), from, to)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestABadMeterCostsOnlyItsOwnFigures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broken atomic.Bool
		release := make(chan struct{})
		defer close(release)
		once := func(f func()) func() {
			return func() {
				if broken.Load() {
					f()
				}
			}
		}
		failing := steadyCard("failing", 100)
		r := energy.Start(t.Context(), time.Now(), steadyCard("good", 200), failing,
			hooked{steadyCard("hung", 100), once(func() { <-release })},
			hooked{steadyCard("slow", 100), once(func() { time.Sleep(300 * time.Millisecond) })},
			hooked{steadyCard("panicking", 100), once(func() { panic("driver") })})
		from := r.Mark()
		time.Sleep(3 * time.Second)
		broken.Store(true)
		failing.Fail("lost")
		time.Sleep(7 * time.Second)
		to := r.Mark()
		wantJoules(t, r.Window(t.Context(), from, to, "good"), energy.Counter, 2000, 0)
		if waited := r.Mark() - to; waited > time.Second {
			t.Errorf("a meter long hung held up the window for %v", waited)
		}
		for _, id := range []string{"failing", "hung", "slow", "panicking"} {
			wantFault(t, r.Window(t.Context(), from, to, id), energy.Withheld, energy.WindowUncovered)
		}
		if !r.Enough(from, rules) {
			t.Error("dead meters ask for more work")
		}
		r.Stop()
		time.Sleep(time.Second) // the slow meter's last read
		journal := show(r.Drain())
		for _, want := range []string{`"lost"`, "too slowly", "panicked: driver"} {
			if !strings.Contains(journal, want) {
				t.Errorf("no sample says %s", want)
			}
		}
	})
}

func TestNoMeters(t *testing.T) {
	r := energy.Start(t.Context(), time.Now())
	defer r.Stop()
	wantFault(t, r.Window(t.Context(), 0, r.Mark()), energy.Unavailable, energy.NoMeter)
	if _, settled := r.Settle(t.Context(), rules, time.Hour); settled || !r.Enough(0, rules) {
		t.Error("there is nothing to settle, and nothing to wait for")
	}
}

func TestSettle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meter := energytest.NewMeter(energytest.Card("a", energytest.Load{{At: 0, Watts: 120}, {At: sec(12), Watts: 20}}))
		r := energy.Start(t.Context(), time.Now(), meter)
		defer r.Stop()
		if s, settled := r.Settle(t.Context(), rules, 6*time.Second); settled || s.To > sec(6.1) {
			t.Errorf("a falling draw gave %v, %t", s, settled)
		}
		s, settled := r.Settle(t.Context(), rules, time.Minute)
		if !settled || s.To > sec(17.5) {
			t.Fatalf("a draw that is level from 12 s gave %v, %t", s, settled)
		}
		meter.SetWatts(400)
		time.Sleep(3 * time.Second)
		wantJoules(t, energy.NewTrace(r.Sources(), r.Drain()).Idle(s, rules), energy.Counter, 100, 0.06)

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		before := r.Mark()
		if _, settled := r.Settle(ctx, rules, time.Hour); settled || r.Mark()-before > time.Second {
			t.Error("Settle outlived its context")
		}
	})
}

func TestSettleOnALaggingSensor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		card := energytest.Card("a", energytest.Load{{At: 0, Watts: 20}, {At: sec(60), Watts: 20.5}})
		card.NoCounter, card.Source.Averaging = true, time.Second
		r := energy.Start(t.Context(), time.Now(), energytest.NewMeter(card))
		defer r.Stop()
		if s, settled := r.Settle(t.Context(), rules, time.Minute); !settled || r.Mark() > sec(8) {
			t.Errorf("a steady draw gave %v, %t after %v", s, settled, r.Mark())
		}
	})
}

func TestEnoughWorkIsVerified(t *testing.T) {
	for _, c := range []struct {
		name      string
		noCounter bool
		averaging time.Duration
		longest   float64
	}{
		{"counter", false, time.Second, 5.5},
		{"instant power", true, 0, 15},
		{"lagging power", true, time.Second, 40},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				card := energytest.Card("a", energytest.Steady(20))
				card.NoCounter, card.Source.Averaging = c.noCounter, c.averaging
				meter := energytest.NewMeter(card)
				r := energy.Start(t.Context(), time.Now(), meter)
				defer r.Stop()
				time.Sleep(sec(2.04))
				from := r.Mark()
				for i := 0; !r.Enough(from, rules); i++ {
					meter.SetWatts(300 + float64(i%2))
					time.Sleep(sec(0.43))
				}
				to := r.Mark()
				meter.SetWatts(20)
				w := r.Window(t.Context(), from, to)
				if w.Status != energy.Verified || w.Seconds > c.longest {
					t.Error(show(w))
				}
				t.Log(w.Seconds)
			})
		})
	}
}
