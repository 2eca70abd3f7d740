package residency_test

import (
	"encoding/json"
	"errors"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
)

func TestJudge(t *testing.T) {
	const (
		whole, partial, cpu, unknown = residency.Whole, residency.Partial, residency.CPU, residency.Unknown
		unasked                      = residency.Verdict("")
	)
	twice := update(0, func(c *residency.Card) { c.Processes = append(c.Processes, c.Processes[0]) })
	noList := update(0, func(c *residency.Card) {
		c.Unreadable = []residency.Unreadable{{Field: residency.FieldProcesses, Reason: "permission denied"}}
	})
	for _, tc := range []struct {
		name        string
		after       residency.Snapshot
		claim, want residency.Verdict
		reason      string
	}{
		{"both agree", machine(hold(0, engine, 11*gib)), whole, whole, "110%"},
		{"exactly the share", machine(hold(0, engine, 9*gib)), whole, whole, "90%"},
		{"a byte short", machine(hold(0, engine, 9*gib-1)), whole, partial, "whole needs 90%"},
		{"plain pids", machine(hold(0, engine, 10*gib)), unasked, whole, ""},
		{"plain pids, half", machine(hold(0, engine, 5*gib)), unasked, partial, ""},
		{"plain pids, nothing", machine(desktop(0)), unasked, cpu, ""},
		{"plain pids, a context", machine(hold(0, engine, 400*mib)), unasked, cpu, "context"},
		{"engine silent", machine(hold(0, engine, 11*gib)), unknown, unknown, "no evidence"},
		{"engine silent, driver short", machine(hold(0, engine, 5*gib)), unknown, partial, ""},
		{"claim of a later version", machine(hold(0, engine, 11*gib)), "mostly", unknown, ""},
		{"claim with no growth", machine(), whole, unknown, "hold nothing"},
		{"claim with only a context", machine(hold(0, engine, 400*mib)), whole, cpu, "context"},
		{"a stranger's growth", machine(hold(0, stranger, 11*gib), hold(0, engine, 2*gib)), whole, partial, ""},
		{"listed twice", machine(hold(0, engine, 5*gib), twice), whole, partial, "50%"},
		{"engine admits partial", machine(hold(0, engine, 11*gib)), partial, partial, ""},
		{"CPU with a context", machine(hold(0, engine, 1200*mib)), cpu, cpu, "context"},
		{"CPU beside a stranger", machine(hold(0, stranger, 11*gib)), cpu, cpu, ""},
		{"CPU contradicted", machine(hold(0, engine, 11*gib)), cpu, unknown, "yet"},
		{"wrong GPU", machine(hold(1, engine, 11*gib)), whole, partial, "11.00 GiB on GPU 1"},
		{"unreadable memory", machine(put(0, residency.Process{PID: engine, Kind: residency.Compute})), whole, unknown, "does not say"},
		{"zero memory", machine(hold(0, engine, 0), unlisted(0, 11*gib)), unasked, unknown, "does not say"},
		{"unreadable list", machine(noList), unasked, unknown, "permission denied"},
		{"unified", machine(hold(0, engine, 11*gib), update(0, func(c *residency.Card) { c.UnifiedMemory = true })), whole, whole, "110%"},
		{"unified, and not listed", machine(update(0, func(c *residency.Card) { c.UnifiedMemory = true })), whole, unknown, "unified"},
		{"container, host pids", machine(fromHost(0, 11*gib)), whole, unknown, "--pid=host"},
		{"container, no pids", machine(unlisted(0, 11*gib)), unasked, unknown, "no listed owner"},
		{"no GPU, CPU", noGPU, cpu, cpu, "no driver"},
		{"no GPU, whole", noGPU, whole, unknown, "no driver"},
		{"no GPU, partial", noGPU, partial, partial, "no driver"},
		{"no GPU, no claim", noGPU, unasked, unknown, "no driver"},
		{"could not ask, CPU", notAsked, cpu, unknown, "no cgo"},
		{"never read, CPU", residency.Snapshot{}, cpu, unknown, "not read"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e := residency.Evidence{After: tc.after, PIDs: []int{engine}, Cards: []string{card0}, ExpectedBytes: 10 * gib, Claim: residency.Claim{Verdict: tc.claim}}
			// A server that already ran has the model in both snapshots.
			for _, e.Before = range []residency.Snapshot{machine(), tc.after, {}} {
				if j := residency.Judge(e); j.Verdict != tc.want || !strings.Contains(j.Reason, tc.reason) {
					t.Errorf("got %s: %s", j.Verdict, j.Reason)
				}
			}
		})
	}
}

// The figures are those of a published row, whose rule allowed one card.
func TestSpreadNeedsBothCardsAllowed(t *testing.T) {
	e := residency.Evidence{
		Before: machine(), After: machine(hold(0, engine, 4376*mib), hold(1, engine, 1214*mib), unlisted(1, 10*mib)),
		PIDs: []int{99, engine}, Cards: []string{card0, card1}, ExpectedBytes: 4_109_865_192,
		Claim: residency.Claim{Verdict: residency.Whole, GPUBytes: new(int64(4898559097)), TotalBytes: new(int64(4898559097))},
	}
	j := residency.Judge(e)
	if j.Verdict != residency.Whole || j.Mismatch != "" || *j.OwnBytes != 5590*mib || *j.Cards[1].OwnBytes != 1214*mib || *j.Cards[1].BoardGrowthBytes != 1224*mib {
		t.Errorf("spread: %+v", j)
	}
	e.Cards = e.Cards[:1]
	if j := residency.Judge(e); j.Verdict == residency.Whole || !strings.Contains(j.Mismatch, "1.19 GiB on GPU 1") || j.Cards[1].Allowed {
		t.Errorf("one card: %+v", j)
	}
}

