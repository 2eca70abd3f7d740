package row

import (
	"cmp"
	"math"
)

// The bounds of a search.
const (
	// MostSearchPoints is the most loads that a search offers.
	MostSearchPoints = 16
	mostUsers        = 256
	mostRate         = 1024
	mostRetries      = 2
	// searchStep is how far above the capacity, as a share of it, the lowest load that missed may lie.
	searchStep = 0.25
	// leastBusy is the lowest rate that is tried, as a share of what one user alone gets.
	leastBusy = 1.0 / 16
)

// A bracket is what a search knows.
type bracket struct {
	alone, met, missed *TrafficPoint // one user alone, the highest load that met the limits, and the lowest that missed them
	doubted            *TrafficPoint // the last point, if it says nothing
	doubts             int           // the points in a row that say nothing
}

func (l TrafficLoad) size() float64 { return cmp.Or(float64(l.Users), l.Rate) }

func (p *TrafficPoint) served() float64 { return float64(p.Requests-p.Failed) / p.Seconds }

func (p *TrafficPlan) bracket(searched []TrafficPoint) (b bracket) {
	for i := range searched {
		point := &searched[i]
		if b.doubted = nil; point.Met == nil {
			b.doubted, b.doubts = point, b.doubts+1
			continue
		}
		b.alone, b.doubts = cmp.Or(b.alone, point), 0
		switch {
		case p.Search == SearchRate && point == b.alone:
		case *point.Met:
			b.met = point
		default:
			b.missed = point
		}
	}
	return b
}

// Next gives the load that follows the points so far, or false after the last. A search begins with one user alone,
// doubles or halves until one load meets the limits and another misses them, and then bisects.
func (p *TrafficPlan) Next(points []TrafficPoint) (TrafficLoad, bool) {
	if !p.searches(len(points)) {
		return p.Loads[len(points)], true
	}
	searched := points[len(p.Loads):]
	if p.Search == "" || len(searched) >= MostSearchPoints {
		return TrafficLoad{}, false
	}
	return p.narrow(p.bracket(searched))
}

func (p *TrafficPlan) narrow(b bracket) (TrafficLoad, bool) {
	var next float64
	switch {
	case b.doubted != nil:
		return b.doubted.TrafficLoad, b.doubted.Attainment.Reason == CodeClientBehind && b.doubts <= mostRetries
	case b.alone == nil:
		return TrafficLoad{Users: 1}, true
	case !*b.alone.Met:
		return TrafficLoad{}, false
	case b.met == nil && b.missed == nil:
		// Powers of two give every row the same loads, and so the same schedules and prompts.
		_, exponent := math.Frexp(min(b.alone.served(), mostRate))
		next = math.Ldexp(1, exponent-1)
	case b.missed == nil:
		next = 2 * b.met.size()
	case b.met == nil:
		next = b.missed.size() / 2
	case b.missed.size() <= b.met.size()*(1+searchStep):
		return TrafficLoad{}, false
	default:
		next = (b.met.size() + b.missed.size()) / 2
	}
	if p.Search == SearchUsers {
		return TrafficLoad{Users: int(next)}, next == math.Trunc(next) && int(next) <= min(mostUsers, p.MostRequests/2)
	}
	return TrafficLoad{Rate: next}, next <= mostRate && next >= leastBusy*b.alone.served()
}

// capacity gives what a search found, or what speaks against it.
func (t *Traffic) capacity() (value float64, atLeast bool, against bar) {
	if t.Search == "" {
		return 0, false, unavailable(CodeNotMeasured)
	}
	from := min(len(t.Loads), len(t.Points))
	for i := from; i < len(t.Points); i++ {
		if want, more := t.Next(t.Points[:i]); !more || want != t.Points[i].TrafficLoad {
			return 0, false, strongest(t.Points[max(i-1, 0)].Attainment.bar(), withheld(CodeEvidenceMissing))
		}
	}
	b := t.bracket(t.Points[from:])
	switch _, more := t.narrow(b); {
	case b.doubted != nil:
		return 0, false, strongest(b.doubted.Attainment.bar(), withheld(CodeEvidenceMissing))
	case !more && !*b.alone.Met:
		return 0, false, bar{}
	case more || b.met == nil:
		return 0, false, withheld(CodeEvidenceMissing)
	case t.Search == SearchRate:
		// A short load a little above the capacity can still meet the limits, but it cannot be served at its rate.
		return min(b.met.Rate, float64(b.met.Requests)/b.met.Seconds), b.missed == nil, bar{}
	}
	return float64(b.met.Users), b.missed == nil, bar{}
}

func (t *Traffic) capacityUnit() Unit {
	if t.Search == SearchUsers {
		return Users
	}
	return RequestsPerSecond
}
