package strata

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

const (
	hipDevices  = "HIP_VISIBLE_DEVICES"
	rocrDevices = "ROCR_VISIBLE_DEVICES"
)

// vendor gives the maker of the config's cards, and the variables that select them, the strongest first.
func (c *config) vendor() (machine.Vendor, []string) {
	if c.backend == "hip" {
		return machine.AMD(), []string{rocrDevices, hipDevices, visibleDevices}
	}
	return machine.NVIDIA(), []string{visibleDevices}
}

// Vendor implements [runner.VendorBound]. A config that names no back end may still be that of somebody's own AMD build.
func (e *engine) Vendor() string { return e.vendor }

// Usable implements [runner.CardFilter].
func (e *engine) Usable(_ context.Context, _ runner.Spec, cards []machine.Device) []machine.Device {
	if e.vendor != "" {
		return machine.AMD().Among(cards)
	}
	return machine.NVIDIA().Among(cards)
}

// cards gives the config's cards. It gives none where the runner should choose:
// on a machine whose cards cannot be read, or under a grant that lacks them.
func (c *config) cards(all []machine.Device) ([]runner.Card, error) {
	vendor, variables := c.vendor()
	var snapshot residency.Snapshot
	selection := residency.Selection{Cards: slices.Clone(c.gpus)}
	// Strata counts among all of the maker's cards, whatever was granted.
	for i, device := range vendor.Among(all) {
		device.Index = max(device.Ordinal, i)
		snapshot.Cards = append(snapshot.Cards, device.Card)
		if at := slices.IndexFunc(c.gpus, func(name string) bool { return name == strconv.Itoa(device.Index) || name == device.Handle }); at >= 0 {
			selection.Cards[at] = device.UUID
		}
	}
	if len(snapshot.Cards) == 0 || len(c.gpus) == 0 {
		return nil, nil
	}
	for _, name := range slices.Backward(variables[:min(len(variables), 2)]) {
		if granted, set := os.LookupEnv(name); set {
			selection.Visible = &granted
		}
	}
	if _, err := residency.Choose(snapshot, selection); errors.Is(err, residency.ErrNoSuchCard) {
		if selection.Visible != nil {
			return nil, nil
		}
		return nil, fmt.Errorf("the GPUs of %s: %w; choose others with --cards", c.path, err)
	}
	return each.Map(selection.Cards, func(name string) runner.Card { return runner.Card(name) }), nil
}

// checkCards refuses cards that the engine could not compute on.
func (c *config) checkCards(cards []machine.Device) error {
	if i := slices.IndexFunc(cards, func(d machine.Device) bool { return d.Vendor != machine.AMD().Name }); i >= 0 && c.backend == "hip" {
		return fmt.Errorf(`%s has "backend": "hip", and GPU %d (%s) is not AMD's; name an AMD GPU with --cards, or leave that out`, c.path, cards[i].Index, cards[i].Name)
	}
	return nil
}

// numbers gives the chosen cards as the engine's runtime counts them. It counts in the order of the bus, among
// the cards that it can open, which in a sandbox are only these. Outside one, the runner has ROCm show them in their own order.
func numbers(cards []machine.Device, fenced bool) []int {
	list := make([]int, len(cards))
	for i, card := range cards {
		switch {
		case fenced && len(card.Nodes) > 0:
			for _, other := range cards {
				if other.Ordinal < card.Ordinal {
					list[i]++
				}
			}
		case card.Vendor == machine.AMD().Name:
			list[i] = i
		default:
			list[i] = card.Ordinal
		}
	}
	return list
}

// useCards ties the engine to the cards that the sensors watch. Without any, the config's own choice stands.
func (r *rowConfig) useCards(c *config, setup *runner.Setup) {
	cards := setup.Devices
	if len(cards) == 0 {
		return
	}
	if len(c.gpus) > 0 && len(c.gpus) != len(cards) {
		r.unused = append(r.unused, "gpu")
		r.drop("layer_split")
		if r.replicas > 0 && (len(c.groups) > 0 || len(cards)%r.replicas != 0) {
			r.drop("replicas")
			r.replicas, r.groups = 0, nil
		}
	}
	_, variables := c.vendor()
	ordered := false // the user's env has the last word on the order
	for _, name := range variables {
		if _, set := c.env[name]; set && setup.Spec.Env[name] == "" {
			delete(r.env, name)
			ordered = true
		}
	}
	delete(r.keys, "gpu")
	delete(r.keys, "hip_ordinal")
	if len(cards) == 1 {
		return // the runner shows it no other
	}
	// From "gpu" the server makes the engine's variable: it may put the faster card last, and gives each replica its own.
	list := numbers(cards, !setup.Spec.NoSandbox)
	r.set("gpu", list)
	if ordered {
		r.env[variables[len(variables)/2]] = strings.Join(each.Map(list, strconv.Itoa), ",")
	}
	for i := range r.groups {
		n := min(len(r.groups[i].GPUs), len(list))
		r.groups[i].GPUs, list = list[:n], list[n:]
	}
}
