//go:build linux

package machine

import (
	"bufio"
	"context"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/test/nuttest"
	"github.com/benchrow/benchrow/internal/test/nvmlstub"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/nvml"
)

func measure(t *testing.T, o Options, cards []string, args ...string) *Measurement {
	t.Helper()
	meters := Open(o)
	defer meters.Close()
	if err := meters.OpenMeters(t.Context()); err != nil {
		t.Fatal(err)
	}
	m, err := meters.Measure(t.Context(), exec.Command(args[0], args[1:]...), nil, cards...)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func states(c Checkup) map[string]string {
	all := map[string]string{}
	for _, check := range c.Checks {
		all[check.Name] = strings.TrimSpace(all[check.Name] + " " + string(check.State))
	}
	return all
}

// One test holds all that needs cards, because a process loads one driver library.
func TestOnSimulatedCards(t *testing.T) {
	state := nvmlstub.TwoCards()
	state.Cards[0].Watts, state.Cards[1].Watts, state.Cards[1].NoCounter = 200, 50, true
	state.Cards[0].Processes = []nvmlstub.Process{{PID: os.Getpid(), Bytes: 8 << 30}}
	stub := nvmlstub.New(t, state)
	t.Setenv(nvmlstub.StateVariable, stub.Path())
	t.Setenv("CUDA_VISIBLE_DEVICES", "0,1")
	o := bare(t)
	o.Vendors = []Vendor{NVIDIA(nvml.WithPath(filepath.Join(nvmlstub.Build(t, nvmlstub.Options{}), nvmlstub.FileName)))}

	t.Run("a long command", func(t *testing.T) {
		m := measure(t, o, nil, "sleep", "5.2")
		cards := m.Meters[0]
		if !m.Simulated || len(cards.Sources) != 2 || cards.Sources[0].Method != energy.Counter || cards.Sources[1].Method != energy.Integrated {
			t.Fatalf("%+v", m)
		}
		// A busy machine may cost the second card its samples, but not the first its counter.
		if first := cards.Sources[0]; first.Joules == nil || math.Abs(*first.Joules/m.Seconds-200) > 10 {
			t.Errorf("200 W for %g s gave %+v", m.Seconds, first)
		}
		if cards.MeanWatts != nil && math.Abs(*cards.MeanWatts-250) > 12 {
			t.Errorf("200 W and 50 W add up to %g W", *cards.MeanWatts)
		}
		if cpu := m.Meters[1]; cpu.Status != energy.Unavailable || cpu.Joules != nil || cpu.Faults[0].Message == "" {
			t.Errorf("without counters, the processors have %+v", cpu)
		}
	})
	t.Run("a short command on a busy card", func(t *testing.T) {
		if cards := measure(t, o, []string{"0"}, "true").Meters[0]; len(cards.Sources) != 1 || cards.Sources[0].ID != state.Cards[0].UUID || cards.Joules != nil || !cards.Has(energy.WindowShort) {
			t.Errorf("%+v", cards)
		}
		m := Open(o)
		defer m.Close()
		if _, err := m.Measure(t.Context(), exec.Command("true"), nil, "7"); err == nil || !strings.Contains(err.Error(), `CUDA_VISIBLE_DEVICES="0,1" grants`) {
			t.Errorf("a card that is not there: %v", err)
		}
	})
	t.Run("doctor", func(t *testing.T) {
		checkup := Examine(t.Context(), o)
		if got := states(checkup); !checkup.Simulated || got["cards"] != "ok" || got["process_memory"] != "ok unknown" || got["energy_counter"] != "ok missing" || got["rapl"] != "missing" {
			t.Errorf("%+v", checkup)
		}
		stub.Update(func(s *nvmlstub.State) {
			s.Cards[0].Processes[0].Bytes, s.Cards[1].ProcessError = nvmlstub.Unreadable, nvmlstub.NoPermission
		})
		if got := states(Examine(t.Context(), o))["process_memory"]; got != "missing missing" {
			t.Errorf("unreadable processes are %s", got)
		}
	})
}

// bare has no cards and no counters, whatever the machine has.
func bare(t *testing.T) Options {
	return Options{Vendors: []Vendor{NVIDIA(nvml.WithPath(filepath.Join(t.TempDir(), "absent.so")))}, Meters: []MeterKind{RAPL(t.TempDir()), NUT()}}
}

func TestUPS(t *testing.T) {
	ups, o := nuttest.Start(t, map[string]string{"ups.load": "25", "ups.realpower.nominal": "1000"}), bare(t)
	o.Addresses = map[string]string{"nut": ups.Target}
	if box := measure(t, o, nil, "true").Meters[2]; box.Status != energy.Withheld || len(box.Sources) != 1 || !box.Has(energy.WindowShort) {
		t.Errorf("%+v", box)
	}
	if c := checkMeter(t.Context(), NUT(), ups.Target); c.State != OK || c.Detail != "250 W, estimated from its load" {
		t.Errorf("%+v", c)
	}
	ups.StopServer()
	if Open(o).OpenMeters(t.Context()) == nil || checkMeter(t.Context(), NUT(), ups.Target).State != Missing {
		t.Error("a UPS that does not answer was accepted")
	}
	o.Meters = o.Meters[:1]
	if err := Open(o).OpenMeters(t.Context()); err == nil || !strings.Contains(err.Error(), "nut has an address") {
		t.Errorf("an address that no meter takes: %v", err)
	}
}

func TestSignalsArePassedOn(t *testing.T) {
	for want, send := range map[int]func(context.CancelFunc, chan<- os.Signal){
		128 + int(syscall.SIGHUP):  func(_ context.CancelFunc, signals chan<- os.Signal) { signals <- syscall.SIGHUP },
		128 + int(syscall.SIGTERM): func(cancel context.CancelFunc, _ chan<- os.Signal) { cancel() },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		child, signals := exec.Command("env", "--default-signal", "sh", "-c", "echo; exec sleep 60"), make(chan os.Signal)
		out, err := child.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if bufio.NewScanner(out).Scan() {
				send(cancel, signals)
			}
		}()
		if m, err := Open(bare(t)).Measure(ctx, child, signals); err != nil || m.ExitCode != want {
			t.Errorf("got %+v and %v, want exit code %d", m, err, want)
		}
	}
}

func TestDoctorGivesCures(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(testenv.Tool(t, "bwrap")))
	if got := states(Examine(t.Context(), bare(t))); got["netns"] != "ok" {
		t.Errorf("with bubblewrap: %v", got)
	}
	t.Setenv("PATH", t.TempDir())
	for _, c := range Examine(t.Context(), bare(t), Program{"an-engine", "Install it."}).Checks {
		if c.Name != "cgo" && (c.State == OK || c.Detail == "" || c.Cure == "") {
			t.Errorf("on a bare machine: %+v", c)
		}
	}
}
