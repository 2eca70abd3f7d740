package drm

import (
	"cmp"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/residency"
)

// reading fills in a card's posture.
type reading struct {
	residency.Card
	from *card
}

// known lists a field as unreadable if there was an error.
func (r *reading) known(field string, err error) bool {
	if err != nil {
		r.Unreadable = append(r.Unreadable, residency.Unreadable{Field: field, Reason: err.Error()})
	}
	return err == nil
}

// sensor reads the first of some hwmon files that holds more than 0, which stands for "off" or "none".
func (r *reading) sensor(field string, divisor float64, names ...string) *float64 {
	var why error
	for _, name := range names {
		n, err := number(r.from.hwmon, name)
		if err == nil && n > 0 {
			return new(float64(n) / divisor)
		}
		why = cmp.Or(why, err, errors.New(name+": it reads 0"))
	}
	r.known(field, why)
	return nil
}

func truncated(value *float64) *int {
	if value == nil {
		return nil
	}
	return new(int(*value))
}

func (r *reading) usage() {
	r.MemoryTotalBytes, r.MemoryUsedBytes = r.memory("total"), r.memory("used")
	if r.MemoryTotalBytes != nil && r.MemoryUsedBytes != nil {
		r.MemoryFreeBytes = new(max(0, *r.MemoryTotalBytes-*r.MemoryUsedBytes))
	}
	r.TemperatureCelsius = truncated(r.sensor("temperature_celsius", 1e3, "temp1_input", "temp2_input"))
	r.PowerLimitWatts = r.sensor("power_limit_watts", 1e6, "power1_cap", "power1_max", "power2_cap", "power2_max")
	r.EnforcedPowerLimitWatts = r.PowerLimitWatts
	if r.from.module != "amdgpu" {
		// The clock that is asked for, since the actual one is 0 between two frames.
		card := filepath.Dir(r.from.dir)
		r.SMClockMHz = r.clock("sm_clock_mhz", filepath.Join(card, "gt_cur_freq_mhz"), filepath.Join(r.from.dir, "tile0/gt0/freq0/cur_freq"))
		r.MaxSMClockMHz = r.clock("max_sm_clock_mhz", filepath.Join(card, "gt_RP0_freq_mhz"), filepath.Join(r.from.dir, "tile0/gt0/freq0/rp0_freq"))
		return
	}
	if watts, err := r.from.watts(); r.known("power_draw_watts", err) {
		r.PowerDrawWatts = &watts
	}
	r.SMClockMHz, r.MaxSMClockMHz = truncated(r.sensor("sm_clock_mhz", 1e6, "freq1_input")), r.topClock("max_sm_clock_mhz", "pp_dpm_sclk")
	if busy, err := number(r.from.dir, "gpu_busy_percent"); r.known("utilization_percent", err) {
		r.UtilizationPercent = new(int(min(busy, 100)))
	}
}

func (r *reading) clock(field, i915, xe string) *int {
	mhz, err := number(map[string]string{"i915": i915, "xe": xe}[r.from.module])
	if !r.known(field, err) {
		return nil
	}
	return new(int(mhz))
}

// memory counts GTT, the host's memory that the GPU maps, only where that is a model's usual home.
func (r *reading) memory(what string) *int64 {
	bytes, err := number(r.from.dir, "mem_info_vram_"+what)
	if err == nil && r.from.Integrated {
		var gtt int64
		gtt, err = number(r.from.dir, "mem_info_gtt_"+what)
		bytes += gtt
	}
	if !r.known("memory_"+what+"_bytes", err) {
		return nil
	}
	return &bytes
}

func (r *reading) posture() {
	r.BusID = r.from.address
	r.link()
	if r.from.module != "amdgpu" {
		return
	}
	var err error
	r.VBIOSVersion, err = text(r.from.dir, "vbios_version")
	r.known("vbios_version", err)
	r.DefaultPowerLimitWatts = r.sensor("default_power_limit_watts", 1e6, "power1_cap_default")
	r.MaxPowerLimitWatts = r.sensor("max_power_limit_watts", 1e6, "power1_cap_max")
	r.MemoryClockMHz, r.MaxMemoryClockMHz = truncated(r.sensor("memory_clock_mhz", 1e6, "freq2_input")), r.topClock("max_memory_clock_mhz", "pp_dpm_mclk")
}

var clockLevel = regexp.MustCompile(`(?i)(\d{1,6})mhz`)

func (r *reading) topClock(field, name string) *int {
	levels, err := text(r.from.dir, name)
	top := 0
	for _, level := range clockLevel.FindAllStringSubmatch(levels, -1) {
		mhz, _ := strconv.Atoi(level[1])
		top = max(top, mhz)
	}
	if err == nil && top == 0 {
		err = errors.New(name + ": it lists no clock")
	}
	if !r.known(field, err) {
		return nil
	}
	return &top
}

// link reads the link at the host's root port. A card's own files describe a bridge inside the card.
func (r *reading) link() {
	port, err := filepath.EvalSymlinks(r.from.dir)
	if err != nil || r.from.Integrated || !exists(filepath.Dir(port), "current_link_width") {
		return
	}
	for exists(filepath.Dir(port), "current_link_width") {
		port = filepath.Dir(port)
	}
	if lanes, err := number(port, "current_link_width"); r.known("pcie_width_lanes", err) && lanes > 0 {
		r.PCIeWidthLanes = new(int(lanes))
	}
	speed, err := text(port, "current_link_speed")
	rate, _, _ := strings.Cut(speed, " ")
	if generation := slices.Index([]string{"2.5", "5.0", "8.0", "16.0", "32.0", "64.0"}, rate); r.known("pcie_generation", err) && generation >= 0 {
		r.PCIeGeneration = new(generation + 1)
	}
}
