package nvml_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/test/nvmlstub"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
)

// report is what a fresh process saw. A missing symbol is only missing in one,
// since this process keeps every stand-in that it has loaded.
type report struct {
	Cause    nvml.Cause
	Snapshot residency.Snapshot
	Readings []energy.Reading
	Second   string // the error from opening a second library
}

const childVariable = "BENCHROW_NVML_TEST_CHILD"

func TestMain(m *testing.M) {
	second, child := os.LookupEnv(childVariable)
	if !child {
		os.Exit(m.Run())
	}
	var r report
	lib, err := nvml.Open()
	if e, ok := errors.AsType[*nvml.UnavailableError](err); ok {
		r.Cause, r.Snapshot = e.Cause, residency.Read(context.Background(), nvml.Unavailable(err))
	} else {
		if second != "" {
			if _, err := nvml.Open(nvml.WithPath(second)); err != nil {
				r.Second = err.Error()
			}
		}
		r.Snapshot, r.Readings = residency.Read(context.Background(), lib), lib.Meter().Read(context.Background())
	}
	if json.NewEncoder(os.Stdout).Encode(r) != nil {
		os.Exit(1)
	}
}

func inChild(t *testing.T, env ...string) report {
	t.Helper()
	return launch(t, []string{os.Args[0]}, env)
}

