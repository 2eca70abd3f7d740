package row

import (
	"cmp"

	"github.com/benchrow/benchrow/identity"
)

// Settle prepares a journal for a published copy, which drops some evidence. It writes down what today's
// rules conclude from that evidence, so that the copy gives the same figures: whether each pinned file was
// touched and, if the texts are to be left out, which answers only echoed their prompt.
// A journal of today's version has both already.
func (j Journal) Settle(withoutTexts bool) {
	o, err := gather(j)
	if err != nil {
		return // it gives no figures
	}
	first := map[string]identity.Pin{}
	for _, set := range o.pinSets {
		for i, p := range set.Files {
			switch {
			case set.Mapped:
			case set.When == AtClose:
				set.Files[i].Touched = cmp.Or(p.Touched, p.TouchedSince(first[p.Path]))
			default:
				first[p.Path] = p
			}
		}
	}
	for _, q := range o.requests {
		if withoutTexts && q.Choice != nil && o.echoed(q, o.itemOf(q).Options) {
			q.Choice = &Choice{}
		}
	}
}
