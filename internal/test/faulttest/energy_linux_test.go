package faulttest

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/internal/test/nuttest"
	"github.com/benchrow/benchrow/internal/test/nvmlstub"
	"github.com/benchrow/benchrow/row"
)

// metered turns the meters on, with windows of about half a second.
func (r *rig) metered() {
	r.spec.NoEnergy, r.spec.Repeats = false, 2
	r.script.Pace, r.script.Delay = 4*time.Millisecond, 120*time.Millisecond
	rules := &r.spec.Thresholds.Energy
	rules.LeastSeconds, rules.LeastRefreshes, rules.LeastSamples = 0.5, 1, 2
	// A busy machine polls late.
	rules.DoubtShare, rules.GapSeconds, rules.StallSeconds = 0.5, 10, 10
}

// startBusy starts the row, and raises the cards from 60 and 40 W to 200 and 100 W once it has measured their idle.
func (r *rig) startBusy(c *cards, args ...string) {
	r.Helper()
	gate := r.startUntil(fakeengine.Asked(1), args...)
	// The stand-in's draw changes in no time, so keep the step away from the windows' edges.
	time.Sleep(300 * time.Millisecond)
	c.Update(func(s *nvmlstub.State) { s.Cards[0].Watts, s.Cards[1].Watts = 200, 100 })
	time.Sleep(300 * time.Millisecond)
	gate.Open()
}

// checkCosts holds a row's energy against the known watts, within a share.
func checkCosts(t *testing.T, got *fakeengine.Sealed, idle, busy, share float64) {
	t.Helper()
	near := func(what string, f row.Figure, want float64) {
		t.Helper()
		v, ok := f.Get()
		if t.Logf("%s: %s, against %.4g", what, f, want); !ok || math.Abs(v-want) > share*want {
			t.Errorf("%s is %s, want %g; findings: %+v", what, f, want, got.Findings)
		}
	}
	e := got.Energy
	near("idle before loading", e.IdleBeforeLoad, idle)
	near("idle with the model", e.IdleResident, idle)
	perToken := func(purpose row.Purpose) float64 {
		var each []float64
		for _, w := range e.Windows {
			tokens := 0
			for _, q := range got.Requests() {
				switch inside := q.Span.From >= w.Span.From && q.Span.To <= w.Span.To; {
				case inside && purpose == row.DecodeOnly:
					tokens += *q.Report.OutputTokens
				case inside:
					tokens += *q.Report.PromptTokens
				}
			}
			if w.Purpose == purpose {
				each = append(each, w.Span.Seconds()/float64(tokens))
			}
		}
		if len(each) == 0 {
			t.Fatalf("there is no %s window", purpose)
		}
		slices.Sort(each)
		return (each[(len(each)-1)/2] + each[len(each)/2]) / 2
	}
	output, prompt := perToken(row.DecodeOnly), perToken(row.PrefillOnly)
	near("gross per output token", e.PerOutputToken.Figure, busy*output)
	near("net per output token", e.NetPerOutputToken.Figure, (busy-idle)*output)
	near("gross per prompt token", e.PerPromptToken.Figure, busy*prompt)
	near("net per prompt token", e.NetPerPromptToken.Figure, (busy-idle)*prompt)
}

