package residency

import (
	"fmt"
	"slices"
)

// Code names a kind of [Finding].
type Code string

// The findings about posture.
const (
	// ThermalThrottle is a warning: the card slowed down to stay cool.
	ThermalThrottle Code = "thermal-throttle"
	// HardwareSlowdown is a warning: the board cut its clocks for another reason
	// than heat, such as a signal from the power supply.
	HardwareSlowdown Code = "hardware-slowdown"
	// PowerLimitChanged is a warning: the figures come from more than one limit. It was
	// set anew, or a laptop's Dynamic Boost moved it: stay on mains, in one power profile.
	PowerLimitChanged Code = "power-limit-changed"
	// PowerCapped is information: the card ran at its power limit.
	PowerCapped Code = "power-capped"
)

// Severity says how much a [Finding] matters. None voids a figure.
type Severity string

// The severities.
const (
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Finding is something about a card's posture that a reader of its figures
// should know.
type Finding struct {
	// Code is the kind of finding.
	Code Code `json:"code"`
	// Severity says how much it matters.
	Severity Severity `json:"severity"`
	// Card is the UUID of the card.
	Card string `json:"card"`
	// Snapshots holds the positions, in the series, of those that show it.
	Snapshots []int `json:"snapshots"`
	// Message says it in a sentence.
	Message string `json:"message"`
}

// Review reads a series of snapshots, oldest first, and returns at most one
// finding of each code for each of the cards, which are given by UUID.
func Review(series []Snapshot, cards []string) []Finding {
	var findings []Finding
	for _, uuid := range cards {
		findings = append(findings, review(series, uuid)...)
	}
	return findings
}

func review(series []Snapshot, uuid string) []Finding {
	var (
		hot, braked, capped []int
		set, enforced       limitHistory
		label               string
		readings            int
	)
	for i, s := range series {
		c, ok := s.Card(uuid)
		if !ok {
			continue
		}
		label = c.label()
		readings++
		has := func(e ClockEvent) bool { return slices.Contains(c.ClockEvents, e) }
		thermal := has(EventSoftwareThermal) || has(EventHardwareThermal)
		if thermal {
			hot = append(hot, i)
		}
		if has(EventPowerBrake) || has(EventHardwareSlowdown) && !thermal {
			braked = append(braked, i)
		}
		if has(EventPowerCap) {
			capped = append(capped, i)
		}
		set.note(i, c.PowerLimitWatts)
		enforced.note(i, c.EnforcedPowerLimitWatts)
	}

	var findings []Finding
	report := func(code Code, severity Severity, at []int, message string) {
		if len(at) > 0 {
			findings = append(findings, Finding{Code: code, Severity: severity, Card: uuid, Snapshots: at, Message: label + " " + message})
		}
	}
	share := func(at []int) string { return fmt.Sprintf("in %d of %d readings", len(at), readings) }
	limit, cause := enforced, "keep one limit for the whole run"
	switch {
	case len(limit.changes) == 0:
		limit = set
	case len(set.changes) == 0:
		cause = "nobody set it, so the machine moved it by itself, as a laptop's Dynamic Boost does"
	}
	report(ThermalThrottle, Warning, hot, "slowed down to stay cool "+share(hot)+"; improve its cooling or lower its power limit")
	report(HardwareSlowdown, Warning, braked, "was slowed by its board "+share(braked)+"; check its power supply and cables")
	report(PowerLimitChanged, Warning, limit.changes, fmt.Sprintf("had its power limit changed from %g W to %g W; %s", limit.first, limit.second, cause))
	report(PowerCapped, Info, capped, "ran at its power limit "+share(capped))
	return findings
}

// LimitWasSet reports whether someone changed a card's power limit in a series. If not, any change was the machine's own.
func LimitWasSet(series []Snapshot, uuid string) bool {
	var set limitHistory
	for i, s := range series {
		c, _ := s.Card(uuid)
		set.note(i, c.PowerLimitWatts)
	}
	return len(set.changes) > 0
}

// limitHistory follows one power limit. An unreadable value is no change.
type limitHistory struct {
	seen                bool
	first, second, last float64
	changes             []int
}

func (h *limitHistory) note(position int, watts *float64) {
	switch {
	case watts == nil:
		return
	case !h.seen:
		h.seen, h.first = true, *watts
	case *watts != h.last:
		if len(h.changes) == 0 {
			h.second = *watts
		}
		h.changes = append(h.changes, position)
	}
	h.last = *watts
}