func launch(t *testing.T, argv, env []string) report {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Env = append(append(os.Environ(), childVariable+"=", "GORACE=atexit_sleep_ms=0"), env...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	var r report
	if err == nil {
		err = json.Unmarshal(out, &r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestMachineWithoutDriver(t *testing.T) {
	r := inChild(t)
	if _, err := os.Stat("/dev/nvidiactl"); err == nil || r.Cause == "" || r.Cause == nvml.NotLinux {
		t.Skip("this machine may have a GPU")
	}
	if !r.Snapshot.NoGPU() || r.Snapshot.Simulated || !strings.Contains(r.Snapshot.Unavailable, "no NVIDIA driver") {
		t.Errorf("got %+v", r)
	}
}

func TestHostPIDsSeenFromAContainer(t *testing.T) {
	const inside, outside = 1, 4_000_000
	state := nvmlstub.TwoCards()
	state.Cards[0].Processes = []nvmlstub.Process{{PID: inside, Bytes: gib}, {PID: outside, Bytes: gib}}
	env := nvmlstub.New(t, state).Env(nvmlstub.Build(t, nvmlstub.Options{}))
	r := launch(t, []string{testenv.Tool(t, "bwrap"), "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", os.Args[0]}, env)
	if list := r.Snapshot.Cards[0].Processes; len(list) != 2 || list[0].Outside || !list[1].Outside {
		t.Errorf("got %#v", list)
	}
}

func TestOpenFailures(t *testing.T) {
	for _, tc := range []struct {
		name, omit string
		initError  int
		cause      nvml.Cause
		reason     string
	}{
		{"no init", "nvmlInit_v2", 0, nvml.MissingSymbol, "nvmlInit_v2"},
		{"no shutdown", "nvmlShutdown", 0, nvml.MissingSymbol, "nvmlShutdown"},
		{"updated driver", "nvmlErrorString", nvmlstub.VersionMismatch, nvml.DriverError, "reboot"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			state := nvmlstub.TwoCards()
			state.InitError = tc.initError
			r := inChild(t, nvmlstub.New(t, state).Env(nvmlstub.Build(t, nvmlstub.Options{Omit: []string{tc.omit}}))...)
			if s := r.Snapshot; r.Cause != tc.cause || s.NoGPU() || !s.Simulated || !strings.Contains(s.Unavailable, tc.reason) {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestCorruptLibraryIsNotAnAbsentGPU(t *testing.T) {
	dir := nvmlstub.Build(t, nvmlstub.Options{})
	if err := os.WriteFile(filepath.Join(dir, nvmlstub.FileName), []byte("not a library"), 0o755); err != nil {
		t.Fatal(err)
	}
	if r := inChild(t, "LD_LIBRARY_PATH="+dir); r.Cause != nvml.DriverError || r.Snapshot.NoGPU() {
		t.Errorf("got %+v", r)
	}
}

func TestEveryOptionalSymbolMissing(t *testing.T) {
	dir := nvmlstub.Build(t, nvmlstub.Options{Omit: []string{
		"nvmlErrorString", "nvmlSystem*", "nvmlDeviceGetName", "nvmlDeviceGetUtil*", "nvmlDeviceGetCl*",
		"nvmlDeviceGetCom*", "nvmlDeviceGetCu*", "nvmlDeviceGetE*", "nvmlDeviceGetF*", "nvmlDeviceGetG*",
		"nvmlDeviceGetM*", "nvmlDeviceGetP*", "nvmlDeviceGetT*", "nvmlDeviceGetV*",
	}})
	r := inChild(t, nvmlstub.New(t, nvmlstub.TwoCards()).Env(dir)...)
	card := r.Snapshot.Cards[0]
	if card.UnifiedMemory || card.MemoryTotalBytes != nil || card.TemperatureCelsius != nil {
		t.Errorf("got %+v", card)
	}
	// Each field of a healthy card must be accounted for, by its JSON key.
	lib, _ := open(t, nvmlstub.TwoCards())
	data, err := json.Marshal(snapshot(t, lib).Cards[0])
	var fields map[string]json.RawMessage
	if err != nil || json.Unmarshal(data, &fields) != nil {
		t.Fatal(err)
	}
	fields["processes"], fields["clock_events"] = nil, nil
	for key := range fields {
		if why := card.WhyUnreadable(key); key != "index" && key != "uuid" && !strings.Contains(why, "has no nvml") {
			t.Errorf("%s is unreadable because %q", key, why)
		}
	}
	if got := r.Readings[0]; got.Watts != nil || got.CounterJoules != nil || !strings.Contains(got.Error, "nvmlDeviceGetPowerUsage") {
		t.Errorf("got %+v", got)
	}
}

func TestOlderDriver(t *testing.T) {
	dir := nvmlstub.Build(t, nvmlstub.Options{Omit: []string{
		"nvmlDeviceGetTemperatureV", "nvmlDeviceGetMemoryInfo_v2", "nvmlDeviceGetCurrentClocksEventReasons",
		"*Processes_v3", "nvmlDeviceGetFieldValues", "nvmlSystemGetProcessName",
	}})
	state := nvmlstub.TwoCards()
	state.Cards[0].ClockEvents = 0x4
	state.Cards[0].Processes = []nvmlstub.Process{{PID: 7, Bytes: gib}, {PID: 8, Bytes: gib}}
	r := inChild(t, nvmlstub.New(t, state).Env(dir)...)
	c := r.Snapshot.Cards[0]
	if *c.TemperatureCelsius != 35 || *c.MemoryUsedBytes != 2*gib+258*mib || len(c.ClockEvents) != 1 || *c.Processes[1].Bytes != gib || r.Readings[0].Watts == nil {
		t.Errorf("got %+v", r)
	}
	if len(c.Unreadable) != 1 || c.Unreadable[0].Field != "memory_reserved_bytes" {
		t.Errorf("unreadable: %+v", c.Unreadable)
	}
}

// Otherwise a stand-in's figures could be taken for the second library's.
func TestSecondLibraryIsRefused(t *testing.T) {
	unmarked := filepath.Join(nvmlstub.Build(t, nvmlstub.Options{Omit: []string{"benchrowSimulated"}}), nvmlstub.FileName)
	env := nvmlstub.New(t, nvmlstub.TwoCards()).Env(nvmlstub.Build(t, nvmlstub.Options{}))
	if r := inChild(t, append(env, childVariable+"="+unmarked)...); !strings.Contains(r.Second, "another NVML") || !r.Snapshot.Simulated {
		t.Errorf("got %+v", r)
	}
	env[0] = "LD_LIBRARY_PATH=" + filepath.Dir(unmarked)
	if r := inChild(t, env...); r.Snapshot.Simulated || len(r.Snapshot.Cards) != 2 {
		t.Errorf("without the mark: got %+v", r)
	}
}
