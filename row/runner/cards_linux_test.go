package runner_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// startWaiting starts a row with Wait, and returns once it waits.
func (r *rig) startWaiting() {
	r.Helper()
	var waiting atomic.Bool
	r.spec.Wait = true
	r.options.Progress = func(p runner.Progress) {
		if strings.HasPrefix(p.Step, "waiting for another row") {
			waiting.Store(true)
		}
	}
	r.start()
	fakeengine.Eventually(r, "the row waits", func() bool { return waiting.Load() || r.over() })
	if r.over() {
		r.Fatalf("the row did not wait: %+v", r.wait().Findings)
	}
}

func TestTwoRowsNeverShareACard(t *testing.T) {
	first, machine := parallel(t), newCards(t, 2)
	first.on(machine)
	gate := first.startUntil(fakeengine.Asked(1))
	next := func(cards ...runner.Card) *rig {
		r := newRig(t)
		r.on(machine)
		r.spec.Cards = cards
		return r
	}
	next("1", "0").run().Is(row.Refused, row.VerdictVoid).Has(row.CodeCardLocked, row.Error, "GPU 0", "--wait")
	if got := next().run().Is(row.Ended, row.VerdictValid); !slices.Equal(got.Residency.Cards, machine.uuids[1:]) {
		t.Errorf("with the first card taken, a row chose %v", got.Residency.Cards)
	}
	impatient := next("0")
	impatient.startWaiting()
	impatient.cancel()
	if <-impatient.done; !errors.Is(impatient.err, context.Canceled) {
		t.Errorf("interrupted while waiting: %v", impatient.err)
	}

	patient := next("0")
	patient.startWaiting()
	gate.Open()
	a, b := first.wait().Is(row.Ended, row.VerdictValid), patient.wait().Is(row.Ended, row.VerdictValid)
	if b.Started.Before(a.Ended) {
		t.Errorf("the second row started at %v, before the first ended at %v", b.Started, a.Ended)
	}
}

func TestRowsThatStartTogetherGetACardEach(t *testing.T) {
	t.Parallel()
	machine := newCards(t, 3)
	rigs := []*rig{newRig(t), newRig(t), newRig(t)}
	var gates []*fakeengine.Gate
	for _, r := range rigs {
		r.on(machine)
		gates = append(gates, r.gate(fakeengine.Asked(1)))
		r.start()
	}
	for i, r := range rigs {
		r.reach(gates[i])
	}
	var chosen []string
	for i, r := range rigs {
		gates[i].Open()
		chosen = append(chosen, r.wait().Is(row.Ended, row.VerdictValid).Residency.Cards...)
	}
	if slices.Sort(chosen); len(slices.Compact(chosen)) != 3 {
		t.Errorf("the rows chose %v", chosen)
	}
}

// attached makes a rig for a server that already runs, on the second of two cards.
func attached(t *testing.T) *rig {
	r := parallel(t)
	r.cards, r.script.GPUBytes = newCards(t, 2), 4*gib
	r.options.Driver = r.cards
	var pid int
	r.spec.URL, pid = fakeengine.Serve(t, r.spec.Model, r.script)
	r.cards.Hold(1, pid, 4*gib)
	r.cards.Put(0, residency.Process{PID: 1, Name: "miner", Kind: residency.Compute, Bytes: new(int64(gib))})
	r.cards.Update(0, func(c *residency.Card) { c.TemperatureCelsius = new(99) })
	return r
}

func TestIdentifiedServer(t *testing.T) {
	r := attached(t)
	r.spec.URL += "/v1/"
	r.spec.Require = []row.Requirement{row.RequireWhole}
	gate := r.startUntil(fakeengine.Asked(1))

	second := newRig(t)
	second.spec.URL, second.script, second.options.Driver = r.spec.URL, r.script, r.cards
	if got := second.run().Is(row.Refused, row.VerdictVoid).Has(row.CodeCardLocked, row.Error, r.cards.uuids[1]); len(got.Requests()) > 0 {
		t.Error("a second row sent requests to a card that the first holds")
	}
	gate.Open()
	got := r.wait().Is(row.Ended, row.VerdictValid).Has(row.CodeFenceOpen, row.Info).Lacks(row.CodeForeignProcess)
	if got.Residency.Verdict != residency.Whole || len(got.FencesHeld) > 0 || got.Prompts.Salt == "" {
		t.Errorf("residency %s, fences %v, salt %q", got.Residency.Verdict, got.FencesHeld, got.Prompts.Salt)
	}
}

func TestIdentifiedServerOnAnotherCardThanNamed(t *testing.T) {
	r := attached(t)
	r.spec.Cards = []runner.Card{"0"}
	r.run().Is(row.Refused, row.VerdictVoid).Has(row.CodeForeignProcess, row.Error, "miner")
	r.cards.Release(1)
	r.cards.Update(0, func(c *residency.Card) { c.TemperatureCelsius = new(30) })
	r.run().Is(row.Aborted, row.VerdictVoid).Has(row.CodeResidencyMismatch, row.Error)
}

func TestUnidentifiedServerHasNoCardOfThisMachine(t *testing.T) {
	for name, cards := range map[string][]runner.Card{"no card": nil, "a busy card": {"0"}, "an absent card": {"7"}} {
		t.Run(name, func(t *testing.T) {
			r := attached(t)
			r.script.Unidentified, r.spec.Cards, r.spec.Wait = true, cards, true
			r.options.Meters = []energy.Meter{energytest.NewMeter(energytest.Card(r.cards.uuids[1], energytest.Steady(100)))}
			got := r.run().Is(row.Ended, row.VerdictValid).Has(row.CodeResidencyUnknown, row.Warning, "no process on this machine")
			if got.Residency.Verdict != residency.Unknown || got.Energy.Status != row.Unavailable {
				t.Errorf("residency is %s, and energy %s", got.Residency.Verdict, got.Energy.Status)
			}
			got.Hides(r.cards.uuids...)
		})
	}
}

func TestServerThatDiesOrIsFenced(t *testing.T) {
	r := parallel(t)
	r.spec.URL, _ = fakeengine.Serve(t, r.spec.Model, fakeengine.Script{Die: fakeengine.Streaming(1)})
	r.spec.Require = []row.Requirement{row.RequireNetNS}
	r.run().Is(row.Refused, row.VerdictVoid).Has(row.CodeFenceOpen, row.Error, "Leave out --url")
	r.spec.Require = nil
	if got := r.run(); got.Verdict != row.VerdictVoid {
		t.Errorf("the row is %s", got.Verdict)
	} else {
		got.Has(row.CodeEngineFailed, row.Error, "cannot reach the server")
	}
}

func TestEnergyRequiredWithoutAMeter(t *testing.T) {
	r := parallel(t)
	r.spec.Require = []row.Requirement{row.RequireEnergy}
	got := r.run().Is(row.Ended, row.VerdictIncomplete).Has(row.CodeNoMeter, row.Error, "energy is required")
	if got.Groups[0].Verified != 3 {
		t.Errorf("the runs were lost with it: %+v", got.Groups[0])
	}
}
