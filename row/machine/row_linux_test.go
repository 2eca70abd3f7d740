package machine_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

const gib = 1 << 30

func TestMain(m *testing.M) {
	fakeengine.Enter()
	os.Setenv("PATH", filepath.Join(testenv.Root(), "bin")+":"+os.Getenv("PATH"))
	os.Exit(m.Run())
}

// maker is a made-up vendor, whose cards draw 200 W and are selected by index in NAME_CARDS.
type maker struct {
	machine.Vendor
	driver *residencytest.Driver
	uuids  []string
}

func newMaker(t *testing.T, name string, count int) *maker {
	m, variable := &maker{}, strings.ToUpper(name)+"_CARDS"
	var cards []residency.Card
	for i := range count {
		card := residencytest.Card(i, 24*gib)
		card.UUID = name + "-" + fakeengine.UUID(t)
		cards, m.uuids = append(cards, card), append(m.uuids, card.UUID)
	}
	m.driver = residencytest.New(cards...)
	meter := func(uuids ...string) energy.Meter {
		var sensors []energytest.Sensor
		for _, uuid := range uuids {
			sensors = append(sensors, counting(uuid, energy.Card, 200))
		}
		return energytest.NewMeter(sensors...)
	}
	m.Vendor = machine.Vendor{
		Name: name, Variables: []string{variable},
		Open: func() machine.Driver { return machine.Driver{Cards: m.driver, Meter: meter, CardsCure: "Buy one."} },
		Select: func(cards []machine.Device) map[string]string {
			if len(cards) == 0 {
				return nil
			}
			return map[string]string{variable: fmt.Sprint(cards[0].Ordinal)}
		},
	}
	return m
}

func counting(id string, kind energy.Kind, watts float64) energytest.Sensor {
	sensor := energytest.Card(id, energytest.Steady(watts))
	sensor.Source.Kind, sensor.Source.Refresh, sensor.Source.Interval = kind, time.Millisecond, 50*time.Millisecond
	return sensor
}

// clamp is a made-up meter, which reads 320 W on the desk.
func clamp() machine.MeterKind {
	return machine.MeterKind{
		Name: "clamp", Measures: energy.Box, Unnamed: "no clamp was named",
		Open: func(_ context.Context, address string) (energy.Meter, error) {
			if address != "desk" {
				return nil, errors.New("there is no clamp on the " + address)
			}
			return energytest.NewMeter(counting("clamp", energy.Box, 320)), nil
		},
		Cure: func(string, error) string { return "Put it on the desk." },
	}
}

// arm prefers the last card of the machine, and loads onto the one that is chosen.
type arm struct {
	fakeengine.Engine
	maker  *maker
	chosen []machine.Device
}

func (a *arm) Defaults(_ context.Context, spec runner.Spec, all []machine.Device) (runner.Spec, error) {
	spec.Cards = []runner.Card{runner.Card(all[len(all)-1].UUID)}
	return spec, nil
}

func (a *arm) Plan(ctx context.Context, setup *runner.Setup) (*runner.Plan, error) {
	if a.chosen = setup.Devices; !slices.Equal(setup.Cards, machine.UUIDs(a.chosen)) { //nolint:staticcheck // released arms read it
		return nil, errors.New("the two lists of cards differ")
	}
	return a.Engine.Plan(ctx, setup)
}

func (a *arm) Ready(ctx context.Context, server *runner.Server) error {
	err := a.Engine.Ready(ctx, server)
	if err == nil {
		a.maker.driver.Hold(a.chosen[0].Ordinal, server.PIDs()[0], a.Script.GPUBytes)
	}
	return err
}

func (a *arm) Unload(ctx context.Context, server *runner.Server) error {
	a.maker.driver.Release(server.PIDs()[0])
	return a.Engine.Unload(ctx, server)
}

