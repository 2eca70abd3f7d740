package machine_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/energytest"
	"github.com/benchrow/benchrow/internal/test/drmtest"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

// desk is a made-up machine with cards from the samples, after any NVIDIA cards, which idle at 12 W.
type desk struct {
	*drmtest.Machine
	t       *testing.T
	geforce []string
	cards   []*drmtest.Card
	options machine.Options
}

func newDesk(t *testing.T, samples ...string) *desk {
	d := &desk{Machine: drmtest.New(t), t: t}
	var geforce []residency.Card
	for _, sample := range samples {
		if sample == "nvidia" {
			card := residencytest.Card(len(geforce), 12*gib)
			card.UUID = fakeengine.UUID(t)
			geforce, d.geforce = append(geforce, card), append(d.geforce, card.UUID)
			continue
		}
		d.cards = append(d.cards, d.Add(sample))
		if sample == "amd/rx7900xtx" { // the sample lacks these
			d.cards[len(d.cards)-1].Set("mem_info_vram_total", 24*gib)
			d.cards[len(d.cards)-1].Set("mem_info_vram_used", 30<<20)
		}
	}
	nvidia := machine.NVIDIA()
	nvidia.Open = func() machine.Driver {
		return machine.Driver{
			Cards: residencytest.New(geforce...),
			Meter: func(uuids ...string) energy.Meter { return energytest.NewMeter(counting(uuids[0], energy.Card, 12)) },
			Describe: func(residency.Card) machine.Device {
				return machine.Device{Backends: []row.Backend{row.BackendCUDA, row.BackendVulkan}}
			},
		}
	}
	d.options = machine.Options{Vendors: []machine.Vendor{nvidia, machine.AMD(d.Roots), machine.Intel(d.Roots)}, Meters: []machine.MeterKind{}}
	return d
}

// every calls f with the time since now, often, until the test ends.
func (d *desk) every(f func(time.Duration)) {
	var worker sync.WaitGroup
	began := time.Now()
	f(0)
	worker.Go(func() {
		for ; d.t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			f(time.Since(began))
		}
	})
	d.t.Cleanup(worker.Wait)
}

// tenant is an arm whose server shows some fdinfo on a card, if it is given one.
type tenant struct {
	fakeengine.Engine
	desk   *desk
	card   *drmtest.Card
	fdinfo string
}

func (a *tenant) Ready(ctx context.Context, server *runner.Server) error {
	err := a.Engine.Ready(ctx, server)
	if err == nil && a.card != nil {
		a.card.Open(server.PIDs()[0], 5, "engine", a.fdinfo)
	}
	return err
}

func (a *tenant) Unload(ctx context.Context, server *runner.Server) error {
	a.desk.End(server.PIDs()[0])
	return a.Engine.Unload(ctx, server)
}

func (d *desk) run(engine *tenant, gpuBytes int64, require ...row.Requirement) *fakeengine.Sealed {
	t := d.t
	testenv.Tool(t, "bwrap")
	engine.desk, engine.Script = d, fakeengine.Script{GPUBytes: gpuBytes, Pace: 4 * time.Millisecond, Delay: 30 * time.Millisecond}
	spec := runner.Spec{
		Model: fakeengine.Model(t, t.TempDir()), Out: filepath.Join(t.TempDir(), "row"), Depths: []int{128}, Repeats: 2, MaxTokens: 16,
		Require: require, NoEnergy: !slices.Contains(require, row.RequireEnergy), Thresholds: fakeengine.Thresholds(),
	}
	// A busy machine polls late, and the made-up counters are written late.
	rules := &spec.Thresholds.Energy
	rules.LeastSeconds, rules.LeastRefreshes, rules.LeastSamples, rules.DoubtShare, rules.GapSeconds, rules.StallSeconds, rules.IdleShare = 1.5, 1, 2, 0.5, 10, 10, 1
	if _, err := runner.Run(t.Context(), engine, spec, runner.Options{Command: []string{"fake-row"}, Machine: d.options}); err != nil {
		t.Fatal(err)
	}
	return fakeengine.Verified(t, spec.Out)
}

