package row

import (
	"cmp"
	"slices"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/each"
)

// leastRise is how far above its idle a machine at work must draw.
const leastRise = 0.02

// chooseMeters leaves one meter to speak for the box, and names the sources that enter no figure.
func (d *deriver) chooseMeters(m *metering) {
	if d.rules < 2 {
		return
	}
	box := energy.MainBox(d.cards.Sources)
	if d.row.Energy.BoxSource = box; box != "" {
		m.ids[energy.Box] = []string{box}
	}
	for _, s := range d.cards.Sources {
		switch {
		case s.Kind == energy.Box && s.ID != box:
			d.note(CodeNotMeasured, Info, "/energy/box", "two meters of one machine are never added: the machine's figures are those of %q, and %q is only recorded", box, s.ID)
			d.lastCure("None is needed; the report draws both. Name only the other to get its figures.")
		case !slices.Contains([]energy.Kind{energy.Card, energy.Box, energy.CPU}, s.Kind):
			d.note(CodeNotMeasured, Warning, "/energy/sources", "the source %q is of the kind %q, from which no figure is derived", s.ID, s.Kind)
			d.lastCure("Give it the kind card, box or cpu; a wall plug is a box.")
		}
	}
}

// checkBox doubts a meter that the work did not move. It may feed something else.
func (d *deriver) checkBox() {
	e := &d.row.Energy
	if d.rules < 2 || e.Box == nil {
		return
	}
	idle, known := e.Box.IdleResident.Get()
	var busiest float64
	for _, w := range e.Windows {
		if w.Requests > 0 && w.Box != nil && w.Box.MeanWatts != nil {
			busiest = max(busiest, *w.Box.MeanWatts)
		}
	}
	if known && busiest > 0 && busiest < idle*(1+leastRise) {
		d.note(CodeBoxUnmoved, Warning, "/energy/box", "the whole machine's meter reads %s W at idle and at most %s W at work", FormatValue(idle), FormatValue(busiest))
	}
}

// BoxName names the meter behind [Energy.Box] for people.
func (e *Energy) BoxName() string {
	id := cmp.Or(e.BoxSource, energy.MainBox(e.Sources))
	if s := each.First(e.Sources, func(s energy.Source) bool { return s.ID == id }); s != nil {
		return cmp.Or(s.Name, id)
	}
	return id
}
