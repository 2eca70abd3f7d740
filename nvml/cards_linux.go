//go:build cgo

package nvml

import (
	"fmt"
	"math"
	"strings"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/benchrow/benchrow/residency"
)

func (d *driver) snapshot(full bool) (residency.Snapshot, error) {
	count, ret := d.api.DeviceGetCount()
	if ret != gonvml.SUCCESS {
		return residency.Snapshot{}, fmt.Errorf("NVML cannot count the GPUs: %s", explain(ret))
	}
	var s residency.Snapshot
	s.DriverVersion, _ = ask(d, d.api.SystemGetDriverVersion, "nvmlSystemGetDriverVersion")
	if count == 0 {
		s.Unavailable = "the NVIDIA driver lists no GPU"
	}
	for i := range count {
		r := d.identify(i)
		if r.card.UUID != "" {
			r.usage()
			if full {
				r.posture()
			}
		}
		s.Cards = append(s.Cards, r.card)
	}
	return s, nil
}

// ask calls f if the library has one of the symbols that it may be bound to,
// and otherwise says why there is no value.
func ask[T any](d *driver, f func() (T, gonvml.Return), symbols ...string) (value T, why string) {
	if !d.object.has(symbols...) {
		return value, "the driver's library has no " + symbols[0]
	}
	got, ret := f()
	if ret != gonvml.SUCCESS {
		return value, explain(ret)
	}
	return got, ""
}

// reader fills in one card.
type reader struct {
	*driver
	device gonvml.Device
	card   residency.Card
}

func (r *reader) unreadable(why string, fields ...string) {
	for _, field := range fields {
		r.card.Unreadable = append(r.card.Unreadable, residency.Unreadable{Field: field, Reason: why})
	}
}

// field is ask for one field of the card; it notes a failure and returns nil.
func field[T any](r *reader, name string, f func() (T, gonvml.Return), symbols ...string) *T {
	value, why := ask(r.driver, f, symbols...)
	if why != "" {
		r.unreadable(why, name)
		return nil
	}
	return &value
}

func (d *driver) identify(index int) *reader {
	r := &reader{driver: d, card: residency.Card{Index: index}}
	device, ret := d.api.DeviceGetHandleByIndex(index)
	if ret == gonvml.SUCCESS {
		r.card.UUID, ret = device.GetUUID()
	}
	if ret != gonvml.SUCCESS {
		r.card.UUID = ""
		r.unreadable(explain(ret), "uuid", residency.FieldProcesses)
		return r
	}
	r.device = device
	r.card.Name = text(field(r, "name", device.GetName, "nvmlDeviceGetName"))
	return r
}

func (r *reader) usage() {
	c, dev := &r.card, r.device
	r.memory()
	r.temperature()
	c.PowerLimitWatts = watts(field(r, "power_limit_watts", dev.GetPowerManagementLimit, "nvmlDeviceGetPowerManagementLimit"))
	c.EnforcedPowerLimitWatts = watts(field(r, "enforced_power_limit_watts", dev.GetEnforcedPowerLimit, "nvmlDeviceGetEnforcedPowerLimit"))

	events, symbol := dev.GetCurrentClocksEventReasons, "nvmlDeviceGetCurrentClocksEventReasons"
	if older := "nvmlDeviceGetCurrentClocksThrottleReasons"; !r.object.has(symbol) && r.object.has(older) {
		events, symbol = dev.GetCurrentClocksThrottleReasons, older
	}
	if mask := field(r, "clock_events", events, symbol); mask != nil {
		c.ClockEvents = residency.ClockEvents(*mask)
	}
	r.activity()
	r.processes()
}

func (r *reader) memory() {
	c := &r.card
	m, why := ask(r.driver, r.device.GetMemoryInfo_v2, "nvmlDeviceGetMemoryInfo_v2")
	if why == "" && m.Total > 0 {
		c.MemoryTotalBytes, c.MemoryFreeBytes, c.MemoryUsedBytes, c.MemoryReservedBytes = bytes(m.Total), bytes(m.Free), bytes(m.Used), bytes(m.Reserved)
		return
	}
	old, whyOld := ask(r.driver, r.device.GetMemoryInfo, "nvmlDeviceGetMemoryInfo")
	if whyOld == "" && old.Total > 0 {
		c.MemoryTotalBytes, c.MemoryFreeBytes, c.MemoryUsedBytes = bytes(old.Total), bytes(old.Free), bytes(old.Used)
		r.unreadable(why, "memory_reserved_bytes")
		return
	}
	// A card that shares the host's memory has none of its own to report.
	unsupported := explain(gonvml.ERROR_NOT_SUPPORTED)
	if why == "" || whyOld == "" || why == unsupported || whyOld == unsupported {
		c.UnifiedMemory, why = true, "the GPU has no memory of its own"
	}
	r.unreadable(why, "memory_total_bytes", "memory_free_bytes", "memory_used_bytes", "memory_reserved_bytes")
}

