package runner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// foresee tells of requirements that this machine can never meet. Without energy a row still has its speeds, so that is a warning.
func (s *site) foresee() {
	cards := slices.DeleteFunc(slices.Clone(s.before.Cards), func(c residency.Card) bool { return !slices.Contains(s.cards, c.UUID) })
	s.warnOfSlowBox()
	if s.denied {
		return
	}
	refuse := func(code row.Code, message string) {
		s.log.finding(row.Finding{Code: code, Severity: row.Error, Path: "/residency", Message: "the whole model must be on the GPU, but " + message,
			Cure: "Leave whole out of --require, or run `benchrow doctor` to see what this machine lacks."})
	}
	if s.spec.requires(row.RequireWhole) {
		switch {
		case len(cards) == 0 && s.before.Failed && s.occupied: // the server may be elsewhere, and its speeds still count
			s.log.finding(row.NewFinding(row.CodeResidencyUnknown, row.Warning, "/residency", "the whole model must be on the GPU, but that cannot be shown, so the row will be incomplete: "+s.before.Unavailable))
		case len(cards) == 0 && s.before.Failed:
			refuse(row.CodeResidencyUnknown, "that cannot be shown: "+s.before.Unavailable)
		case len(cards) == 0:
			refuse(row.CodeResidencyMismatch, "there is no GPU to hold the model: "+cmp.Or(s.before.Unavailable, "none was granted"))
		case !slices.ContainsFunc(cards, func(c residency.Card) bool { return c.WhyNeverWhole() == "" }):
			refuse(row.CodeResidencyUnknown, "that cannot be shown: "+cards[0].WhyNeverWhole())
		}
	}
	if s.spec.requires(row.RequireEnergy) && len(s.sources(energy.Card))+len(s.sources(energy.Box))+len(s.sources(energy.CPU)) == 0 {
		s.log.finding(row.NewFinding(row.CodeNoMeter, row.Warning, "/energy",
			"energy is required, but there is no meter, so the row will be incomplete: "+cmp.Or(strings.Join(s.unmetered, "; "), "no GPU was chosen")))
	}
}
