// Package machine opens this machine's GPU vendors and meters, for a row and outside one: [Machine.Measure]
// gives the energy of a command, and [Examine] says what a row could prove here.
package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
)

// Options chooses the instruments.
type Options struct {
	// Vendors and Meters, unless nil, replace [Vendors] and [Meters].
	Vendors []Vendor
	Meters  []MeterKind
	// Addresses says where the meters are that need one, by the name of their kind.
	Addresses map[string]string
	// Driver, if set, reads all cards in place of the vendors' own. They count as the first vendor's, and have no meter.
	Driver residency.Driver
}

func (o Options) withLists() Options {
	if o.Vendors == nil {
		o.Vendors = Vendors()
	}
	if o.Meters == nil {
		o.Meters = Meters()
	}
	return o
}

// Reserves reports whether a variable selects cards, so that only [Machine.Environment] may set it.
func (o Options) Reserves(variable string) bool {
	return slices.ContainsFunc(o.withLists().Vendors, func(v Vendor) bool { return slices.Contains(v.Variables, variable) })
}

// Machine is the open instruments. It is a [residency.Driver] for the cards of all its vendors.
type Machine struct {
	// Unmetered says why meters that were looked for are missing.
	Unmetered []string

	options Options
	gpus    []gpus
	meters  []energy.Meter         // other than the cards'
	absent  map[energy.Kind]string // why a kind has no meter
}

type gpus struct {
	Vendor
	Driver
}

// Open loads each vendor's driver. One that is missing is no error: the snapshots say why it lists no card.
func Open(o Options) *Machine {
	m := &Machine{options: o.withLists(), absent: map[energy.Kind]string{}}
	for _, v := range m.options.Vendors {
		if o.Driver != nil {
			m.gpus = []gpus{{v, Driver{Cards: struct{ residency.Driver }{o.Driver}}}} // wrapped, as it is the caller's to close
			break
		}
		g := gpus{v, v.Open()}
		if m.gpus = append(m.gpus, g); g.Absent != nil {
			m.Unmetered = append(m.Unmetered, "cards: "+g.Absent.Error())
		}
	}
	return m
}

// OpenMeters opens the meters other than the cards'. It fails only for one that was given an address.
func (m *Machine) OpenMeters(ctx context.Context) error {
	for name, address := range m.options.Addresses {
		if address != "" && !slices.ContainsFunc(m.options.Meters, func(k MeterKind) bool { return k.Name == name }) {
			return fmt.Errorf("%s has an address, but is not among the kinds of meter; add it to them, or drop the address", name)
		}
	}
	for _, kind := range m.options.Meters {
		address := m.options.Addresses[kind.Name]
		if kind.Unnamed != "" && address == "" {
			m.absent[kind.Measures] = kind.Unnamed
		} else if meter, err := kind.Open(ctx, address); err == nil {
			m.meters = append(m.meters, meter)
		} else if address != "" {
			return fmt.Errorf("the %s meter: %w", kind.Name, err)
		} else {
			m.absent[kind.Measures], m.Unmetered = err.Error(), append(m.Unmetered, fmt.Sprintf("%s: %v", kind.Measures, err))
		}
	}
	return nil
}

// Close closes the meters and the drivers.
func (m *Machine) Close() {
	for _, meter := range m.meters {
		release(meter)
	}
	for _, g := range m.gpus {
		release(g.Cards)
	}
}

func release(instrument any) {
	if c, ok := instrument.(io.Closer); ok {
		c.Close()
	}
}

// Snapshot implements [residency.Driver].
func (m *Machine) Snapshot(ctx context.Context) (residency.Snapshot, error) {
	return m.read(ctx, residency.Driver.Snapshot)
}

// Usage implements [residency.Driver].
func (m *Machine) Usage(ctx context.Context) (residency.Snapshot, error) {
	return m.read(ctx, residency.Driver.Usage)
}

func (m *Machine) read(ctx context.Context, ask func(residency.Driver, context.Context) (residency.Snapshot, error)) (all residency.Snapshot, _ error) {
	join := func(a, b string) string { return strings.Trim(a+"; "+b, "; ") }
	for _, g := range m.gpus {
		s, err := ask(g.Cards, ctx)
		if err != nil {
			return s, err
		}
		all.Cards, all.Failed, all.Simulated = append(all.Cards, s.Cards...), all.Failed || s.Failed, all.Simulated || s.Simulated
		all.DriverVersion, all.Unavailable = join(all.DriverVersion, s.DriverVersion), join(all.Unavailable, s.Unavailable)
	}
	if len(all.Cards) > 0 {
		all.Unavailable, all.Failed = "", false
	}
	return all, nil
}

// Devices lists the cards that their drivers can identify.
func (m *Machine) Devices(ctx context.Context) (all []Device) {
	for _, g := range m.gpus {
		for _, card := range residency.Read(ctx, g.Cards).Cards {
			if card.UUID != "" {
				all = append(all, Device{card, g.Name})
			}
		}
	}
	return all
}

// Choose is [residency.Choose] within each vendor's grant. The first vendor that has such cards decides, even if they are busy.
func (m *Machine) Choose(ctx context.Context, want residency.Selection) (chosen []Device, missing error) {
	for _, g := range m.gpus {
		want.Variable, want.Visible = "", nil
		for _, name := range slices.Backward(g.Variables) {
			if granted, set := os.LookupEnv(name); set {
				want.Variable, want.Visible = name, &granted
			}
		}
		snapshot := residency.Read(ctx, g.Cards)
		uuids, err := residency.Choose(snapshot, want)
		for _, uuid := range uuids {
			card, _ := snapshot.Card(uuid)
			chosen = append(chosen, Device{card, g.Name})
		}
		if len(chosen) > 0 || (err != nil && !errors.Is(err, residency.ErrNoSuchCard)) {
			return chosen, err
		}
		missing = errors.Join(missing, err)
	}
	return nil, missing
}

// Environment gives the variables that keep an engine to the chosen cards.
func (m *Machine) Environment(chosen []Device) map[string]string {
	env := map[string]string{}
	for _, g := range m.gpus {
		own := g.Among(chosen)
		for _, name := range g.Variables {
			if granted, set := os.LookupEnv(name); set && len(own) == 0 {
				env[name] = granted // a scheduler's grant holds even where the cards cannot be read
			}
		}
		maps.Copy(env, g.Select(own))
	}
	return env
}

// Meters gives the open meters, and those of some cards.
func (m *Machine) Meters(cards []Device) []energy.Meter {
	meters := slices.Clone(m.meters)
	for _, g := range m.gpus {
		if own := g.Among(cards); len(own) > 0 && g.Meter != nil {
			meters = append(meters, g.Meter(UUIDs(own)...))
		}
	}
	return meters
}
