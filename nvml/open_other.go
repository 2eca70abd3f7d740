//go:build !linux || !cgo

package nvml

import "runtime"

func open(options) (backend, error) {
	switch {
	case runtime.GOOS != "linux":
		return nil, &UnavailableError{Cause: NotLinux, Reason: "GPUs can be read only on Linux, not on " + runtime.GOOS, NoGPU: runtime.GOOS == "darwin"}
	case !hasDevice("/proc/driver/nvidia"):
		return nil, &UnavailableError{Cause: NoCgo, Reason: "this machine has no NVIDIA driver, and this program, built without cgo, could not read one", NoGPU: true}
	}
	return nil, &UnavailableError{Cause: NoCgo, Reason: "this program was built without cgo, so it cannot read the GPUs; build it with CGO_ENABLED=1 and a C compiler"}
}
