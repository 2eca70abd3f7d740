package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/residency"
)

func (m *Machine) checkCards(ctx context.Context, all residency.Snapshot) (checks []Check) {
	var names, cures []string
	for _, g := range m.gpus {
		cures = append(cures, g.CardsCure)
		snapshot := residency.Read(ctx, g.Cards)
		for _, card := range snapshot.Cards {
			names = append(names, fmt.Sprintf("%d: %s", card.Index, cmp.Or(card.Name, "unreadable")))
			own := []Check{checkProcessMemory(card), checkCounter(ctx, g, card)}
			if card.UUID != "" {
				own = append(own, checkNeighbours(ctx, g.Cards, snapshot, card))
				if device := g.device(card); device.Closed != "" {
					own = append(own, Check{Name: "device_nodes", State: Missing, Detail: device.Closed + ", so the engine may fall back to the CPU", Cure: device.Cure})
				}
			}
			for _, c := range own {
				c.Card, c.Detail = card.UUID, fmt.Sprintf("GPU %d: %s", card.Index, c.Detail)
				checks = append(checks, c)
			}
		}
	}
	if len(names) == 0 {
		return []Check{
			{Name: "cards", State: Missing, Detail: cmp.Or(all.Unavailable, "the driver lists no GPU"), Cure: strings.Join(cures, " ")},
			{Name: "process_memory", State: Unknown, Detail: "it needs a GPU", Cure: "See the line on GPUs."},
			{Name: "energy_counter", State: Unknown, Detail: "it needs a GPU", Cure: "See the line on GPUs."},
		}
	}
	cards := Check{Name: "cards", State: OK, Detail: fmt.Sprintf("%s (driver %s)", strings.Join(names, ", "), all.DriverVersion)}
	if chosen, err := m.Choose(ctx, residency.Selection{Shared: true}); len(chosen) == 0 {
		cards.State, cards.Cure = Missing, "Unset the variable that hides the GPUs, or ask the scheduler for a whole one; see the GPUs' own lines too."
		cards.Detail += "; but a row would get none"
		if err != nil {
			cards.Detail += ": " + err.Error()
		}
	}
	return append([]Check{cards}, checks...)
}

// checkNeighbours asks what a row would, and like it waits out a burst of work.
func checkNeighbours(ctx context.Context, driver residency.Driver, s residency.Snapshot, card residency.Card) Check {
	const looks, between = 8, 250 * time.Millisecond
	c := Check{Name: "neighbours", State: OK, Detail: "nothing else is on it"}
	for look := 0; ; look++ {
		_, err := residency.Choose(s, residency.Selection{Cards: []string{card.UUID}})
		busy, _ := errors.AsType[*residency.BusyError](err)
		if busy == nil {
			break
		}
		if busy.Activity == "" || look == looks || ctx.Err() != nil {
			what, cure := busy.Why()
			c.State, c.Detail, c.Cure = Missing, "a row on it would be refused, as "+what, strings.ToUpper(cure[:1])+cure[1:]+"."
			return c
		}
		time.Sleep(between)
		s = residency.Read(ctx, driver)
	}
	if len(card.Processes) > 0 {
		c.Detail = "these sit on it, and refuse no row: " + strings.Join(each.Map(card.Processes, residency.Process.String), ", ")
	}
	if card.Unlisted != "" {
		c.Detail = strings.Replace(c.Detail, "nothing else is", "nothing else is seen", 1) + "; " + card.Unlisted.Who() + " show only as memory and utilization"
	}
	return c
}

func checkProcessMemory(card residency.Card) Check {
	c := Check{Name: "process_memory", State: Missing, Cure: "Run on the host, or in a container that shares its process ids (--pid=host); until then it is unknown where the model is."}
	computing := slices.DeleteFunc(slices.Clone(card.Processes), func(p residency.Process) bool { return p.Kind != residency.Compute })
	switch why := card.WhyUnreadable(residency.FieldProcesses); {
	case card.Unlisted == residency.OnWindows:
		c.Detail, c.Cure = "under WSL2 the driver does not say what a process holds", "None: speed and energy are measured, but proving that the whole model is on the GPU needs Linux itself."
	case why != "" && card.UnifiedMemory:
		c.Detail, c.Cure = "its memory is the host's, and its processes cannot be listed: "+why, "None: this driver cannot prove that the whole model is on the GPU."
	case why != "":
		c.Detail = "its processes cannot be listed: " + why
	case slices.ContainsFunc(computing, func(p residency.Process) bool { return p.Bytes != nil && !p.Outside }):
		c.State, c.Detail, c.Cure = OK, "the driver says what each process holds", ""
	case len(computing) == 0:
		c.State, c.Detail, c.Cure = Unknown, "its processes can be listed, but none is computing", "Run this again while a model is loaded."
	case computing[0].Outside:
		c.Detail = "the driver's process ids are not those of this container"
	default:
		c.Detail = "the driver does not say what its processes hold"
	}
	return c
}

func checkCounter(ctx context.Context, g gpus, card residency.Card) Check {
	var r energy.Reading
	var limit float64
	if card.UUID != "" && g.Meter != nil {
		meter := g.Meter(card.UUID)
		if readings := meter.Read(ctx); len(readings) > 0 {
			r, limit = readings[0], meter.Sources()[0].LimitWatts
		}
	}
	c := Check{Name: "energy_counter", State: Missing, Cure: g.CounterCure}
	switch {
	case r.Watts != nil && limit > 0 && *r.Watts > limit*energy.DefaultRules().SpikeFactor:
		c.Detail = fmt.Sprintf("it reads %.0f W and is limited to %.0f W, so its energy would be void", *r.Watts, limit)
		c.Cure = "Update the GPU's driver, or measure the whole machine with --meter."
	case r.CounterJoules != nil:
		c.State, c.Detail, c.Cure = OK, "it can be read", ""
	case r.Watts != nil:
		c.Detail = "there is none, so joules come from sampled power"
	default:
		c.Detail = "neither energy nor power can be read: " + cmp.Or(r.Error, "the GPU does not answer")
	}
	return c
}