func TestJudgeNeedsItsInputs(t *testing.T) {
	for name, spoil := range map[string]func(*residency.Evidence){
		"no pids":          func(e *residency.Evidence) { e.PIDs = nil },
		"no size":          func(e *residency.Evidence) { e.ExpectedBytes = 0 },
		"card gone":        func(e *residency.Evidence) { e.Cards = []string{card0, "GPU-gone"} },
		"stricter share":   func(e *residency.Evidence) { e.ExpectedBytes, e.LeastShare = 420*mib, 1 },
		"tiny, no claim":   func(e *residency.Evidence) { e.Claim = residency.Claim{} },
		"claim's own sums": func(e *residency.Evidence) { e.Claim.GPUBytes, e.Claim.TotalBytes = new(int64(9)), new(int64(10)) },
	} {
		e := residency.Evidence{After: machine(hold(0, engine, 400*mib)), PIDs: []int{engine}, ExpectedBytes: mib, Claim: residency.Claim{Verdict: residency.Whole}}
		if j := residency.Judge(e); j.Verdict != residency.Whole {
			t.Fatalf("unspoilt: %+v", j)
		}
		spoil(&e)
		if j := residency.Judge(e); j.Verdict == residency.Whole {
			t.Errorf("%s: %+v", name, j)
		}
	}
}

func TestJudgePIDsWithFailingDriver(t *testing.T) {
	d := residencytest.New(residencytest.Card(0, 24*gib))
	d.Fail(errors.New("card lost"))
	if j := residency.JudgePIDs(t.Context(), d, gib, engine); j.Verdict != residency.Unknown || j.Reason != "card lost" || j.OwnBytes != nil || !j.Simulated {
		t.Errorf("got %+v", j)
	}
}

// The seed is fixed unless -rapid.seed is given.
func init() { _ = flag.Set("rapid.seed", "1") }

func TestWholeIsNeverUnearned(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		amount := rapid.SampledFrom([]int64{0, 300 * mib, 4 * gib, 9 * gib, 12 * gib})
		own, stray := amount.Draw(t, "own"), amount.Draw(t, "stray")
		changes := []change{hold(0, stranger, amount.Draw(t, "foreign")), unlisted(0, amount.Draw(t, "unlisted"))}
		for card, bytes := range []int64{own, stray} {
			if bytes > 0 {
				changes = append(changes, hold(card, engine, bytes))
			}
		}
		claim := rapid.SampledFrom([]residency.Verdict{"", residency.Whole, residency.Partial, residency.CPU, residency.Unknown}).Draw(t, "claim")
		j := residency.Judge(residency.Evidence{
			Before: machine(), After: machine(changes...), PIDs: []int{engine}, Cards: []string{card0},
			ExpectedBytes: 10 * gib, Claim: residency.Claim{Verdict: claim},
		})
		earned := own >= 9*gib && stray == 0 && (claim == "" || claim == residency.Whole)
		if _, err := json.Marshal(j); err != nil || (j.Verdict == residency.Whole) != earned || (j.Mismatch != "") != (stray > 0) {
			t.Fatalf("got %+v, %v", j, err)
		}
	})
}

func TestReleased(t *testing.T) {
	for _, tc := range []struct {
		name          string
		before, after residency.Snapshot
		want          residency.ReleaseState
	}{
		{"clean", machine(), machine(unlisted(0, 10*mib)), residency.ReleaseFreed},
		{"loaded before", machine(hold(0, engine, 5*gib)), machine(), residency.ReleaseFreed},
		{"a stranger came", machine(), machine(hold(0, stranger, 5*gib)), residency.ReleaseFreed},
		{"another card grew", machine(), machine(unlisted(1, 5*gib)), residency.ReleaseFreed},
		{"still held", machine(), machine(hold(1, engine, gib)), residency.ReleaseHeld},
		{"still listed", machine(), machine(put(0, residency.Process{PID: engine})), residency.ReleaseHeld},
		{"leaked", machine(), machine(unlisted(0, 5*gib)), residency.ReleaseUnknown},
		{"container", machine(), machine(fromHost(0, 5*gib)), residency.ReleaseUnknown},
		{"container, never unloaded", machine(fromHost(0, 5*gib)), machine(fromHost(0, 5*gib)), residency.ReleaseUnknown},
		{"no baseline", residency.Snapshot{}, machine(), residency.ReleaseUnknown},
		{"cards vanished", machine(), noGPU, residency.ReleaseUnknown},
		{"could not ask", notAsked, notAsked, residency.ReleaseUnknown},
		{"no GPU", noGPU, noGPU, residency.ReleaseNoGPU},
	} {
		if got := residency.Released(tc.before, tc.after, []string{card0}, []int{engine}); got.State != tc.want || got.Reason == "" {
			t.Errorf("%s: got %+v", tc.name, got)
		}
	}
	if got := residency.Released(machine(), machine(hold(0, engine, gib)), nil, nil); got.State != residency.ReleaseUnknown {
		t.Errorf("pids not known: got %+v", got)
	}
}
