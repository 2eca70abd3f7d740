package main

import (
	"context"
	"encoding/csv"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/benchrow/benchrow/residency"
)

// column is one field under nvidia-smi's name, with our value in its notation:
// "" for one that we could not read.
type column struct {
	name, value string
	// slack is how far a number may lie outside two of our readings. A field that
	// stands still has none.
	slack float64
}

func columns(s residency.Snapshot, c residency.Card) []column {
	mebibytes := func(bytes *int64) string {
		if bytes == nil {
			return ""
		}
		return fmt.Sprint(*bytes >> 20)
	}
	var persistence, state, events string
	if c.PersistenceMode != nil {
		persistence = "Disabled"
		if *c.PersistenceMode {
			persistence = "Enabled"
		}
	}
	if c.PerformanceState != nil {
		state = fmt.Sprint("P", *c.PerformanceState)
	}
	if c.WhyUnreadable("clock_events") == "" {
		events = fmt.Sprint(c.ClockEvents)
	}
	return []column{
		{"uuid", c.UUID, 0},
		{"name", c.Name, 0},
		{"pci.bus_id", c.BusID, 0},
		{"vbios_version", c.VBIOSVersion, 0},
		{"driver_version", s.DriverVersion, 0},
		{"persistence_mode", persistence, 0},
		{"pstate", state, 0},
		{eventsColumn, events, 0},
		{"memory.total", mebibytes(c.MemoryTotalBytes), 1},
		{"memory.free", mebibytes(c.MemoryFreeBytes), 32},
		{"memory.used", mebibytes(c.MemoryUsedBytes), 32},
		{"power.draw", show(c.PowerDrawWatts), 15},
		{"power.limit", show(c.PowerLimitWatts), 0.01},
		{"enforced.power.limit", show(c.EnforcedPowerLimitWatts), 0.01},
		{"power.default_limit", show(c.DefaultPowerLimitWatts), 0.01},
		{"power.max_limit", show(c.MaxPowerLimitWatts), 0.01},
		{"clocks.sm", show(c.SMClockMHz), 100},
		{"clocks.mem", show(c.MemoryClockMHz), 100},
		{"clocks.max.sm", show(c.MaxSMClockMHz), 0},
		{"pcie.link.gen.current", show(c.PCIeGeneration), 0},
		{"pcie.link.gen.max", show(c.MaxPCIeGeneration), 0},
		{"pcie.link.width.current", show(c.PCIeWidthLanes), 0},
		{"pcie.link.width.max", show(c.MaxPCIeWidthLanes), 0},
		{"temperature.gpu", show(c.TemperatureCelsius), 2},
		{"utilization.gpu", show(c.UtilizationPercent), 10},
	}
}

const eventsColumn = "clocks_throttle_reasons.active"

func show[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

// checkPosture reads the cards on both sides of nvidia-smi. It tries three
// times, since clocks can go up and come down again in between.
func checkPosture(ctx context.Context, driver residency.Driver, t *trace) check {
	var names []string
	for _, c := range columns(residency.Snapshot{}, residency.Card{}) {
		names = append(names, c.name)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var differences []string
	for range 3 {
		before := residency.Read(ctx, driver)
		out, err := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu="+strings.Join(names, ","), "--format=csv,noheader,nounits").Output()
		if t.NvidiaSMI = string(out); err != nil {
			return check{"posture", false, strings.TrimSpace(fmt.Sprintf("nvidia-smi: %v %s", err, out))}
		}
		if differences = compare(t.NvidiaSMI, before, residency.Read(ctx, driver)); len(differences) == 0 {
			return check{"posture", true, fmt.Sprintf("%d fields of %d cards agree with nvidia-smi", len(names), len(before.Cards))}
		}
	}
	return check{"posture", false, strings.Join(differences, "; ")}
}

func compare(smi string, before, after residency.Snapshot) (differences []string) {
	reader := csv.NewReader(strings.NewReader(smi))
	reader.TrimLeadingSpace = true
	reader.FieldsPerRecord = len(columns(before, residency.Card{}))
	records, err := reader.ReadAll()
	if err != nil {
		return []string{"nvidia-smi's output: " + err.Error()}
	}
	if len(records) != len(before.Cards) || len(records) == 0 {
		return []string{fmt.Sprintf("nvidia-smi lists %d cards, and NVML %d", len(records), len(before.Cards))}
	}
	for _, record := range records {
		first, ok := before.Card(record[0])
		if !ok {
			differences = append(differences, "NVML does not list "+record[0])
			continue
		}
		second, _ := after.Card(record[0])
		later := columns(after, second)
		for i, c := range columns(before, first) {
			if !c.agrees(record[i], later[i].value) {
				differences = append(differences, fmt.Sprintf("card %d %s is %q, but nvidia-smi says %q", first.Index, c.name, c.value, record[i]))
			}
		}
	}
	return differences
}

func (c column) agrees(theirs, later string) bool {
	if theirs == "N/A" || strings.HasPrefix(theirs, "[") {
		theirs = ""
	}
	if mask, err := strconv.ParseUint(theirs, 0, 64); err == nil && c.name == eventsColumn {
		theirs = fmt.Sprint(residency.ClockEvents(mask))
	}
	if slices.Contains([]string{c.value, later}, theirs) {
		return true
	}
	x, errX := strconv.ParseFloat(theirs, 64)
	a, errA := strconv.ParseFloat(c.value, 64)
	b, errB := strconv.ParseFloat(later, 64)
	return errX == nil && errA == nil && errB == nil && x >= math.Min(a, b)-c.slack && x <= math.Max(a, b)+c.slack
}
