package row

import (
	"slices"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
)

// IncludesCPU reports whether a serving card is an APU, whose sensor covers its processor too.
func (e *Energy) IncludesCPU() bool {
	return slices.ContainsFunc(e.Sources, func(s energy.Source) bool { return s.IncludesCPU && slices.Contains(e.Cards, s.ID) })
}

// tellSharedSensors points out a card's energy that cannot be set beside a discrete card's.
func (d *deriver) tellSharedSensors() {
	if d.row.Energy.IncludesCPU() {
		d.note(CodeEnergyIncludesCPU, Info, "/energy", "the GPU's energy is that of the whole chip, and includes its CPU")
	}
}

// tellPassedOver points out an integrated GPU that a launched engine was not given.
func (d *deriver) tellPassedOver() {
	ready := d.postureAt(AtReady)
	if ready == nil || len(d.plan.Command) == 0 {
		return
	}
	if cards := ready.Snapshot.Cards; len(cards) > 0 && !slices.ContainsFunc(cards, func(c residency.Card) bool { return !c.UnifiedMemory }) {
		d.note(CodeGPUUnused, Info, "/residency", "the model ran on the CPU, and the integrated GPU (%s) was not chosen", cards[0].Name)
		d.lastCure("To measure that GPU, use a build of the engine that drives it, such as one for Vulkan; if this is one, add --cards 0.")
	}
}
