package residency_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/benchrow/benchrow/residency"
)

func TestReview(t *testing.T) {
	events := func(mask uint64) residency.Snapshot {
		return machine(update(0, func(c *residency.Card) { c.ClockEvents = residency.ClockEvents(mask) }))
	}
	limit := func(watts *float64) residency.Snapshot {
		return machine(update(0, func(c *residency.Card) { c.EnforcedPowerLimitWatts = watts }))
	}
	series := []residency.Snapshot{events(0x1), limit(nil), notAsked, events(0x4), events(0x48), events(0x24), events(0x88), limit(new(250.0)), machine()}
	want := []residency.Finding{
		{Code: residency.ThermalThrottle, Severity: residency.Warning, Card: card0, Snapshots: []int{4, 5}},
		{Code: residency.HardwareSlowdown, Severity: residency.Warning, Card: card0, Snapshots: []int{6}},
		{Code: residency.PowerLimitChanged, Severity: residency.Warning, Card: card0, Snapshots: []int{7, 8}},
		{Code: residency.PowerCapped, Severity: residency.Info, Card: card0, Snapshots: []int{3, 5}},
	}
	got := residency.Review(series, list(card0, card1))
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(residency.Finding{}, "Message")); diff != "" {
		t.Fatal(diff)
	}
	if !strings.Contains(got[0].Message, "2 of 8") || !strings.Contains(got[2].Message, "from 300 W to 250 W") {
		t.Errorf("got %+v", got)
	}
	set := machine(update(0, func(c *residency.Card) { c.PowerLimitWatts, c.EnforcedPowerLimitWatts = new(250.0), new(250.0) }))
	if byHand := residency.Review([]residency.Snapshot{machine(), set}, list(card0)); !strings.Contains(got[2].Message, "Dynamic Boost") || strings.Contains(byHand[0].Message, "Dynamic Boost") {
		t.Errorf("a limit that moved by itself gives %q, and one that was set %q", got[2].Message, byHand[0].Message)
	}
	if got := residency.Review(series, list(card1)); got != nil {
		t.Errorf("another card: %+v", got)
	}
}

func TestClockEventsOfALaterDriver(t *testing.T) {
	if got := residency.ClockEvents(0x400 | 1<<40); !slices.Equal(got, []residency.ClockEvent{residency.EventReliability, residency.EventOther}) {
		t.Errorf("got %v", got)
	}
}
