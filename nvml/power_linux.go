//go:build cgo

package nvml

import (
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"time"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/benchrow/benchrow/energy"
)

// power has an error only if the card gives neither figure.
func (d *driver) power(uuid string) energy.Reading {
	r := energy.Reading{Source: uuid}
	device, ok := d.handles[uuid]
	if !ok {
		r.Error = fmt.Sprintf("the driver lists no card %q", uuid)
		return r
	}
	millijoules, whyCounter := ask(d, device.GetTotalEnergyConsumption, "nvmlDeviceGetTotalEnergyConsumption")
	if whyCounter == "" {
		r.CounterJoules = new(float64(millijoules) / 1000)
	}
	milliwatts, whyPower := ask(d, func() (float64, gonvml.Return) { return instantPower(device) }, "nvmlDeviceGetFieldValues")
	if whyPower != "" {
		var usage uint32
		usage, whyPower = ask(d, device.GetPowerUsage, "nvmlDeviceGetPowerUsage")
		milliwatts = float64(usage)
	}
	if whyPower == "" {
		r.Watts = new(milliwatts / 1000)
	}
	if r.CounterJoules == nil && r.Watts == nil {
		r.Error = fmt.Sprintf("energy counter: %s; power: %s", whyCounter, whyPower)
	}
	return r
}

// ga100 matches the Ampere cards whose usual power figure is instantaneous.
var ga100 = regexp.MustCompile(`\bA(?:30|100|800)X?\b`)

// averaging gives the period over which the card's power readings are a mean.
// Where that is not known it assumes one, which only makes windows stricter.
func (r *reader) averaging() time.Duration {
	if _, why := ask(r.driver, func() (float64, gonvml.Return) { return instantPower(r.device) }, "nvmlDeviceGetFieldValues"); why == "" {
		return 0
	}
	if _, why := ask(r.driver, r.device.GetPowerUsage, "nvmlDeviceGetPowerUsage"); why == explain(gonvml.ERROR_NOT_SUPPORTED) {
		return 0
	}
	arch, why := ask(r.driver, r.device.GetArchitecture, "nvmlDeviceGetArchitecture")
	if why == "" && (arch < gonvml.DEVICE_ARCH_AMPERE || arch == gonvml.DEVICE_ARCH_AMPERE && ga100.MatchString(r.card.Name)) {
		return 0
	}
	return time.Second
}

// instantPower checks the field's own return code, since the call succeeds
// even where the field does not.
func instantPower(device gonvml.Device) (milliwatts float64, ret gonvml.Return) {
	fields := []gonvml.FieldValue{{FieldId: gonvml.FI_DEV_POWER_INSTANT}}
	if ret := device.GetFieldValues(fields); ret != gonvml.SUCCESS {
		return 0, ret
	}
	f := fields[0]
	if ret := gonvml.Return(f.NvmlReturn); ret != gonvml.SUCCESS {
		return 0, ret
	}
	switch gonvml.ValueType(f.ValueType) {
	case gonvml.VALUE_TYPE_UNSIGNED_INT, gonvml.VALUE_TYPE_SIGNED_INT:
		milliwatts = float64(int32(binary.NativeEndian.Uint32(f.Value[:])))
	case gonvml.VALUE_TYPE_UNSIGNED_LONG, gonvml.VALUE_TYPE_UNSIGNED_LONG_LONG, gonvml.VALUE_TYPE_SIGNED_LONG_LONG:
		milliwatts = float64(int64(binary.NativeEndian.Uint64(f.Value[:])))
	case gonvml.VALUE_TYPE_DOUBLE:
		milliwatts = math.Float64frombits(binary.NativeEndian.Uint64(f.Value[:]))
	}
	// A powered card never draws nothing, so zero is a field left unfilled.
	if !(milliwatts > 0) || math.IsInf(milliwatts, 0) {
		return 0, gonvml.ERROR_NOT_SUPPORTED
	}
	return milliwatts, gonvml.SUCCESS
}
