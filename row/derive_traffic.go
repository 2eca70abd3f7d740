package row

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/each"
)

// traffic makes the points of sustained load, and the capacity.
func (d *deriver) traffic() {
	if d.rules < 2 || d.plan.Traffic == nil {
		return
	}
	t := &Traffic{TrafficPlan: *d.plan.Traffic, Points: []TrafficPoint{}}
	d.row.Traffic = t
	asked, strays := make([][]*weighed, len(d.offers)), 0
	for i := range d.weighed {
		switch w := &d.weighed[i]; {
		case !w.traits.Sustained:
		case w.Arrival == nil || w.Arrival.Point < 0 || w.Arrival.Point >= len(asked):
			strays++
		default:
			asked[w.Arrival.Point] = append(asked[w.Arrival.Point], w)
		}
	}
	offered := each.Map(d.offers, func(o Offer) TrafficLoad { return o.TrafficLoad })
	if t.Search != "" {
		offered = offered[:min(len(offered), len(t.Loads))]
	}
	var unplanned bar
	if d.row.State == Ended && (strays > 0 || !slices.Equal(offered, t.Loads) || len(d.offers) > len(t.Loads)+MostSearchPoints) {
		unplanned, d.incomplete = withheld(CodeEvidenceMissing), true
		d.note(CodeEvidenceMissing, Error, "/traffic", "the journal's loads or their requests are not those of the plan")
	}
	for i := range d.offers[:min(len(d.offers), len(t.Loads)+MostSearchPoints)] {
		t.Points = append(t.Points, d.trafficPoint(i, asked[i], unplanned))
	}

	value, atLeast, against := t.capacity()
	t.Capacity = d.figure(value, t.capacityUnit(), against)
	found := t.Capacity.Status == Verified
	t.CapacityAtLeast = found && atLeast
	if t.Search != "" && !found {
		d.incomplete = true
		if t.Capacity.Reason == CodeEvidenceMissing && !d.rowBar.stands() {
			d.note(CodeEvidenceMissing, Error, "/traffic/capacity", "the points do not show the capacity: the search is not whole, or no rate that it tried met the limits")
			d.lastCure("Run the row again with a longer --duration, or give the loads as numbers.")
		}
	}
	for i, p := range t.Points {
		if p.Met != nil {
			continue
		}
		d.incomplete = d.incomplete || !t.searches(i)
		for j, f := range d.row.Findings {
			if found && t.searches(i) && f.Path == pointPath(i) && f.Code == CodeClientBehind {
				d.row.Findings[j].Severity, d.row.Findings[j].Cure = Warning, "None is needed: the search offered that load again."
			}
		}
	}
	d.tellSlots()
}

func pointPath(i int) string { return fmt.Sprint("/traffic/points/", i) }

func (d *deriver) trafficPoint(index int, asked []*weighed, unplanned bar) TrafficPoint {
	plan, o, path := d.plan.Traffic, d.offers[index], pointPath(index)
	p := TrafficPoint{TrafficLoad: o.TrafficLoad, Requests: len(asked), InFlight: inFlight(asked), ClientCores: o.ClientCores}
	length, off := plan.offSchedule(index, o, asked)
	visits := each.Map(asked, d.visit)
	within, tokens := 0, 0
	var outputs []float64
	for _, v := range visits {
		length, p.ClientLagSeconds = max(length, v.Span.To-o.From), max(p.ClientLagSeconds, v.lag)
		if v.failed {
			p.Failed++
			continue
		}
		tokens, outputs = tokens+v.outputWork, append(outputs, float64(v.outputWork))
		if plan.SLO.allows(v.seen) {
			within++
		}
	}
	p.Seconds = length.Seconds()

	var doubts []doubt
	switch {
	case d.rowBar.stands() || unplanned.stands():
	case off != "":
		doubts = []doubt{doubtf(withheld(CodeEvidenceMissing), "%s", off)}
	default:
		if doubts = d.doubtVisits(visits); len(doubts) == 0 {
			doubts = d.clientBehind(&p, visits)
		}
		if len(doubts) == 0 && !d.saturated(&p, visits) {
			doubts = d.undecided(visits)
		}
	}
	d.explain(path, o.Name(), doubts)
	against := strongest(append(barsOf(doubts), unplanned)...)
	p.Attainment = d.figure(float64(within)/float64(p.Requests), Ratio, against)
	p.Goodput = d.figure(float64(within)/p.Seconds, RequestsPerSecond, against)
	p.Throughput = d.figure(float64(tokens)/p.Seconds, TokensPerSecond, against)
	if share, ok := p.Attainment.Get(); ok {
		p.Saturated = d.saturated(&p, visits)
		p.Within, p.AttainmentInterval, p.Met = &within, new(wilson(within, p.Requests)), new(share >= plan.SLO.Attainment && !p.Saturated)
		if len(outputs) > 0 {
			p.OutputTokens = new(median(slices.Sorted(slices.Values(outputs))))
		}
		d.tellVisits(&p, visits, path)
	}
	d.percentiles(&p, visits, path)
	d.pointEnergy(&p, index, against)
	return p
}

