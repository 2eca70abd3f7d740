package nvml_test

import (
	"context"
	"errors"
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/test/nvmlstub"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

func open(t testing.TB, state nvmlstub.State) (*nvml.Library, *nvmlstub.Machine) {
	t.Helper()
	dir, m := nvmlstub.Build(t, nvmlstub.Options{}), nvmlstub.New(t, state)
	t.Setenv(nvmlstub.StateVariable, m.Path())
	lib, err := nvml.Open(nvml.WithPath(filepath.Join(dir, nvmlstub.FileName)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := lib.Close(); err != nil {
			t.Error(err)
		}
	})
	return lib, m
}

func snapshot(t *testing.T, lib *nvml.Library) residency.Snapshot {
	t.Helper()
	s, err := lib.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range s.Cards {
		for i := range c.Processes {
			c.Processes[i].Outside = false // depends on where the tests run
		}
	}
	return s
}

func TestPosture(t *testing.T) {
	state := nvmlstub.TwoCards()
	card := &state.Cards[1]
	card.Ripple, card.ClockEvents = 0, 0x24
	card.Processes = []nvmlstub.Process{
		{PID: 30, Name: "/usr/lib/xorg/Xorg -auth /secret", Bytes: 100 * mib, Graphics: true},
		{PID: 20, Name: "engine\x1b[2J", Bytes: 4 * gib},
		{PID: 20, Bytes: 4 * gib, Graphics: true},
		{PID: 10, Name: "shy", Bytes: nvmlstub.Unreadable},
	}
	lib, _ := open(t, state)
	const used = 4*gib + 102*mib
	want := residency.Card{
		Index: 1, UUID: card.UUID, Name: card.Name, BusID: "00000000:02:00.0", VBIOSVersion: "00.00.00.00.01",
		MemoryTotalBytes: new(int64(12 * gib)), MemoryUsedBytes: new(int64(used)),
		MemoryReservedBytes: new(int64(256 * mib)), MemoryFreeBytes: new(int64(12*gib - 256*mib - used)),
		PowerDrawWatts: new(40.0), PowerLimitWatts: new(300.0), EnforcedPowerLimitWatts: new(300.0),
		DefaultPowerLimitWatts: new(350.0), MaxPowerLimitWatts: new(400.0),
		SMClockMHz: new(1700), MaxSMClockMHz: new(2100), MemoryClockMHz: new(9500),
		MaxMemoryClockMHz: new(9751), MemoryBusBits: new(384),
		ClockEvents:    []residency.ClockEvent{residency.EventPowerCap, residency.EventSoftwareThermal},
		PCIeGeneration: new(3), MaxPCIeGeneration: new(4), PCIeWidthLanes: new(8), MaxPCIeWidthLanes: new(16),
		PersistenceMode: new(true), PerformanceState: new(2), TemperatureCelsius: new(35), UtilizationPercent: new(13),
		Processes: []residency.Process{
			{PID: 10, Name: "shy", Kind: residency.Compute},
			{PID: 20, Name: "engine\ufffd[2J", Kind: residency.Compute, Draws: true, Bytes: new(int64(4 * gib))},
			{PID: 30, Name: "/usr/lib/xorg/Xorg", Kind: residency.Graphics, Bytes: new(int64(100 * mib))},
		},
	}
	s := snapshot(t, lib)
	if !s.Simulated || s.DriverVersion != state.DriverVersion || len(s.Cards) != 2 {
		t.Fatalf("got %+v", s)
	}
	if diff := cmp.Diff(want, s.Cards[1]); diff != "" {
		t.Error(diff)
	}
	u, err := lib.Usage(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if c := u.Cards[1]; !u.Simulated || c.MemoryClockMHz != nil || *c.UtilizationPercent != 13 || *c.MemoryUsedBytes != used || *c.TemperatureCelsius != 35 ||
		*c.EnforcedPowerLimitWatts != 300 || len(c.ClockEvents) != 2 || len(c.Processes) != 3 {
		t.Errorf("usage: %+v", c)
	}
}

func TestAveragedPowerIsDeclared(t *testing.T) {
	const turing, ampere, ada = 6, 7, 8
	cases := []struct {
		card nvmlstub.Card
		want time.Duration
	}{
		{nvmlstub.Card{Name: "instantaneous", Architecture: ada}, 0},
		{nvmlstub.Card{Name: "RTX 4090", Architecture: ada, NoInstantPower: true}, time.Second},
		{nvmlstub.Card{Name: "RTX A1000", Architecture: ampere, NoInstantPower: true}, time.Second},
		{nvmlstub.Card{Name: "A100-SXM4-80GB", Architecture: ampere, NoInstantPower: true}, 0},
		{nvmlstub.Card{Name: "Tesla T4", Architecture: turing, NoInstantPower: true}, 0},
		{nvmlstub.Card{Name: "unknown", NoInstantPower: true}, time.Second},
		{nvmlstub.Card{Name: "counter only", NoPower: true}, 0},
	}
	var state nvmlstub.State
	for i, c := range cases {
		c.card.UUID, c.card.Watts = "GPU-"+strings.Repeat("a", i+1), 50
		state.Cards = append(state.Cards, c.card)
	}
	lib, _ := open(t, state)
	sources := lib.Meter().Sources()
	for i, c := range cases {
		if got := sources[i].Averaging; got != c.want {
			t.Errorf("%s: averaging is %v, want %v", c.card.Name, got, c.want)
		}
	}
}

func TestFaultsGiveUnknown(t *testing.T) {
	lib, m := open(t, nvmlstub.TwoCards())
	for want, fault := range map[string]func(*nvmlstub.Card){
		"unified memory":        func(c *nvmlstub.Card) { c.Unified, c.Processes = true, nil },
		"permission denied":     func(c *nvmlstub.Card) { c.ProcessError = nvmlstub.NoPermission },
		"fallen off the bus":    func(c *nvmlstub.Card) { c.Error = nvmlstub.GPULost },
		"does not say how much": func(c *nvmlstub.Card) { c.Processes[0].Bytes = nvmlstub.Unreadable },
	} {
		m.Update(func(s *nvmlstub.State) {
			*s = nvmlstub.TwoCards()
			s.Cards[0].Processes = []nvmlstub.Process{{PID: 20, Bytes: 4 * gib}}
			fault(&s.Cards[0])
		})
		if j := residency.JudgePIDs(t.Context(), lib, 4*gib, 20); j.Verdict != residency.Unknown || !strings.Contains(j.Reason, want) {
			t.Errorf("%s: got %s: %s", want, j.Verdict, j.Reason)
		}
	}
	m.Update(func(s *nvmlstub.State) { s.Cards = nil })
	if s := snapshot(t, lib); !s.NoGPU() {
		t.Errorf("with no cards: %+v", s)
	}
}

func TestLiveProcessIsAttributed(t *testing.T) {
	mark := t.TempDir()
	state := nvmlstub.TwoCards()
	state.Cards[1].Processes = []nvmlstub.Process{{Match: mark, Bytes: 4 * gib}}
	lib, _ := open(t, state)
	before := snapshot(t, lib)

	// The outer shell is a launcher: it has the mark too, and must not be listed.
	cmd := exec.Command("sh", "-c", `sh -c 'echo; read line' "$0"; true`, mark)
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	_, errRead := stdout.Read(make([]byte, 1))
	loaded := snapshot(t, lib)
	if err := errors.Join(errRead, stdin.Close(), cmd.Wait()); err != nil {
		t.Fatal(err)
	}

	list := loaded.Cards[1].Processes
	if len(list) != 1 || list[0].PID == cmd.Process.Pid || list[0].Name != "sh" {
		t.Fatalf("listed %v, with the launcher at %d", list, cmd.Process.Pid)
	}
	pids := []int{list[0].PID}
	j := residency.Judge(residency.Evidence{Before: before, After: loaded, PIDs: pids, ExpectedBytes: 4 * gib})
	if j.Verdict != residency.Whole || !j.Simulated || *j.Cards[1].BoardGrowthBytes != 4*gib {
		t.Errorf("got %+v", j)
	}
	if r := residency.Released(before, snapshot(t, lib), nil, pids); r.State != residency.ReleaseFreed {
		t.Errorf("got %+v", r)
	}
}

func TestMeterReadsWhatTheCardOffers(t *testing.T) {
	state := nvmlstub.TwoCards()
	uuid := state.Cards[1].UUID
	lib, m := open(t, state)
	meter := lib.Meter(uuid, "GPU-gone", uuid)
	want := []energy.Source{{ID: uuid, Kind: energy.Card, Name: state.Cards[1].Name, LimitWatts: 300, CounterInterval: 2 * time.Second}, {ID: "GPU-gone", Kind: energy.Card}}
	if diff := cmp.Diff(want, meter.Sources()); diff != "" || len(lib.Meter().Sources()) != 2 {
		t.Fatal(diff)
	}
	for _, c := range []nvmlstub.Card{{}, {NoCounter: true}, {NoInstantPower: true}, {NoPower: true}, {NoPower: true, NoCounter: true}} {
		c.UUID, c.Watts = uuid, 200
		m.Update(func(s *nvmlstub.State) { s.Cards[1] = c })
		readings := meter.Read(t.Context())
		r := readings[0]
		if r.Source != uuid || (r.CounterJoules == nil) != c.NoCounter || (r.Watts == nil) != c.NoPower ||
			r.Watts != nil && *r.Watts != 200 || (r.Error != "") != (c.NoPower && c.NoCounter) {
			t.Errorf("%+v: got %+v", c, r)
		}
		if gone := readings[1]; gone.Error == "" || gone.Watts != nil {
			t.Errorf("got %+v", gone)
		}
	}
}

func TestCounterFollowsTheDraw(t *testing.T) {
	lib, m := open(t, nvmlstub.TwoCards())
	meter := lib.Meter()
	read := func() (joules float64, from, to time.Time) {
		from = time.Now()
		return *meter.Read(t.Context())[0].CounterJoules, from, time.Now()
	}
	last := 0.0
	for _, watts := range []float64{400, 20, 200} {
		m.Update(func(s *nvmlstub.State) { s.Cards[0].Watts = watts })
		first, earliest, start := read()
		time.Sleep(50 * time.Millisecond)
		second, end, latest := read()
		least, most := 0.98*watts*end.Sub(start).Seconds(), 1.02*watts*latest.Sub(earliest).Seconds()
		if got := second - first; first < last || got < least || got > most || math.IsNaN(got) {
			t.Errorf("at %g W the counter went %g, %g, %g; want a step of %g to %g", watts, last, first, second, least, most)
		}
		last = second
	}
}

func TestHungDriverCanBeAbandoned(t *testing.T) {
	lib, m := open(t, nvmlstub.TwoCards())
	m.Update(func(s *nvmlstub.State) { s.Delay = time.Hour })
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if s, err := lib.Usage(ctx); !errors.Is(err, context.DeadlineExceeded) || !s.Failed {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestCloseDuringReads(t *testing.T) {
	lib, _ := open(t, nvmlstub.TwoCards())
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for {
				if _, err := lib.Snapshot(t.Context()); err != nil {
					if !errors.Is(err, nvml.ErrClosed) {
						t.Error(err)
					}
					return
				}
			}
		})
	}
	snapshot(t, lib)
	if err := lib.Close(); err != nil {
		t.Error(err)
	}
	wg.Wait()
	if r := lib.Meter().Read(t.Context())[0]; r.Error != nvml.ErrClosed.Error() {
		t.Errorf("got %+v", r)
	}
}

func TestActivityOfProcesses(t *testing.T) {
	state := nvmlstub.TwoCards()
	state.Cards[0].Samples, state.Cards[0].Processes = true, []nvmlstub.Process{{PID: 10, Bytes: gib, Busy: 70}, {PID: 20, Bytes: mib, Graphics: true}}
	state.Cards[1].Unified, state.Cards[1].Processes = true, []nvmlstub.Process{{PID: 1 << 30}} // as on Jetson
	lib, m := open(t, state)
	s := snapshot(t, lib)
	if p := s.Cards[0].Processes; *p[0].BusyPercent != 70 || *p[1].BusyPercent != 0 || len(s.Cards[1].Processes) > 0 {
		t.Errorf("%+v", s)
	}
	for percent, known := range map[int]bool{3: true, 95: false} {
		m.Update(func(s *nvmlstub.State) { s.Cards[0].Processes[0].Busy, s.Cards[0].Utilization = 0, &percent })
		if got := snapshot(t, lib).Cards[0].Processes[0].BusyPercent; (got != nil) != known {
			t.Errorf("with no samples on a card at %d%%, the activity is known: %t", percent, !known)
		}
	}
}

func TestARecorderSparesTheCounter(t *testing.T) {
	state := nvmlstub.TwoCards()
	lib, m := open(t, state)
	began := time.Now()
	r := energy.Start(t.Context(), began, lib.Meter(state.Cards[0].UUID))
	for range 20 {
		r.Sync(t.Context())
	}
	r.Stop()
	if reads := m.CounterReads(); reads < 2 || reads > 2+int(time.Since(began).Seconds()) || len(r.Drain()) < 20 {
		t.Errorf("the counter was read %d times", reads)
	}
}
