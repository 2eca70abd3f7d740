package drm

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/benchrow/benchrow/residency"
)

// Maker is a maker of GPUs.
type Maker string

// The makers.
const (
	AMD   Maker = "AMD"
	Intel Maker = "Intel"
)

// Roots says where the kernel's files are. The cards of a Sys other than the default count as simulated.
type Roots struct {
	// Sys, Proc and Dev default to /sys, /proc and /dev.
	Sys, Proc, Dev string
}

// Device is what does not change about a card.
type Device struct {
	// UUID is "pci-" and the card's address. Most cards have no serial number.
	UUID string
	// Name is the product name, or else the PCI ids.
	Name string
	// Integrated means that its memory is the host's.
	Integrated bool
	// Render is the device node that every runtime needs, and Primary the one for displays.
	Render, Primary string
	// KFD is the node that ROCm needs too, if ROCm's driver knows the card.
	KFD string
	// Handle is ROCm's name for a card that has a serial number.
	Handle string
	// Unmetered says why the card has no power sensor, if it has none.
	Unmetered string
}

// Driver reads the cards of one maker. It is safe for concurrent use, and holds nothing open.
type Driver struct {
	maker     Maker
	roots     Roots
	simulated bool
	cards     []*card

	mu           sync.Mutex
	older, newer scan // the scans against which activity is measured
}

// Open finds a maker's cards: in ROCm's order, and then by address. Finding none is no error.
func Open(maker Maker, roots Roots) *Driver {
	d := &Driver{maker: maker, roots: Roots{cmp.Or(roots.Sys, "/sys"), cmp.Or(roots.Proc, "/proc"), cmp.Or(roots.Dev, "/dev")}}
	d.cards = findCards(maker, d.roots)
	d.simulated = len(d.cards) > 0 && filepath.Clean(d.roots.Sys) != "/sys"
	return d
}

// Device describes the card with a UUID.
func (d *Driver) Device(uuid string) (Device, bool) {
	if c := d.card(uuid); c != nil {
		return c.Device, true
	}
	return Device{}, false
}

func (d *Driver) card(uuid string) *card {
	if i := slices.IndexFunc(d.cards, func(c *card) bool { return c.UUID == uuid }); i >= 0 {
		return d.cards[i]
	}
	return nil
}

// Snapshot implements [residency.Driver]. The first may take a moment, to see what the cards' clients do.
func (d *Driver) Snapshot(ctx context.Context) (residency.Snapshot, error) {
	return d.read(ctx, true)
}

// Usage implements [residency.Driver].
func (d *Driver) Usage(ctx context.Context) (residency.Snapshot, error) {
	return d.read(ctx, false)
}

func (d *Driver) read(ctx context.Context, whole bool) (residency.Snapshot, error) {
	s := residency.Snapshot{Simulated: d.simulated}
	if len(d.cards) == 0 {
		s.Unavailable = fmt.Sprintf("no %s GPU was found", d.maker)
		return s, nil
	}
	now, before := d.observe(ctx, whole)
	if err := ctx.Err(); err != nil {
		return s, err
	}
	s.DriverVersion = d.version()
	for i, c := range d.cards {
		r := reading{Card: residency.Card{Index: i, UUID: c.UUID, Name: c.Name, UnifiedMemory: c.Integrated}, from: c}
		if r.usage(); whole {
			r.posture()
		}
		if r.known(residency.FieldProcesses, now.err) {
			r.Unlisted = now.unlisted
			r.Processes = d.processes(c, r.MemoryUsedBytes, now, before)
		}
		s.Cards = append(s.Cards, r.Card)
	}
	return s, nil
}

// version is the module's own if it was installed apart from the kernel, and else the kernel's.
func (d *Driver) version() string {
	module := d.cards[0].module
	version, err := text(d.roots.Sys, "module", module, "version")
	if err != nil {
		if version, err = text(d.roots.Proc, "sys/kernel/osrelease"); err != nil {
			return module
		}
	}
	return module + " " + version
}