func TestRowsOnOtherMakersCards(t *testing.T) {
	const radeon = "drm-client-id:\t9\ndrm-resident-vram:\t4 GiB\ndrm-resident-gtt:\t200 MiB"
	arc := strings.Replace(drmtest.FDInfo(t, "xe-kernel-doc"), "resident-vram0:     23992 KiB", "resident-vram0:\t4 GiB", 1)
	var rows sync.WaitGroup // they mostly wait
	defer rows.Wait()
	for name, c := range map[string]struct {
		samples       []string
		fdinfo        string
		bytes         int64
		watts, within float64
	}{
		"a Radeon":                       {[]string{"amd/rx7900xtx", "amd/strixpoint"}, radeon, 4 * gib, 68, 0.001},
		"a Radeon beside an idle NVIDIA": {[]string{"nvidia", "amd/rx7900xtx"}, radeon, 4 * gib, 68, 0.001},
		"a Strix APU":                    {[]string{"amd/strixpoint"}, drmtest.FDInfo(t, "amdgpu-890m-llm-excerpt"), (25258000 + 5348) << 10, 9.087, 0.001},
		"an Arc":                         {[]string{"intel/b580-6.16", "intel/tigerlake"}, arc, 4 * gib, 150, 0.5},
	} {
		rows.Go(func() {
			t.Run(name, func(t *testing.T) {
				d := newDesk(t, c.samples...)
				card := d.cards[0]
				card.Open(40, 3, "gnome-shell", "drm-client-id:\t2", "drm-resident-vram:\t300 MiB", "drm-engine-gfx:\t99 ns")
				switch name {
				case "an Arc":
					d.every(func(age time.Duration) { card.Sensor("energy2_input", 29523753173+150*age.Microseconds()) })
				case "a Strix APU":
					card.Set("mem_info_gtt_total", 96*gib)
					card.Set("mem_info_gtt_used", 0)
					fallthrough
				default: // no real sensor stands quite still
					d.every(func(age time.Duration) { card.Sensor("power1_average", int64(c.watts*1e6)+age.Milliseconds()%100) })
				}
				got := d.run(&tenant{card: card, fdinfo: c.fdinfo}, c.bytes, row.RequireWhole, row.RequireEnergy).Is(row.Ended, row.VerdictValid)
				if r := got.Residency; r.Verdict != residency.Whole || *r.GrowthBytes != c.bytes || !slices.Equal(got.Energy.Cards, []string{card.UUID}) || !got.Simulated {
					t.Errorf("residency is %s on %v: %s", r.Verdict, got.Energy.Cards, r.Reason)
				}
				if watts, _ := got.Energy.IdleResident.Get(); math.Abs(watts-c.watts) > c.within*c.watts || got.Energy.PerOutputToken.Status != row.Verified {
					t.Errorf("a draw of %g W gave %s, and %s", c.watts, got.Energy.IdleResident, got.Energy.PerOutputToken.Figure)
				}
				for _, w := range got.Energy.Windows {
					if w.Purpose != row.DecodeOnly {
						continue
					}
					if joules := c.watts * w.Span.Seconds(); w.Cards.Joules == nil || math.Abs(*w.Cards.Joules-joules) > c.within*joules {
						t.Errorf("a window of %g J gave %+v", joules, w.Cards.Figures)
					}
				}
				if name == "a Strix APU" {
					got.Has(row.CodeEnergyIncludesCPU, row.Info)
				} else {
					got.Lacks(row.CodeEnergyIncludesCPU)
				}
				if env := strings.Join(got.Journal[1].Plan.Env, " "); strings.Contains(env, "VISIBLE_DEVICES") {
					t.Errorf("the engine got %s", env)
				}
			})
		})
	}
}

func TestSpillsArePartial(t *testing.T) {
	for want, fdinfo := range map[string]string{
		"reads 24.09 GiB more from the host": drmtest.FDInfo(t, "amdgpu-890m-llm-excerpt"),
		"moved 300 MiB of it out":            "drm-resident-vram:\t24 GiB\namd-evicted-vram:\t300 MiB",
	} {
		d := newDesk(t, "amd/rx7900xtx")
		d.cards[0].Open(7, 3, "engine", fdinfo)
		m := machine.Open(d.options)
		j := residency.Judge(residency.Evidence{After: residency.Read(t.Context(), m), PIDs: []int{7}, ExpectedBytes: 24 * gib, Claim: residency.Claim{Verdict: residency.Whole}})
		if j.Verdict != residency.Partial || !strings.Contains(j.Reason, want) {
			t.Errorf("got %s: %s; want %s", j.Verdict, j.Reason, want)
		}
	}
}

