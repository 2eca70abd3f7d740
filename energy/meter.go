package energy

import (
	"context"
	"time"
)

// Kind is what a source measures.
type Kind string

// The kinds of source.
const (
	// Card is one GPU board, with its memory.
	Card Kind = "card"
	// Box is everything behind a plug or a UPS. A UPS leaves out its own losses.
	Box Kind = "box"
	// CPU is a processor package or its memory.
	CPU Kind = "cpu"
)

// Source describes one sensor.
type Source struct {
	// ID names the source in readings: a card's UUID, "ups", "rapl:package-0".
	// It is never an address.
	ID string `json:"id"`
	// Kind is what the source measures.
	Kind Kind `json:"kind"`
	// Name is the device's model, for people.
	Name string `json:"name,omitempty"`
	// Estimate is set when the watts are worked out from another quantity.
	Estimate bool `json:"estimate,omitempty"`
	// Simulated is set for a stand-in. A row that reads one is marked so.
	Simulated bool `json:"simulated,omitempty"`
	// WrapJoules is the value at which the counter returns to zero, if it does.
	WrapJoules float64 `json:"wrap_joules,omitempty"`
	// Refresh is how often the sensor takes a new value, which sets its least
	// window. Left out, it is 100 ms for a card and 30 s for a box. A card whose
	// power is seen to change more slowly is held to that.
	Refresh time.Duration `json:"refresh_ns,omitempty"`
	// Averaging is the trailing period over which each power reading is a
	// mean. It is left out for an instantaneous reading.
	Averaging time.Duration `json:"averaging_ns,omitempty"`
	// IncludesCPU is set for a card that is part of a processor, and whose sensor covers both.
	IncludesCPU bool `json:"includes_cpu,omitempty"`
	// LimitWatts is the most that the device may draw for long, if that is known.
	LimitWatts float64 `json:"limit_watts,omitempty"`
	// CounterInterval is set by a [SparingMeter]: the time between reads of the counter, apart from marks.
	CounterInterval time.Duration `json:"counter_interval_ns,omitempty"`
	// Interval is how often the source is polled. A recorder fills it in.
	Interval time.Duration `json:"interval_ns,omitempty"`
}

// refresh returns the seconds between new values, or 0 if they are unknown.
func (s Source) refresh() float64 {
	switch {
	case s.Refresh > 0:
		return s.Refresh.Seconds()
	case s.Kind == Card:
		return 0.1
	case s.Kind == Box:
		return 30
	}
	return 0
}

// Reading is one poll of one source. It has a power, a counter, both, or an
// error.
type Reading struct {
	// Source is the ID of the source.
	Source string `json:"source"`
	// Watts is the power drawn.
	Watts *float64 `json:"w,omitempty"`
	// CounterJoules is the source's running total of energy, from any origin.
	CounterJoules *float64 `json:"j,omitempty"`
	// Renewed is set if the sensor shows that it has measured since the last poll, though its power may be the same.
	Renewed bool `json:"renewed,omitempty"`
	// Error says why a value could not be read.
	Error string `json:"error,omitempty"`
}

// Meter is an instrument with one or more sources.
type Meter interface {
	// Sources lists the sources. The list does not change.
	Sources() []Source
	// Interval is how often the meter should be polled.
	Interval() time.Duration
	// Read polls every source once, and reports a failure in its reading.
	Read(ctx context.Context) []Reading
}

// SparingMeter is a meter whose counters are harmed by being read often. A recorder reads
// them at each mark, and otherwise every [Source.CounterInterval].
type SparingMeter interface {
	Meter
	// ReadPower is Read without the counters. A source that has nothing else gives neither a value nor an error.
	ReadPower(ctx context.Context) []Reading
}

// Sample is a reading and the time at which it was taken.
type Sample struct {
	// At is the time since the epoch, on the monotonic clock.
	At time.Duration `json:"t_ns"`
	Reading
}

// State is what a UPS says of itself at one moment.
type State struct {
	// Model is the maker's name for the unit.
	Model string `json:"model,omitempty"`
	// Status holds the unit's status flags: OL is on line, OB on battery.
	Status string `json:"status,omitempty"`
	// LoadPercent is the load as a percentage of the unit's rating.
	LoadPercent *float64 `json:"load_percent,omitempty"`
	// RealPowerWatts is the measured power at the unit's outlets.
	RealPowerWatts *float64 `json:"real_power_watts,omitempty"`
	// NominalWatts is the unit's rating.
	NominalWatts *float64 `json:"nominal_watts,omitempty"`
}