func TestRowOnAMadeUpVendorAndMeter(t *testing.T) {
	testenv.Tool(t, "bwrap")
	idle, acme := newMaker(t, "idle", 1), newMaker(t, "acme", 2)
	options := runner.Options{Command: []string{"fake-row"}, Machine: machine.Options{
		Vendors: []machine.Vendor{idle.Vendor, acme.Vendor}, Meters: []machine.MeterKind{clamp()}, Addresses: map[string]string{"clamp": "desk"},
	}}
	engine := &arm{maker: acme}
	engine.Script = fakeengine.Script{GPUBytes: 4 * gib, Pace: 4 * time.Millisecond, Delay: 30 * time.Millisecond}
	spec := runner.Spec{
		Model: fakeengine.Model(t, t.TempDir()), Out: filepath.Join(t.TempDir(), "row"), Depths: []int{128}, Repeats: 2, MaxTokens: 16,
		Require: []row.Requirement{row.RequireWhole, row.RequireEnergy}, Thresholds: fakeengine.Thresholds(),
	}
	// A busy machine polls late.
	rules := &spec.Thresholds.Energy
	rules.LeastSeconds, rules.LeastRefreshes, rules.LeastSamples, rules.DoubtShare, rules.GapSeconds, rules.StallSeconds = 0.5, 1, 2, 0.5, 10, 10
	if _, err := runner.Run(t.Context(), engine, spec, options); err != nil {
		t.Fatal(err)
	}

	got := fakeengine.Verified(t, spec.Out).Is(row.Ended, row.VerdictValid)
	if got.Residency.Verdict != residency.Whole || !slices.Equal(got.Energy.Cards, acme.uuids[1:]) || engine.chosen[0].Vendor != "acme" {
		t.Errorf("residency is %s on %v, and the arm was given %+v", got.Residency.Verdict, got.Energy.Cards, engine.chosen)
	}
	for watts, costs := range map[float64]*row.Costs{200: &got.Energy.Costs, 320: got.Energy.Box} {
		if v, _ := costs.IdleResident.Get(); math.Abs(v-watts) > 0.15*watts || costs.PerOutputToken.Status != row.Verified {
			t.Errorf("a draw of %g W gave %s, and %s", watts, costs.IdleResident, costs.PerOutputToken.Figure)
		}
	}
	if env := strings.Join(got.Journal[1].Plan.Env, " "); !strings.Contains(env, "ACME_CARDS=1") || strings.Contains(env, "IDLE_CARDS") || strings.Contains(env, "CUDA") {
		t.Errorf("the engine got %s", env)
	}

	spec.Out, spec.Env = "", map[string]string{"ACME_CARDS": "0"}
	if _, err := runner.DryRun(t.Context(), engine, spec, options); err == nil || !strings.Contains(err.Error(), "ACME_CARDS cannot be set") {
		t.Errorf("a spec that selects cards by itself: %v", err)
	}
}

func TestChoosingAmongVendors(t *testing.T) {
	none, first, second := newMaker(t, "none", 0), newMaker(t, "first", 1), newMaker(t, "second", 2)
	m := machine.Open(machine.Options{Vendors: []machine.Vendor{none.Vendor, first.Vendor, second.Vendor}})
	defer m.Close()
	choose := func(names ...string) string {
		chosen, err := m.Choose(t.Context(), residency.Selection{Cards: names})
		return fmt.Sprint(machine.UUIDs(chosen), err)
	}
	expect := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if s := residency.Read(t.Context(), m); len(s.Cards) != 3 || s.Unavailable != "" {
		t.Errorf("%+v", s)
	}
	expect(choose(), "["+first.uuids[0]+" "+second.uuids[0]+"] <nil>")
	expect(choose("2"), "["+second.uuids[1]+"] <nil>")
	expect(choose("3"), "[] no such GPU")
	t.Setenv("SECOND_CARDS", "1")
	expect(choose(second.uuids[0]), `SECOND_CARDS="1" grants`)
	expect(choose(), "["+second.uuids[1]+"] <nil>")
	expect(choose("1"), "["+second.uuids[1]+"] <nil>")
	expect(fmt.Sprint(m.Environment(nil)), "map[SECOND_CARDS:1]")
	first.driver.Hold(0, 1, gib)
	expect(choose("0"), "[] GPU 0 (Simulated GPU) is busy")
	second.driver.Fail(errors.New("fell off the bus"))
	if s := residency.Read(t.Context(), m); !s.Failed {
		t.Errorf("a driver's failure is hidden by another's cards: %+v", s)
	}
}

func TestDoctorOnAMadeUpVendorAndMeter(t *testing.T) {
	for want, c := range map[string]struct {
		cards   int
		address string
	}{
		"cards ok 0: Simulated GPU (driver 0.0-simulated) |clamp ok clamp |":                                     {1, "desk"},
		"cards missing the simulated machine has no GPU Buy one.|clamp unknown no clamp was named Put it on the": {0, ""},
		"|clamp missing there is no clamp on the wall Put it on the desk.|":                                      {0, "wall"},
	} {
		got := ""
		for _, check := range machine.Examine(t.Context(), machine.Options{
			Vendors: []machine.Vendor{newMaker(t, "acme", c.cards).Vendor}, Meters: []machine.MeterKind{clamp()}, Addresses: map[string]string{"clamp": c.address},
		}).Checks {
			if check.Name == "cards" || check.Name == "clamp" {
				got += fmt.Sprintf("%s %s %s %s|", check.Name, check.State, check.Detail, check.Cure)
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
