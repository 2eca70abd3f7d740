package row

import (
	"slices"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
)

// neighbours tells of others on the serving cards, and keeps those that compete.
func (d *deriver) neighbours(serving []string) {
	type client struct {
		card     string
		pid      int
		competes bool
	}
	told := map[client]bool{}
	var rivals []Foreign
	for _, f := range d.foreign {
		if !slices.Contains(serving, f.Card) {
			continue
		}
		if f.Competes() {
			rivals = append(rivals, f)
		}
		if c := (client{f.Card, f.PID, d.rules >= 2 && f.Competes()}); !told[c] {
			told[c] = true
			d.tellNeighbour(f)
		}
	}
	d.foreign = rivals
}

func (d *deriver) tellNeighbour(f Foreign) {
	tell := func(format string, args ...any) { d.note(CodeForeignProcess, Warning, "/posture", format, args...) }
	switch {
	case f.Competes() && f.Unseen:
		var card residency.Card
		if start := d.postureAt(AtStart); start != nil {
			card, _ = start.Snapshot.Card(f.Card)
		}
		tell("%s were on %s during the row (%s); what they overlapped is void", card.Unlisted.Who(), f.Card, f.Evidence)
		d.lastCure("Choose another GPU with --cards, or " + card.Unlisted.Cure() + ".")
	case f.Competes() && f.Evidence != "":
		tell("%s worked on %s during the row (%s); what it overlapped is void", f.Process, f.Card, f.Evidence)
	case f.Competes():
		tell("%s computed on %s during the row; what it overlapped is void", f.Process, f.Card)
	case f.Display || f.Idle:
		if f.Display {
			tell("%s draws on %s, and may have taken a little of its time", f.Process, f.Card)
		} else {
			tell("%s sits on %s, and was not seen to work", f.Process, f.Card)
		}
		if d.rules >= 2 {
			d.lastCure("None is needed; for the last percent, measure on a GPU that has no desktop.")
		}
	default:
		tell("%s is on %s, and the driver's process ids do not show whether it is the engine", f.Process, f.Card)
	}
}

// rival returns a foreign computation that overlapped a span, or nil.
func (d *deriver) rival(span energy.Span) *Foreign {
	for i, f := range d.foreign {
		if f.Span.From <= span.To && span.From <= f.Span.To {
			return &d.foreign[i]
		}
	}
	return nil
}
