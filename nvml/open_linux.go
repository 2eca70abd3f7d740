//go:build cgo

package nvml

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
)

const (
	libraryName = "libnvidia-ml.so.1"
	// standInSymbol is exported by the stand-in library, and by no real one.
	standInSymbol = "benchrowSimulated"
)

// process holds the one binding of this process. It is global because what it
// guards is: the dynamic linker's scope, and the function tables that go-nvml
// rewrites whenever a binding loads.
var process struct {
	sync.Mutex
	api    gonvml.Interface
	object object
}

// driver is the backend on Linux with cgo. A call to a function that the
// library lacks ends the process, so every call is behind a look-up in object.
type driver struct {
	api    gonvml.Interface
	object object
	// handles and cards hold the cards that answered when NVML was opened.
	handles map[string]gonvml.Device
	cards   []energy.Source
	// unlisted says whom the driver hides from this process.
	unlisted residency.Unlisted
}

func open(o options) (backend, error) {
	name := cmp.Or(o.path, libraryName)
	lib, err := dlopen(name)
	if err != nil {
		return nil, notLoaded(o, err)
	}
	d := &driver{object: lib, handles: map[string]gonvml.Device{}, unlisted: unlisted(os.DirFS("/"))}
	for _, symbol := range []string{"nvmlInit_v2", "nvmlShutdown", "nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetUUID"} {
		if !lib.has(symbol) {
			return nil, d.unavailable(MissingSymbol, "%s has no %s; install a current NVIDIA driver", name, symbol)
		}
	}
	if err := d.start(name); err != nil {
		return nil, err
	}
	count, ret := d.api.DeviceGetCount()
	if ret != gonvml.SUCCESS {
		_ = d.shutdown() // The failure to count is the one to report.
		return nil, d.unavailable(DriverError, "NVML cannot count the GPUs: %s", explain(ret))
	}
	for i := range count {
		r := d.identify(i)
		if r.card.UUID != "" {
			d.handles[r.card.UUID] = r.device
			d.cards = append(d.cards, r.source())
		}
	}
	return d, nil
}

func notLoaded(o options, err error) error {
	switch {
	case o.path != "" || !strings.HasPrefix(err.Error(), libraryName+": cannot open") && !strings.Contains(err.Error(), "library "+libraryName+": No such file"):
		return &UnavailableError{Cause: DriverError, Reason: "NVML cannot be loaded: " + err.Error()}
	case hasDevice():
		return &UnavailableError{Cause: NoDriver, Reason: "this machine has an NVIDIA device but no " + libraryName + "; install the driver's utilities, or give the container the `utility` capability"}
	}
	return &UnavailableError{Cause: NoDriver, Reason: "this machine has no NVIDIA driver (" + libraryName + " was not found)", NoGPU: true}
}

func (d *driver) start(name string) error {
	process.Lock()
	defer process.Unlock()
	// Calls go to the first library in the global scope that has the function,
	// whichever one was asked for. Stand-ins keep no state, so they may mix.
	var global object
	if first := global.address("nvmlInit_v2"); first != nil && first != d.object.address("nvmlInit_v2") && (!d.simulated() || !global.has(standInSymbol)) {
		return d.unavailable(DriverError, "%s cannot be used, as this process has already loaded another NVML library", name)
	}
	if process.api == nil {
		process.api, process.object = gonvml.New(gonvml.WithLibraryPath(name)), d.object
	}
	d.api = process.api
	if d.object != process.object {
		// Later stand-ins may have functions that the first lacks.
		if err := promote(name); err != nil {
			return d.unavailable(DriverError, "NVML cannot be loaded: %v", err)
		}
	}
	switch ret := d.api.Init(); ret {
	case gonvml.SUCCESS:
		return nil
	case gonvml.ERROR_DRIVER_NOT_LOADED:
		err := d.unavailable(NoDriver, "NVML is installed, but the NVIDIA kernel driver is not loaded")
		err.NoGPU = !hasDevice()
		return err
	default:
		return d.unavailable(DriverError, "NVML did not start: %s", explain(ret))
	}
}

func (d *driver) unavailable(cause Cause, format string, args ...any) *UnavailableError {
	return &UnavailableError{Cause: cause, Reason: fmt.Sprintf(format, args...), simulated: d.simulated()}
}

func (d *driver) simulated() bool { return d.object.has(standInSymbol) }

func (d *driver) sources() []energy.Source { return d.cards }

func (d *driver) shutdown() error {
	process.Lock()
	defer process.Unlock()
	if ret := d.api.Shutdown(); ret != gonvml.SUCCESS {
		return fmt.Errorf("shutting NVML down: %s", explain(ret))
	}
	return nil
}

// explain words a return code. The binding's own text comes from a function
// that the library may lack.
func explain(ret gonvml.Return) string {
	return cmp.Or(explanations[ret], fmt.Sprintf("NVML error %d", int32(ret)))
}

var explanations = map[gonvml.Return]string{
	gonvml.ERROR_NOT_SUPPORTED:           "not supported by this GPU",
	gonvml.ERROR_NO_PERMISSION:           "permission denied",
	gonvml.ERROR_GPU_IS_LOST:             "the GPU has fallen off the bus",
	gonvml.ERROR_RESET_REQUIRED:          "the GPU needs a reset",
	gonvml.ERROR_DRIVER_NOT_LOADED:       "the kernel driver is not loaded",
	gonvml.ERROR_LIB_RM_VERSION_MISMATCH: "the library and the kernel driver differ in version; reboot after a driver update",
	gonvml.ERROR_OPERATING_SYSTEM:        "the operating system blocks access to the GPU",
	gonvml.ERROR_FUNCTION_NOT_FOUND:      "not offered by this driver",
	gonvml.ERROR_TIMEOUT:                 "the driver timed out",
}
