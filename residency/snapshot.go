package residency

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
)

// A Driver reads the cards of a machine. A machine with no driver or no card
// gives a Snapshot that says so; an error means that asking failed.
type Driver interface {
	// Snapshot reads everything.
	Snapshot(ctx context.Context) (Snapshot, error)
	// Usage reads the part that is cheap enough to poll: each card's index, UUID
	// and name, memory, temperature, power and its limits, multiprocessor clocks and
	// clock events, performance state, utilization and processes.
	Usage(ctx context.Context) (Snapshot, error)
}

// FixedDriver is a driver that always gives one snapshot, such as one that says why there are no cards.
type FixedDriver Snapshot

// Snapshot implements [Driver].
func (f FixedDriver) Snapshot(context.Context) (Snapshot, error) { return Snapshot(f), nil }

// Usage implements [Driver].
func (f FixedDriver) Usage(context.Context) (Snapshot, error) { return Snapshot(f), nil }

// Read takes a full snapshot, and turns a failure into a snapshot that records
// it.
func Read(ctx context.Context, driver Driver) Snapshot {
	if driver == nil {
		return Snapshot{Unavailable: "no GPU driver was given to ask", Failed: true}
	}
	s, err := driver.Snapshot(ctx)
	if err != nil {
		return Snapshot{Unavailable: err.Error(), Failed: true, Simulated: s.Simulated}
	}
	return s
}

// Snapshot is the state of every card on the bus at one moment.
type Snapshot struct {
	// DriverVersion is the version of the GPU driver.
	DriverVersion string `json:"driver_version,omitempty"`
	// Cards lists the cards in the driver's order.
	Cards []Card `json:"cards,omitempty"`
	// Unavailable says why there are no cards. Unless Failed is set, the machine
	// has no GPU driver or card.
	Unavailable string `json:"unavailable,omitempty"`
	// Failed means that the driver could not be asked, so the machine may have
	// cards that are not listed.
	Failed bool `json:"failed,omitempty"`
	// Simulated means that a stand-in answered, and no hardware.
	Simulated bool `json:"simulated,omitempty"`
}

// NoGPU reports whether the machine is known to have no GPU driver or card.
// It is false when the driver could not be asked, and for a zero Snapshot.
func (s Snapshot) NoGPU() bool {
	return len(s.Cards) == 0 && !s.Failed && (s.Unavailable != "" || s.DriverVersion != "")
}

// Card returns the card with a UUID.
func (s Snapshot) Card(uuid string) (Card, bool) {
	for _, c := range s.Cards {
		if c.UUID == uuid {
			return c, true
		}
	}
	return Card{}, false
}

// FreeBytes sums the free memory of some cards. It is nil if there are none, or
// if one is missing or unreadable.
func (s Snapshot) FreeBytes(cards []string) *int64 {
	if len(cards) == 0 {
		return nil
	}
	var sum int64
	for _, uuid := range cards {
		c, ok := s.Card(uuid)
		if !ok || c.MemoryFreeBytes == nil {
			return nil
		}
		sum = add(sum, *c.MemoryFreeBytes)
	}
	return &sum
}

func (s Snapshot) whyNoCards() string {
	switch {
	case s.Unavailable != "":
		return s.Unavailable
	case s.NoGPU():
		return "the driver lists no GPU"
	}
	return "the GPUs were not read"
}

