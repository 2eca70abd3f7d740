package legacy

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/row"
)

// totals reads a window of one sensor, or of the cards together.
func totals(n node, kind energy.Kind) energy.Summary {
	return energy.Summary{
		Source: energy.Source{Kind: kind}, Seconds: n.get("seconds").number(),
		Samples: n.get("samples").count(), ValueChanges: n.get("value_changes").count(),
		MeanWatts: optional(n.get("mean_watts").number()),
		MinWatts:  optional(n.get("min_watts").number()), PeakWatts: optional(n.get("peak_watts").number()),
	}
}

// metered checks a window's own arithmetic, and reports whether it has figures to judge.
func (a *auditor) metered(window node) bool {
	seconds := window.get("seconds").number()
	a.follows(window.get("mean_watts"), window.get("joules").number()/seconds, "joules / seconds")
	return known(seconds)
}

// meters judges the cards' and the box's readings of so many seconds of work.
func (a *auditor) meters(board, box node, work float64, cards roster) {
	if a.metered(board) {
		a.board(board, work, cards)
	}
	if !a.metered(box) {
		return
	}
	s := totals(box, energy.Box)
	if refresh := box.get("median_s_between_changes").number(); refresh > 0 && refresh < time.Hour.Seconds() {
		s.Source.Refresh = time.Duration(refresh * float64(time.Second))
	}
	faults := s.Check(a.limits.Energy)
	if watts := board.get("mean_watts").number(); s.MeanWatts != nil && known(watts) {
		faults = append(faults, energy.CheckBox(*s.MeanWatts, watts, a.limits.Energy)...)
	}
	for _, f := range faults {
		if f.Code == energy.WindowShort && s.Source.Refresh == 0 {
			a.note(row.CodeWindowShort, row.Warning, box.path, "the file does not say how often the UPS refreshes, so benchrow's default is assumed. %s", f.Message)
		} else {
			a.note(row.Code(f.Code), row.Error, box.path, "%s", f.Message)
		}
	}
}

// board judges the cards together and each alone, and reports each code once.
func (a *auditor) board(board node, work float64, cards roster) {
	each := board.get("per_card").members()
	if len(each) > 0 {
		a.follows(board.get("joules"), sum(each, "joules"), "the sum over the GPUs")
	}
	together := totals(board, energy.Card)
	together.WorkSeconds = optional(work)
	if together.Samples != nil && len(each) > 0 {
		together.Samples = new(*together.Samples / len(each))
	}
	faults := together.Check(a.limits.Energy)
	shared := len(faults)
	for i, card := range each {
		if !a.metered(card) {
			continue
		}
		s := totals(card, energy.Card)
		s.Source.ID = cards.find(card.key, i).UUID
		for _, f := range s.Check(a.limits.Energy) {
			at := slices.IndexFunc(faults, func(earlier energy.Fault) bool { return earlier.Code == f.Code })
			if at < 0 {
				faults = append(faults, f)
			} else if at >= shared {
				faults[at].Source += " and " + f.Source
			}
		}
	}
	for _, f := range faults {
		a.note(row.Code(f.Code), row.Error, board.path, "%s", strings.TrimPrefix(f.Source+": "+f.Message, ": "))
	}
}

func (a *auditor) taskEnergy(task node, cards roster) {
	used, idle := task.get("energy"), task.get("idle")
	a.meters(idle, task.get("box_idle_resident"), math.NaN(), cards)
	a.meters(used, task.get("box_task"), task.get("wall_seconds").number(), cards)

	joules, decisions := used.get("joules").number(), used.get("decisions").number()
	net := energy.NetJoules(joules, used.get("seconds").number(), idle.get("mean_watts").number())
	a.follows(used.get("joules_per_decision"), joules/decisions, "joules / decisions")
	a.follows(used.get("net_joules_per_decision"), net/decisions, "(joules - idle watts x seconds) / decisions")
}
