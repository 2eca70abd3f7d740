package energy_test

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
)

func TestSummaries(t *testing.T) {
	card, box := energy.Source{Kind: energy.Card}, energy.Source{Kind: energy.Box}
	type codes = []energy.Code
	for name, c := range map[string]struct {
		summary energy.Summary
		want    codes
	}{
		"the mean of two cards with the peak of one": {
			energy.Summary{Source: card, Seconds: 14.035, MeanWatts: new(121.6), PeakWatts: new(64.95)}, codes{energy.PeakBelowMean}},
		"a mean below the minimum": {
			energy.Summary{Source: card, Seconds: 14, MeanWatts: new(50.0), MinWatts: new(64.0)}, codes{energy.PeakBelowMean}},
		"a card that never moved": {
			energy.Summary{Source: card, Seconds: 14.035, Samples: new(15), MinWatts: new(56.68), PeakWatts: new(56.68)}, codes{energy.SensorStale}},
		"a steady card with a counter": {
			energy.Summary{Source: card, Method: energy.Counter, Seconds: 14, MinWatts: new(56.68), PeakWatts: new(56.68)}, nil},
		"a UPS that never moved": {
			energy.Summary{Source: box, Seconds: 3.013, Samples: new(4), ValueChanges: new(0)}, codes{energy.WindowShort, energy.SensorStale}},
		"a UPS that moved once": {
			energy.Summary{Source: box, Seconds: 13, Samples: new(14), ValueChanges: new(1)}, codes{energy.WindowShort}},
		"two samples for longer work": {
			energy.Summary{Source: card, Seconds: 1.008, Samples: new(2), WorkSeconds: new(1.403)}, codes{energy.WindowShort, energy.WindowUncovered}},
		"two samples far apart": {
			energy.Summary{Source: card, Seconds: 60, Samples: new(2)}, codes{energy.WindowShort}},
		"a sound window": {
			energy.Summary{Source: card, Seconds: 9.011, Samples: new(10), WorkSeconds: new(9.0), MeanWatts: new(110.84), MinWatts: new(110.7), PeakWatts: new(111.06)}, nil},
	} {
		var got codes
		for _, f := range c.summary.Check(rules) {
			got = append(got, f.Code)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
	if energy.CheckBox(267, 386.5, rules) == nil || energy.CheckBox(622, 335.2, rules) != nil {
		t.Error("267 W is below 386.5 W, and 622 W is not below 335.2 W")
	}
	if net := energy.NetJoules(214.9507, 1.008, 196.9546) / 5; math.Abs(net-3.2841) > 5e-5 {
		t.Errorf("net energy is %g J a decision", net)
	}
}

func TestEveryThresholdCanBeLooser(t *testing.T) {
	if looser := rules.Looser(); looser != nil {
		t.Errorf("the defaults are looser in %v", looser)
	}
	for field := range reflect.TypeFor[energy.Rules]().Fields() {
		var named []string
		for _, factor := range []float64{0.5, 2} {
			changed := rules
			if v := reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index); v.CanInt() {
				v.SetInt(int64(float64(v.Int()) * factor))
			} else {
				v.SetFloat(v.Float() * factor)
			}
			for _, threshold := range changed.Looser() {
				named = append(named, threshold.Name)
			}
		}
		if !slices.Equal(named, strings.Split(field.Tag.Get("json"), ",")[:1]) {
			t.Errorf("halving and doubling %s loosened %v", field.Name, named)
		}
	}
}

func TestLeastWindow(t *testing.T) {
	card := energy.Source{Kind: energy.Card, Refresh: 100 * time.Millisecond}
	ups := energy.Source{Kind: energy.Box, Refresh: 12 * time.Second}
	if a, b := rules.LeastWindow(card), rules.LeastWindow(card, ups); a != 5*time.Second || b != 4*time.Minute {
		t.Errorf("a card needs %v, and with a UPS %v", a, b)
	}
}
