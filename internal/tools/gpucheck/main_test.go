package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/test/nvmlstub"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/sandbox"
)

const asCommand = "GPUCHECK_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" || len(os.Args) > 1 && os.Args[1] == loadCommand {
		main()
	}
	os.Exit(m.Run())
}

// onStandIns runs the command against stand-ins for NVML, CUDA and nvidia-smi,
// in the real sandbox.
func onStandIns(t *testing.T, cards int, args ...string) (output string, status int, tr trace) {
	t.Helper()
	dir := nvmlstub.Build(t, nvmlstub.Options{})
	if out, err := exec.Command(testenv.Tool(t, "gcc"), "-shared", "-fPIC", "-o", filepath.Join(dir, "libcuda.so.1"), "testdata/cuda.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	state := nvmlstub.TwoCards()
	state.Cards = state.Cards[:cards]
	machine, temp := nvmlstub.New(t, state), t.TempDir()
	path := strings.Join([]string{filepath.Join(testenv.Root(), "internal/tools/gpucheck/testdata"), filepath.Dir(testenv.Tool(t, "bwrap")), os.Getenv("PATH")}, ":")
	file := filepath.Join(t.TempDir(), "trace.json")

	var out strings.Builder
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"-trace", file, "-ramp-up", "0s", "-window", "5.2s", "-per-rate", "1ms"}, args...)...)
	cmd.Env = append(machine.Env(dir), asCommand+"=1", "TMPDIR="+temp, "PATH="+path)
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() { _ = cmd.Wait(); close(done) }()
	for pause(t.Context(), done, 20*time.Millisecond) == nil {
		requests, _ := filepath.Glob(filepath.Join(temp, "*", "hold-*"))
		for _, request := range requests {
			bytes, err := strconv.ParseInt(strings.TrimPrefix(filepath.Base(request), "hold-"), 10, 64)
			machine.Update(func(s *nvmlstub.State) {
				s.Cards[0].Samples, s.Cards[0].Processes = true, []nvmlstub.Process{{Match: loadCommand + " " + temp, Bytes: bytes, Busy: 99}}
			})
			if err != nil || os.Remove(request) != nil {
				t.Fatalf("cannot answer %s", request)
			}
		}
	}
	if data, err := os.ReadFile(file); err == nil {
		if err := json.Unmarshal(data, &tr); err != nil {
			t.Fatal(err)
		}
		if text := string(data); len(data) > 40<<10 || strings.Contains(text, "57a9d1") || strings.Contains(text, os.TempDir()+"/") || strings.Contains(text, "gpucheck.test") {
			t.Errorf("the trace is large, or tells of this machine: %s", text)
		}
	}
	return out.String(), cmd.ProcessState.ExitCode(), tr
}

func TestPassesOnStandIns(t *testing.T) {
	t.Parallel()
	out, status, tr := onStandIns(t, 1)
	t.Log(out)
	if status != 0 || len(tr.Checks) != 8 || len(tr.Rates) != len(sweptRates) || !tr.Simulated || !strings.Contains(out, "SIMULATED") {
		t.Fatalf("exit %d with %d checks", status, len(tr.Checks))
	}
	if diff := cmp.Diff(tr.Checks, tr.replay()); diff != "" {
		t.Error(diff)
	}
}

// A trace that a user sends goes into testdata/traces.
func TestKeptTracesReplayAsTheyWereJudged(t *testing.T) {
	files, _ := filepath.Glob("testdata/traces/*.json")
	if len(files) == 0 {
		t.Fatal("there is no trace")
	}
	for _, file := range files {
		tr, err := readTrace(file)
		testenv.Check(t, err)
		for i, c := range tr.replay() {
			if c.Passed != tr.Checks[i].Passed {
				t.Errorf("%s: %+v is now %+v", file, tr.Checks[i], c)
			}
		}
	}
}

func TestMessagesAreRedacted(t *testing.T) {
	file := filepath.Join(t.TempDir(), "trace.json")
	testenv.Check(t, (&trace{Checks: []check{{Detail: `"my game" (pid 7) at /home/me/x and '/data/y' cannot open /dev/nvidia0`}}}).write(file))
	if tr, err := readTrace(file); err != nil || tr.Checks[0].Detail != `[redacted] at [redacted] and '[redacted] cannot open /dev/nvidia0` {
		t.Errorf("%+v, %v", tr, err)
	}
}

func TestFailureKeepsTheTrace(t *testing.T) {
	t.Parallel()
	out, status, tr := onStandIns(t, 2, "-mib", "99999")
	if status != 1 || len(tr.Context.Cards) != 2 || !strings.Contains(out, "lists 1 cards, and NVML 2") || !strings.Contains(out, "cuMemAlloc_v2 failed with CUDA error 2") {
		t.Errorf("exit %d:\n%s", status, out)
	}
}

func TestNoGPU(t *testing.T) {
	t.Parallel()
	if out, status, tr := onStandIns(t, 0); status != 1 || !strings.Contains(out, "no GPU to check") || tr.Card != "" {
		t.Errorf("exit %d:\n%s", status, out)
	}
}

func TestEachCheckCanFail(t *testing.T) {
	d := residencytest.New(residencytest.Card(0, 24<<30))
	holding := func(mebibytes int64) residency.Snapshot {
		d.Hold(0, 7, mebibytes<<20)
		return residency.Read(t.Context(), d)
	}
	tr := &trace{Card: residencytest.UUID(0), PIDs: []int{7}, AllocatedBytes: 2 << 30, Context: holding(900), Allocated: holding(2500)}
	tr.Load.Method, tr.Load.Joules, tr.Load.IntegratedJoules = energy.Counter, new(1000.0), new(1060.0)
	tr.Rates = []rate{{Hertz: 0.5, Seconds: 8, CounterJoules: 8 * 301, Watts: 351}}
	for _, c := range []check{checkRates(tr), checkActivity(tr), checkContext(tr), checkAttribution(tr), checkEnergy(tr), checkSandbox([]sandbox.Proof{{Fence: sandbox.NetNS}})} {
		if c.Passed {
			t.Errorf("passed: %+v", c)
		}
	}
}

func TestColumnAgrees(t *testing.T) {
	for _, tc := range []struct {
		c             column
		later, theirs string
		want          bool
	}{
		{column{"power.limit", "420", 0.01}, "420", "420.00", true},
		{column{"power.limit", "420", 0.01}, "420", "600.00", false},
		{column{"clocks.sm", "200", 100}, "1700", "900", true},
		{column{"memory.total", "", 1}, "", "[N/A]", true},
		{column{"memory.total", "", 1}, "", "24576", false},
		{column{"memory.total", "0", 1}, "0", "[N/A]", false},
		{column{eventsColumn, "[power_cap]", 0}, "[]", "0x0000000000000004", true},
		{column{eventsColumn, "[power_cap]", 0}, "[]", "0x0000000000000020", false},
	} {
		if got := tc.c.agrees(tc.theirs, tc.later); got != tc.want {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
}
