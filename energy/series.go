package energy

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// point is a value at a time in seconds. The same value was read at every poll
// from the index first to the index last.
type point struct {
	t, v        float64
	first, last int32
}

// series is a quantity over time: linear between its points, which are in
// order of time, and level beyond them.
type series []point

// newSeries orders points, keeps one for each time, and marks repeated values.
func newSeries(s series) series {
	slices.SortFunc(s, func(a, b point) int { return cmp.Or(cmp.Compare(a.t, b.t), cmp.Compare(a.v, b.v)) })
	s = slices.CompactFunc(s, func(a, b point) bool { return a.t == b.t })
	for first, next := 0, 0; first < len(s); first = next {
		for next < len(s) && s[next].v == s[first].v {
			next++
		}
		for i := first; i < next; i++ {
			s[i].first, s[i].last = int32(first), int32(next-1)
		}
	}
	return s
}

// after returns the index of the first point later than t.
func (s series) after(t float64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].t > t })
}

// since returns the index of the first point no earlier than t.
func (s series) since(t float64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].t >= t })
}

// within returns the points from one time to another, both included.
func (s series) within(from, to float64) series {
	i := s.since(from)
	return s[i:max(i, s.after(to))]
}

// bracket returns the indices of the nearest points at or outside each end of
// a span, or of the series' own ends where it has none.
func (s series) bracket(from, to float64) (first, last int) {
	return max(s.after(from)-1, 0), min(s.since(to), len(s)-1)
}

// at returns the value at t of a series that is not empty.
func (s series) at(t float64) float64 {
	switch i := s.after(t); i {
	case 0:
		return s[0].v
	case len(s):
		return s[i-1].v
	default:
		return between(s[i-1], s[i], t)
	}
}

func between(a, b point, t float64) float64 {
	return a.v + (b.v-a.v)*((t-a.t)/(b.t-a.t))
}

// extremes returns the range of a series that is not empty, over a span.
func (s series) extremes(from, to float64) (low, high float64) {
	a, b := s.at(from), s.at(to)
	low, high = min(a, b), max(a, b)
	for _, p := range s.within(from, to) {
		low, high = min(low, p.v), max(high, p.v)
	}
	return low, high
}

// integral returns the area under a series that is not empty, over a span.
func (s series) integral(from, to float64) float64 {
	area, last := 0.0, point{t: from, v: s.at(from)}
	for _, p := range s.within(from, to) {
		area += (p.t - last.t) * (p.v + last.v) / 2
		last = p
	}
	return area + (to-last.t)*(s.at(to)+last.v)/2
}

// unseen returns the seconds of a span before the first point or after the last.
func (s series) unseen(from, to float64) float64 {
	return overlap(from, to, math.Inf(-1), s[0].t) + overlap(from, to, s[len(s)-1].t, math.Inf(1))
}

// changes counts new values inside a span and gives the median time between them.
func (s series) changes(from, to float64) (count int, median *float64) {
	in, waits := s.within(from, to), s.waits(from, to)
	if n := len(waits); n > 0 {
		return n + 1, new((waits[(n-1)/2] + waits[n/2]) / 2)
	}
	if len(in) > 0 && in[0].v != in[len(in)-1].v {
		return 1, nil
	}
	return 0, nil
}

// waits returns the times between new values inside a span, shortest first.
func (s series) waits(from, to float64) (waits []float64) {
	in, last := s.within(from, to), math.NaN()
	for i := 1; i < len(in); i++ {
		if in[i].v == in[i-1].v {
			continue
		}
		if !math.IsNaN(last) {
			waits = append(waits, in[i].t-last)
		}
		last = in[i].t
	}
	slices.Sort(waits)
	return waits
}

// falls counts the times that the value goes down inside a span.
func (s series) falls(from, to float64) (count int) {
	in := s.within(from, to)
	for i := 1; i < len(in); i++ {
		if in[i].v < in[i-1].v {
			count++
		}
	}
	return count
}

// longestHold returns the full length, inside the span and out, of the longest
// run of one value that has more than the given seconds inside it.
func (s series) longestHold(from, to, inside float64) float64 {
	longest := 0.0
	i, last := s.bracket(from, to)
	for ; i <= last; i = int(s[i].last) + 1 {
		start, end := s[s[i].first].t, s[s[i].last].t
		if overlap(from, to, start, end) > inside {
			longest = max(longest, end-start)
		}
	}
	return longest
}

func overlap(from, to, start, end float64) float64 {
	return max(min(to, end)-max(from, start), 0)
}
