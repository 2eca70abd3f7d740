// Package nvml reads NVIDIA cards through the driver's management library. A
// [Library] is a [residency.Driver], and gives an [energy.Meter].
//
// The library is loaded at run time, so a program that imports this package
// starts on a machine without it. The package also compiles without cgo and off
// Linux; [Open] then says why it cannot read cards. It only ever reads.
//
// A process can load one NVML library, and keeps it until it exits.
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
	s := residency.Fixed{Unavailable: "NVML was not opened", Failed: true}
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
