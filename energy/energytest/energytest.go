// Package energytest simulates power meters, for tests of code that uses
// package energy.
//
// A [Sensor] turns a [Load] with a known integral into samples at once, and a
// [Meter] serves the same readings to a recorder as time passes. Inside a
// testing/synctest bubble, that time passes at once too.
//
// Nothing here is a measurement, and each source's name says so.
package energytest

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/benchrow/benchrow/energy"
)

// Knot is the power at one time.
type Knot struct {
	At    time.Duration
	Watts float64
}

// Load is true power over time: linear between its knots, which are in order,
// and level beyond them. Two knots at one time make a step.
type Load []Knot

// Steady returns a load that never changes.
func Steady(watts float64) Load { return Load{{Watts: watts}} }

// Burst returns a load that steps from idle to busy for one span.
func Burst(idleWatts, busyWatts float64, span energy.Span) Load {
	return Load{{span.From, idleWatts}, {span.From, busyWatts}, {span.To, busyWatts}, {span.To, idleWatts}}
}

// Watts returns the power at a time.
func (l Load) Watts(at time.Duration) float64 {
	if len(l) == 0 {
		return 0
	}
	last := l[0]
	for i, k := range l {
		if k.At > at {
			if i == 0 {
				break
			}
			return last.Watts + (k.Watts-last.Watts)*float64(at-last.At)/float64(k.At-last.At)
		}
		last = k
	}
	return last.Watts
}

// Joules returns the exact energy of a span.
func (l Load) Joules(span energy.Span) float64 {
	joules, from := 0.0, span.From
	advance := func(to time.Duration) {
		if to > from {
			joules += l.Watts(from+(to-from)/2) * (to - from).Seconds()
			from = to
		}
	}
	for _, k := range l {
		advance(min(k.At, span.To))
	}
	advance(span.To)
	return joules
}

// Sensor reads a load the way its source describes: it takes a new value every
// Refresh, averages power over Averaging, and wraps at WrapJoules.
type Sensor struct {
	Source energy.Source
	Load   Load
	// NoCounter and NoWatts leave that value out of every reading.
	NoCounter, NoWatts bool
}

// Card returns a GPU with a counter and a power reading that refresh at 10 Hz.
func Card(id string, load Load) Sensor {
	return Sensor{Load: load, Source: energy.Source{
		ID: id, Kind: energy.Card, Name: "simulated card",
		Refresh: 100 * time.Millisecond, Interval: 100 * time.Millisecond,
	}}
}

// UPS returns a box with a power reading that refreshes every 30 s.
func UPS(load Load) Sensor {
	return Sensor{Load: load, NoCounter: true, Source: energy.Source{
		ID: "ups", Kind: energy.Box, Name: "simulated UPS",
		Refresh: 30 * time.Second, Interval: time.Second,
	}}
}

// Sample returns the reading at a time. The counter is zero at time zero.
func (s Sensor) Sample(at time.Duration) energy.Sample {
	sample := energy.Sample{At: at, Reading: energy.Reading{Source: s.Source.ID}}
	at = at.Truncate(s.Source.Refresh)
	if !s.NoWatts {
		sample.Watts = new(s.Load.Watts(at))
		if period := s.Source.Averaging; period > 0 {
			*sample.Watts = s.Load.Joules(energy.Span{From: at - period, To: at}) / period.Seconds()
		}
	}
	if !s.NoCounter {
		sample.CounterJoules = new(s.Load.Joules(energy.Span{To: at}))
		if wrap := s.Source.WrapJoules; wrap > 0 {
			*sample.CounterJoules = math.Mod(*sample.CounterJoules, wrap)
		}
	}
	return sample
}

// Samples returns a poll at each of the source's intervals through a span.
func (s Sensor) Samples(span energy.Span) []energy.Sample {
	var samples []energy.Sample
	for at := span.From; at <= span.To; at += s.interval() {
		samples = append(samples, s.Sample(at))
	}
	return samples
}

func (s Sensor) interval() time.Duration {
	if s.Source.Interval > 0 {
		return s.Source.Interval
	}
	return 100 * time.Millisecond
}

// Meter is an [energy.Meter] over simulated sensors. It is safe for concurrent use.
type Meter struct {
	epoch time.Time

	mu      sync.Mutex
	sensors []Sensor
	problem string
}

// NewMeter returns a meter whose loads have their time zero now.
func NewMeter(sensors ...Sensor) *Meter {
	return &Meter{epoch: time.Now(), sensors: append([]Sensor(nil), sensors...)}
}

// SetWatts steps every sensor's load to a level, from now on.
func (m *Meter) SetWatts(watts float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Since(m.epoch)
	for i, s := range m.sensors {
		var past Load
		for _, k := range s.Load {
			if k.At <= now {
				past = append(past, k)
			}
		}
		m.sensors[i].Load = append(past, Knot{now, s.Load.Watts(now)}, Knot{now, watts})
	}
}

// Fail makes every poll give this error. An empty one mends the meter.
func (m *Meter) Fail(problem string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.problem = problem
}

// Sources implements [energy.Meter].
func (m *Meter) Sources() []energy.Source {
	m.mu.Lock()
	defer m.mu.Unlock()
	var sources []energy.Source
	for _, s := range m.sensors {
		s.Source.Simulated = true
		sources = append(sources, s.Source)
	}
	return sources
}

// Interval implements [energy.Meter] with the shortest of the sensors' intervals.
func (m *Meter) Interval() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	var shortest time.Duration
	for i, s := range m.sensors {
		if i == 0 || s.interval() < shortest {
			shortest = s.interval()
		}
	}
	return shortest
}

// Read implements [energy.Meter].
func (m *Meter) Read(context.Context) []energy.Reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	var readings []energy.Reading
	for _, s := range m.sensors {
		reading := energy.Reading{Source: s.Source.ID, Error: m.problem}
		if m.problem == "" {
			reading = s.Sample(time.Since(m.epoch)).Reading
		}
		readings = append(readings, reading)
	}
	return readings
}
