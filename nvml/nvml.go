// Package nvml reads NVIDIA cards through the driver's management library. A
// [Library] is a [residency.Driver], and gives an [energy.Meter].
//
// The library is loaded at run time, so a program that imports this package
// starts on a machine without it. The package also compiles without cgo and off
// Linux; [Open] then says why it cannot read cards. It only ever reads.
//
// A process can load one NVML library, and keeps it until it exits.
//
// It has been tested against a stand-in library only; make gpu-check tries a real card.
//
// # Power
//
// The meter reads a board's power at 10 Hz. The energy counter loses energy when it is read often
// (14% at ten reads a second, as published for an RTX 3080 Ti), so it is read only at a window's
// edges and every 2 s, and other monitors of the card should be stopped. A GeForce takes a new power
// value only every 500 ms, so the refresh is measured. Polling keeps a laptop's card awake: its idle
// draw is then not its sleeping draw.
//
// # Building
//
// Reading cards needs Linux and cgo, but no CUDA toolkit. Do not link with -z now, or run with
// LD_BIND_NOW=1: the program would not start. The deprecation warnings from go-nvml's own C code
// are harmless, and this silences them:
//
//	CGO_CFLAGS="-O2 -g -Wno-deprecated-declarations"
package nvml

import (
	"errors"
	"os"
	"slices"

	"github.com/benchrow/benchrow/residency"
)

// ErrClosed is the error of a read after [Library.Close].
var ErrClosed = errors.New("the NVML library is closed")

// An Option changes how [Open] finds the library.
type Option func(*options)

type options struct{ path string }

// WithPath loads the library from a file, in place of the libnvidia-ml.so.1
// that the dynamic linker finds.
func WithPath(path string) Option { return func(o *options) { o.path = path } }

// Cause says why NVML is unavailable.
type Cause string

// The causes.
const (
	// NoDriver means that the library is not installed, or its kernel module is
	// not loaded.
	NoDriver Cause = "no_driver"
	// NoCgo means that the program was built with CGO_ENABLED=0.
	NoCgo Cause = "no_cgo"
	// NotLinux means that cards cannot be read on this operating system.
	NotLinux Cause = "not_linux"
	// MissingSymbol means that the library lacks a function that every read needs.
	MissingSymbol Cause = "missing_symbol"
	// DriverError means that the library would not load or start.
	DriverError Cause = "driver_error"
)

// UnavailableError is the type of every error from [Open].
type UnavailableError struct {
	// Cause is the kind of failure.
	Cause Cause
	// Reason gives the detail and the cure.
	Reason string
	// NoGPU means that the machine has no NVIDIA driver or card to ask about.
	// Otherwise it may have cards that could not be read.
	NoGPU bool

	simulated bool
}

func (e *UnavailableError) Error() string { return e.Reason }

// Unavailable returns the driver to use when [Open] fails with err. Its
// snapshots have no cards, and say why.
func Unavailable(err error) residency.Driver {
	s := residency.FixedDriver{Unavailable: "NVML was not opened", Failed: true}
	if err != nil {
		s.Unavailable = err.Error()
	}
	if e, ok := errors.AsType[*UnavailableError](err); ok {
		s.Failed, s.Simulated = !e.NoGPU, e.simulated
	}
	return s
}

// hasDevice looks for a card without NVML: the driver's device on Linux and on
// Tegra, and its library under WSL.
func hasDevice(more ...string) bool {
	paths := append([]string{"/dev/nvidiactl", "/dev/nvhost-gpu", "/usr/lib/wsl/lib/libnvidia-ml.so.1"}, more...)
	return slices.ContainsFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return !errors.Is(err, os.ErrNotExist)
	})
}