func TestAGameOnTheCard(t *testing.T) {
	play := func(d *desk, when func() bool) {
		d.every(func(age time.Duration) {
			if when() {
				d.cards[0].Open(50, 3, "game", "drm-client-id:\t2", "drm-resident-vram:\t3 GiB", fmt.Sprintf("drm-engine-gfx:\t%d ns", 100*age))
			}
		})
		d.cards[0].Sensor("freq1_input", int64(2900e6))
	}
	always := func() bool { return true }
	t.Run("refuses a Radeon", func(t *testing.T) {
		d := newDesk(t, "amd/rx7900xtx")
		play(d, always)
		d.run(&tenant{}, 0).Has(row.CodeForeignProcess, row.Error, `"game"`)
	})
	t.Run("but not an integrated GPU that the engine leaves alone", func(t *testing.T) {
		d := newDesk(t, "amd/strixpoint")
		play(d, always)
		d.cards[0].Sensor("temp1_input", 101000)
		if got := d.run(&tenant{}, 0).Is(row.Ended, row.VerdictValid).Lacks(row.CodeForeignProcess); got.Residency.Verdict != residency.CPU {
			t.Errorf("residency is %s: %s", got.Residency.Verdict, got.Residency.Reason)
		}
	})
	t.Run("and voids the runs on one that it uses", func(t *testing.T) {
		d := newDesk(t, "amd/strixpoint")
		play(d, always)
		got := d.run(&tenant{card: d.cards[0], fdinfo: "drm-resident-gtt:\t4 GiB"}, 4*gib).Has(row.CodeForeignProcess, row.Warning, `"game"`)
		if got.Verdict == row.VerdictValid {
			t.Error("the row is valid")
		}
	})
}

