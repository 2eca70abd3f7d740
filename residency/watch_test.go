package residency_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/residency"
)

// app is a process with both kinds of context. A negative share is one that the driver does not give.
func app(pid int, name string, bytes int64, busy int) change {
	p := residency.Process{PID: pid, Name: name, Kind: residency.Compute, Draws: name != "python", Bytes: &bytes}
	if busy >= 0 {
		p.BusyPercent = &busy
	}
	return put(0, p)
}

func utilization(percent, mhz int) change {
	return update(0, func(c *residency.Card) {
		c.UtilizationPercent, c.SMClockMHz, c.PowerDrawWatts = &percent, &mhz, new(20+3*float64(percent*mhz)/2100)
	})
}

var wsl = update(0, func(c *residency.Card) { c.Unlisted = residency.OnWindows })

func TestBusyIsWhatNeighboursDo(t *testing.T) {
	sizeless := put(0, residency.Process{PID: 5, Name: "Xwayland", Kind: residency.Graphics})
	container := update(0, func(c *residency.Card) { c.Unlisted = residency.OutsideContainer })
	for _, c := range []struct {
		name, want string
		s          residency.Snapshot
	}{
		{"GNOME", "", machine(app(1, "nautilus", 54*mib, -1), app(2, "ptyxis", 60*mib, -1), utilization(4, 2100))},
		{"a video at idle clocks", "", machine(app(1, "chromium", 900*mib, 45), utilization(65, 210))},
		{"the same, unmeasured", "", machine(app(1, "chromium", 900*mib, -1), utilization(65, 210))},
		{"a paused game", "", machine(app(1, "game", 12*gib, 0))},
		{"a bare context", "", machine(app(1, "python", 160*mib, -1))},
		{"a larger one, known to rest", "", machine(app(1, "python", 450*mib, 0))},
		{"Windows' desktop", "", machine(wsl, sizeless, unlisted(0, 8640*mib))},
		{"a card stuck at 100% with nothing on it", "", machine(utilization(100, 2100))},
		{"a game", `"game" (pid 1) with 12.00 GiB (it took 90%`, machine(app(1, "game", 12*gib, 90), utilization(90, 2100))},
		{"a game, unmeasured", `used by "game" (pid 2) with 3.00 GiB (the GPU was 90% busy`, machine(app(1, "ptyxis", 60*mib, -1), app(2, "game", 3*gib, -1), utilization(90, 2100))},
		{"a miner with a compositor's name", "Xorg", machine(app(1, "Xorg", 100*mib, 99), utilization(99, 2100))},
		{"a small computation", "python", machine(app(1, "python", 160*mib, 5))},
		{"a model that waits", "python", machine(app(1, "python", 5*gib, 0))},
		{"a game on Windows", "Task Manager", machine(wsl, unlisted(0, 4*gib), utilization(95, 2100))},
		{"a card that Windows fills", "Task Manager", machine(wsl, sizeless, unlisted(0, 21000*mib))},
		{"a tenant behind a sizeless process", "cannot be seen", machine(sizeless, unlisted(0, 21000*mib))},
		{"a tenant outside", "--pid=host", machine(container, unlisted(0, 2*gib), utilization(95, 2100))},
	} {
		_, err := residency.Choose(c.s, selection{Cards: list("0")})
		if _, busy := errors.AsType[*residency.BusyError](err); busy != (c.want != "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

func TestWatch(t *testing.T) {
	type step struct {
		rests   bool
		want    string // who competes, and since which second
		changes []change
	}
	serving := func(want string, changes ...change) step {
		return step{false, want, append(changes, utilization(100, 2100))}
	}
	resting := func(want string, percent int, changes ...change) step {
		return step{true, want, append(changes, utilization(percent, 2100))}
	}
	model, shell := hold(0, engine, 4*gib), app(1, "ptyxis", 60*mib, -1)
	hidden := func(bytes int64) change { return unlisted(0, bytes) }
	for name, steps := range map[string][]step{
		"a window opens": {resting("", 0, model), serving("", model, shell), serving("", model, shell, app(2, "nautilus", 54*mib, 25)), serving("", model, app(2, "nautilus", 54*mib, 1))},
		"a game, measured": {resting("", 0, model, app(2, "game", 6*gib, 0)), serving("", model, app(2, "game", 6*gib, 0)),
			serving("2@10", model, app(2, "game", 6*gib, 60)), serving("", model, app(2, "game", 6*gib, 0))},
		"a game arrives": {resting("", 0, model, shell), serving("", model, shell), serving("2@10", model, shell, app(2, "game", 6*gib, -1)),
			resting("2@10", 90, model, shell, app(2, "game", 6*gib, -1)), serving("", model, shell)},
		"a paused game resumes": {resting("", 0, model, desktop(0)), resting("", 0, model, desktop(0)), serving("", model, desktop(0)),
			resting("300@10", 90, model, desktop(0)), serving("300@10", model, desktop(0)), resting("", 0, model, desktop(0))},
		"an unseen tenant": {resting("", 0, model), serving("", model, hidden(100*mib)), serving("", model, hidden(500*mib)), serving("0@10", model, hidden(12*gib)), serving("", model)},
		"a small newcomer": {resting("", 0, model), serving("2@0", model, app(2, "python", 160*mib, -1)), resting("", 0, model, app(2, "python", 160*mib, -1))},
		"the engine's own memory under WSL2": {serving("", wsl, hidden(3*gib)), serving("", wsl, hidden(12*gib)), resting("", 0, wsl, hidden(12*gib)),
			serving("", wsl, hidden(14*gib)), resting("", 3, wsl, hidden(14*gib)), resting("0@40", 97, wsl, hidden(14*gib))},
		"a context that holds the card at 100%": {{true, "", []change{model, shell, update(0, func(c *residency.Card) { c.UtilizationPercent = new(100) })}}},
	} {
		var w residency.Watch
		w.Loading()
		for i, s := range steps {
			stage, got := residency.Serving, ""
			if s.rests {
				stage = residency.Resting
			}
			for _, f := range w.See(machine(s.changes...), list(card0), []int{engine}, stage, time.Duration(i)*10*time.Second) {
				if f.Competes() {
					got += fmt.Sprintf("%d@%.0f", f.PID, f.Since.Seconds())
				}
			}
			if got != s.want {
				t.Errorf("%s, reading %d: got %q, want %q", name, i, got, s.want)
			}
		}
	}
}

func TestWhatCanBeKnownOfResidency(t *testing.T) {
	unified := update(0, func(c *residency.Card) { c.UnifiedMemory, c.MemoryUsedBytes = true, nil })
	for _, c := range []struct {
		name          string
		s             residency.Snapshot
		first, latest residency.Verdict
		reason        string
	}{
		{"GB10", machine(hold(0, engine, 19135*mib), unified), residency.Unknown, residency.Whole, "engine agrees"},
		{"GB10, in part", machine(hold(0, engine, 5*gib), unified), residency.Unknown, residency.Partial, "50%"},
		{"a card only opened", machine(hold(0, engine, 11*gib), hold(1, engine, 4*mib)), residency.Partial, residency.Whole, "engine agrees"},
		{"WSL2", machine(wsl, unlisted(0, 13*gib)), residency.Unknown, residency.Unknown, "WSL2"},
		{"WSL2, spilled", machine(wsl, unlisted(0, 7*gib)), residency.Partial, residency.Partial, "only 7.00 GiB"},
	} {
		e := residency.Evidence{After: c.s, PIDs: []int{engine}, Cards: list(card0), ExpectedBytes: 10 * gib, Claim: residency.Claim{Verdict: residency.Whole}}
		first, j := residency.Rules(1).Judge(e), residency.Judge(e)
		if first.Verdict != c.first || j.Verdict != c.latest || !strings.Contains(j.Reason, c.reason) || strings.Contains(j.Reason, "docker") {
			t.Errorf("%s: %s at first, and now %s: %s", c.name, first.Verdict, j.Verdict, j.Reason)
		}
	}
	if r := residency.Released(machine(unified), machine(unified), list(card0), []int{engine}); r.State != residency.ReleaseFreed {
		t.Errorf("unified memory: %+v", r)
	}
}