// Card is the posture of one card. A nil or empty field was either not asked
// for, or is listed in Unreadable.
type Card struct {
	// Index is the driver's number for the card, which may change between boots.
	Index int `json:"index"`
	// UUID identifies the card for good.
	UUID string `json:"uuid"`
	// Name is the product name.
	Name string `json:"name,omitempty"`
	// BusID is the PCI address.
	BusID string `json:"bus_id,omitempty"`
	// VBIOSVersion is the version of the card's firmware.
	VBIOSVersion string `json:"vbios_version,omitempty"`

	// MemoryTotalBytes is the card's memory.
	MemoryTotalBytes *int64 `json:"memory_total_bytes,omitempty"`
	// MemoryFreeBytes is the memory that can still be allocated.
	MemoryFreeBytes *int64 `json:"memory_free_bytes,omitempty"`
	// MemoryUsedBytes is the memory allocated by all processes. It includes the
	// driver's reserve only where MemoryReservedBytes is missing.
	MemoryUsedBytes *int64 `json:"memory_used_bytes,omitempty"`
	// MemoryReservedBytes is the memory that the driver keeps for itself.
	MemoryReservedBytes *int64 `json:"memory_reserved_bytes,omitempty"`
	// UnifiedMemory means that the card has no memory apart from the host's. A
	// process's bytes are then all that it holds for the card.
	UnifiedMemory bool `json:"unified_memory,omitempty"`

	// PowerDrawWatts is the board's draw, on most cards a mean over one second.
	PowerDrawWatts *float64 `json:"power_draw_watts,omitempty"`
	// PowerLimitWatts is the limit that the administrator set.
	PowerLimitWatts *float64 `json:"power_limit_watts,omitempty"`
	// EnforcedPowerLimitWatts is the lowest of all limits in force.
	EnforcedPowerLimitWatts *float64 `json:"enforced_power_limit_watts,omitempty"`
	// DefaultPowerLimitWatts is the limit that the card starts with.
	DefaultPowerLimitWatts *float64 `json:"default_power_limit_watts,omitempty"`
	// MaxPowerLimitWatts is the highest limit that can be set.
	MaxPowerLimitWatts *float64 `json:"max_power_limit_watts,omitempty"`

	// SMClockMHz is the clock of the multiprocessors.
	SMClockMHz *int `json:"sm_clock_mhz,omitempty"`
	// MaxSMClockMHz is the highest clock of the multiprocessors.
	MaxSMClockMHz *int `json:"max_sm_clock_mhz,omitempty"`
	// MaxMemoryClockMHz is the highest clock of the memory.
	MaxMemoryClockMHz *int `json:"max_memory_clock_mhz,omitempty"`
	// MemoryBusBits is the width of the memory bus.
	MemoryBusBits *int `json:"memory_bus_bits,omitempty"`
	// MemoryClockMHz is the clock of the memory.
	MemoryClockMHz *int `json:"memory_clock_mhz,omitempty"`
	// ClockEvents lists what is holding the clocks down.
	ClockEvents []ClockEvent `json:"clock_events,omitempty"`

	// PCIeGeneration is the link's generation now; an idle card lowers it.
	PCIeGeneration *int `json:"pcie_generation,omitempty"`
	// MaxPCIeGeneration is the highest generation of card and slot together.
	MaxPCIeGeneration *int `json:"max_pcie_generation,omitempty"`
	// PCIeWidthLanes is the link's width now.
	PCIeWidthLanes *int `json:"pcie_width_lanes,omitempty"`
	// MaxPCIeWidthLanes is the greatest width of card and slot together.
	MaxPCIeWidthLanes *int `json:"max_pcie_width_lanes,omitempty"`

	// PersistenceMode means that the driver stays loaded with no client.
	PersistenceMode *bool `json:"persistence_mode,omitempty"`
	// PerformanceState runs from 0 (P0, the fastest) to 15.
	PerformanceState *int `json:"performance_state,omitempty"`
	// TemperatureCelsius is the temperature of the die.
	TemperatureCelsius *int `json:"temperature_celsius,omitempty"`
	// UtilizationPercent is the share of recent time in which a kernel ran.
	UtilizationPercent *int `json:"utilization_percent,omitempty"`

	// Processes lists the card's clients.
	Processes []Process `json:"processes,omitempty"`
	// Unlisted says whose processes the driver leaves out, if any.
	Unlisted Unlisted `json:"unlisted,omitempty"`
	// Unreadable lists the fields that the driver would not give.
	Unreadable []Unreadable `json:"unreadable,omitempty"`
}

// WhyUnreadable returns the reason that a field, named by its JSON key, could
// not be read, or "" if it could.
func (c Card) WhyUnreadable(field string) string {
	if u := each.First(c.Unreadable, func(u Unreadable) bool { return u.Field == field }); u != nil {
		return cmp.Or(u.Reason, "no reason given")
	}
	return ""
}

func (c Card) label() string {
	if c.Name == "" {
		return fmt.Sprintf("GPU %d", c.Index)
	}
	return fmt.Sprintf("GPU %d (%s)", c.Index, c.Name)
}

// among reports whether the card is one of cards; an empty list means all.
func (c Card) among(cards []string) bool {
	return len(cards) == 0 || slices.Contains(cards, c.UUID)
}

// Unlisted names the processes that a driver cannot show to this reader. It is an open set.
type Unlisted string

// Those who can go unlisted.
const (
	// OutsideContainer are the processes outside the reader's pid namespace.
	OutsideContainer Unlisted = "outside_container"
	// OnWindows are Windows' own programs, seen from WSL2. No process has a size there.
	OnWindows Unlisted = "on_windows"
	// OtherUsers are the processes of other users.
	OtherUsers Unlisted = "other_users"
)

