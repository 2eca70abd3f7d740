package runner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// foresee refuses a row whose requirements this machine can never meet.
func (s *site) foresee() {
	cards := slices.DeleteFunc(slices.Clone(s.before.Cards), func(c residency.Card) bool { return !slices.Contains(s.cards, c.UUID) })
	if s.denied {
		return
	}
	refuse := func(code row.Code, path, message, requirement string) {
		s.log.finding(row.Finding{Code: code, Severity: row.Error, Path: path, Message: message,
			Cure: "Leave " + requirement + " out of --require, or run `benchrow doctor` to see what this machine lacks."})
	}
	if s.spec.requires(row.RequireWhole) {
		const prefix = "whole residency is required, but "
		switch {
		case len(cards) == 0 && s.before.Failed:
			refuse(row.CodeResidencyUnknown, "/residency", prefix+"cannot be shown: "+s.before.Unavailable, "whole")
		case len(cards) == 0:
			refuse(row.CodeResidencyMismatch, "/residency", prefix+"there is no card to hold the model: "+cmp.Or(s.before.Unavailable, "none was granted"), "whole")
		case !slices.ContainsFunc(cards, func(c residency.Card) bool { return c.WhyNeverWhole() == "" }):
			refuse(row.CodeResidencyUnknown, "/residency", prefix+"cannot be shown: "+cards[0].WhyNeverWhole(), "whole")
		}
	}
	if s.spec.requires(row.RequireEnergy) && len(s.sources(energy.Card))+len(s.sources(energy.Box))+len(s.sources(energy.CPU)) == 0 {
		refuse(row.CodeNoMeter, "/energy", "energy is required, but there is no meter: "+cmp.Or(strings.Join(s.unmetered, "; "), "no card was chosen"), "energy")
	}
}