// offSchedule says how a point's requests differ from those that were due. It also gives the point's least length.
func (p *TrafficPlan) offSchedule(point int, o Offer, asked []*weighed) (length time.Duration, why string) {
	if openers := p.openers(point, o.TrafficLoad); len(p.Depths) == 0 || o.Users < 0 || (o.Rate > 0) == (o.Users > 0) || openers < 1 || openers > len(asked) {
		return 0, fmt.Sprintf("at least %d requests were due, and the journal has %d", openers, len(asked))
	}
	numbered := map[int]*weighed{}
	for _, w := range asked {
		numbered[w.Repeat] = w
	}
	openers, length := p.Schedule(point, o.TrafficLoad)
	all := 0
	for n, due := range openers {
		due += o.From
		for more := true; more; n += o.Users {
			switch w := numbered[n]; {
			case w == nil:
				return length, fmt.Sprintf("request %d was due, and the journal lacks it", n+1)
			case w.Due != due || w.Arrival.Began < due || w.Span.From < w.Arrival.Began:
				return length, fmt.Sprintf("request %d was due %.6f s into the load, which its times in the journal contradict", n+1, (due - o.From).Seconds())
			case w.Depth != p.Depth(o.TrafficLoad, n):
				return length, fmt.Sprintf("request %d is not of its planned depth", n+1)
			default:
				all++
				due, more = p.Again(point, o, n, w.Span.To, w.broken())
			}
		}
	}
	if all != len(asked) {
		return length, fmt.Sprintf("%d requests were due, and the journal has %d", all, len(asked))
	}
	return length, ""
}

func inFlight(asked []*weighed) (most int) {
	starts := slices.Sorted(slices.Values(each.Map(asked, func(w *weighed) time.Duration { return w.Span.From })))
	ends := slices.Sorted(slices.Values(each.Map(asked, func(w *weighed) time.Duration { return w.Span.To })))
	over := 0
	for i, start := range starts {
		for over < i && ends[over] <= start {
			over++
		}
		most = max(most, i+1-over)
	}
	return most
}

// saturated reports whether a rate left a backlog: its last reply ended far later than it would have, had each
// request been served as quickly as the quickest. A queue of a few requests is none, unless they are much of the load.
func (d *deriver) saturated(p *TrafficPoint, visits []visit) bool {
	const queued = 3
	if p.Users > 0 {
		return false
	}
	leastWait, fastest := map[int]float64{}, 0.0
	for _, v := range visits {
		if v.Arrival.GivenUp {
			return true
		}
		if !v.failed {
			leastWait[v.Depth], fastest = min(cmp.Or(leastWait[v.Depth], v.seen.ttft), v.seen.ttft), max(fastest, v.seen.decode)
		}
	}
	var ended, couldHaveEnded, longest float64
	for _, v := range visits {
		if v.failed {
			continue
		}
		unqueued := leastWait[v.Depth] + v.Span.Seconds() - v.toFirstToken()
		if v.seen.decode > 0 {
			unqueued = leastWait[v.Depth] + float64(v.outputWork)/fastest
		}
		ended, couldHaveEnded, longest = max(ended, v.Span.To.Seconds()), max(couldHaveEnded, v.Due.Seconds()+unqueued), max(longest, unqueued)
	}
	duration := float64(p.Requests) / p.Rate
	return ended-couldHaveEnded > max(d.limits.SaturatedShare*duration, min(queued*longest, duration/2))
}

func (d *deriver) pointEnergy(p *TrafficPoint, index int, against bar) {
	window := d.findWindow(TrafficWork, index)
	of := func(kind energy.Kind) *Figure {
		if d.meters == nil || kind != energy.Card && len(d.meters.ids[kind]) == 0 {
			return nil
		}
		gross, _ := d.perWork(kind, window, JoulesPerToken)
		joules, _ := gross.Get()
		return new(d.figure(joules, JoulesPerToken, against, gross.bar()))
	}
	p.JoulesPerToken, p.BoxJoulesPerToken, p.CPUJoulesPerToken = *cmp.Or(of(energy.Card), &Figure{}), of(energy.Box), of(energy.CPU)
}

// tellSlots says once if too few slots may be what limited a load.
func (d *deriver) tellSlots() {
	slots := cmp.Or(d.row.Engine.Ran.Slots, d.plan.Options.Slots)
	for i, p := range d.row.Traffic.Points {
		switch {
		case p.Met == nil || p.InFlight < 2:
			continue
		case slots > 0 && p.InFlight > slots && (!*p.Met || p.Users > 0):
			d.note(CodeRequestsQueued, Warning, pointPath(i), "%s: up to %d requests were under way, and the engine serves %d at once, so the others waited", p.Name(), p.InFlight, slots)
		case slots == 0 && !*p.Met:
			d.note(CodeRequestsQueued, Info, pointPath(i), "%s: up to %d requests were under way, and the server does not say how many it serves at once", p.Name(), p.InFlight)
		default:
			continue
		}
		if !d.attached() {
			d.lastCure("Raise --slots, if the memory allows, to see whether the slots are the limit.")
		}
		return
	}
}