// Unreadable is a field of a card that the driver would not give.
type Unreadable struct {
	// Field is the field's JSON key.
	Field string `json:"field"`
	// Reason is the driver's answer.
	Reason string `json:"reason"`
}

// FieldProcesses is the [Unreadable] field of a card whose list of compute
// processes could not be read. Its empty list then proves nothing.
const FieldProcesses = "processes"

// Process is one client of a card.
type Process struct {
	// PID is the process id as the driver reports it.
	PID int `json:"pid"`
	// Name is the program, where it could be read.
	Name string `json:"name,omitempty"`
	// Kind says whether the process computes or only draws.
	Kind ProcessKind `json:"kind"`
	// Bytes is the card's memory that the process holds.
	Bytes *int64 `json:"bytes,omitempty"`
	// HostBytes is the host's memory that it holds for a card with memory of its own: what may have spilled.
	HostBytes *int64 `json:"host_bytes,omitempty"`
	// EvictedBytes is what belongs in the card's memory, but was moved out by the driver.
	EvictedBytes int64 `json:"evicted_bytes,omitempty"`
	// Draws means that a Compute process has a graphics context too, as most desktop programs do.
	Draws bool `json:"draws,omitempty"`
	// BusyPercent is the share of about the last second in which the card ran its
	// work, video coding aside. It is nil where the driver cannot tell.
	BusyPercent *int `json:"busy_percent,omitempty"`
	// Outside means that the reader is in a container and has no such pid. The
	// driver then may be giving the host's id for any process, ours included.
	Outside bool `json:"outside,omitempty"`
}

// String names the process for a message.
func (p Process) String() string {
	s := fmt.Sprintf("pid %d", p.PID)
	if p.Name != "" {
		s = fmt.Sprintf("%q (pid %d)", p.Name, p.PID)
	}
	if p.Bytes != nil {
		s += " with " + plain.Bytes(*p.Bytes)
	}
	return s
}

// ProcessKind is the kind of context that a process holds on a card.
type ProcessKind string

// The kinds of process. One that holds both kinds of context is Compute.
const (
	Compute  ProcessKind = "compute"
	Graphics ProcessKind = "graphics"
)

// ClockEvent is a reason for a card to run below its highest clocks.
type ClockEvent string

// The clock events. EventOther stands for any that a newer driver adds.
const (
	EventIdle              ClockEvent = "idle"
	EventApplicationClocks ClockEvent = "application_clocks"
	EventPowerCap          ClockEvent = "power_cap"
	EventHardwareSlowdown  ClockEvent = "hardware_slowdown"
	EventSyncBoost         ClockEvent = "sync_boost"
	EventSoftwareThermal   ClockEvent = "software_thermal"
	EventHardwareThermal   ClockEvent = "hardware_thermal"
	EventPowerBrake        ClockEvent = "power_brake"
	EventDisplayClocks     ClockEvent = "display_clocks"
	EventBoardLimit        ClockEvent = "board_limit"
	EventReliability       ClockEvent = "reliability"
	EventOther             ClockEvent = "other"
)

// ClockEvents decodes the bit mask that NVML and nvidia-smi report.
func ClockEvents(mask uint64) []ClockEvent {
	var events []ClockEvent
	for _, event := range []ClockEvent{
		EventIdle, EventApplicationClocks, EventPowerCap, EventHardwareSlowdown,
		EventSyncBoost, EventSoftwareThermal, EventHardwareThermal, EventPowerBrake,
		EventDisplayClocks, EventBoardLimit, EventReliability,
	} {
		if mask&1 != 0 {
			events = append(events, event)
		}
		mask >>= 1
	}
	if mask != 0 {
		events = append(events, EventOther)
	}
	return events
}

// MemoryBandwidth returns the most bytes that the card's memory can deliver in
// a second, and whether the driver gave what that needs.
func (c Card) MemoryBandwidth() (bytesPerSecond float64, known bool) {
	if c.MaxMemoryClockMHz == nil || c.MemoryBusBits == nil {
		return 0, false
	}
	mhz := max(*c.MaxMemoryClockMHz, *cmp.Or(c.MemoryClockMHz, c.MaxMemoryClockMHz)) // it may be overclocked
	// The driver's clock is half the rate of transfers.
	bytesPerSecond = float64(mhz) * 1e6 * 2 * float64(*c.MemoryBusBits) / 8
	return bytesPerSecond, bytesPerSecond > 0
}
