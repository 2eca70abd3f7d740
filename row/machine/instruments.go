package machine

import (
	"context"
	"errors"
	"io/fs"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/nut"
	"github.com/benchrow/benchrow/energy/rapl"
	"github.com/benchrow/benchrow/internal/secret"
)

// Meters lists the kinds of meter, other than the cards' own.
func Meters() []MeterKind { return []MeterKind{RAPL(rapl.DefaultRoot), NUT()} }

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
			return "Name one with --nut UPS@HOST:PORT, for the power of the whole machine."
		}
		return "Check that `upsc " + secret.Blot(address) + "` shows ups.realpower or output.realpower, or ups.load and ups.realpower.nominal."
	}}
}