func (r *reader) temperature() {
	if t, why := ask(r.driver, r.device.GetTemperatureV().V1, "nvmlDeviceGetTemperatureV"); why == "" {
		r.card.TemperatureCelsius = new(int(t.Temperature))
		return
	}
	older := func() (uint32, gonvml.Return) { return r.device.GetTemperature(gonvml.TEMPERATURE_GPU) }
	r.card.TemperatureCelsius = integer(field(r, "temperature_celsius", older, "nvmlDeviceGetTemperature"))
}

func (r *reader) posture() {
	c, dev := &r.card, r.device
	if pci := field(r, "bus_id", dev.GetPciInfo, versions("nvmlDeviceGetPciInfo")...); pci != nil {
		var id strings.Builder
		for _, b := range pci.BusId {
			id.WriteByte(byte(b))
		}
		c.BusID, _, _ = strings.Cut(id.String(), "\x00")
	}
	c.VBIOSVersion = text(field(r, "vbios_version", dev.GetVbiosVersion, "nvmlDeviceGetVbiosVersion"))

	c.DefaultPowerLimitWatts = watts(field(r, "default_power_limit_watts", dev.GetPowerManagementDefaultLimit, "nvmlDeviceGetPowerManagementDefaultLimit"))
	c.MaxPowerLimitWatts = watts(field(r, "max_power_limit_watts", r.highestLimit, "nvmlDeviceGetPowerManagementLimitConstraints"))

	c.MemoryClockMHz = r.clock("memory_clock_mhz", dev.GetClockInfo, gonvml.CLOCK_MEM, "nvmlDeviceGetClockInfo")
	c.MaxMemoryClockMHz = r.clock("max_memory_clock_mhz", dev.GetMaxClockInfo, gonvml.CLOCK_MEM, "nvmlDeviceGetMaxClockInfo")
	c.MemoryBusBits = integer(field(r, "memory_bus_bits", dev.GetMemoryBusWidth, "nvmlDeviceGetMemoryBusWidth"))

	c.PCIeGeneration = field(r, "pcie_generation", dev.GetCurrPcieLinkGeneration, "nvmlDeviceGetCurrPcieLinkGeneration")
	c.MaxPCIeGeneration = field(r, "max_pcie_generation", dev.GetMaxPcieLinkGeneration, "nvmlDeviceGetMaxPcieLinkGeneration")
	c.PCIeWidthLanes = field(r, "pcie_width_lanes", dev.GetCurrPcieLinkWidth, "nvmlDeviceGetCurrPcieLinkWidth")
	c.MaxPCIeWidthLanes = field(r, "max_pcie_width_lanes", dev.GetMaxPcieLinkWidth, "nvmlDeviceGetMaxPcieLinkWidth")

	if mode := field(r, "persistence_mode", dev.GetPersistenceMode, "nvmlDeviceGetPersistenceMode"); mode != nil {
		c.PersistenceMode = new(*mode == gonvml.FEATURE_ENABLED)
	}
}

func (r *reader) clock(name string, get func(gonvml.ClockType) (uint32, gonvml.Return), which gonvml.ClockType, symbol string) *int {
	return integer(field(r, name, func() (uint32, gonvml.Return) { return get(which) }, symbol))
}

// activity reads how hard the card works.
func (r *reader) activity() {
	c, dev := &r.card, r.device
	c.PowerDrawWatts = watts(field(r, "power_draw_watts", dev.GetPowerUsage, "nvmlDeviceGetPowerUsage"))
	c.SMClockMHz = r.clock("sm_clock_mhz", dev.GetClockInfo, gonvml.CLOCK_SM, "nvmlDeviceGetClockInfo")
	c.MaxSMClockMHz = r.clock("max_sm_clock_mhz", dev.GetMaxClockInfo, gonvml.CLOCK_SM, "nvmlDeviceGetMaxClockInfo")
	switch state := field(r, "performance_state", dev.GetPerformanceState, "nvmlDeviceGetPerformanceState"); {
	case state == nil:
	case *state == gonvml.PSTATE_UNKNOWN:
		r.unreadable("the driver does not know it", "performance_state")
	default:
		c.PerformanceState = new(int(*state))
	}
	if rates := field(r, "utilization_percent", dev.GetUtilizationRates, "nvmlDeviceGetUtilizationRates"); rates != nil {
		c.UtilizationPercent = new(int(rates.Gpu))
	}
}

// versions lists the symbols of which the binding calls the newest there is.
func versions(symbol string) []string { return []string{symbol + "_v3", symbol + "_v2", symbol} }

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func integer(n *uint32) *int {
	if n == nil {
		return nil
	}
	return new(int(*n))
}

func watts(milliwatts *uint32) *float64 {
	if milliwatts == nil {
		return nil
	}
	return new(float64(*milliwatts) / 1000)
}

// bytes is nil for NVML's "not available", which is -1 in an unsigned number.
func bytes(n uint64) *int64 {
	if n > math.MaxInt64 {
		return nil
	}
	return new(int64(n))
}
