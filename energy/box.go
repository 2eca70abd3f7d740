package energy

import "cmp"

// MainBox picks the one source that speaks for the box, since two meters of one machine are never added:
// the one that needs the shortest window, then a measured one, then the first. It gives "" if there is none.
func MainBox(sources []Source) (id string) {
	var best *Source
	for i := range sources {
		s := &sources[i]
		if s.Kind != Box {
			continue
		}
		if best == nil || s.refresh() < best.refresh() || s.refresh() == best.refresh() && best.Estimate && !s.Estimate {
			best = s
		}
	}
	return cmp.Or(best, &Source{}).ID
}

// renewedThroughout reports whether a source showed itself to be measuring so often over a span
// that a steady value is a steady load.
func (k *track) renewedThroughout(from, to float64, rules Rules) bool {
	renewals, longest := k.renewed.within(from, to), rules.hold(k.Source, Integrated)
	for _, p := range renewals {
		if p.t-from > longest {
			return false
		}
		from = p.t
	}
	return len(renewals) > 0 && to-from <= longest
}
