package row

import "cmp"

// followed gives the traffic of a lone row with all made again that follows from its counts.
func (t Traffic) followed() *Traffic {
	points := t.Points
	t.Points = []TrafficPoint{}
	for _, p := range points {
		if within := min(*cmp.Or(p.Within, new(0)), p.Requests-p.Failed); p.Attainment.Status == Verified {
			p.Within, p.AttainmentInterval = &within, new(wilson(within, p.Requests))
			share := float64(within) / float64(p.Requests)
			p.Attainment, p.Goodput = figure(share, Ratio), figure(float64(within)/p.Seconds, RequestsPerSecond)
			p.Met = new(share >= t.SLO.Attainment && !p.Saturated)
		} else {
			p.Met, p.Goodput = nil, figure(0, RequestsPerSecond, p.Attainment.bar())
		}
		t.Points = append(t.Points, p)
	}
	if t.Capacity.Status == Verified {
		value, atLeast, against := t.capacity()
		t.Capacity, t.CapacityAtLeast = figure(value, t.capacityUnit(), against), atLeast
	}
	return &t
}
