// Package machine opens this machine's GPU vendors and meters, for a row and outside one: [Machine.Measure]
// gives the energy of a command, and [Examine] says what a row could prove here.
//
// # Choosing cards
//
// Cards are numbered by vendor: NVIDIA's, then AMD's, then Intel's. If none is named, [Machine.Choose] keeps:
//
//  1. The cards that the engine's build can drive through CUDA, ROCm, Vulkan or SYCL, if there are any. The
//     libraries of llama.cpp, Ollama or PyTorch tell which; if they do not, an integrated GPU must be named.
//  2. Those that CUDA_VISIBLE_DEVICES, ROCR_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES grants.
//  3. Discrete cards before integrated ones.
//  4. The quiet card with the most memory, of the vendor that has the largest. A server launched by the user's
//     own command gets a card of each vendor instead, and the one that holds the model is judged and metered.
//     An integrated GPU then causes no refusal.
//
// [Machine.Measure] reads all the cards that steps 2 and 3 leave.
//
// In the sandbox, other cards' device nodes are hidden, unless the engine's environment picks cards by number.
// Without a sandbox only the runtimes' variables steer the engine, and for Vulkan only to a single card.
// A node that is missing, or closed to the user, gives the finding card-closed.
//
// To read other roots for sysfs, procfs and /dev, give [AMD] a [drm.Roots]. Rows are then marked simulated.
package machine

import (
	"context"
	"fmt"
	"io"
	"runtime"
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
	// URLs name meters of the whole machine, in the forms of [URLForms].
	URLs []string
	// Driver, if set, reads all cards in place of the vendors' own. They count as the first vendor's, and have no meter.
	Driver residency.Driver
	// Usable, if set, gives those of the cards that the engine can drive, for [Machine.Choose].
	Usable func(cards []Device) []Device
	// Only, if set, names the one vendor whose cards [Machine.Choose] takes unless some are named.
	Only string
	// Env holds variables that are set for the engine alone. A grant in it comes before this process's.
	Env map[string]string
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
	named   []energy.Meter         // those of them that a URL names
	absent  map[energy.Kind]string // why a kind has no meter
}

type gpus struct {
	Vendor
	Driver
	first, count int  // of its cards, in the machine's numbering
	unread       bool // it may have cards that it cannot list
}

func (g gpus) device(card residency.Card) Device {
	var d Device
	if g.Describe != nil {
		d = g.Describe(card)
	}
	d.Card, d.Vendor, d.Ordinal = card, g.Name, card.Index-g.first
	return d
}

// Open loads each vendor's driver. One that is missing is no error: the snapshots say why it lists no card.
// The cards are numbered through, in the order of the vendors.
func Open(o Options) *Machine {
	m := &Machine{options: o.withLists(), absent: map[energy.Kind]string{}}
	if o.Driver != nil && len(m.options.Vendors) > 0 {
		m.gpus = []gpus{{Vendor: m.options.Vendors[0], Driver: Driver{Cards: struct{ residency.Driver }{o.Driver}}}} // wrapped, as it is the caller's to close
		return m
	}
	count := 0
	for _, v := range m.options.Vendors {
		g := gpus{Vendor: v, Driver: v.Open(), first: count}
		s, err := g.Cards.Usage(context.Background())
		g.Cards, g.count, g.unread = numbered{g.Cards, count}, len(s.Cards), s.Failed || err != nil
		m.gpus, count = append(m.gpus, g), count+g.count
	}
	for _, g := range m.gpus {
		if g.Absent != nil && (count == 0 || g.unread) {
			m.Unmetered = append(m.Unmetered, "GPUs: "+g.Absent.Error())
		}
	}
	return m
}

// numbered is a driver whose cards count from first.
type numbered struct {
	residency.Driver
	first int
}

func (n numbered) Snapshot(ctx context.Context) (residency.Snapshot, error) {
	s, err := n.Driver.Snapshot(ctx)
	return shifted(s, n.first), err
}

func (n numbered) Usage(ctx context.Context) (residency.Snapshot, error) {
	s, err := n.Driver.Usage(ctx)
	return shifted(s, n.first), err
}

func (n numbered) Close() error {
	release(n.Driver)
	return nil
}

func shifted(s residency.Snapshot, by int) residency.Snapshot {
	s.Cards = slices.Clone(s.Cards)
	for i := range s.Cards {
		s.Cards[i].Index += by
	}
	return s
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
	return m.openURLs(ctx)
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
	return read(ctx, m.gpus, residency.Driver.Snapshot)
}

// Usage implements [residency.Driver].
func (m *Machine) Usage(ctx context.Context) (residency.Snapshot, error) {
	return read(ctx, m.gpus, residency.Driver.Usage)
}

// Watching gives a driver whose Snapshot has every card, but whose Usage asks only the vendors of the given ones.
// Finding the clients of an AMD or Intel GPU means reading every process's descriptors.
func (m *Machine) Watching(cards []Device) residency.Driver {
	if len(cards) == 0 {
		return m
	}
	return watching{m, keep(m.gpus, func(g gpus) bool { return len(g.Among(cards)) > 0 })}
}

type watching struct {
	residency.Driver
	polled []gpus
}

func (w watching) Usage(ctx context.Context) (residency.Snapshot, error) {
	return read(ctx, w.polled, residency.Driver.Usage)
}

func read(ctx context.Context, vendors []gpus, ask func(residency.Driver, context.Context) (residency.Snapshot, error)) (all residency.Snapshot, _ error) {
	join := func(a, b string) string { return strings.Trim(a+"; "+b, "; ") }
	for _, g := range vendors {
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
				all = append(all, g.device(card))
			}
		}
	}
	return all
}

// HasUnlisted reports whether the machine may have a GPU that no driver lists.
func (m *Machine) HasUnlisted() bool {
	return runtime.GOOS != "linux" && m.options.Driver == nil || slices.ContainsFunc(m.gpus, func(g gpus) bool { return g.unread })
}

// Meters gives the open meters, and those of the cards that have a sensor.
func (m *Machine) Meters(cards []Device) []energy.Meter {
	meters := slices.Clone(m.meters)
	for _, g := range m.gpus {
		if own := keep(g.Among(cards), func(d Device) bool { return d.Unmetered == "" }); len(own) > 0 && g.Meter != nil {
			meters = append(meters, g.Meter(UUIDs(own)...))
		}
	}
	return meters
}
