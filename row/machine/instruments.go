package machine

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/nut"
	"github.com/benchrow/benchrow/energy/rapl"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
)

// Vendors lists the GPU vendors, in the order in which their cards are chosen.
func Vendors() []Vendor { return []Vendor{NVIDIA()} }

// Meters lists the kinds of meter, other than the cards' own.
func Meters() []MeterKind { return []MeterKind{RAPL(rapl.DefaultRoot), NUT()} }

// Vendor is a maker of GPUs. Its name and both functions are needed.
type Vendor struct {
	Name string
	Open func() Driver
	// Variables select its cards, so a spec may not set them. The first that is set for this process is a grant.
	Variables []string
	// Select gives an engine's variables for the vendor's chosen cards, of which there may be none.
	Select func(cards []Device) map[string]string
}

// Driver is a vendor's open driver.
type Driver struct {
	// Cards reads the cards, and is closed with the machine if it has a Close. Without a driver it is a [residency.Fixed].
	Cards residency.Driver
	// Meter gives a meter of some cards, whose sources have their UUIDs as IDs. It may be nil.
	Meter func(uuids ...string) energy.Meter
	// Absent says why there is no driver, if there is none.
	Absent error
	// CardsCure and CounterCure tell how to get cards that are listed, and cards that count their energy.
	CardsCure, CounterCure string
}

// Device is a card, with the name of its vendor.
type Device struct {
	residency.Card
	Vendor string
}

// Among gives those of the cards that are the vendor's.
func (v Vendor) Among(cards []Device) []Device {
	return slices.DeleteFunc(slices.Clone(cards), func(d Device) bool { return d.Vendor != v.Name })
}

// UUIDs names the cards.
func UUIDs(cards []Device) []string {
	return each.Map(cards, func(card Device) string { return card.UUID })
}

// MeterKind is a way to read power. Every field but Unnamed is needed.
type MeterKind struct {
	// Name names its check, and its entry in [Options.Addresses].
	Name     string
	Measures energy.Kind
	// Unnamed is set for a meter that needs an address, and says that it got none.
	Unnamed string
	// Open opens it. The meter is closed with the machine if it has a Close.
	Open func(ctx context.Context, address string) (energy.Meter, error)
	// Cure tells what to do if it has no address, does not open or gives no reading.
	Cure func(address string, err error) string
}

// NVIDIA reads cards through NVML, and selects them as CUDA does.
func NVIDIA(options ...nvml.Option) Vendor {
	const visible = "CUDA_VISIBLE_DEVICES"
	return Vendor{Name: "nvidia", Variables: []string{visible}, Open: func() Driver {
		d := Driver{
			CardsCure:   "Whole residency and a card's energy need an NVIDIA card and its driver on Linux; nvidia-smi should list it.",
			CounterCure: "Use a card from Volta on, or read a UPS with --nut.",
		}
		library, err := nvml.Open(options...)
		if d.Cards, d.Absent = nvml.Unavailable(err), err; err == nil {
			d.Cards, d.Meter = library, library.Meter
		} else if absent, ok := errors.AsType[*nvml.UnavailableError](err); ok && absent.Cause == nvml.NoCgo {
			d.CardsCure = "See cgo."
		}
		return d
	}, Select: func(cards []Device) map[string]string {
		env := map[string]string{"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
		if len(cards) > 0 {
			env[visible] = strings.Join(UUIDs(cards), ",")
		}
		return env
	}}
}

// RAPL reads the processors' counters in a powercap folder.
func RAPL(root string) MeterKind {
	open := func(context.Context, string) (energy.Meter, error) { return rapl.Open(root) }
	return MeterKind{Name: "rapl", Measures: energy.CPU, Open: open, Cure: func(_ string, err error) string {
		if errors.Is(err, fs.ErrPermission) {
			return "Run as root, or have root make the energy_uj files under " + root + " readable."
		}
		return "On an Intel or AMD processor, run `modprobe intel_rapl_msr`; a virtual machine has no such counters."
	}}
}

// NUT reads the UPS at an address of the form UPS@HOST:PORT.
func NUT() MeterKind {
	open := func(ctx context.Context, address string) (energy.Meter, error) { return nut.Open(ctx, address) }
	return MeterKind{Name: "nut", Measures: energy.Box, Unnamed: "no UPS was named with --nut", Open: open, Cure: func(address string, _ error) string {
		if address == "" {
			return "Name one with --nut UPS@HOST:PORT, for the power of the whole box."
		}
		return "Check that `upsc " + address + "` shows ups.realpower, or ups.load and ups.realpower.nominal."
	}}
}