func TestEnergyAgainstKnownWatts(t *testing.T) {
	for name, c := range map[string]struct {
		held       []int64
		idle, busy float64
		fault      func(*nvmlstub.Card)
		method     energy.Method
	}{
		"spread":         {[]int64{5, 3}, 100, 300, nil, energy.Counter},
		"one of the two": {[]int64{0, 8}, 40, 100, nil, energy.Counter},
		"averaged power": {[]int64{8, 0}, 60, 200, func(c *nvmlstub.Card) { c.NoCounter, c.NoInstantPower = true, true }, energy.Integrated},
	} {
		t.Run(name, func(t *testing.T) {
			r, machine := onCards(t, c.held...)
			if c.fault != nil {
				machine.Update(func(s *nvmlstub.State) { c.fault(&s.Cards[0]) })
			}
			r.metered()
			if c.method == energy.Integrated {
				r.spec.Thresholds.Energy.LeastSeconds, r.spec.Repeats = 1.5, 1 // longer than the averaging
			}
			r.startBusy(machine, "--cards", "0,1", "--require", "whole,energy")
			got := r.wait().Is(row.Ended, row.VerdictValid).Has(row.CodeThresholdLoosened, row.Warning, "energy.least_s is")
			checkCosts(t, got, c.idle, c.busy, 0.15)

			var metered, serving []string
			for _, source := range got.Energy.Sources {
				if source.Kind == energy.Card {
					metered = append(metered, source.ID)
				}
			}
			for i, size := range c.held {
				if size > 0 {
					serving = append(serving, machine.uuids[i])
				}
			}
			if !slices.Equal(metered, machine.uuids) || !slices.Equal(got.Energy.Cards, serving) || got.Energy.Windows[2].Cards.Method != c.method {
				t.Errorf("metered %v, serving %v, method %s", metered, got.Energy.Cards, got.Energy.Windows[2].Cards.Method)
			}
			sent := map[identity.Digest]bool{}
			for _, q := range got.Requests() {
				sent[q.PromptSHA256] = true
			}
			if all := len(got.Requests()); len(sent) != all || all <= 7 || got.Prompts.Count != r.spec.Repeats || len(got.ProbeRuns) > 0 {
				t.Errorf("%d requests with %d prompts, of which %d are the row's", all, len(sent), got.Prompts.Count)
			}
		})
	}
}

func TestEnergyWithTheDefaultThresholds(t *testing.T) {
	for _, method := range []energy.Method{energy.Counter, energy.Integrated} {
		t.Run(string(method), func(t *testing.T) {
			r, c := onCards(t, 5, 3)
			c.Update(func(s *nvmlstub.State) {
				s.Cards[0].NoCounter, s.Cards[0].NoInstantPower = method == energy.Integrated, method == energy.Integrated
			})
			r.spec.NoEnergy, r.spec.Repeats, r.spec.MaxTokens, r.spec.Thresholds = false, 0, 0, row.DefaultThresholds()
			r.script.Pace, r.script.Delay = 4*time.Millisecond, time.Second // far longer than a busy machine pauses between requests
			r.startBusy(c, "--cards", "0,1", "--require", "whole,energy")
			got := r.wait().Is(row.Ended, row.VerdictValid).Lacks(row.CodeThresholdLoosened)
			checkCosts(t, got, 100, 300, 0.01)
			if got.Energy.PerOutputToken.Interval == nil || got.Energy.PerPromptToken.Interval == nil {
				t.Errorf("there is no interval: %+v", got.Energy.Costs)
			}
			t.Logf("the row took %s:\n%s", got.Ended.Sub(got.Started), &r.out)
		})
	}
}

func TestMeterThatFailsCostsOnlyItsOwnFigures(t *testing.T) {
	r, c := onCards(t, 8)
	r.metered()
	r.spec.Thresholds.Energy.GapSeconds = 0.5
	gate := r.startUntil(fakeengine.Streaming(2))
	c.Update(func(s *nvmlstub.State) { s.Cards[0].NoCounter, s.Cards[0].NoPower = true, true })
	gate.Open()
	got := r.wait().Is(row.Ended, row.VerdictValid).Has(row.CodeWindowUncovered, row.Warning)
	if e := got.Energy; e.PerOutputToken.Value != nil || e.PerPromptToken.Value != nil || got.Groups[0].Verified != 2 {
		t.Errorf("energy is %s, with %d verified runs", e.PerOutputToken.Figure, got.Groups[0].Verified)
	}
}

func TestSlowUPSGivesPostureButNoFigure(t *testing.T) {
	r, c := onCards(t, 8)
	ups := nuttest.Start(t, map[string]string{"ups.realpower": "420", "ups.load": "42", "ups.status": "OL"})
	r.metered()
	r.startBusy(c, "--nut", ups.Target)
	got := r.wait().Is(row.Ended, row.VerdictValid).Has(row.CodeWindowShort, row.Warning, "box")
	checkCosts(t, got, 60, 200, 0.15)
	if box := got.Energy.Box.PerOutputToken; box.Status != row.Withheld {
		t.Errorf("the box figure is %s", box.Figure)
	}
	for _, p := range got.Posture {
		if p.UPS == nil || p.UPS.Status != "OL" || *p.UPS.RealPowerWatts != 420 {
			t.Errorf("the UPS at %s is %+v", p.When, p.UPS)
		}
	}
}
