package row

import "slices"

// tellSharedSensors points out a card's energy that cannot be set beside a discrete card's.
func (d *deriver) tellSharedSensors() {
	for _, s := range d.cards.Sources {
		if s.IncludesCPU && slices.Contains(d.row.Energy.Cards, s.ID) {
			d.note(CodeEnergyIncludesCPU, Info, "/energy", "the card's energy is that of the whole chip, and includes its CPU: %s", s.Name)
		}
	}
}