func TestChoosingAmongMakers(t *testing.T) {
	// Cards 0 and 1 are NVIDIA's, 2 an APU, 3 and 4 Radeons of 8 and 24 GiB, 5 an integrated Intel and 6 an Arc.
	d := newDesk(t, "nvidia", "nvidia", "amd/strixpoint", "amd/vega56", "amd/rx7900xtx", "intel/tigerlake", "intel/b580")
	builtFor := func(backends ...row.Backend) func([]machine.Device) []machine.Device {
		return func(all []machine.Device) []machine.Device {
			return slices.DeleteFunc(all, func(d machine.Device) bool { return !d.Reaches(backends...) })
		}
	}
	choose := func(o machine.Options, names ...string) (*machine.Machine, []machine.Device, string) {
		m := machine.Open(o)
		chosen, err := m.Choose(t.Context(), residency.Selection{Cards: names})
		var text string
		for _, card := range chosen {
			text += fmt.Sprint(card.Index)
		}
		if err != nil {
			text = err.Error()
		}
		return m, chosen, text
	}
	for name, c := range map[string]struct {
		usable      func([]machine.Device) []machine.Device
		grant, card string
		want        string
	}{
		"an arm that cannot tell": {want: "046"},
		"CUDA":                    {usable: builtFor(row.BackendCUDA), want: "0"},
		"ROCm":                    {usable: builtFor(row.BackendROCm), want: "4"},
		"SYCL":                    {usable: builtFor(row.BackendSYCL), want: "6"},
		"Vulkan":                  {usable: builtFor(row.BackendVulkan), want: "4"},
		"by number":               {card: "5", want: "5"},
		"by address":              {card: d.cards[0].Address, want: "2"},
		"ROCm's number":           {grant: "ROCR_VISIBLE_DEVICES=1", want: "3"},
		"ROCm's name":             {grant: "ROCR_VISIBLE_DEVICES=GPU-000000000000ab00", want: "2"},
		"CUDA's number":           {grant: "CUDA_VISIBLE_DEVICES=1", usable: builtFor(row.BackendVulkan), want: "1"},
		"within a grant":          {grant: "HIP_VISIBLE_DEVICES=2", card: "2", want: "4"},
	} {
		t.Run(name, func(t *testing.T) {
			if variable, value, ok := strings.Cut(c.grant, "="); ok {
				t.Setenv(variable, value)
			}
			o := d.options
			o.Usable = c.usable
			if _, _, got := choose(o, strings.Fields(c.card)...); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}

	hidden := func(m *machine.Machine, chosen []machine.Device, env ...string) string {
		return strings.NewReplacer(d.Dev+"/", "", "dri/", "").Replace(strings.Join(m.HiddenNodes(t.Context(), chosen, env), " "))
	}
	expect := func(got any, want string) {
		t.Helper()
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	m, radeon, _ := choose(d.options, "4")
	expect(hidden(m, radeon), "renderD128 card0 renderD129 card1 renderD131 card3 renderD132 card4")
	expect(hidden(m, radeon, "GGML_VK_VISIBLE_DEVICES=1"), "")
	expect(m.Environment(radeon), "map[CUDA_DEVICE_ORDER:PCI_BUS_ID]")
	expect(m.UnconfinedEnvironment(radeon), "map[CUDA_DEVICE_ORDER:PCI_BUS_ID CUDA_VISIBLE_DEVICES:-1 DRI_PRIME:pci-"+d.cards[2].Address[:4]+"_05_00_0! HIP_VISIBLE_DEVICES:0 ROCR_VISIBLE_DEVICES:2]")
	_, arc, _ := choose(d.options, "6")
	expect(hidden(m, arc), "renderD128 card0 kfd renderD129 card1 renderD130 card2 renderD131 card3")
	expect(len(m.InReach(t.Context(), nil)), "5")

	laptop := newDesk(t, "nvidia", "intel/tigerlake").options
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	laptop.Usable = builtFor(row.BackendVulkan)
	_, _, got := choose(laptop)
	expect(got, "")
	laptop = newDesk(t, "intel/tigerlake").options
	for want, usable := range map[string]func([]machine.Device) []machine.Device{"0": builtFor(row.BackendVulkan), "": builtFor(row.BackendCUDA)} {
		laptop.Usable = usable
		_, _, got = choose(laptop)
		expect(got, want)
	}
}

func TestAnIntegratedGPUThatIsPassedOver(t *testing.T) {
	d := newDesk(t, "amd/strixpoint")
	d.options.Usable = func([]machine.Device) []machine.Device { return nil }
	d.run(&tenant{}, 0).Is(row.Ended, row.VerdictValid).Has(row.CodeGPUUnused, row.Info, "integrated GPU")
}

func TestACardThatCannotBeOpened(t *testing.T) {
	d := newDesk(t, "amd/rx7900xtx")
	testenv.Check(t, os.Remove(d.cards[0].Render))
	d.run(&tenant{}, 0).Is(row.Ended, row.VerdictValid).Has(row.CodeCardClosed, row.Warning, "--device "+d.cards[0].Render)
}

func TestMeterAndDoctorKnowOtherMakers(t *testing.T) {
	d := newDesk(t, "nvidia", "nvidia", "amd/rx7900xtx", "amd/strixpoint", "intel/tigerlake")
	metered := func(names ...string) (ids []string) {
		m, err := machine.Open(d.options).Measure(t.Context(), exec.Command("true"), nil, names...)
		testenv.Check(t, err)
		for _, s := range m.Meters[0].Sources {
			ids = append(ids, s.ID)
		}
		return ids
	}
	if got := metered(); !slices.Contains(got, d.cards[0].UUID) || slices.Contains(got, d.cards[1].UUID) {
		t.Errorf("by default %v are metered", got)
	}
	if got := metered("3", "4"); !slices.Equal(got, []string{d.cards[1].UUID}) {
		t.Errorf("of the integrated GPUs, %v are metered", got)
	}
	if cards := machine.Examine(t.Context(), d.options).Checks; !slices.ContainsFunc(cards, func(c machine.Check) bool {
		return c.Name == "cards" && c.State == machine.OK && strings.Contains(c.Detail, "2: AMD") && strings.Contains(c.Detail, "4: Intel")
	}) {
		t.Errorf("%+v", cards)
	}
	t.Setenv("CUDA_VISIBLE_DEVICES", "1")
	if got := metered(); !slices.Equal(got, d.geforce[1:]) {
		t.Errorf("within a grant, %v are metered", got)
	}
}
