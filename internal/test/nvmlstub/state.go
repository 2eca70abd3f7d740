package nvmlstub

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Return codes of NVML, for the fields that make a call fail.
const (
	NotSupported    = 3
	NoPermission    = 4
	DriverNotLoaded = 9
	GPULost         = 15
	VersionMismatch = 18
)

// Unreadable is the Bytes of a process whose memory the driver will not give.
const Unreadable = -1

// State is the simulated machine.
type State struct {
	DriverVersion string
	InitError     int           // what starting NVML returns
	Delay         time.Duration // how long counting the cards takes
	Cards         []Card        // at most 8
}

// Card is one simulated card. Its used memory is UsedBytes plus its processes'.
type Card struct {
	UUID, Name                           string
	TotalBytes, ReservedBytes, UsedBytes int64
	TemperatureCelsius                   int
	PowerLimitWatts                      float64
	ClockEvents                          uint64 // NVML's bits: 0x4 power cap, 0x20 thermal
	Architecture                         int    // NVML's number: 6 Turing, 7 Ampere; 0 for unknown

	// Watts is the mean draw. Ripple is the share by which it swings about that,
	// so that the sensor does not look stale. The counter is the draw's integral,
	// and stays so when Watts changes.
	Watts, Ripple float64
	// CounterGain, if not 0, scales the counter, so that it disagrees.
	CounterGain float64
	// Utilization, if not nil, replaces the draw's share of the limit. PerformanceState replaces P2.
	Utilization, PerformanceState *int
	// Samples makes the driver say how busy each process is.
	Samples bool

	NoCounter, NoInstantPower, NoPower bool // these calls are not supported
	Unified                            bool // memory calls are not supported
	Error                              int  // what every call on the card returns
	ProcessError                       int  // what listing its processes returns

	Processes []Process // at most 32
}

// Process is a client of a card.
type Process struct {
	// PID is the process. It need not exist.
	PID int
	// Match, in place of PID, stands for every live process whose command line,
	// joined by spaces, contains it. Left out are the reader, its ancestors, and
	// the ancestors of another match, since a launcher repeats the command that
	// it launches. It is sought on the whole machine, so make it unique to the
	// test: a path under t.TempDir will do.
	Match string
	// Name is the name to report; by default, the live process's own.
	Name     string
	Bytes    int64
	Graphics bool // in the graphics list, and not the compute list
	Busy     int  // its percentage of the card's time
}

// TwoCards returns a machine with two idle cards, of 24 and 12 GiB.
func TwoCards() State {
	card := func(n int, gib int64, watts float64) Card {
		return Card{
			UUID: fmt.Sprintf("GPU-57a9d1%02d-0000-4000-8000-000000000000", n), Name: fmt.Sprintf("Simulated GPU %d GiB", gib),
			TotalBytes: gib << 30, ReservedBytes: 256 << 20, UsedBytes: 2 << 20,
			TemperatureCelsius: 35, PowerLimitWatts: 300, Watts: watts, Ripple: 0.01,
		}
	}
	return State{DriverVersion: "0.0-simulated", Cards: []Card{card(0, 24, 60), card(1, 12, 40)}}
}

// Machine is a state file. It is safe for concurrent use.
type Machine struct {
	t    testing.TB
	path string

	mu     sync.Mutex
	state  State
	since  float64         // when the file was last written, in Unix seconds
	joules map[int]float64 // each card's counter at that time
}

// New writes a state file.
func New(t testing.TB, s State) *Machine {
	t.Helper()
	m := &Machine{t: t, path: filepath.Join(t.TempDir(), "nvml.state"), joules: map[int]float64{}}
	m.Update(func(state *State) { *state = s })
	return m
}

// Path returns the path of the state file.
func (m *Machine) Path() string { return m.path }

// Env returns the variables that make a child process load the stand-in from
// dir, and see this machine.
func (m *Machine) Env(dir string) []string {
	if rest := os.Getenv("LD_LIBRARY_PATH"); rest != "" {
		dir += ":" + rest
	}
	return []string{"LD_LIBRARY_PATH=" + dir, StateVariable + "=" + m.path}
}

// Update changes the state. Readers see all of the change or none of it.
func (m *Machine) Update(change func(*State)) {
	m.t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.update(change); err != nil {
		m.t.Errorf("writing the stand-in's state: %v", err)
	}
}

// update takes the time under the file's lock, as readers do, so that no reader
// sees a counter run on at the old draw and then step back.
func (m *Machine) update(change func(*State)) error {
	f, err := os.OpenFile(m.path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer f.Close()
	unlock, err := lock(f)
	if err != nil {
		return err
	}
	defer unlock()
	now := float64(time.Now().UnixMicro()) / 1e6
	for i, c := range m.state.Cards {
		m.joules[i] += c.joules(m.since, now)
	}
	m.since = now
	change(&m.state)
	if err := f.Truncate(0); err != nil {
		return err
	}
	_, err = f.WriteString(m.text())
	return err
}

// omega is the ripple's angular frequency, as in c/state.h.
const omega = 2 * math.Pi / 0.73

func (c Card) gain() float64 { return cmp.Or(c.CounterGain, 1) }

func (c Card) joules(from, to float64) float64 {
	return c.gain() * c.Watts * (to - from + c.Ripple/omega*(1-math.Cos(omega*(to-from))))
}

// text is the file: a key and a value to a line, described in c/state.h.
func (m *Machine) text() string {
	var b strings.Builder
	line := func(key string, value any) {
		if on, ok := value.(bool); ok {
			value = 0
			if on {
				value = 1
			}
		}
		fmt.Fprintln(&b, key, value)
	}
	line("driver", m.state.DriverVersion)
	line("init_error", m.state.InitError)
	line("delay", m.state.Delay.Seconds())
	line("since", m.since)
	for i, c := range m.state.Cards {
		line("card", c.UUID)
		line("name", c.Name)
		line("total", c.TotalBytes)
		line("reserved", c.ReservedBytes)
		line("used", c.UsedBytes)
		line("temperature", c.TemperatureCelsius)
		line("limit", c.PowerLimitWatts)
		line("events", c.ClockEvents)
		line("architecture", c.Architecture)
		line("watts", c.Watts)
		line("ripple", c.Ripple)
		line("joules", m.joules[i])
		line("gain", c.gain())
		line("utilization", *cmp.Or(c.Utilization, new(-1)))
		line("pstate", *cmp.Or(c.PerformanceState, new(2)))
		line("samples", c.Samples)
		line("no_counter", c.NoCounter)
		line("no_instant", c.NoInstantPower)
		line("no_power", c.NoPower)
		line("unified", c.Unified)
		line("error", c.Error)
		line("process_error", c.ProcessError)
		for _, p := range c.Processes {
			line("process", p.PID)
			line("match", p.Match)
			line("program", p.Name)
			line("bytes", p.Bytes)
			line("graphics", p.Graphics)
			line("busy", p.Busy)
		}
	}
	return b.String()
}

// CounterReads counts the reads of the energy counters so far.
func (m *Machine) CounterReads() int {
	reads, _ := os.ReadFile(m.path + ".reads") // absent until the first
	return len(reads)
}
