package energy

import "math"

// estimate is one method's energy for a span, and how much of it depends on
// what happened between polls.
type estimate struct {
	joules float64
	// coarse is the doubt that ordinary polling leaves; missed is the doubt
	// from gaps and from time that no sample reaches.
	coarse, missed float64
}

func (e estimate) doubt() float64 { return e.coarse + e.missed }

// integrate returns the area under the power readings, of which there are some.
func (k *track) integrate(from, to float64, rules Rules) estimate {
	s := k.watts
	_, peak := s.extremes(from, to)
	e := estimate{joules: s.integral(from, to), missed: s.unseen(from, to) * peak}
	var worst, squares float64
	first, last := s.bracket(from, to)
	for i := first; i < last; i++ {
		a, b := s[i], s[i+1]
		inside := overlap(from, to, a.t, b.t)
		if b.t-a.t > rules.gap(k.Source) {
			e.missed += inside * max(peak, a.v, b.v)
			continue
		}
		// The power may have stepped from one reading to the other at any moment.
		level := between(a, b, max(from, a.t)+inside/2)
		doubt := inside * max(math.Abs(level-a.v), math.Abs(level-b.v))
		if k.measured && a.t > from+k.lag(rules) { // before that, its lateness is in doubt
			doubt *= max(1, k.refresh()/(b.t-a.t)) // at any moment since the sensor's last value
		}
		worst += doubt
		squares += doubt * doubt
	}
	// Many such errors do not all fall one way: twice the root of their squares
	// is about 3.5 standard deviations of their sum.
	e.coarse = min(worst, 2*math.Sqrt(squares))
	e.coarse += k.smear(from)
	e.coarse += k.smear(to)
	return e
}

// smear is what a mean over a period moves across an edge: a step's height for an eighth of the period.
func (k *track) smear(edge float64) float64 {
	period := k.averaging()
	low, high := k.watts.extremes(edge-period, edge+period)
	return (high - low) * period / 8
}

// unwrap returns the counter around a span as joules since its first point
// there. It reports false if the counter was reset or jumped inside the span.
func (k *track) unwrap(from, to float64, rules Rules) (series, bool) {
	s := k.counter
	if len(s) < 2 {
		return nil, false
	}
	first, last := s.bracket(from-rules.LagSeconds, to+rules.LagSeconds)
	if first >= last {
		return nil, false
	}
	out := series{{t: s[first].t}}
	total := 0.0
	for i := first + 1; i <= last; i++ {
		rise, ok := k.rise(i, rules)
		switch {
		case ok:
			total += rise
		case s[i].t <= from:
			out = out[:0]
		case s[i-1].t >= to:
			return out, len(out) > 1
		default:
			return nil, false
		}
		// Repeats of one value for longer than a gap say nothing about when
		// the energy was drawn, so they become a gap.
		if len(out) > 0 && rise == 0 && s[s[i].last].t-s[s[i].first].t > rules.gap(k.Source) {
			continue
		}
		out = append(out, point{t: s[i].t, v: total})
	}
	return out, len(out) > 1
}

// rise returns the joules between the counter's point i and the one before.
func (k *track) rise(i int, rules Rules) (joules float64, ok bool) {
	s := k.counter
	rate := func(i int) float64 {
		if i < 1 || i >= len(s) {
			return 0
		}
		return (s[i].v - s[i-1].v) / (s[i].t - s[i-1].t)
	}
	joules, seconds := s[i].v-s[i-1].v, s[i].t-s[i-1].t
	// A counter that steps can deliver a whole refresh between two close polls.
	reach := seconds + k.refresh()
	if wrap := k.WrapJoules; wrap > 0 && wrap <= mostJoules {
		// A fall is a wrap only if the power that it implies is like that
		// nearby, and a gap long enough to hide a wrap has no known rise.
		nearby := max(rate(i-2), rate(i-1), rate(i+1), rate(i+2), 0) * reach
		if joules < 0 {
			if joules += wrap; joules > rules.WrapFactor*nearby {
				return 0, false
			}
		}
		if seconds > rules.gap(k.Source) && nearby >= wrap {
			return 0, false
		}
	}
	return joules, joules >= 0 && joules <= rules.JumpWatts*max(reach, rules.GapSeconds)
}

// rates returns the power that an unwrapped counter implies. Each rate spans
// ten refreshes or more, so that the counter's steps do not read as peaks.
func (k *track) rates(counter series) series {
	var out series
	last := counter[0]
	add := func(p point) {
		out = append(out, point{t: (p.t + last.t) / 2, v: (p.v - last.v) / (p.t - last.t)})
		last = p
	}
	for _, p := range counter[1:] {
		if p.t-last.t >= max(10*k.refresh(), k.Interval.Seconds()/2) {
			add(p)
		}
	}
	if len(out) == 0 {
		add(counter[len(counter)-1])
	}
	return newSeries(out)
}

// difference returns an unwrapped counter's rise over a span. Only the edges
// are in doubt: the counter kept counting through any gap between them.
func (k *track) difference(counter, power series, from, to float64, rules Rules) estimate {
	_, peak := power.extremes(from, to)
	e := estimate{joules: counter.at(to) - counter.at(from)}
	e.missed = counter.unseen(from, to) * max(peak, e.joules/(to-from))
	for _, edge := range []float64{from, to} {
		i := counter.after(edge)
		if i == 0 || i == len(counter) {
			continue
		}
		a, b := counter[i-1], counter[i]
		before, after, rate := edge-a.t, b.t-edge, (b.v-a.v)/(b.t-a.t)
		if b.t-a.t > rules.counterGap(k.Source) {
			e.missed += min(before, after) * max(peak, 2*rate)
			continue
		}
		// The energy between two polls may have come early or late, at any
		// power in the range seen around the edge.
		low, high := power.extremes(edge-rules.LagSeconds, edge+rules.LagSeconds)
		if k.CounterInterval > 0 {
			low, high = power.extremes(min(a.t, edge-rules.LagSeconds), max(b.t, edge+rules.LagSeconds))
		}
		up, down := max(high-rate, 0), max(rate-low, 0)
		e.coarse += max(min(down*before, up*after), min(up*before, down*after))
	}
	return e
}
