package strata

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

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
	if spec.Slots == 0 && c.parallel > 1 {
		spec.Slots = slices.Max(append([]int{c.parallel}, spec.Concurrency...))
	}
	if len(spec.Cards) > 0 || len(c.gpus) == 0 || c.backend == "hip" {
		return spec, nil
	}
	var snapshot residency.Snapshot
	for _, device := range machine.NVIDIA().Among(all) {
		snapshot.Cards = append(snapshot.Cards, device.Card)
	}
	spec.Cards, err = c.cards(snapshot)
	return spec, err
}

// cards gives the config's cards. It gives none where the runner should choose:
// on a machine whose cards cannot be read, or under a grant that lacks them.
func (c *config) cards(snapshot residency.Snapshot) ([]runner.Card, error) {
	if len(snapshot.Cards) == 0 {
		return nil, nil
	}
	// Strata counts among all the machine's cards, whatever was granted.
	selection := residency.Selection{Cards: slices.Clone(c.gpus)}
	for i, name := range c.gpus {
		if at := slices.IndexFunc(snapshot.Cards, func(card residency.Card) bool { return strconv.Itoa(card.Index) == name }); at >= 0 {
			selection.Cards[i] = snapshot.Cards[at].UUID
		}
	}
	if granted, set := os.LookupEnv(visibleDevices); set {
		selection.Visible = &granted
	}
	if _, err := residency.Choose(snapshot, selection); errors.Is(err, residency.ErrNoSuchCard) {
		if selection.Visible != nil {
			return nil, nil
		}
		return nil, fmt.Errorf("the cards of %s: %w; choose others with --cards", c.path, err)
	}
	cards := make([]runner.Card, len(selection.Cards))
	for i, name := range selection.Cards {
		cards[i] = runner.Card(name)
	}
	return cards, nil
}
