package compare

import (
	"fmt"
	"math"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// The metrics of traffic. A row gives one figure for each load, so a verdict takes several rows a side.
const (
	Goodput    Metric = "goodput"    // Requests a second that met the limits.
	Attainment Metric = "attainment" // Their share of all that were due.
	Capacity   Metric = "capacity"   // The highest load within the limits.
)

// These are exported, and never compared.
const (
	ttftMedian   Metric = "ttft_median"
	ttftP90      Metric = "ttft_p90"
	decodeMedian Metric = "decode_median"
	decodeP10    Metric = "decode_p10"

	ttftP99           Metric = "ttft_p99"
	decodeP1          Metric = "decode_p1"
	firstAnswerMedian Metric = "first_answer_median"
)

// trafficMetric gives the metric of rows that have traffic and no runs, and none for others.
func trafficMetric(rows []*row.Row) (m Metric) {
	for _, r := range rows {
		switch {
		case len(r.Groups) > 0:
			return ""
		case r.Traffic == nil:
		case r.Traffic.Search == "":
			m = Goodput
		case m == "":
			m = Capacity
		}
	}
	return m
}

func trafficSeries(r *row.Row) (all []series) {
	t := r.Traffic
	if t == nil {
		return nil
	}
	// Under other limits or for another time, the same prompts give other figures.
	name := fmt.Sprintf("traffic at %s for %gs", t.DepthNames(), t.DurationSeconds)
	for _, limit := range []struct {
		format string
		value  float64
	}{{"ttft=%gs", t.SLO.TTFTSeconds}, {"decode=%g", t.SLO.Decode}, {"gap=%gs", t.SLO.GapSeconds}, {"attainment=%g", t.SLO.Attainment}} {
		if limit.value > 0 {
			name += ", " + fmt.Sprintf(limit.format, limit.value)
		}
	}
	if r.Prompts.Salt != "" {
		name += ", salt " + r.Prompts.Salt
	}
	prompts := promptSet{name: name, salt: name}
	for i, p := range t.Points {
		if i+1 < len(t.Points) && t.Points[i+1].TrafficLoad == p.TrafficLoad && p.Met == nil {
			continue // it was offered again
		}
		benchmark := "Traffic/rate=" + word(strings.TrimSuffix(p.Name(), " "+string(row.RequestsPerSecond)))
		if p.Users > 0 {
			benchmark = fmt.Sprint("Traffic/users=", p.Users)
		}
		add := func(m Metric, f *row.Figure, unit, meter string) {
			if f == nil || m == Energy && f.Status == row.Unavailable {
				return
			}
			s := series{metric: m, group: costs{key: meter}.group("traffic " + p.Name()), prompts: prompts, summary: alone(*f), benchmark: benchmark, unit: unit, output: p.OutputTokens}
			if meter != "" {
				s.benchmark += "/meter=" + meter
			}
			all = append(all, s)
		}
		add(Attainment, &p.Attainment, "attainment", "")
		add(Goodput, &p.Goodput, "good-req/s", "")
		add(Throughput, &p.Throughput, "", "")
		add(ttftMedian, &p.TTFTMedian, "sec/first-token", "")
		add(ttftP90, &p.TTFTP90, "p90-sec/first-token", "")
		add(ttftP99, p.TTFTP99, "p99-sec/first-token", "")
		add(firstAnswerMedian, p.FirstAnswerMedian, "sec/first-answer", "")
		add(decodeMedian, &p.DecodeMedian, "decode-tok/s", "")
		add(decodeP10, &p.DecodeP10, "", "")
		add(decodeP1, p.DecodeP1, "", "")
		add(Energy, &p.JoulesPerToken, "J/output-token", "")
		add(Energy, p.BoxJoulesPerToken, "J/output-token", "box")
		add(Energy, p.CPUJoulesPerToken, "J/output-token", "cpu")
	}
	if t.Search != "" {
		all = append(all, series{metric: Capacity, group: "traffic, in " + string(t.Capacity.Unit), prompts: prompts, summary: alone(t.Capacity),
			benchmark: "Traffic", unit: "capacity-" + string(t.Capacity.Unit)})
	}
	return all
}

// Why a capacity is only a lower bound, and the cure.
const (
	endedEarly     = "the search ended at its highest load, so the capacity may be any higher"
	stricterLimits = "stricter limits in --slo"
)

// headroom gives the factor by which a true capacity may lie above the one that was found: up to the lowest load that missed. It is 1 for other figures.
func (s *sample) headroom() float64 {
	most := 1.0
	if s.metric() != Capacity {
		return most
	}
	for _, l := range s.launches() {
		if l.value == 0 { // not even one user
			continue
		}
		t, bound := l.row.Traffic, math.Inf(1)
		for _, p := range t.Points[min(len(t.Loads), len(t.Points)):] {
			if p.Met != nil && !*p.Met {
				bound = min(bound, max(p.Rate, float64(p.Users-1)))
			}
		}
		most = max(most, bound/l.value)
	}
	return most
}

func (s *sample) unbounded() bool { return math.IsInf(s.headroom(), 1) }

// allowForSearch widens the ratio of capacities by the searches' last steps, which no number of launches makes finer.
func (e *Entry) allowForSearch(base, s *sample) {
	switch in := e.RatioInterval; {
	case base.unbounded() || s.unbounded():
		e.RatioInterval, e.baseUnbounded = nil, base.unbounded()
	case in != nil && max(base.headroom(), s.headroom()) > 1:
		in.Low, in.High = in.Low/base.headroom(), in.High*s.headroom()
		e.Needs = "goodput at loads between the search's steps"
	}
}

// trafficNote gives a row's traffic in a line, or nothing.
func trafficNote(r *row.Row) string {
	t := r.Traffic
	if t == nil || len(t.Points) == 0 {
		return ""
	}
	var parts []string
	for _, p := range t.Points {
		part := p.Name() + " " + p.Outcome()
		if p.Met != nil {
			part += fmt.Sprintf(" (attainment %s, goodput %s", p.Attainment, p.Goodput)
			for _, more := range []struct {
				name string
				*row.Figure
			}{{"TTFT", &p.TTFTMedian}, {"p90", &p.TTFTP90}, {"p99", p.TTFTP99}, {"first answer", p.FirstAnswerMedian}} {
				if more.Figure != nil && more.Status == row.Verified {
					part += fmt.Sprintf(", %s %s", more.name, more.Figure)
				}
			}
			if p.OutputTokens != nil {
				part += fmt.Sprintf(", replies of %.0f tokens", *p.OutputTokens)
			}
			part += ")"
		}
		parts = append(parts, part)
	}
	if t.Search != "" {
		parts = append(parts, "capacity: "+t.CapacitySentence())
	}
	return fmt.Sprintf("Traffic of %s at %s tokens, with %s: %s", title(r), t.DepthNames(), t.SLO, strings.Join(parts, "; "))
}
