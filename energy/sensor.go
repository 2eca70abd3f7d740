package energy

import (
	"math"
	"slices"
	"time"
)

const (
	// leastWaits is how many waits between new values show a sensor's refresh.
	leastWaits = 4
	// slowestRefresh is the longest wait that is put down to a card's sensor, and not to a steady load.
	slowestRefresh = 3.0
	// refreshGrain is the step to which a measured refresh is rounded, so that jitter does not move it.
	refreshGrain = 0.05
)

// measuredRefresh returns the seconds between a card's new power values, up to the end of a span, or 0 unless
// that is clearly longer than its source declares. A value may come twice, so it is the shortest usual wait.
func (k *track) measuredRefresh(from, to float64, rules Rules) float64 {
	if rules.LagRefreshes <= 0 || k.Kind != Card {
		return 0
	}
	waits := k.watts.waits(from-rules.StaleSeconds, to)
	if len(waits) < leastWaits {
		return 0
	}
	short := waits[len(waits)/4]
	usual := slices.DeleteFunc(slices.Clone(waits), func(w float64) bool { return w < short/2 || w > short*1.6 })
	var sum float64
	for _, w := range usual {
		sum += w
	}
	refresh := math.Round(sum/float64(len(usual))/refreshGrain) * refreshGrain
	if 2*len(usual) < len(waits) || refresh > slowestRefresh || refresh <= 1.6*k.refresh() {
		return 0
	}
	return refresh
}

// at returns the track as a sensor with a measured refresh, if there is one.
func (k *track) at(refresh float64) *track {
	if refresh == 0 {
		return k
	}
	slow := *k
	slow.Refresh, slow.measured = duration(refresh), true
	return &slow
}

// lag is the most seconds by which the power readings trail the load.
func (k *track) lag(rules Rules) float64 {
	return rules.LagRefreshes*k.refresh() + k.Interval.Seconds()
}

// lateness returns the energy that readings which trail the load may move across a span's edges. The work
// before the closing edge is counted too late, and in its place what came before the opening one. It leaves out
// what is in doubt already: the time to the first poll, and the smear.
func (k *track) lateness(from, to float64, rules Rules) float64 {
	lag := min(k.lag(rules), (to-from)/2)
	if rules.LagRefreshes <= 0 || k.Kind != Card || lag <= 0 {
		return 0
	}
	opening := k.watts.integral(from, from+lag)
	doubt := math.Abs(opening - k.watts.integral(from+lag, from+2*lag))
	if k.measured {
		doubt = max(doubt, math.Abs(opening-k.watts.integral(to-lag, to)))
	}
	if i := k.watts.after(from); i > 0 && i < len(k.watts) {
		doubt -= math.Abs(k.watts[i].v-k.watts.at(from)) * (k.watts[i].t - from) / 2
	}
	return max(0, doubt-k.smear(from))
}

// comparison is a card's counter beside its power, over the middle of a window.
type comparison struct {
	seconds, joules float64 // the stretch compared, and the power's integral over it
	apart           float64 // the joules between them that no lag of the power explains
	slack           float64 // how many of those the samples and the counter's steps may
	low             bool    // the counter is the lower
}

// compare leaves out the opening edge, where power that trails a rising load would hide a counter that loses energy.
// It ends at whichever of the counter's last points leaves the least to lag.
func (k *track) compare(counter series, slow *track, from, to float64, rules Rules) (best comparison, ok bool) {
	lag := max(rules.LagSeconds, rules.LagRefreshes*slow.refresh()) + k.Interval.Seconds()
	points := counter.within(from+lag, to+k.Interval.Seconds())
	if rules.AgreeShare <= 0 || k.Kind != Card || len(points) < 2 {
		return best, false
	}
	a, least := points[0], math.Inf(1)
	for _, b := range []point{points[len(points)-1], points[max(points.after(to-lag)-1, 0)]} {
		if b.t-a.t < lag {
			continue
		}
		const shifts = 10
		low, high := math.Inf(1), math.Inf(-1)
		for i := range shifts + 1 {
			late := lag * float64(i) / shifts
			joules := k.watts.integral(a.t+late, b.t+late)
			low, high = min(low, joules), max(high, joules)
		}
		_, peak := k.watts.extremes(a.t, b.t+lag)
		counted := b.v - a.v
		c := comparison{seconds: b.t - a.t, joules: high, apart: max(low-counted, counted-high, 0), low: counted < low,
			slack: slow.integrate(a.t, b.t, rules).doubt() + peak*k.refresh()}
		if open := (high - low + c.slack) / c.seconds; open < least && high > 0 {
			best, least, ok = c, open, true
		}
	}
	return best, ok
}

// beyond reports whether the two differ by more than a share, and by more than a few watts.
func (c comparison) beyond(share, slack float64, rules Rules) bool {
	return c.apart-slack > max(share*c.joules, rules.IdleWatts*c.seconds)
}

// doubt is what the difference leaves open of a window. Either may be right, and the power is not exact.
func (c comparison) doubt(seconds float64) float64 {
	return (c.apart + min(c.apart, c.slack)) * seconds / c.seconds
}

// checkLimit holds a window against what its device may draw.
func (k *track) checkLimit(m measurement, from, to float64, rules Rules) []Fault {
	if rules.LimitShare <= 0 || m.power == nil {
		return nil
	}
	limit, mean := k.LimitWatts, max(m.joules, m.power.integral(from, to))/(to-from)
	_, peak := m.power.extremes(from, to)
	switch {
	case limit > 0 && mean > limit*(1+rules.LimitShare):
		return []Fault{fault(PowerImplausible, k.ID, "The sensor gives %.4g W, and the device is limited to %.4g W.", mean, limit)}
	case limit > 0 && rules.SpikeFactor > 0 && peak > limit*rules.SpikeFactor:
		return []Fault{fault(PowerImplausible, k.ID, "The sensor reached %.4g W, and the device is limited to %.4g W.", peak, limit)}
	case k.Kind == Card && k.WrapJoules == 0 && len(k.watts) == 0 && k.counter.falls(from-rules.StaleSeconds, to+rules.StaleSeconds) > 1:
		return []Fault{fault(PowerImplausible, k.ID, "The counter keeps falling back, so it does not count energy.")}
	}
	return nil
}

// counterInterval is the time between reads of a counter that is spared, or 0.
func (s Source) counterInterval() float64 {
	return min(max(s.CounterInterval, 0), time.Minute).Seconds()
}
