package strata

import (
	"cmp"
	"context"
	"slices"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

// demoRoundsPerSecond is the demo's ceiling, about six times the stand-in's own pace.
const demoRoundsPerSecond = 2000

// Defaults gives the spec with the arm's defaults. driver reads the cards; nil means this machine's.
//
// Deprecated: the runner asks the arm for them itself.
func (o Options) Defaults(ctx context.Context, spec runner.Spec, driver residency.Driver) (runner.Spec, error) {
	m := machine.Open(machine.Options{Driver: driver})
	defer m.Close()
	return (&engine{options: o}).Defaults(ctx, spec, m.Devices(ctx))
}

// Defaults implements [runner.Defaulter], with the config's cards and slots, or the demo's nine runs and its ceiling.
func (e *engine) Defaults(_ context.Context, spec runner.Spec, all []machine.Device) (runner.Spec, error) {
	e.slotsOpen = spec.Slots == 0
	if spec.Demo {
		if len(spec.Depths) == 0 {
			spec.Depths = []int{1024, 2048, 4096}
		}
		spec.Repeats = cmp.Or(spec.Repeats, 3)
		if spec.Ceiling.BandwidthGBPerSecond == 0 {
			spec.Ceiling.RoundsPerSecond = cmp.Or(spec.Ceiling.RoundsPerSecond, demoRoundsPerSecond)
		}
	}
	if spec.Demo || e.options.Config == "" {
		return spec, nil
	}
	c, err := readConfig(e.options.Config, "")
	if err != nil {
		return spec, err
	}
	if spec.URL != "" {
		spec.APIKey = cmp.Or(spec.APIKey, c.apiKey)
		return spec, nil
	}
	if err := c.checkLaunch(); err != nil {
		return spec, err
	}
	if spec.Slots == 0 && c.parallel > 1 {
		spec.Slots = slices.Max(append([]int{c.parallel}, spec.Streams()...))
	}
	if c.backend == "hip" {
		e.vendor = machine.AMD().Name
	}
	if len(spec.Cards) == 0 {
		spec.Cards, err = c.cards(all)
	}
	return spec, err
}
