// Package nut reads a UPS through Network UPS Tools, as an energy meter.
//
// The figure is box power: everything plugged into the UPS, without the unit's
// own losses, so it is not wall power. It is ups.realpower or output.realpower where
// the unit has one, and otherwise load times the nominal rating, labelled an estimate.
//
// The client sends only GET VAR and LIST VAR. It has no login, no TLS and no
// way to command the UPS. No reading, state or error holds the server's address.
//
// It connects again after a failure. NUT's driver asks the unit for power only every pollfreq
// seconds; lowering that in ups.conf shortens the least window. The package is tested
// against a real upsd with the dummy-ups driver, and not on a real UPS.
package nut

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/benchrow/benchrow/energy"
)

// SourceID is the ID of the meter's one source.
const SourceID = "ups"

// ErrNoPower is returned by [Open] for a UPS whose watts cannot be known.
var ErrNoPower = errors.New("the UPS reports neither ups.realpower nor ups.load with ups.realpower.nominal; " +
	"set override.ups.realpower.nominal in ups.conf if it reports its load")

const (
	realPower   = "ups.realpower"
	outputPower = "output.realpower"
	load        = "ups.load"
	nominal     = "ups.realpower.nominal"
)

// Meter is an [energy.Meter] for one UPS. It connects again after a failure,
// and is safe for concurrent use.
type Meter struct {
	client       *client
	source       energy.Source
	variable     string // the one that is polled
	nominalWatts float64
}

// Open connects to a UPS named as UPS@HOST:PORT, where the port defaults to
// 3493. The choice between real power and the estimate is made once, here.
func Open(ctx context.Context, target string) (*Meter, error) {
	c, err := newClient(target)
	if err != nil {
		return nil, err
	}
	vars, err := c.list(ctx)
	if err != nil {
		c.close()
		return nil, err
	}
	state := vars.state()
	m := &Meter{client: c, variable: vars.powerVariable(), source: energy.Source{
		ID: SourceID, Kind: energy.Box, Name: state.Model, Refresh: vars.refresh(), Interval: time.Second,
	}}
	if state.RealPowerWatts == nil {
		if state.LoadPercent == nil || state.NominalWatts == nil || *state.NominalWatts == 0 {
			c.close()
			return nil, ErrNoPower
		}
		m.source.Estimate, m.variable, m.nominalWatts = true, load, *state.NominalWatts
	}
	return m, nil
}

// Sources implements [energy.Meter].
func (m *Meter) Sources() []energy.Source { return []energy.Source{m.source} }

// Interval implements [energy.Meter].
func (m *Meter) Interval() time.Duration { return m.source.Interval }

// Read implements [energy.Meter].
func (m *Meter) Read(ctx context.Context) []energy.Reading {
	text, err := m.client.get(ctx, m.variable)
	value := number(text)
	if err == nil && value == nil {
		err = fmt.Errorf("%s is not a possible number", m.variable)
	}
	if err != nil {
		return []energy.Reading{{Source: SourceID, Error: err.Error()}}
	}
	if m.source.Estimate {
		*value = *value * m.nominalWatts / 100
	}
	return []energy.Reading{{Source: SourceID, Watts: value}}
}

// State reads what the UPS says of itself now.
func (m *Meter) State(ctx context.Context) (energy.State, error) {
	vars, err := m.client.list(ctx)
	return vars.state(), err
}

// Close ends the connection. Later reads fail.
func (m *Meter) Close() error {
	m.client.close()
	return nil
}

// powerVariable names the measured power. Some drivers give it only for the output, or leave the other at 0.
func (v variables) powerVariable() string {
	if own := number(v[realPower]); (own == nil || *own == 0) && number(v[outputPower]) != nil {
		return outputPower
	}
	return realPower
}

func (v variables) state() energy.State {
	return energy.State{
		Model:          printable(cmp.Or(v["ups.model"], v["device.model"])),
		Status:         printable(v["ups.status"]),
		LoadPercent:    number(v[load]),
		RealPowerWatts: number(v[v.powerVariable()]),
		NominalWatts:   cmp.Or(number(v[nominal]), number(v[outputPower+".nominal"])),
	}
}

// refresh returns how often the driver asks the unit for its power. Drivers
// that have a pollfreq use their quicker pollinterval for status alone.
func (v variables) refresh() time.Duration {
	seconds := number(v["driver.parameter.pollfreq"])
	if driver := v["driver.name"]; seconds == nil && driver != "usbhid-ups" && driver != "snmp-ups" && driver != "nutdrv_qx" {
		seconds = number(v["driver.parameter.pollinterval"])
	}
	if seconds == nil {
		return 30 * time.Second
	}
	return max(time.Duration(*seconds*float64(time.Second)), time.Second)
}

// number returns nil for anything but a value from zero to a million.
func number(text string) *float64 {
	v, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err == nil && v >= 0 && v <= 1e6 {
		return &v
	}
	return nil
}

func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, text))
}
