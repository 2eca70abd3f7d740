package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

// served gives the pool's headline figures of sessions and traffic. A search stands for the loads that it tried.
func (p *pool) served() []*sample {
	if capacity := p.of(Capacity); len(capacity) > 0 {
		return slices.Concat(p.of(Session), capacity)
	}
	return slices.Concat(p.of(Session), p.of(Goodput))
}

// servedName says what such a figure is, such as "goodput at 2 req/s".
func (s *sample) servedName() string {
	switch r := s.parts[0].row; s.metric() {
	case Session:
		return fmt.Sprintf("time for a session of %d turns", len(r.Sessions[0].Turns))
	case Capacity:
		return fmt.Sprintf("capacity at %s tokens", r.Traffic.DepthNames())
	}
	return "goodput at " + strings.TrimPrefix(s.group, "traffic ")
}

// servedValue gives a verified one in words, a session's time with its reuse.
func (s *sample) servedValue() string {
	text := rate(s) + " " + string(s.summary.Unit)
	if s.summary.Unit == row.Users {
		text = fmt.Sprintf("%g", *s.summary.Value) + map[bool]string{true: " user", false: " users"}[*s.summary.Value == 1]
	}
	if s.metric() == Capacity && slices.ContainsFunc(s.parts, func(part series) bool { return part.row.Traffic.CapacityAtLeast }) {
		return "at least " + text
	}
	if reuse := s.pool.in(Reuse, s.group); reuse.verified() {
		text += fmt.Sprintf(" with %.0f%% reuse", 100**reuse.summary.Value)
	}
	return text
}

// servedSentences sets the configurations side by side in each of those figures, the best first.
func (k *ranking) servedSentences() (list []string) {
	const most = 6
	said := map[[2]string]bool{}
	for _, p := range k.pools {
		for _, s := range p.served() {
			m, key := s.metric(), [2]string{string(s.metric()), s.group}
			if said[key] {
				continue
			}
			said[key] = true
			field := k.measured(m, s.group)
			if m.lowerIsBetter() {
				slices.Reverse(field)
			}
			parts := each.Map(field[:min(len(field), most)], func(s *sample) string { return s.servedValue() + " for " + s.pool.name })
			if len(field) > most {
				parts = append(parts, fmt.Sprintf("and no better for %d others", len(field)-most))
			}
			lacking := slices.DeleteFunc(slices.Clone(k.pools), func(p *pool) bool { return p.in(m, s.group) == nil || p.in(m, s.group).verified() })
			if len(lacking) > 0 {
				parts = append(parts, "not verified for "+listed(each.Map(lacking, func(p *pool) string { return p.name })))
			}
			list = append(list, fmt.Sprintf("The %s is %s%s.", s.servedName(), strings.Join(parts, ", "), k.standing(field)))
		}
	}
	return list
}

// standing says whether the first of a field is shown to be the best.
func (k *ranking) standing(field []*sample) string {
	if len(field) < 2 {
		return ""
	}
	entries := each.Map(field[1:], func(s *sample) Entry { return k.against(s, field[0]) })
	if open := each.First(entries, func(e Entry) bool { return !e.decided() }); open != nil {
		return "; none is shown to be the best: " + open.remedy()
	}
	if slices.ContainsFunc(entries, func(e Entry) bool { return e.Outcome != Better }) {
		return "; the best are level" + scope(entries...)
	}
	return "; " + field[0].pool.name + " is the best" + scope(entries...)
}

// servesAsWell reports whether a has each of b's figures of sessions and traffic, and none that is worse by the least
// effect. A launch gives one of each, which seldom rules out a loss, so they are taken as they are.
func (k *ranking) servesAsWell(a, b *pool) bool {
	return !slices.ContainsFunc(b.served(), func(theirs *sample) bool {
		ours := a.in(theirs.metric(), theirs.group)
		switch {
		case !theirs.verified():
			return false
		case !ours.verified() || !ours.samePrompts(theirs) && !k.anyPrompts:
			return true
		case theirs.metric().lowerIsBetter():
			return *ours.summary.Value > *theirs.summary.Value*(1+k.leastEffect)
		}
		return *ours.summary.Value < *theirs.summary.Value*(1-k.leastEffect)
	})
}
