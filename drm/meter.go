package drm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
)

const (
	// leastWatts and mostWatts bound what a card can draw. Drivers have given figures in the wrong unit.
	leastWatts, mostWatts = 0.1, 2000
	// lagJoules is how much a chip's counter must rise before the card's is held against it.
	lagJoules = 100
)

// sensors lists the card's files of power or energy, the best first. xe's second counter covers the chip alone.
func (c *card) sensors() []string {
	names := []string{"energy1_input", "energy2_input"}
	if c.module == "amdgpu" {
		names = []string{"power1_average", "power1_input"}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !exists(c.hwmon, name) })
}

func (c *card) watts() (_ float64, why error) {
	why = errors.New("the GPU has no power sensor")
	for _, name := range c.sensors() {
		var microwatts int64
		if microwatts, why = number(c.hwmon, name); why == nil {
			watts := float64(microwatts) / 1e6
			if leastWatts <= watts && watts <= mostWatts {
				return watts, nil
			}
			why = fmt.Errorf("%s: no GPU draws %g W", name, watts)
		}
	}
	return 0, why
}

func (c *card) joules(name string) (float64, error) {
	microjoules, err := number(c.hwmon, name)
	if err == nil && microjoules == 0 {
		err = fmt.Errorf("%s: it reads 0, as it does when the firmware fails to answer", name)
	}
	return float64(microjoules) / 1e6, err
}

// Meter gives a meter of some cards, or of all if none is named. AMD's give power, and Intel's count energy.
func (d *Driver) Meter(uuids ...string) energy.Meter {
	if len(uuids) == 0 {
		for _, c := range d.cards {
			uuids = append(uuids, c.UUID)
		}
	}
	var m meter
	for _, uuid := range uuids {
		m = append(m, newSource(uuid, d.card(uuid)))
	}
	return m
}

type source struct {
	energy.Source
	read func() (watts, joules *float64, err error)
}

func newSource(uuid string, c *card) source {
	s := source{Source: energy.Source{ID: uuid, Kind: energy.Card}}
	if c == nil {
		s.read = func() (_, _ *float64, _ error) { return nil, nil, fmt.Errorf("the driver lists no GPU %q", uuid) }
		return s
	}
	s.Name, s.IncludesCPU = c.Name, c.Integrated
	// An APU and an Arc may pass their sustained limits for many seconds.
	for _, name := range []string{"power1_cap", "power1_max", "power1_crit", "power2_cap", "power2_max"} {
		if limit, err := number(c.hwmon, name); err == nil {
			s.LimitWatts = max(s.LimitWatts, float64(limit)/1e6)
		}
	}
	if limit, err := number(c.hwmon, "power1_cap_max"); err == nil && c.Integrated {
		s.LimitWatts = max(s.LimitWatts, float64(limit)/1e6)
	}
	if s.IncludesCPU {
		s.Name += ", with its CPU"
	}
	counters := c.sensors()
	if c.module == "amdgpu" || len(counters) == 0 {
		s.Averaging = time.Second // no period is documented, and assuming one only makes windows stricter
		s.read = func() (_, _ *float64, _ error) {
			watts, err := c.watts()
			return &watts, nil, err
		}
		return s
	}
	counter, check := c.soundCounter(counters)
	if label, _ := text(c.hwmon, counter[:len("energyN")]+"_label"); label == "pkg" {
		s.Name += ", its chip alone"
	}
	s.read = func() (_, _ *float64, _ error) {
		joules, err := c.joules(counter)
		if err == nil {
			err = check(joules)
		}
		return nil, &joules, err
	}
	return s
}

// soundCounter takes the whole card's counter only if it has kept up with the chip's, which is part of it,
// and gives a check that it goes on doing so.
func (c *card) soundCounter(counters []string) (name string, check func(joules float64) error) {
	unchecked := func(float64) error { return nil }
	if len(counters) == 1 {
		return counters[0], unchecked
	}
	firstChip, chipErr := c.joules(counters[1])
	first, err := c.joules(counters[0])
	switch {
	case chipErr != nil:
		return counters[0], unchecked
	case err != nil || first < firstChip:
		return counters[1], unchecked
	}
	return counters[0], func(joules float64) error {
		if chip, err := c.joules(counters[1]); err == nil && joules-first < 0.9*(chip-firstChip)-lagJoules {
			return errors.New("the GPU's counter has fallen behind that of its chip")
		}
		return nil
	}
}

type meter []source

func (m meter) Sources() (sources []energy.Source) {
	for _, s := range m {
		sources = append(sources, s.Source)
	}
	return sources
}

func (meter) Interval() time.Duration { return 100 * time.Millisecond }

func (m meter) Read(context.Context) (readings []energy.Reading) {
	for _, s := range m {
		watts, joules, err := s.read()
		r := energy.Reading{Source: s.ID, Watts: watts, CounterJoules: joules}
		if err != nil {
			r = energy.Reading{Source: s.ID, Error: err.Error()}
		}
		readings = append(readings, r)
	}
	return readings
}
