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

// counterInterval is the time between reads of the energy counter, each of which can make it lose energy:
// an RTX 3080 Ti lost 14% at ten reads a second.
const counterInterval = 2 * time.Second

// source describes the card as a meter.
func (r *reader) source() energy.Source {
	s := energy.Source{ID: r.card.UUID, Kind: energy.Card, Name: r.card.Name, Averaging: r.averaging(), CounterInterval: counterInterval}
	if _, why := r.watts(r.device); why != "" {
		s.CounterInterval = time.Second // it is all that there is
	}
	limit, _ := ask(r.driver, r.device.GetEnforcedPowerLimit, "nvmlDeviceGetEnforcedPowerLimit")
	// Where no limit can be set, as on a laptop, the machine moves it by itself, up to the highest.
	if _, why := ask(r.driver, r.device.GetPowerManagementLimit, "nvmlDeviceGetPowerManagementLimit"); why != "" {
		highest, _ := ask(r.driver, r.highestLimit, "nvmlDeviceGetPowerManagementLimitConstraints")
		limit = max(limit, highest)
	}
	s.LimitWatts = float64(limit) / 1000
	return s
}

func (r *reader) highestLimit() (uint32, gonvml.Return) {
	_, highest, ret := r.device.GetPowerManagementLimitConstraints()
	return highest, ret
}

// power reads the power, and the counter if asked to. It has an error only if all that was tried failed.
func (d *driver) power(uuid string, counter bool) energy.Reading {
	r := energy.Reading{Source: uuid}
	device, ok := d.handles[uuid]
	if !ok {
		r.Error = fmt.Sprintf("the driver lists no GPU %q", uuid)
		return r
	}
	var whyPower string
	if r.Watts, whyPower = d.watts(device); !counter {
		if whyPower != explain(gonvml.ERROR_NOT_SUPPORTED) {
			r.Error = whyPower
		}
		return r
	}
	millijoules, whyCounter := ask(d, device.GetTotalEnergyConsumption, "nvmlDeviceGetTotalEnergyConsumption")
	if whyCounter == "" {
		r.CounterJoules = new(float64(millijoules) / 1000)
	} else if r.Watts == nil {
		r.Error = fmt.Sprintf("energy counter: %s; power: %s", whyCounter, whyPower)
	}
	return r
}

func (d *driver) watts(device gonvml.Device) (_ *float64, why string) {
	milliwatts, why := ask(d, func() (float64, gonvml.Return) { return instantPower(device) }, "nvmlDeviceGetFieldValues")
	if why != "" {
		var usage uint32
		if usage, why = ask(d, device.GetPowerUsage, "nvmlDeviceGetPowerUsage"); why != "" {
			return nil, why
		}
		milliwatts = float64(usage)
	}
	return new(milliwatts / 1000), ""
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
