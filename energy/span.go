package energy

import (
	"cmp"
	"slices"
	"time"
)

// farthest bounds every time, at about 73 years, so differences cannot overflow.
const farthest = time.Duration(1) << 61

// Span is a stretch of time on the samples' clock.
type Span struct {
	// From is its start, since the epoch.
	From time.Duration `json:"from_ns"`
	// To is its end, since the epoch.
	To time.Duration `json:"to_ns"`
}

// Seconds returns the span's length, which is 0 if it runs backwards.
func (s Span) Seconds() float64 {
	if s.To <= s.From || s.From < -farthest || s.To > farthest {
		return 0
	}
	return (s.To - s.From).Seconds()
}

// busy returns the seconds in which any of the work ran: inside s, and in all.
func (s Span) busy(work []Span) (inside, all float64) {
	work = slices.Clone(work)
	slices.SortFunc(work, func(a, b Span) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	})
	counted := -farthest
	for _, w := range work {
		w.From = max(w.From, counted)
		if w.Seconds() == 0 {
			continue
		}
		counted = w.To
		all += w.Seconds()
		inside += Span{max(w.From, s.From), min(w.To, s.To)}.Seconds()
	}
	return inside, all
}

// duration converts seconds, saturating at both ends.
func duration(seconds float64) time.Duration {
	if !(seconds > 0) {
		return 0
	}
	return time.Duration(min(seconds*1e9+0.5, float64(farthest)))
}
