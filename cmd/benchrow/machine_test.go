//go:build linux

package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/row/machine"
)

func TestMeterPassesOnStreamsAndExitCode(t *testing.T) {
	child := []string{"--", "sh", "-c", `cat; echo "[$0][$1]"; exit 7`, "", "--json"}
	code, stdout, _ := runWithInput(t, "in", append([]string{"meter"}, child...)...)
	if code != 7 || !strings.HasPrefix(stdout, "in[][--json]\n") || !strings.Contains(stdout, "no UPS was named") {
		t.Errorf("exit %d: %s", code, stdout)
	}

	code, stdout, stderr := runWithInput(t, "in", append([]string{"meter", "--json"}, child...)...)
	var m machine.Measurement
	if err := json.Unmarshal([]byte(stdout), &m); err != nil || code != 7 || m.ExitCode != 7 || stderr != "in[][--json]\n" || m.Meters[2].Status != energy.Unavailable {
		t.Errorf("exit %d, %v: %s%s", code, err, stdout, stderr)
	}

	for _, args := range [][]string{{"meter"}, {"meter", "--", "/no/such/program"}, {"meter", "--cards", "99", "--", "echo", "ran"}} {
		if code, stdout, stderr := runWithInput(t, "", args...); code != command.BadInput || stdout != "" || stderr == "" {
			t.Errorf("%v: exit %d, %q, %q", args, code, stdout, stderr)
		}
	}
}

func TestMeterPrintsOnlyWhatIsVerified(t *testing.T) {
	short := energy.Figures{Status: energy.Withheld, PeakWatts: new(77.0), Faults: []energy.Fault{{Code: energy.WindowShort, Source: "b", Message: "too short"}}}
	verified := energy.Figures{Status: energy.Verified, Method: energy.Counter, Joules: new(2000.0), MeanWatts: new(200.0), PeakWatts: new(210.0)}
	var out strings.Builder
	printMeasurement(&out, &machine.Measurement{Seconds: 10, Simulated: true, Meters: []machine.Total{
		{Kind: energy.Card, Figures: short, Sources: []machine.Source{{ID: "a", Figures: verified}, {ID: "b", Figures: short}}},
	}})
	text := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"GPU a verified 2000 200.0 210.0 counter", "GPU total withheld - - - -", "GPU b: window-short: too short", "SIMULATED"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, out.String())
		}
	}
}

func TestDoctorExitsZeroOnABareMachine(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if code, stdout, _ := runWithInput(t, "", "doctor"); code != 0 || !strings.Contains(stdout, "cure: Install git") {
		t.Errorf("exit %d: %s", code, stdout)
	}
	code, stdout, _ := runWithInput(t, "", "doctor", "--json")
	var checkup machine.Checkup
	if err := json.Unmarshal([]byte(stdout), &checkup); err != nil || code != 0 || checkup.Checks[0].Name != "netns" || checkup.Checks[0].State != machine.Missing {
		t.Errorf("exit %d, %v: %s", code, err, stdout)
	}
}
